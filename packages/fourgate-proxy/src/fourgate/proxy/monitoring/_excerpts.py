"""Values as they may be kept or shown: redacted, and cut to size."""

import json
import sys
from collections.abc import Collection, Mapping
from itertools import pairwise
from os.path import commonprefix

from fourgate.core import Json
from fourgate.core.files import dumps_exactly, loads_exactly
from fourgate.core.readbacks import Trace
from fourgate.core.redaction import Redactor
from fourgate.proxy.monitoring._evidence import Difference

MAX_VALUE = 1000  # characters
MAX_ITEMS = 20  # of writes, of the values of one write, and of differences
# Redacted along with an excerpt and then dropped, since half of a credential is not recognised.
MARGIN = 4096


def redactor_for(secrets: Collection[str], environ: Mapping[str, str], arguments: Json) -> Redactor:
    # These two look like the names of passwords, and a path with its folder hidden is no help.
    environ = {name: value for name, value in environ.items() if name not in ("PWD", "OLDPWD")}
    # A server may be given its credential on the command line, as --api-key VALUE.
    words = [part for word in sys.argv for part in word.split("=", 1)]
    options = [{flag: value} for flag, value in pairwise(words) if _is_option(flag)]
    return Redactor(secrets, environ, arguments=[arguments, options])


def _is_option(word: str) -> bool:
    """One such as --token-env takes only the name of a secret."""
    return word.startswith("-") and not word.endswith("-env")


def differences(trace: Trace, redactor: Redactor) -> list[Difference]:
    """Long values are cut around the place where they first differ."""
    found = []
    for field, *values in trace.mismatches[:MAX_ITEMS]:
        shared = len(commonprefix([*map(as_text, values)]))  # noqa: RUF071
        start = max(0, shared - MAX_VALUE // 2)
        expected, stored = (kept(value, redactor, field, start) for value in values)
        found.append(Difference(field=redactor.text(field, 200), expected=expected, found=stored))
    return found


def kept(value: Json, redactor: Redactor, key: str = "", start: int = 0) -> Json:
    """A short value redacted, or a redacted excerpt of a long one. It stands under `key`."""
    text = as_text(value)
    if len(text) <= MAX_VALUE:
        return redactor.json(str(value) if isinstance(value, str) else loads_exactly(text), key)
    begin, end = max(0, start - MARGIN), start + MAX_VALUE + MARGIN
    safe = redactor.text(text[begin:end])
    excerpt = safe[start - begin : -MARGIN if end < len(text) else None][:MAX_VALUE]
    return redactor.json(f"{'...' if start else ''}{excerpt}... ({len(text)} characters)", key)


def as_text(value: Json) -> str:
    if isinstance(value, str):
        return value
    try:
        return dumps_exactly(value)
    except TypeError:  # such as a date from a database
        return json.dumps(value, default=str)
    except RecursionError:
        return json.dumps("[nested too deeply]")
