"""Templates: JSON in which {name} stands for an extracted value."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from fourgate.core._files.json_files import Json
from fourgate.core._matching.numbers import is_number
from fourgate.core._results.outcomes import Doubt
from fourgate.core._results.reasons import Reason

TEMPLATE_NAME = re.compile(r"\{(\w[\w.-]*)\}")


def names_in(template: Json) -> Iterator[str]:
    if isinstance(template, str):
        yield from TEMPLATE_NAME.findall(template)
    elif isinstance(template, dict | list):
        for member in template.values() if isinstance(template, dict) else template:
            yield from names_in(member)


def fill(template: Json, values: Mapping[str, Json]) -> Json:
    """A string that is only "{name}" becomes the value itself, whatever its type."""
    if isinstance(template, dict):
        return {key: fill(member, values) for key, member in template.items()}
    if isinstance(template, list):
        return [fill(member, values) for member in template]
    if not isinstance(template, str):
        return template
    if (alone := TEMPLATE_NAME.fullmatch(template)) and alone[1] in values:
        return values[alone[1]]
    return fill_text(template, values)


def fill_text(template: str, values: Mapping[str, Json]) -> str:
    def text(name: re.Match[str]) -> str:
        value = values.get(name[1])
        if not (isinstance(value, str) or is_number(value)):
            raise Doubt(Reason.READBACK_SELECTOR_INVALID)
        return str(whole(value))

    return TEMPLATE_NAME.sub(text, template)


def whole(value: Json) -> Json:
    """7 for 7.0: they are one JSON number, and some clients write every number the second way."""
    if not (isinstance(value, float) and value.is_integer()):
        return value
    written = Decimal(repr(value))
    return int(written) if written == int(written) else value
