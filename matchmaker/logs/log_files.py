"""Telling logs by their content, putting rotated files in order, and handing each line to its reader."""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from classad import InputError
from classad._support import counted, gc_paused
from classad.formats import FilePath, Format, detect_format, display_name, open_ads
from matchmaker.logs import history, negotiator_log, start_log
from matchmaker.logs.ad_records import ad_records, as_text
from matchmaker.logs.event_log import EVENT_NUMBERS, EventLogReader
from matchmaker.logs.evictions import Host, LoggedEviction, LogReading, Source
from matchmaker.logs.merging import merge_sightings
from matchmaker.logs.scanning import RECORD_START, Scanner, message_pattern, read_stamp
from matchmaker.logs.sightings import Sightings
from matchmaker.logs.times import STAMP, Calendar, LogTime

_AD_OPENING: Final = re.compile(r"(?:\s*+(?:--|\*\*\*|#).*+)*+\s*+\w+ *=")
_AD_ATTRIBUTE: Final = re.compile(r"ClusterId|EventTypeNumber", re.IGNORECASE)
_AD_STAMP: Final = re.compile(rf"(?:EventTime|EnteredCurrentStatus|LastVacateTime)\D{{1,8}}({STAMP})")
_STARTD_ADDRESS: Final = re.compile(r"\(CONDOR_STARTD\) STARTING UP(?s:.*?)[Cc]ommand [Ss]ocket at (<\S+>)")
_ROTATION_SUFFIX: Final = re.compile(r"(?:\.old|\.gz|\.\d{1,2}|[-.]\d{8}(?:T\d{6})?)+$")
_NEXT_FILE_SECONDS: Final = 60
_KINDS: Final = "StartLog, NegotiatorLog, job event log or history"


@dataclass
class _LogFile:
    """A file, and what its first lines tell. `format` is None unless it holds ads."""

    name: str
    opened: AbstractContextManager[io.BufferedReader]
    format: Format | None
    first_stamp: str | None
    machine: Host

    @property
    def stem(self) -> str:
        """The file's path before it was rotated."""
        return _ROTATION_SUFFIX.sub("", os.path.normpath(self.name))

    def start(self, near: LogTime | None = None) -> LogTime | None:
        return read_stamp(Calendar(near), self.first_stamp, self.name, None) if self.first_stamp else None


@dataclass
class _Log:
    """The readers of one daemon's log, and how far they have come."""

    stem: str
    startd: start_log.StartLogReader
    negotiator: negotiator_log.NegotiatorLogReader
    events: EventLogReader
    end: LogTime | None = None


def read_evictions(paths: Iterable[FilePath], job: str | None = None, slot: str | None = None) -> LogReading:
    """Return the evictions that some logs show: all of them, or those of a job such as `12.0` or `SCHEDD#12.0`.

    `slot` keeps those of one slot, partitionable slot or machine. Raises `InputError` if a file is no log.
    """
    sightings, logs, idle = Sightings(job), list[_Log](), []
    with ExitStack() as stack, gc_paused():
        files = [_look_at(path, stack) for path in dict.fromkeys(paths)]
        starts = [start for file in files if (start := file.start())]
        near = max(starts, key=lambda start: start.has_year, default=None)
        for file in sorted(files, key=lambda file: file.start(near) or LogTime(0)):
            log = _log_to_continue(logs, file, file.start(near), sightings)
            with file.opened as stream:
                sources = set(
                    _read_ads(stream, file, log, sightings)
                    if file.format
                    else _read_text(stream, file, log, near)
                )
            sightings.sources |= sources
            if not sources:
                idle.append(file)
        if idle and not sightings.sources:
            found = "it has only other lines" if idle[0].first_stamp or idle[0].format else "it is empty"
            raise InputError(f"this is no {_KINDS}: {found}", idle[0].name)
        evictions, matches = merge_sightings(sightings.found)
    if sightings.sources == {Source.NEGOTIATOR_LOG}:
        evictions, matches = matches, []
    if slot:
        evictions, matches = ([each for each in found if each.was_on(slot)] for found in (evictions, matches))
    warnings = [f"{file.name} has no line of a {_KINDS}" for file in idle]
    if job and (jobless := sum(each.job is None and each.confirmed for each in evictions)):
        warnings.append(f"the logs begin too late to name the job of {counted(jobless, 'eviction')}")
    evictions = list(filter(sightings.is_wanted, evictions))
    return LogReading(
        evictions,
        sources=[source for source in Source if source in sightings.sources],
        unconfirmed=[] if job else matches,
        job_ran=sightings.job_ran,
        warnings=[*warnings, *_unseen_vacates(evictions, sightings)],
    )


def _look_at(path: FilePath, stack: ExitStack) -> _LogFile:
    name = display_name(path)
    opened: AbstractContextManager[io.BufferedReader]
    if Path(path).is_file():  # and is opened again in its turn, as there may be thousands
        with open_ads(path) as stream:
            head, opened = stream.peek(), open_ads(path)
    else:
        stream = stack.enter_context(open_ads(path))
        head, opened = stream.peek(), nullcontext(stream)
    format, text = detect_format(head, name), head.decode("utf-8-sig", errors="replace")
    if record := RECORD_START.search("\n" + text.replace("\r", "\n")):
        banner = _STARTD_ADDRESS.search(text)
        return _LogFile(name, opened, None, record[1], Host.of_sinful(banner[1]) if banner else Host())
    if _AD_ATTRIBUTE.search(text) and (format is not Format.LONG or _AD_OPENING.match(text)):
        stamp = _AD_STAMP.search(text)
        return _LogFile(name, opened, format, stamp[1] if stamp else None, Host())
    if text.strip():
        raise InputError(f"this is no {_KINDS}: no line begins with a time, and it holds no job's ad", name)
    return _LogFile(name, opened, None, None, Host())


def _log_to_continue(logs: list[_Log], file: _LogFile, start: LogTime | None, sightings: Sightings) -> _Log:
    """Return the readers for a file. They know the running jobs of the file that it follows, if it follows one.

    That is one which has its name but for a rotation's suffix, or else the only one that ends just as it begins.
    """
    negotiator = negotiator_log.NegotiatorLogReader(sightings)
    log = _Log(file.stem, start_log.StartLogReader(sightings), negotiator, EventLogReader(sightings))
    if start is not None:
        ends = [
            (start.seconds - old.end.seconds, old)
            for old in logs
            if old.end and old.startd.machine.is_same(file.machine) is not False
        ]
        named = [(gap, old) for gap, old in ends if old.stem == file.stem]
        adjoining = [(gap, old) for gap, old in ends if 0 <= gap <= _NEXT_FILE_SECONDS]
        if earlier := named or (adjoining if len(adjoining) == 1 else []):
            gap, old = min(earlier, key=lambda pair: pair[0])
            if gap >= 0:
                old.stem = file.stem
                return old
            log.startd, log.events = old.startd.resumed_at(start), old.events.resumed_at(start)
    logs.append(log)
    return log


def _read_text(
    stream: io.BufferedReader, file: _LogFile, log: _Log, near: LogTime | None
) -> Iterator[Source]:
    """Read a file, and yield the kind of log that each line which is read belongs to."""
    calendar = Calendar(near)
    scanner = Scanner(as_text(stream), file.name, calendar)
    # One pattern serves every text, as a mail may hold pieces of several logs.
    for hit in scanner.hits(message_pattern(start_log.MESSAGES | negotiator_log.MESSAGES, EVENT_NUMBERS)):
        message = hit.match.lastgroup or ""
        if message in start_log.MESSAGES:
            if log.startd.read(hit, message):
                yield Source.START_LOG
        elif message in negotiator_log.MESSAGES:
            log.negotiator.read(hit, message)
            yield Source.NEGOTIATOR_LOG
        else:
            log.events.read(hit)
            yield Source.EVENT_LOG
    if scanner.last_stamp:
        log.end = read_stamp(calendar, scanner.last_stamp, file.name, None)


def _read_ads(stream: io.BufferedReader, file: _LogFile, log: _Log, sightings: Sightings) -> Iterator[Source]:
    """Read a file, and yield the kind of log that each ad belongs to."""
    assert file.format
    for ad in ad_records(stream, file.name, file.format, history.ATTRIBUTES):
        if "eventtypenumber" in ad.attrs:
            log.end = log.events.read_ad(ad) or log.end
            yield Source.EVENT_LOG
        elif "clusterid" in ad.attrs:
            history.read_job_ad(ad, sightings)
            yield Source.HISTORY


def _unseen_vacates(evictions: Iterable[LoggedEviction], sightings: Sightings) -> Iterator[str]:
    shown = Counter(eviction.job for eviction in evictions)
    if unseen := sum(
        max(0, count - shown[job]) for job, count in sightings.vacate_counts.items() if shown[job]
    ):
        yield (
            f"NumVacates counts {counted(unseen, 'more run')} cut short than these logs show: a job's ad keeps "
            "only the last. The event log or the epoch history has each"
        )
