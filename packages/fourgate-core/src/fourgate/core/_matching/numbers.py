"""Numbers, compared as decimals and never as floats."""

import re
import struct
import unicodedata
from contextlib import suppress
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal, InvalidOperation
from typing import NamedTuple

from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement

_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_MAX_LENGTH = 5000
_AMOUNT = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[^\d.,+-]{0,4})(?P<inner_sign>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' _]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<after>\D{0,4})"
)
# Each way to write an amount, with its decimal mark. Where two fit, the first is the usual one.
_NOTATIONS = (
    (re.compile(r"\d*\.?\d*"), "."),
    (re.compile(r"[1-9]\d{0,2}(?:[,' _]\d{2,3})*[,' _]\d{3}(?:\.\d+)?"), "."),
    (re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+),\d+|[1-9]\d{0,2}(?:\.\d{3}){2,}"), ","),
)
# Rounding away from zero can only make a difference look larger than it is.
_SUBTRACTION = Context(prec=100, rounding=ROUND_UP, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


class _Amount(NamedTuple):
    """What a spelled amount may stand for, the likeliest first, and its currency or unit."""

    values: list[Decimal]
    unit: str = ""


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_decimal(value: Json) -> Decimal | None:
    """The value of a JSON number, or of a text that spells one plainly."""
    if isinstance(value, str):
        return Decimal(value.strip()) if _PLAIN.fullmatch(value.strip()) else None
    if not is_number(value):
        return None
    return Decimal(value if isinstance(value, int) else repr(value))


def is_own_spelling(text: str, number: Json) -> bool:
    """Whether `text` is how the number is written: "1.10" stored as 1.1 has lost something."""
    text, own = text.strip(), repr(number)
    has_spare_zeros = "." in text and text.endswith("0")
    same_amount = not has_spare_zeros and as_decimal(text) == as_decimal(number)
    return same_amount or text == own


def are_one_float(sent: Json, stored: Json) -> bool:
    """Whether one is the other as C prints a float, as 0.10000000000000001 is 0.1."""
    first, second = as_decimal(sent), as_decimal(stored)
    if first is None or second is None:
        return False
    short, long = sorted((first, second), key=lambda number: len(number.as_tuple().digits))
    if long == long.to_integral_value():  # a whole number that was rounded has lost digits
        return False
    return Decimal(repr(float(short))) == short and Decimal(f"{float(short):.17g}") == long


def is_within(first: Decimal, second: Decimal, tolerance: float) -> bool:
    difference = _SUBTRACTION.abs(_SUBTRACTION.subtract(first, second))
    return first == second or (difference.is_finite() and difference <= Decimal(repr(tolerance)))


def compare_amounts(sent: Json, stored: Json, tolerance: float) -> Agreement:
    """The `number` match."""
    first, second = _amount(sent), _amount(stored)
    if first is None or second is None:
        # Digits in a notation that is not known here may still be the same amount.
        spelled = (is_number(each) or re.search(r"\d", str(each)) for each in (sent, stored))
        return UNCLEAR if all(spelled) else DIFFERENT
    close = [is_within(a, b, tolerance) for a in first.values for b in second.values]
    if close[0] and first.unit == second.unit:
        return SAME
    is_respelled = are_one_float(sent, stored) or _is_single_float(first, second)
    return UNCLEAR if any(close) or is_respelled or _may_be_converted(first, second) else DIFFERENT


def may_be_one_amount(sent: Json, stored: Json) -> bool:
    """Whether the stored value is the amount sent, as a spreadsheet or a database shows it."""
    # Leading zeros and a plus make a code or a phone number, which is no amount.
    if any(isinstance(each, str) and re.match(r"\s*(?:\+|-?0\d)", each) for each in (sent, stored)):
        return False
    first, second = _amount(sent), _amount(stored)
    if first is None or second is None:
        return False
    keeps_unit = first.unit == second.unit or (not first.unit and _is_currency(second.unit))
    return keeps_unit and (first.values[0] == second.values[0] or _is_single_float(first, second))


def _is_currency(unit: str) -> bool:
    return any(unicodedata.category(sign) == "Sc" for sign in unit)


def _is_single_float(sent: _Amount, stored: _Amount) -> bool:
    """Whether a 32-bit float kept every digit sent, and shows 0.1 as 0.10000000149011612."""
    number = sent.values[0]
    if not number.is_finite() or len(number.as_tuple().digits) > 6 or abs(number.adjusted()) > 6:
        return False
    [single] = struct.unpack("f", struct.pack("f", number))
    return Decimal(repr(single)) == stored.values[0]


def _may_be_converted(first: _Amount, second: _Amount) -> bool:
    """Whether a unit explains the difference, as in 50% and 0.5, 5k and 5000, or (5) and -5."""
    units, one, other = first.unit + second.unit, first.values[0], second.values[0]
    if first.unit == second.unit:
        return False
    if "(" in units:
        return one == other.copy_negate()
    powers = (2,) if "%" in units else (3, 6, 9) * any(map(str.isalpha, units))
    pairs = ((one, other), (other, one))
    return any(_SUBTRACTION.scaleb(a, power) == b for power in powers for a, b in pairs)


def _amount(value: Json) -> _Amount | None:
    if not isinstance(value, str):
        return None if (number := as_decimal(value)) is None else _Amount([number])
    text = re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", unicodedata.normalize("NFKC", value)).strip()
    # NFKC makes wide digits plain, as it should, but it would also turn a power into a digit.
    if len(text) > _MAX_LENGTH or any(unicodedata.category(each) == "No" for each in value):
        return None
    if not (parts := _AMOUNT.fullmatch(text)):
        return None
    values = []
    for notation, mark in _NOTATIONS:
        if notation.fullmatch(parts["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", parts["digits"]).replace(mark, ".")
            with suppress(InvalidOperation):
                sign = parts["sign"] + parts["inner_sign"]
                values.append(Decimal(f"{sign}{digits}{parts['exponent'] or ''}"))
    return _Amount(values, (parts["before"] + parts["after"]).strip()) if values else None
