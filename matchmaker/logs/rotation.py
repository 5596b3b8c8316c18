"""Reading files so that a job which starts in one is still known in the next of the same log, and in no other."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Final

from matchmaker.logs import history, negotiator_log, start_log
from matchmaker.logs.ad_records import ad_records, as_text
from matchmaker.logs.event_log import EVENT_NUMBERS, EventLogReader
from matchmaker.logs.evictions import Source
from matchmaker.logs.log_files import LogFile
from matchmaker.logs.scanning import Hit, Scanner, message_pattern, read_stamp
from matchmaker.logs.sightings import Sightings
from matchmaker.logs.times import Calendar, LogTime

_NEXT_FILE_SECONDS: Final = 5
_SOURCES: Final[dict[str | None, Source]] = {
    **dict.fromkeys(start_log.MESSAGES.keys() - start_log.OF_ANY_DAEMON, Source.START_LOG),
    **dict.fromkeys(negotiator_log.MESSAGES, Source.NEGOTIATOR_LOG),
    "event": Source.EVENT_LOG,
}


@cache
def _pattern(*, mid_line: bool) -> re.Pattern[str]:
    """Return the one pattern for every kind of text, as a mail may hold pieces of several logs."""
    return message_pattern(start_log.MESSAGES | negotiator_log.MESSAGES, EVENT_NUMBERS, mid_line=mid_line)


def _pattern_for(file: LogFile) -> re.Pattern[str]:
    """Return the slower pattern only if it finds more in the file's first lines."""
    patterns = _pattern(mid_line=False), _pattern(mid_line=True)
    return max(patterns, key=lambda pattern: len(pattern.findall(file.head)))


@dataclass
class _Log:
    """The readers of one daemon's log, and how far they have come."""

    startd: start_log.StartLogReader
    negotiator: negotiator_log.NegotiatorLogReader
    events: EventLogReader
    stem: str = ""
    sources: set[Source] = field(default_factory=set)
    end: float = 0  # the seconds of its last line
    last_read: tuple[float, str] = (0, "")  # the seconds and the text of the last line that mattered

    def read(self, hit: Hit, message: str) -> None:
        if message in start_log.MESSAGES:
            self.startd.read(hit, message)
        elif message in negotiator_log.MESSAGES:
            self.negotiator.read(hit, message)
        else:
            self.events.read(hit)


class RotatedLogs:
    """Takes files in the order in which they begin. Stamps with no year are taken to be `near` a given time."""

    def __init__(self, sightings: Sightings, near: LogTime | None) -> None:
        self._sightings, self._near = sightings, near
        self._logs: list[_Log] = []

    def read(self, file: LogFile) -> set[Source]:
        """Read a file, and return the kinds of log that it has lines of."""
        start = file.start(self._near)
        earlier = self._predecessor(file, start.seconds) if start else None
        if start and earlier and not _overlaps(earlier, file, start.seconds):
            log, overlapped = earlier, None
        else:
            log, overlapped = self._new_log(), earlier
        with file.opened as stream:
            if file.format:
                sources = self._read_ads(stream, file, log)
            else:
                log, sources = self._read_text(stream, file, log, overlapped)
        log.stem = file.stem
        log.sources |= sources
        return sources

    def retiring(self) -> list[start_log.RetiringJob]:
        return [job for log in self._logs for job in log.startd.retiring()]

    def _new_log(self) -> _Log:
        found = self._sightings
        negotiator = negotiator_log.NegotiatorLogReader(found)
        self._logs.append(_Log(start_log.StartLogReader(found), negotiator, EventLogReader(found)))
        return self._logs[-1]

    def _predecessor(self, file: LogFile, start: float) -> _Log | None:
        """Return the log of the file's name, but for a rotation's suffix, or the only one that ends as it begins."""
        machine, stem = file.machine(), file.stem
        logs = [log for log in self._logs if log.startd.machine.is_same(machine) is not False]
        if named := [log for log in logs if log.stem == stem]:
            return max(named, key=lambda log: log.end)
        if adjoining := [log for log in logs if 0 <= start - log.end <= _NEXT_FILE_SECONDS]:
            sources = {_SOURCES.get(match.lastgroup) for match in _pattern_for(file).finditer(file.head)}
            adjoining = [log for log in adjoining if log.sources & sources]
        return adjoining[0] if len(adjoining) == 1 else None

    def _read_text(
        self, stream: io.BufferedReader, file: LogFile, log: _Log, overlapped: _Log | None
    ) -> tuple[_Log, set[Source]]:
        """Read into `log`; or into `overlapped`, from the line at which that stopped. Return the one that goes on."""
        calendar, messages, hit = Calendar(self._near), set(), None
        scanner = Scanner(as_text(stream), file.name, calendar)
        for hit in scanner.hits(_pattern_for(file)):
            messages.add(message := hit.match.lastgroup or "")
            log.read(hit, message)
            if overlapped and hit.match[0].rstrip() == overlapped.last_read[1]:
                self._sightings.retract_file(file.name)  # the earlier file showed these, and more of them
                self._logs.pop()
                log, overlapped = overlapped, None
        if hit:
            log.last_read = hit.time().seconds, hit.match[0].rstrip()
        if scanner.last_stamp:
            log.end = read_stamp(calendar, scanner.last_stamp, file.name, None).seconds
        return log, {_SOURCES[message] for message in messages & _SOURCES.keys()}

    def _read_ads(self, stream: io.BufferedReader, file: LogFile, log: _Log) -> set[Source]:
        assert file.format
        sources = set()
        for ad in ad_records(stream, file.name, file.format, history.ATTRIBUTES):
            if "eventtypenumber" in ad.attrs:
                sources.add(Source.EVENT_LOG)
                if time := log.events.read_ad(ad):
                    log.end, log.last_read = time.seconds, (time.seconds, "")
            elif "clusterid" in ad.attrs:
                sources.add(Source.HISTORY)
                history.read_job_ad(ad, self._sightings)
        return sources


def _overlaps(log: _Log, file: LogFile, start: float) -> bool:
    """Return whether a file may repeat lines that the log's readers have had."""
    seconds, text = log.last_read
    return start < seconds or (start == seconds and bool(text) and text in file.head)
