"""Moments in time, however they are spelled."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import NamedTuple

from fourgate.core._files.json_files import Json
from fourgate.core._matching.agreement import DIFFERENT, SAME, UNCLEAR, Agreement
from fourgate.core._matching.numbers import as_decimal, is_within

_ISO = re.compile(
    r"(\d{4}[-/]\d\d[-/]\d\d[Tt ]\d\d:\d\d|\d{8}T\d{6}(?!:))(?:(:\d\d)(?:[.,](\d+))?)?"
    # Go and Java write the zone's name after its offset.
    r"(?: ?([Zz]|UTC|GMT|[+-]\d\d(?::?\d\d)?)(?: [A-Z]{3,5}|\[[\w/+-]+\])?)?",
    re.ASCII,
)
# As in mail and HTTP headers.
_DATED = re.compile(r"(?:\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d:\d\d (?:GMT|UTC|[+-]\d{4})", re.ASCII)
_DOT_NET = re.compile(r"/Date\((\d{1,14})(?:[+-]\d{4})?\)/", re.ASCII)
_DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# As seconds since 1970 this is the year 5138, so a larger count is of milliseconds.
_MOST_SECONDS = 10**11
# Every zone is a whole number of quarter hours from UTC, and at most 14 hours.
_ZONE_STEP, _WIDEST_ZONE = 15 * 60, 14 * 3600


class Instant(NamedTuple):
    """A time to the second, with the digits of its fraction apart so that none is rounded away."""

    time: datetime
    fraction: str = ""

    def seconds(self, zone: tzinfo = UTC, fold: int = 0) -> int:
        """Whole seconds since 1970. A time with no zone of its own is read in `zone`."""
        time = self.time if self.time.tzinfo else self.time.replace(tzinfo=zone, fold=fold)
        return (time - _EPOCH) // timedelta(seconds=1)

    @property
    def part(self) -> Decimal:
        return Decimal(f"0.{self.fraction}")


def instant_in(text: str) -> Instant | None:
    """The date and time that `text` spells in ISO 8601, or as in a mail header."""
    with suppress(ValueError):
        if match := _ISO.fullmatch(text):
            minute, second, fraction, zone = match.groups("")
            zone = "Z" if zone.isalpha() else zone
            time = datetime.fromisoformat(f"{minute}{second}{zone}".upper().replace("/", "-"))
            return Instant(time, fraction.rstrip("0"))
        if match := _DOT_NET.fullmatch(text):
            return _since_1970(Decimal(match[1]).scaleb(-3))
        if _DATED.fullmatch(text):
            from email.utils import parsedate_to_datetime

            return Instant(parsedate_to_datetime(text))
    return None


def may_be_one_instant(sent: Json, stored: Json) -> bool:
    """Whether a zone that is not known, or a coarser clock, would explain their difference."""
    spelled = any(isinstance(each, str) and as_decimal(each) is None for each in (sent, stored))
    are_times = spelled and _instant(sent) and _instant(stored)
    return bool(are_times and compare_instants(sent, stored, None, 0))


def compare_instants(sent: Json, stored: Json, zone: Json, tolerance: float) -> Agreement:
    """The `instant` match. `zone` is the IANA name of the zone for a time that has none."""
    first, second = _instant(sent), _instant(stored)
    if first and second:
        agreement = _compare(first, second, _zone_named(zone), tolerance)
        # A system that is given only a day picks a time of its own, such as 23:59:59.
        is_on_the_day = sent == second.time.date().isoformat()
        # Some systems answer in UTC without saying so, or say it in another field.
        in_utc = second._replace(time=second.time.replace(tzinfo=second.time.tzinfo or UTC))
        may_be_utc = zone is not None and _compare(first, in_utc, _zone_named(zone), tolerance)
        return max(agreement, UNCLEAR) if is_on_the_day or may_be_utc else agreement
    # Digits in a notation that is not known here may still be the same moment.
    return UNCLEAR if all(re.search(r"\d", str(each)) for each in (sent, stored)) else DIFFERENT


def _compare(sent: Instant, stored: Instant, zone: tzinfo | None, tolerance: float) -> Agreement:
    if (sent.time.tzinfo is None) == (stored.time.tzinfo is None):
        return _compare_seconds(sent, stored, stored.seconds() - sent.seconds(), tolerance)
    if zone is None:
        apart = stored.seconds() - sent.seconds()
        offset = round(apart / _ZONE_STEP) * _ZONE_STEP
        rest = _compare_seconds(sent, stored, apart - offset, tolerance)
        return min(rest, UNCLEAR) if abs(offset) <= _WIDEST_ZONE else DIFFERENT
    # When the clocks change, one local time can be either of two moments.
    aparts = (stored.seconds(zone, fold) - sent.seconds(zone, fold) for fold in (0, 1))
    early, late = (_compare_seconds(sent, stored, apart, tolerance) for apart in aparts)
    return early if early is late else UNCLEAR


def _compare_seconds(sent: Instant, stored: Instant, apart: int, tolerance: float) -> Agreement:
    """`apart` is the stored time's whole seconds, less those of the time that was sent."""
    stored_part = stored.part + apart if apart else stored.part
    if is_within(sent.part, stored_part, tolerance):
        return SAME
    # Many systems keep only seconds or milliseconds, and cut off or round the rest.
    kept = -(-len(stored.fraction) // 3) * 3
    is_coarser = kept < len(sent.fraction) and abs(sent.part - stored_part).scaleb(kept) < 1
    return UNCLEAR if is_coarser else DIFFERENT


def _instant(value: Json) -> Instant | None:
    """Like `instant_in`, but also a day alone, and seconds or milliseconds since 1970."""
    count = as_decimal(value)
    if count is not None and count.is_finite() and 0 <= count < _MOST_SECONDS * 1000:
        return _since_1970(count if count < _MOST_SECONDS else count.scaleb(-3))
    if not isinstance(value, str):
        return None
    text = value.strip()
    return instant_in(f"{text}T00:00" if _DAY.fullmatch(text) else text)


def _since_1970(seconds: Decimal) -> Instant:
    whole, part = divmod(seconds, 1)
    fraction = f"{part:.28f}".partition(".")[2].rstrip("0")
    return Instant(_EPOCH + timedelta(seconds=int(whole)), fraction)


def _zone_named(name: Json) -> tzinfo | None:
    if not isinstance(name, str):
        return None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
