"""Templates: JSON in which {name} stands for an extracted value."""

import re
from collections.abc import Callable, Iterator, Mapping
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


def map_texts(template: Json, change: Callable[[str], Json]) -> Json:
    """A copy in which each string, other than a key, is what `change` makes of it."""
    if isinstance(template, dict):
        return {key: map_texts(member, change) for key, member in template.items()}
    if isinstance(template, list):
        return [map_texts(member, change) for member in template]
    return change(template) if isinstance(template, str) else template


def fill(template: Json, values: Mapping[str, Json]) -> Json:
    """A string that is only "{name}" becomes the value itself, whatever its type."""

    def filled(text: str) -> Json:
        alone = TEMPLATE_NAME.fullmatch(text)
        return values[alone[1]] if alone and alone[1] in values else fill_text(text, values)

    return map_texts(template, filled)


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
