"""Taking credentials out of everything that is printed or kept for the operator."""

import base64
import html
import json
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from fourgate.core._files.json_files import Json
from fourgate.core._files.text import one_line

REDACTED = "[REDACTED]"
# Below this, a value that no contract names is too likely to be an ordinary word.
MIN_GUESSED = 8
# A shorter credential is hidden only where it stands alone: it is a part of most words.
MIN_IN_WORDS = 3
MAX_TEXT = 20_000
MAX_LINE = 500
MAX_DEPTH = 40

_WORD = (
    "token|secret|pass(?:w(?:or)?d|phrase)|(?:api|private|access)[ _-]?key|authorization|cookie"
    "|credential"
)
_SECRET_KEY = re.compile(_WORD, re.IGNORECASE)
_SECRET_VARIABLE = re.compile(
    rf"(?i){_WORD}|(?:^|_)(?:PAT_|(?:PAT|PASS|PWD?|KEY|AUTH|DSN|(?:WEB)?HOOK(?:_URL)?)_?\d*$)"
)
# Any other path may be a secret, as a webhook's is.
_PLAIN_URL = re.compile(r"[\w+]+://[\w.:\[\]-]+(?:/(?:api|rest|graphql|mcp|v?\d\d?))*/?")
# A credential after its scheme, or several cookies. "${NAME}" only refers to one.
_HEADER_VALUE = (
    r"(?:(?:bearer|basic|token|bot|apikey) +)?+(?!\$\{)"
    r"""([^\s"'\\]+(?:(?<=;) [^\s"'\\]+)*)"""
)
# In each of these the first group goes.
_SHAPES = [
    re.compile(r"://([^\s/?#\"\\]+)@"),
    re.compile(r"(?i)bearer(?:\s|%20)+([\w.~+/=%-]+)"),
    re.compile(r"((?:gh[pousr]|github_pat)_\w{8,})"),
    re.compile(r"\b(sk(?:-|_test_|_live_)[\w-]{8,})"),
    # As in SQL's ALTER USER ... PASSWORD 'x'.
    re.compile(r"(?i)\b(?:password|identified by)\s+e?'((?:[^']|'')++)'"),
    # Logs hold query strings, headers and settings: the rule for keys applies there too.
    re.compile(rf"(?i)(?:{_WORD})(?:s|[\w-]{{0,20}}key)?=([^\s&\"']+)"),
    re.compile(
        rf"(?i)(?:\bx-[\w-]{{0,40}}(?:{_WORD}|key|auth)|api-key|authorization|cookie)"
        rf":[ \t]*{_HEADER_VALUE}"
    ),
    # After a name that is not clearly a header's, a sentence stays: "token: not sent".
    re.compile(rf"(?i)(?:{_WORD})(?:[_-]?key)?:[ \t]+(?!(?-i:[a-z]+)[,;]? [a-z]){_HEADER_VALUE}"),
]
# Tools return JSON as text, which may be inside other JSON. Each level doubles the backslashes.
_QUOTE = r"""\\{0,63}+(?:["']|(?<=\\)u0022)"""
_KEY_IN_TEXT = re.compile(
    rf"(?i)(?:{_WORD})[\w-]{{0,40}}+(?:{_QUOTE}\s*:\s*|\s?[:=]\s?(?={_QUOTE}))"
)
_PIECE = re.compile(
    r"""(\\{0,63}+)(["']|(?<=\\)u0022)(?P<text>(?:(?!\1\2)(?:\1\\(?:\1(?:\\|\2))?|.))*+)(?:\1\2)?"""
    r"|(?P<opens>[\[{])|(?P<closes>[]}])|-?\d[\d.]*"
)
_BASIC = re.compile(r"(?i)basic\s+([a-z0-9+/]{2,}=*)")


class Redactor:
    """Hides the values of `variables`, whatever else looks secret, and secrets in `arguments`."""

    def __init__(
        self,
        variables: Collection[str] = (),
        environ: Mapping[str, str] = os.environ,
        *,
        arguments: Json = None,
    ) -> None:
        named = {environ.get(name, "").strip() for name in variables}
        likely = [value for name, value in environ.items() if _may_be_secret(name, value)]
        guessed = {value.strip() for value in (*likely, *_under_secret_keys(arguments))}
        secrets = named | {value for value in guessed if len(value) >= MIN_GUESSED}
        forms = {form for each in secrets if len(each) >= MIN_IN_WORDS for form in _in_base64(each)}
        self._patterns = [*map(_however_escaped, forms | secrets - {""}), *_SHAPES]

    def text(self, text: str, limit: int = MAX_TEXT) -> str:
        """Redacted first and cut afterwards, since half of a credential is not recognised."""
        spans = [found.span(1) for pattern in self._patterns for found in pattern.finditer(text)]
        spans += [found.span(1) for found in _BASIC.finditer(text) if _is_login(found[1])]
        spans += [(start, end) for start, end in _secret_values_in(text) if start < end]
        pieces, position = [], 0
        for start, end in sorted(spans):
            if start >= position:
                pieces += [text[position:start], REDACTED]
            position = max(position, end)
        text = "".join([*pieces, text[position:]])
        if len(text) > limit:
            text = f"{text[:limit]}... ({len(text) - limit} more characters)"
        return text.encode(errors="backslashreplace").decode()  # no file can hold a lone surrogate

    def line(self, text: str) -> str:
        """Redacted, short, and safe in a terminal."""
        return one_line(self.text(text, MAX_LINE))

    def json(self, value: Json, key: str = "", depth: int = 0) -> Json:
        """A redacted copy of `value`, which stands under `key`."""
        if _SECRET_KEY.search(key):
            return REDACTED
        if isinstance(value, dict | list) and depth >= MAX_DEPTH:
            return "[nested too deeply]"
        if isinstance(value, dict):
            return {self.text(k): self.json(v, k, depth + 1) for k, v in value.items()}
        if isinstance(value, list):
            return [self.json(item, depth=depth + 1) for item in value]
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if isinstance(value, int | float) and self.text(str(value)) != str(value):
            return REDACTED
        return value


def _may_be_secret(variable: str, value: str) -> bool:
    is_url = variable.upper().endswith(("_URL", "_URI"))
    return bool(_SECRET_VARIABLE.search(variable) or (is_url and not _PLAIN_URL.fullmatch(value)))


def _secret_values_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each string, number, list or object under a secret key is. No part is read twice."""
    end = 0
    while key := _KEY_IN_TEXT.search(text, end):
        end = key.end()
        if first := _PIECE.match(text, end):
            end = _end_of_value(text, end)
            yield (first.start(), end) if first["text"] is None else first.span("text")


def _end_of_value(text: str, start: int) -> int:
    depth = 0
    for piece in _PIECE.finditer(text, start):
        depth += bool(piece["opens"]) - bool(piece["closes"])
        if depth <= 0:
            return piece.end()
    return len(text)


def _under_secret_keys(document: Json) -> Iterator[str]:
    stack = [(document, False)]
    while stack:
        value, secret = stack.pop()
        if isinstance(value, dict):
            stack += [(v, secret or bool(_SECRET_KEY.search(k))) for k, v in value.items()]
        elif isinstance(value, list):
            stack += [(item, secret) for item in value]
        elif secret and isinstance(value, str):
            yield value


def _in_base64(secret: str) -> Iterator[str]:
    """The characters that the secret alone decides, at each of its three places in a quantum."""
    data = secret.encode(errors="replace")
    for offset in range(3):
        own = slice(math.ceil(offset * 8 / 6), (offset + len(data)) * 8 // 6)
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + data).decode()[own]


def _however_escaped(secret: str) -> re.Pattern[str]:
    """Encoders disagree on which characters to escape, so each may be spelled any way."""
    spelled = ("|".join(dict.fromkeys(_spellings(character))) for character in secret)
    pattern = f"({''.join(f'(?:{each})' for each in spelled)})"
    return re.compile(pattern if len(secret) >= MIN_IN_WORDS else rf"(?<!\w){pattern}(?!\w)")


def _spellings(character: str) -> Iterable[str]:
    """The longest first, or the "%" at a secret's end would leave its "25" behind."""
    octets = character.encode(errors="replace")
    units = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    # JSON may be text inside other JSON, to any depth. A run is taken whole, which keeps the
    # search linear, so a backslash in the secret may have taken it already.
    backslashes = r"(?:(?<!\\)\\++|(?<=\\))"
    yield f"(?i:{''.join(f'%(?:25)?{octet:02x}' for octet in octets)})"
    yield f"(?i:{''.join(f'{backslashes}u{unit}' for unit in units)})"
    if character == "\\":
        yield backslashes
        return
    if character in '"/\n\r\t\b\f':
        yield backslashes + re.escape(json.dumps(character)[-2])
    if character == " ":
        yield r"\+"
    yield re.escape(html.escape(character))
    yield re.escape(character)


def _is_login(word: str) -> bool:
    """Whether this is user:password in base64, and not the next word of "Basic usage"."""
    with suppress(ValueError):
        login = base64.b64decode(word + "==").decode()
        return ":" in login and login.isprintable()
    return False
