"""Reading and writing JSON without losing the digits that a float has no room for."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any

# A float keeps any number of up to 15 digits, unless its exponent is extreme.
_SAFE_LENGTH = 15


class SpelledFloat(float):
    """A JSON number with more digits than a float holds. Its `repr` is the number as written."""

    __slots__ = ("spelling",)
    spelling: str

    def __repr__(self) -> str:
        return self.spelling


def exact_float(text: str) -> float:
    """A `parse_float` for `json`: a plain float, or a `SpelledFloat` if that would lose digits."""
    number = float(text)
    if (len(text) <= _SAFE_LENGTH and 1e-300 < abs(number) < 1e300) or repr(number) == text:
        return number
    try:
        if Decimal(text) == Decimal(repr(number)):
            return number
    except InvalidOperation:  # an exponent of 19 digits or more
        return number
    spelled = SpelledFloat(number)
    spelled.spelling = text
    return spelled


_DECODER = json.JSONDecoder(parse_float=exact_float)


def loads_exactly(text: str | bytes) -> Any:
    """`json.loads`, for a document whose numbers will be compared."""
    if isinstance(text, str):
        return _DECODER.decode(text)  # far quicker for many short texts than a decoder for each
    return json.loads(text, parse_float=exact_float)


def dumps_exactly(value: Any) -> str:
    """`json.dumps`, with each number as it was written."""
    if isinstance(value, dict):
        members = (f"{json.dumps(key)}: {dumps_exactly(each)}" for key, each in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(dumps_exactly, value))}]"
    return repr(value) if isinstance(value, SpelledFloat) else json.dumps(value)
