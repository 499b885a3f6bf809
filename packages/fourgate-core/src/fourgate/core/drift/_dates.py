"""Dates and times in a text, which a server may fill in afresh each time that it is listed."""

import re
from functools import cache

from fourgate.core._files.json_files import Json

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_YEAR = r"(?:19|20)\d\d"
_NTH = rf"{_DAY}(?:st|nd|rd|th)?"
_LONG_MONTH = "January|February|March|April|June|July|August|September|October|November|December"
_MONTH_NAME = (
    rf"(?:{_LONG_MONTH}|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)(?:\.(?= \d))?)"
)
_SHORT_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_OFFSET = r"[+-](?:[01]\d):?[0-5]\d"
_ZONE = rf"(?:Z| ?{_OFFSET}| (?:UTC|GMT|BST|[ECMP][SD]T|[CEW]ES?T|AE[SD]T)(?:{_OFFSET})?)"
# JavaScript and Java put a narrow no-break space before AM and PM.
_HALF_DAY = r"(?:[ \u00a0\u202f]?[AaPp](?:[Mm]|\.[Mm]\.))"
_TIME = rf"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-6]\d(?:[.,]\d{{1,9}})?)?{_HALF_DAY}?{_ZONE}?"
_FORMS = (
    rf"{_YEAR}[-/]{_MONTH}[-/]{_DAY}(?:[T_]{_TIME})?",
    rf"{_YEAR}[01]\d[0-3]\dT[0-2]\d[0-5]\d[0-6]\dZ?",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d|{_DAY}-{_MONTH_NAME}-{_YEAR}",
    rf"{_MONTH_NAME} {_NTH}(?: {_TIME})?(?:,? {_YEAR})?",
    rf"(?:{_NTH} (?:of )?)?{_MONTH_NAME},? {_YEAR}|{_NTH} (?:of )?{_MONTH_NAME}|{_LONG_MONTH}",
    rf"{_TIME}|{_MONTH}{_HALF_DAY}{_ZONE}?",
    r"(?i:(?:mon|tues|wednes|thurs|fri|satur|sun)day)",
    rf"{_SHORT_WEEKDAY}(?=,? (?:\d|{_MONTH_NAME}))",
    rf"(?:(?<=\d )|(?<=\d, )|(?<=\d \()){_SHORT_WEEKDAY}",
    # A number is a year only where the text says so.
    rf"(?:(?<=[Yy]ear is )|(?<=[Yy]ear: )|(?<=[Yy]ear )){_YEAR}",
)
_CJK_DATE = rf"{_YEAR}年{_MONTH}月(?:{_DAY}日)?"


def undated(value: Json) -> Json:
    """A form of `value` that is equal for values which differ only in dates, times and spacing."""
    if isinstance(value, str):
        # Not str.split, which takes some control characters for whitespace.
        return tuple(_dates().split(re.sub(r"[ \t\r\n]+", " ", value).strip(" ")))
    if isinstance(value, list):
        return [undated(item) for item in value]
    if isinstance(value, dict):
        return {key: undated(member) for key, member in value.items()}
    return type(value) is bool, value


@cache
def _dates() -> re.Pattern[str]:
    """A date that is part of an address, a path or a longer number does not count as one."""
    start = r"(?:(?<![\w/@.=-])(?<!\d:)|(?<=\b(?i:now)=)|(?<=\b(?i:date|time)=)|(?<=(?i:today)=))"
    alone = rf"{start}(?:{'|'.join(_FORMS)})(?![\w/@-]|[.:]\w)"
    return re.compile(f"{alone}|{_CJK_DATE}", re.ASCII)
