"""Telling from a file's first lines what it holds, when it begins and whose it is."""

from __future__ import annotations

import io
import os
import re
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from classad import InputError
from classad.formats import FilePath, Format, detect_format, display_name, open_ads
from matchmaker.logs.evictions import Host
from matchmaker.logs.scanning import MID_LINE_STAMP, RECORD_START, read_stamp
from matchmaker.logs.times import STAMP, Calendar, LogTime

KINDS_OF_LOG: Final = "StartLog, NegotiatorLog, job event log or history"

_AD_OPENING: Final = re.compile(r"(?:\s*+(?:--|\*\*\*|#).*+)*+\s*+\w+ *=")
_AD_ATTRIBUTE: Final = re.compile(r"ClusterId|EventTypeNumber", re.IGNORECASE)
_AD_STAMP: Final = re.compile(rf"(?:EventTime|EnteredCurrentStatus|LastVacateTime)\D{{1,8}}({STAMP})")
_STARTD_ADDRESS: Final = re.compile(r"\(CONDOR_STARTD\) STARTING UP(?s:.*?)[Cc]ommand [Ss]ocket at (<\S+>)")
_ROTATION_SUFFIX: Final = re.compile(r"(?:\.old|\.gz|\.\d{1,2}|[-.]\d{8}(?:T\d{6})?)+$")


@dataclass
class LogFile:
    """A file that is yet to be read. `format` is None unless it holds ads; a text has its `head` instead."""

    name: str
    opened: AbstractContextManager[io.BufferedReader]
    format: Format | None = None
    head: str = ""
    first_stamp: str | None = None

    @property
    def stem(self) -> str:
        """The file's path before it was rotated."""
        return _ROTATION_SUFFIX.sub("", os.path.normpath(self.name))

    def start(self, near: LogTime | None = None) -> LogTime | None:
        return read_stamp(Calendar(near), self.first_stamp, self.name, None) if self.first_stamp else None

    def machine(self) -> Host:
        """Return the startd that names itself in the first lines, if one does."""
        banner = _STARTD_ADDRESS.search(self.head)
        return Host.of_sinful(banner[1]) if banner else Host()


def look_at(path: FilePath, pipes: ExitStack) -> LogFile:
    """Read a file's first lines. A pipe stays open, in `pipes`. Raises `InputError` for what cannot be a log."""
    name = display_name(path)
    opened: AbstractContextManager[io.BufferedReader]
    if Path(path).is_file():  # and is opened again in its turn, as there may be thousands
        with open_ads(path) as stream:
            head, opened = stream.peek(), open_ads(path)
    else:
        stream = pipes.enter_context(open_ads(path))
        head, opened = stream.peek(), nullcontext(stream)
    format = detect_format(head, name)
    text = "\n" + re.sub(r"\r\n?", "\n", head.decode("utf-8-sig", errors="replace"))
    if record := RECORD_START.search(text):
        return LogFile(name, opened, head=text, first_stamp=record[1])
    if _AD_ATTRIBUTE.search(text) and (format is not Format.LONG or _AD_OPENING.match(text)):
        stamp = _AD_STAMP.search(text)
        return LogFile(name, opened, format, first_stamp=stamp[1] if stamp else None)
    if record := MID_LINE_STAMP.search(text):
        return LogFile(name, opened, head=text, first_stamp=record[1])
    if text.strip():
        raise InputError(
            f"this is no {KINDS_OF_LOG}: it has no lines that begin with a time, and no job's ad", name
        )
    return LogFile(name, opened)
