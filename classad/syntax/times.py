"""The spelling of absolute and relative times."""

from __future__ import annotations

import calendar
import re
import time

from classad.numeric import quotient, remainder, truncate
from classad.values import AbsTime, RelTime

_ZONE = re.compile(r"(?:[Zz]|([+-])([0-9]{2}):?([0-9]{2}))\s*\Z")
_DATE = re.compile(r"[^0-9]*([0-9]{4})" + r"(?:[^0-9]*([0-9]{2}))?" * 5 + r"[^0-9]*")
_SPAN = re.compile(
    r"""\s* (-)? \s* (?:([0-9]+) \s* [+dD] \s*)?
        (?: ([0-9]+) \s* (?:[hH] | :(?=[^:mM]*[:mM])) \s* )?
        (?: ([0-9]+) \s* [mM:] \s* )?
        (?: ([0-9]*\.[0-9]*|[0-9]+) \s* [sS]? \s* )?""",
    re.VERBOSE,
)


def calendar_fields(moment: AbsTime) -> time.struct_time | None:
    """The date and time on a clock in the moment's zone, or None past the years that C can count."""
    try:
        return time.gmtime(moment.seconds + moment.offset)
    except (OverflowError, OSError):
        return None


def local_offset(seconds: int) -> int:
    try:
        return time.localtime(seconds).tm_gmtoff
    except (OverflowError, OSError):
        return 0


def read_abstime(text: str) -> AbsTime | None:
    zone = _ZONE.search(text)
    date = _DATE.fullmatch(text, 0, zone.start() if zone else len(text))
    if date is None:
        return None
    year, month, day, hours, minutes, seconds = (int(field or 0) for field in date.groups())
    year, month = divmod(12 * year + (month - 1 if date[2] else 0), 12)
    if not 1 <= year <= 9999:
        return None
    clock = calendar.timegm((year, month + 1, 1, hours, minutes, seconds)) + 86400 * (day - 1)
    if zone is None:
        offset = local_offset(clock - local_offset(clock))
    else:
        offset = (-1 if zone[1] == "-" else 1) * (3600 * int(zone[2] or 0) + 60 * int(zone[3] or 0))
    return AbsTime(clock - offset, offset)


def read_reltime(text: str) -> RelTime | None:
    span = _SPAN.fullmatch(text) if len(text) < 100 else None
    if span is None:
        return None
    days, hours, minutes, seconds = (float("0" + (field or "")) for field in span.groups()[1:])
    total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return RelTime(-total if span[1] else total)


def spell_abstime(moment: AbsTime) -> str:
    fields, minutes = calendar_fields(moment), abs(moment.offset) // 60
    date = "{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*(fields or (0,) * 6))
    return f"{date}{'+' if moment.offset > 0 else '-'}{minutes // 60:02}:{minutes % 60:02}"


def spell_reltime(seconds: float) -> str:
    whole = truncate(abs(seconds), 32)  # past 68 years HTCondor prints nonsense, and so must we
    days, hours = quotient(whole, 86400), quotient(remainder(whole, 86400), 3600)
    minutes, rest = quotient(remainder(whole, 3600), 60), remainder(whole, 60)
    fraction = abs(seconds) - whole if whole >= 0 else 0
    last = f"{rest + fraction:g}" if fraction else f"{rest:02}"
    front = f"{days}+{hours:02}:{minutes:02}:" if days else f"{hours:02}:{minutes:02}:" if hours else ""
    return "-" * (seconds < 0) + (front or (f"{minutes:02}:" if minutes else "")) + last
