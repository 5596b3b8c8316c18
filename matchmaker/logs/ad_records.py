"""Logs that are files of ads: history, epoch history, and event logs in XML or JSON."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from classad import InputError
from classad.formats import READERS, Binding, Format, Line, read_line
from classad.model import Expr, Literal
from classad.syntax import MAX_LENGTH, unparse
from matchmaker.logs.evictions import LogLine
from matchmaker.logs.scanning import Scanner
from matchmaker.logs.times import Calendar


class AdRecord(NamedTuple):
    """An ad's attributes by their names in lower case, and the line at which it begins."""

    file: str
    line: int
    attrs: dict[str, Expr]

    def value(self, name: str) -> object:
        tree = self.attrs.get(name.lower())
        return tree.value if isinstance(tree, Literal) else None

    def integer(self, name: str) -> int | None:
        value = self.value(name)
        return value if type(value) is int else None

    def string(self, name: str) -> str | None:
        value = self.value(name)
        return value if isinstance(value, str) and value else None

    def quoted(self, *names: str) -> LogLine:
        """Return those of the attributes that the ad has, as one line."""
        parts = (
            f"{name} = {unparse(self.attrs[name.lower()])}" for name in names if name.lower() in self.attrs
        )
        return LogLine(self.file, self.line, "; ".join(parts))


def _record(file: str, line: int, bindings: Iterable[Binding]) -> AdRecord:
    return AdRecord(file, line, {name.lower(): tree for name, tree in bindings})


def ad_records(
    stream: io.BufferedReader, file: str, format: Format, names: Iterable[str]
) -> Iterator[AdRecord]:
    """Yield a file's ads, with at least the attributes in `names`."""
    if format is Format.LONG:
        return _long_records(stream, file, names)
    if format is Format.XML and b'"EventTypeNumber"' in stream.peek():
        return _xml_events(stream, file)
    return (_record(file, line, bindings) for line, bindings in READERS[format](stream, file))


def as_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")


def _long_records(stream: io.BufferedReader, file: str, names: Iterable[str]) -> Iterator[AdRecord]:
    """Parse only the lines that are needed, which are a tenth of a history file."""
    wanted = re.compile(rf"\n[ \t]*+(?:(?i:{'|'.join(names)})[ \t]*=.*|\*\*\*|--|(?=\n))")
    first, bindings = 0, list[Binding]()
    for hit in Scanner(as_text(stream), file, Calendar()).hits(wanted):
        read = read_line(hit.match[0][1:], file, hit.number)
        if not isinstance(read, Line):
            first = first or hit.number
            bindings.append(read)
        elif bindings:
            yield _record(file, first, bindings)
            first, bindings = 0, []
    if bindings:
        yield _record(file, first, bindings)


def _xml_events(stream: io.BufferedReader, file: str) -> Iterator[AdRecord]:
    """An event log is no XML document, as it is never closed. Each of its events is one."""
    first, event = 0, bytearray()
    for number, line in enumerate(iter(partial(stream.readline, MAX_LENGTH), b""), 1):
        if line.startswith(b"<c>"):
            first, event = number, bytearray()
        event += line
        if len(event) > MAX_LENGTH:
            raise InputError(f"the event is longer than {MAX_LENGTH:,} bytes", file, first or number)
        if line.startswith(b"</c>"):
            try:
                for _, bindings in READERS[Format.XML](io.BufferedReader(io.BytesIO(event)), file):
                    yield _record(file, first, bindings)
            except InputError as error:
                raise InputError(error.cause, file, first + (error.line or 1) - 1, error.column) from None
            event = bytearray()
