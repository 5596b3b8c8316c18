"""The time stamps of HTCondor's logs, in the forms of old and new versions."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from typing import Final, NamedTuple

STAMP: Final = (
    r"(?:\d\d?/\d\d?(?:/\d\d(?:\d\d)?)? +|\d{4}[-/]\d\d[-/]\d\d[ T])\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?"
    r"|\d{9,10}+(?:\.\d+)?(?!\s+-\s)|\(\d{9,10}\)"  # but not `123456789  -  Run Bytes Sent By Job`
)
"""A pattern for a date and a time of day, or for the seconds that LOGS_USE_TIMESTAMP writes."""

_MONTH_FIRST: Final = re.compile(r"(\d\d?)/(\d\d?)(?:/(\d+))?\s+(.*)")
# Stamps with no year are put around a leap day, so that every date exists.
_LEAP_DAY: Final = datetime(2000, 2, 29)


class LogTime(NamedTuple):
    """A moment, in seconds since 1970. Where the log gives no year, the seconds serve only to order and subtract."""

    seconds: float
    has_year: bool = True

    def isoformat(self) -> str:
        """Return the local time in ISO 8601, which writes a date with no year as `--09-24`."""
        form = "%Y-%m-%dT%H:%M:%S" if self.has_year else "--%m-%dT%H:%M:%S"
        return datetime.fromtimestamp(self.seconds).strftime(form)

    def __str__(self) -> str:
        form = "%Y-%m-%d %H:%M:%S" if self.has_year else "%b %d %H:%M:%S"
        return datetime.fromtimestamp(self.seconds).strftime(form)

    def since(self, earlier: LogTime) -> int | None:
        """Return the seconds since an earlier moment, or None if they depend on a leap day or a clock set back."""
        if not self.has_year:
            months = (datetime.fromtimestamp(moment.seconds).month for moment in (earlier, self))
            if next(months) <= 2 < next(months):
                return None
        return round(self.seconds - earlier.seconds) if self.seconds >= earlier.seconds else None


class Calendar:
    """Reads one log's stamps in order. A stamp with no year gets the one that puts it nearest to the last stamp.

    Before the first, `near` stands for the last. A stamp with no zone is in this computer's.
    """

    def __init__(self, near: LogTime | None = None) -> None:
        self._near = datetime.fromtimestamp(near.seconds) if near else _LEAP_DAY

    def read(self, stamp: str) -> LogTime:
        """Return a `STAMP`'s time. Raises `ValueError` if there is no such date."""
        if ":" not in stamp:
            return LogTime(float(stamp.strip("()")))
        if not (parts := _MONTH_FIRST.fullmatch(stamp)):
            return _checked(datetime.fromisoformat(stamp.replace("/", "-")))
        month, day, year, clock = parts.groups()
        rest = f"{month:0>2}-{day:0>2} {clock}"
        if year:
            century = "" if len(year) == 4 else "19" if year >= "70" else "20"
            return _checked(datetime.fromisoformat(f"{century}{year}-{rest}"))
        dates = []
        for step in (-1, 0, 1):
            with suppress(ValueError):
                dates.append(datetime.fromisoformat(f"{self._near.year + step}-{rest}"))
        self._near = min(dates, key=lambda date: abs(date.timestamp() - self._near.timestamp()))
        return LogTime(self._near.timestamp(), has_year=False)


def _checked(date: datetime) -> LogTime:
    if not 1970 <= date.year < 3000:
        raise ValueError(f"the year {date.year} is out of range")
    return LogTime(date.timestamp())
