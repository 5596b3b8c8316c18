"""Functions on times. An absolute time is seconds and a zone; a relative time is a span of seconds."""

from __future__ import annotations

import calendar
import math
import time
from collections.abc import Callable

from classad.builtins.coercions import as_integer, string
from classad.builtins.registry import Strict, builtin
from classad.builtins.traits import Intrinsic
from classad.errors import EvaluationError
from classad.model import (
    ERROR,
    UNDEFINED,
    AbsTime,
    AdValue,
    Datum,
    Environment,
    Literal,
    Record,
    RelTime,
    Scalar,
    detached_scope,
    int32,
    quotient,
    remainder,
    truncate,
)
from classad.syntax import calendar_fields, local_offset

_MAX_FORMATTED_LENGTH = 1022


@builtin("time", reads_environment=True, intrinsic=Intrinsic.CLOCK, examples={"time() > 0": "true"})
def now(environment: Environment) -> int:
    """Seconds since 1970. The name `CurrentTime` means the same."""
    return environment.time()


@builtin("currentTime", reads_environment=True, examples={"isAbsTime(currentTime())": "true"})
def current_time(environment: Environment) -> AbsTime:
    """Now, as an absolute time in the local zone."""
    return _in_local_zone(environment.time())


@builtin("timeZoneOffset", reads_environment=True, examples={"isRelTime(timeZoneOffset())": "true"})
def time_zone_offset(environment: Environment) -> RelTime:
    """How far the local zone is ahead of Greenwich."""
    return RelTime(float(local_offset(environment.time())))


@builtin("dayTime", reads_environment=True, examples={"dayTime() < relTime(86400)": "true"})
def day_time(environment: Environment) -> RelTime:
    """The time since local midnight."""
    moment = _in_local_zone(environment.time())
    return RelTime(float((moment.seconds + moment.offset) % 86400))


def _in_local_zone(seconds: int) -> AbsTime:
    return AbsTime(seconds, local_offset(seconds))


def _whole_seconds(value: Datum) -> int | None:
    """Return a number or a relative time as 32-bit seconds, and None for any other value."""
    if type(value) is int:
        return int32(value)
    if type(value) is float:
        return truncate(value, 32)
    return truncate(value.seconds, 32) if isinstance(value, RelTime) else None


@builtin(
    "absTime", reads_environment=True, examples={"absTime(0, 3600)": 'absTime("1970-01-01T01:00:00+01:00")'}
)
def absolute(environment: Environment, time: Datum | None = None, offset: Datum | None = None) -> Datum:
    """An absolute time from seconds since 1970 and a zone's offset, or from an ISO 8601 literal."""
    if time is None:
        return current_time(environment)
    zone = None if offset is None else _whole_seconds(offset)
    if offset is not None and zone is None:
        return ERROR
    if time is UNDEFINED or isinstance(time, AbsTime | str):
        return time
    seconds = _whole_seconds(time)
    if seconds is None:
        return ERROR
    if type(time) is int and zone == -1:
        raise EvaluationError("absTime() cannot take an offset of -1")
    return _in_local_zone(seconds) if zone is None else AbsTime(seconds, zone)


@builtin("relTime", strict=Strict.ERROR_FIRST, examples={"relTime(3661)": 'relTime("01:01:01")'})
def relative(time: Datum) -> Datum:
    """A relative time from seconds, or from a literal such as `"1+02:00:00"` or `"2h 30m"`."""
    if isinstance(time, AbsTime | RelTime):
        return RelTime(float(time.seconds))
    if type(time) is int or type(time) is float:
        return RelTime(float(int32(time) if type(time) is int else time))
    return RelTime(0.0) if isinstance(time, str) else ERROR


def _declare_field(
    name: str, meaning: str, of_date: Callable[[time.struct_time], int] | None, unit: int = 0, span: int = 0
) -> None:
    """Declare a function that returns one field of a time.

    `of_date` picks it from an absolute time. Of a relative time, it is the count of whole `unit`s in what is
    left after whole `span`s, both in seconds. A function with no `of_date` or no `unit` refuses that kind.
    """

    def field(time: Datum) -> Datum:
        if isinstance(time, AbsTime) and of_date:
            fields = calendar_fields(_in_local_zone(time.seconds))
            return ERROR if fields is None else of_date(fields)
        if isinstance(time, RelTime) and unit:
            seconds = truncate(time.seconds)
            return quotient(remainder(seconds, span) if span else seconds, unit)
        return ERROR

    field.__doc__ = meaning
    example = {f"{name}(relTime(90061))": "1"} if unit else {f"isInteger({name}(absTime()))": "true"}
    builtin(name, examples=example)(field)


_declare_field("getYear", "The local year of an absolute time.", lambda at: at.tm_year)
_declare_field("getMonth", "The local month of an absolute time, from 1.", lambda at: at.tm_mon)
_declare_field(
    "getDayOfYear", "The local day of the year of an absolute time, from 0.", lambda at: at.tm_yday - 1
)
_declare_field(
    "getDayOfMonth", "The local day of the month of an absolute time, from 1.", lambda at: at.tm_mday
)
_declare_field(
    "getDayOfWeek",
    "The local day of the week of an absolute time, from 0 for Sunday.",
    lambda at: (at.tm_wday + 1) % 7,
)
_declare_field("getDays", "The whole days of a relative time.", None, unit=86400)
_declare_field(
    "getHours",
    "The hours field of an absolute or a relative time.",
    lambda at: at.tm_hour,
    unit=3600,
    span=86400,
)
_declare_field(
    "getMinutes",
    "The minutes field of an absolute or a relative time.",
    lambda at: at.tm_min,
    unit=60,
    span=3600,
)
_declare_field(
    "getSeconds",
    "The seconds field of an absolute or a relative time.",
    lambda at: at.tm_sec,
    unit=1,
    span=60,
)


def _as_abstime(value: Datum) -> AbsTime | None:
    if type(value) is int or type(value) is float:
        return _in_local_zone(value if type(value) is int else truncate(value, 32))
    return value if isinstance(value, AbsTime) else None


def _split_reltime(seconds: float) -> dict[str, Scalar]:
    whole = truncate(abs(seconds))
    parts = [
        whole // 86400,
        whole % 86400 // 3600,
        whole % 3600 // 60,
        whole % 60 + math.modf(abs(seconds))[0],
    ]
    if seconds < 0:  # only the first part that is not 0 takes the sign
        parts[next(index for index, part in enumerate(parts) if part)] *= -1
    return {"Type": "RelativeTime", **dict(zip(("Days", "Hours", "Minutes", "Seconds"), parts, strict=True))}


@builtin(
    "splitTime", examples={"splitTime(absTime(0, 0)).Year": "1970", "splitTime(relTime(120)).Minutes": "2"}
)
def split_time(time: Datum) -> Datum:
    """An ad of `Type`, `Hours`, `Minutes`, `Seconds`, and `Days` or `Year`, `Month`, `Day` and `Offset`."""
    if time is UNDEFINED:
        return UNDEFINED
    if isinstance(time, RelTime):
        parts = _split_reltime(time.seconds)
    elif (moment := _as_abstime(time)) and (fields := calendar_fields(moment)):
        names = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
        parts = {"Type": "AbsoluteTime", **dict(zip(names, fields, strict=False)), "Offset": moment.offset}
    else:
        return ERROR
    return AdValue(detached_scope(Record(tuple(parts), tuple(map(Literal, parts.values())))))


def _unsplit_time(split: AdValue) -> time.struct_time | None:
    """Return the calendar fields in an ad such as `splitTime` makes, or None if they are out of range."""
    trees = [
        split.scope.attributes.get(name) for name in ("year", "month", "day", "hours", "minutes", "seconds")
    ]
    numbers = [t.value if isinstance(t, Literal) and type(t.value) is int else None for t in trees]
    year, month, day, *clock = (n or usual for n, usual in zip(numbers, (1900, 1, 0, 0, 0, 0), strict=True))
    try:
        first = time.gmtime(calendar.timegm((year, month, 1, 0, 0, 0)))
        return time.struct_time(
            (year, month, day, *clock, (first.tm_wday + day - 1) % 7, first.tm_yday + day - 1, 0)
        )
    except (ValueError, OverflowError, OSError):
        return None


@builtin(
    "formatTime", reads_environment=True, examples={'formatTime(absTime(0, 0), "%Y-%m-%d")': '"1970-01-01"'}
)
def format_time(environment: Environment, when: Datum | None = None, format: Datum = "%c") -> Datum:
    """An absolute time, a split one or seconds since 1970, by default now, as `strftime` writes it."""
    moment = _as_abstime(environment.time() if when is None else when)
    fields = _unsplit_time(when) if isinstance(when, AdValue) else moment and calendar_fields(moment)
    template = string(format)
    if not fields or not isinstance(template, str):
        return ERROR
    try:
        return time.strftime(template, fields)[:_MAX_FORMATTED_LENGTH]
    except (ValueError, OverflowError):
        return ERROR


@builtin("interval", as_integer, examples={"interval(90061)": '"1+01:01:01"', "interval(67)": '"1:07"'})
def interval(seconds: int) -> str:
    """A number of seconds as days, hours, minutes and seconds, without leading fields that are 0."""
    sign = "-" if int32(seconds) < 0 else ""
    size = abs(int32(seconds))
    text = f"{size // 86400}+{size // 3600 % 24:02}:{size // 60 % 60:02}:{size % 60:02}"
    return sign + (text.lstrip("0+:") or "0")
