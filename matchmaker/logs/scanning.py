"""Finding the few lines that matter in a log's text, block by block, also where a mail has quoted or wrapped them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import IO, Final

from classad import InputError
from matchmaker.logs.evictions import LogLine
from matchmaker.logs.times import STAMP, Calendar, LogTime

BLOCK_CHARACTERS = 1 << 20
"""How much text is scanned at once, and so the longest line that is sure to be read."""

_QUOTE: Final = r"[>| \t]*+"
_USUAL_STAMP: Final = (
    "[0-9][0-9]/[0-9][0-9]/[0-9][0-9] [0-9][0-9]:[0-9][0-9]:[0-9][0-9](?= )"  # quicker to match
)
_BLANK: Final = r"\s[\s>|]*+"  # also a line break that a mail put in its place, with its quoting
_WORD_START: Final = r"(?<![^\s>|:-])"
_EVENT_HEADER: Final = r"\d{3} \(\d{1,18}\.-?\d{1,18}\.\d+\) "
RECORD_START: Final = re.compile(rf"\n{_QUOTE}(?:{_EVENT_HEADER})?({STAMP})\s")
"""The start of a daemon's line or of a job event, with its stamp."""
MID_LINE_STAMP: Final = re.compile(rf"{_WORD_START}(?=\S*[-/])({STAMP})\s")


def message_pattern(messages: Mapping[str, str], events: str, *, mid_line: bool) -> re.Pattern[str]:
    """Return a pattern for a daemon's line that has one of the `messages`, or a job event of a number in `events`.

    The group that is named after the message, or else `event`, is a match's `lastgroup`. In a message, each space
    stands for any blank. With `mid_line`, which is slower, a daemon's line may begin anywhere: after the file's name
    that grep adds, or after another line that a mail has joined it to.
    """
    choices = "|".join(f"{text.replace(' ', _BLANK)}(?P<{name}>)" for name, text in messages.items())
    tags = rf"(?:\((?:D_|[a-z]+:)[^)\n]*+\){_BLANK})*+"  # such as (pid:12) and (D_ALWAYS:2)
    slot = rf"(?:(?P<slot>[\w-]++(?<=\d))(?:\[[^\]\n]*+\])?:{_BLANK})?"
    event = (
        rf"(?P<number>{events}) \((?P<cluster>\d{{1,18}})\.(?P<proc>\d{{1,18}})\.\d+\) (?P<event_stamp>{STAMP})"
        rf"(?P<body>.*+(?:\n(?!{_QUOTE}(?:\.\.\.|{_EVENT_HEADER}|(?:{STAMP})\s)).*+){{0,40}}+)(?P<event>)"
    )
    stamp = STAMP.replace(" +", _BLANK) if mid_line else f"{_USUAL_STAMP}|{STAMP}"
    line = rf"(?>(?P<stamp>{stamp}){_BLANK}{tags}{slot})(?:{choices})"
    return re.compile(
        rf"{_WORD_START}{line}|\n{_QUOTE}{event}" if mid_line else rf"\n{_QUOTE}(?:{line}|{event})"
    )


def name_pattern(group: str) -> str:
    """Return a message's pattern for `ann@x`, which a list's archive makes `ann at x` and a mailer may link."""
    return rf"(?P<{group}>[^\s<]+(?: at [^\s<]+)?)(?:[\s>|]*+<mailto:[^\s>]+>)?"


def unwrapped(text: str) -> str:
    """Return text on one line, without a mail's quoting."""
    if "\n" not in text:
        return text.strip()
    return " ".join(line.lstrip(">| \t").rstrip() for line in text.split("\n")).strip()


class Hit:
    """A line that a pattern found. Most hits are never shown, so its time and its text are made on demand."""

    __slots__ = ("calendar", "file", "match", "number")

    def __init__(self, match: re.Match[str], file: str, number: int, calendar: Calendar) -> None:
        self.match, self.file, self.number, self.calendar = match, file, number, calendar

    def time(self) -> LogTime:
        stamp = self.match["stamp"] or self.match["event_stamp"]
        return read_stamp(self.calendar, unwrapped(stamp), self.file, self.number)

    def name(self, group: str) -> str:
        """Return the user or the slot that a `name_pattern` found."""
        return "@".join(unwrapped(self.match[group]).split()[::2])

    def line(self) -> LogLine:
        return LogLine(self.file, self.number, unwrapped(self.match[0]))


def read_stamp(calendar: Calendar, stamp: str, file: str, line: int | None) -> LogTime:
    try:
        return calendar.read(stamp)
    except ValueError:
        cause = f"{stamp!r} is no date and time; dates are read as month/day/year or year-month-day"
        raise InputError(cause, file, line) from None


class Scanner:
    """One pass over a text. Afterwards `last_stamp` is that of its last line, if that has one."""

    def __init__(self, text: IO[str], file: str, calendar: Calendar) -> None:
        self._text, self._file, self._calendar = text, file, calendar
        self.last_stamp: str | None = None

    def hits(self, pattern: re.Pattern[str]) -> Iterator[Hit]:
        """Yield a pattern's matches. One that begins with a line break is of the line after it."""
        number, rest = 0, "\n"
        while rest:
            more = self._text.read(BLOCK_CHARACTERS)
            block = rest + more
            cut = self._last_record(block, number) if more else len(block)
            counted = 0
            for match in pattern.finditer(block, 0, cut):
                start = match.start() + 1
                number += block.count("\n", counted, start)
                counted = start
                yield Hit(match, self._file, number, self._calendar)
            number += block.count("\n", counted, cut)
            rest = block[cut:]

    def _last_record(self, block: str, number: int) -> int:
        """Return where the block's last record begins, or else its last line. The next block may go on with it."""
        last_line = at = block.rfind("\n")
        if len(block) - last_line > BLOCK_CHARACTERS:
            cause = f"the line is longer than {BLOCK_CHARACTERS:,} characters, which no log's line is"
            raise InputError(cause, self._file, number + block.count("\n"))
        while at >= 0 and len(block) - at < BLOCK_CHARACTERS:
            if record := RECORD_START.match(block, at):
                self.last_stamp = record[1]
                return at
            at = block.rfind("\n", 0, at)
        return last_line
