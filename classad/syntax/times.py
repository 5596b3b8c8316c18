"""Reading and spelling absolute and relative times."""

from __future__ import annotations

import calendar
import math
import re
import time

from classad.model import AbsTime, RelTime, encode, int32, quotient, remainder, truncate

_UTC = re.compile(rb"(?<=.)[Zz](?=\s*\Z)", re.DOTALL)
_ZONE_COLON = re.compile(rb"(?<=.[+-][^+-].):(?=..\Z)", re.DOTALL)
_ZONE = re.compile(rb"(?<=.)([+-])(\d\d)(\d\d)\Z", re.DOTALL)
# A field is four or two bytes wide and starts at a digit. Its value ends where its digits do.
_DATE = re.compile(rb"\D*+(?=(\d{1,4}))...." + rb"(?:\D*+(?=(\d\d?))..)?" * 5 + rb"\D*+", re.DOTALL)
# Matched against the reversed text, since the meaning of a colon depends on how many follow it.
_SPAN_BACKWARDS = re.compile(
    r"""\s*+ (?: (?: [sS] \s*+ | (?=\d) ) (\d*+ (?: \.\d*+ )?+) )?+
        \s*+ (?: [mM:] \s*+ (\d*+) )?+
        \s*+ (?: [hH:] \s*+ (\d*+) )?+
        \s*+ (?: [dD+] \s*+ (\d*+) )?+
        \s*+ (-)? \s*+""",
    re.VERBOSE | re.ASCII,
)
_SECONDS_IN_400_YEARS = 146097 * 86400


def calendar_fields(moment: AbsTime) -> time.struct_time | None:
    """Return the date and time on a clock in the moment's zone, or None past the years that C can count."""
    try:
        return time.gmtime(moment.seconds + moment.offset)
    except (OverflowError, OSError):
        return None


def local_offset(seconds: int) -> int:
    """Return how many seconds the local zone is ahead of Greenwich at some moment."""
    try:
        return time.localtime(seconds).tm_gmtoff
    except (OverflowError, OSError):
        return 0


def _split_zone(text: bytes) -> tuple[bytes, int | None]:
    """Return the text without its zone, and the zone's offset if it has one."""
    if utc := _UTC.search(text):
        return text[: utc.start()] + text[utc.end() :], 0
    text = _ZONE_COLON.sub(b"", text)
    if zone := _ZONE.search(text):
        offset = 3600 * int(zone[2]) + 60 * int(zone[3])
        return text[: zone.start()], -offset if zone[1] == b"-" else offset
    return text, None


def read_abstime(text: str) -> AbsTime | None:
    """Read an ISO 8601 time as loosely as HTCondor does, or return None. With no zone, it is local."""
    rest, offset = _split_zone(encode(text))
    date = _DATE.fullmatch(rest)
    if date is None:
        return None
    year, month, day, hours, minutes, seconds = (int(field or 0) for field in date.groups())
    year, month = divmod(12 * year + (month - 1 if date[2] else 0), 12)
    # Python has no year 0 or 10000, but the calendar repeats.
    eras, year = divmod(year - 2000, 400)
    clock = calendar.timegm((2000 + year, month + 1, day, hours, minutes, seconds))
    clock += eras * _SECONDS_IN_400_YEARS
    if offset is None:
        offset = local_offset(clock + time.timezone)  # as if the clock showed standard time
    return AbsTime(clock - offset, offset)


def read_reltime(text: str) -> RelTime | None:
    """Read a span such as `1+02:03:04` or `2h 30m`, or return None."""
    span = _SPAN_BACKWARDS.fullmatch(text[::-1])
    if span is None:
        return None
    *fields, minus = span.groups()
    seconds, *counts = (float("0" + (field or "")[::-1]) for field in fields)
    # HTCondor counts in 32 bits: a field that does not fit is 0, and the sum wraps around.
    minutes, hours, days = (int(count) if count < 2**31 else 0 for count in counts)
    total = int32(86400 * days + 3600 * hours + 60 * minutes) + seconds
    return RelTime(-total if minus else total)


def spell_abstime(moment: AbsTime) -> str:
    """Return a time such as `2020-01-02T03:04:05+06:00`."""
    fields, minutes = calendar_fields(moment), abs(moment.offset) // 60
    date = "{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*(fields or (0,) * 6))
    return f"{date}{'+' if moment.offset > 0 else '-'}{minutes // 60:02}:{minutes % 60:02}"


def spell_reltime(seconds: float) -> str:
    """Return a span such as `1+02:03:04`, without the fields in front that are 0."""
    whole = truncate(abs(seconds), 32)  # past 68 years HTCondor prints nonsense, and so must we
    days, hours = quotient(whole, 86400), quotient(remainder(whole, 86400), 3600)
    minutes, rest = quotient(remainder(whole, 3600), 60), remainder(whole, 60)
    fraction = abs(seconds) % 1 if math.isfinite(seconds) else 0
    last = f"{rest + fraction:02g}" if fraction else f"{rest:02}"
    if days:
        front = f"{days}+{hours:02}:{minutes:02}:"
    elif hours:
        front = f"{hours:02}:{minutes:02}:"
    else:
        front = f"{minutes:02}:" if minutes else ""
    return ("-" if seconds < 0 else "") + front + last
