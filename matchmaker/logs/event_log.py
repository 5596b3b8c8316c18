"""Job event logs, as text or as ads. Versions up to 24.0 give no reason for an eviction."""

from __future__ import annotations

import enum
import re
from typing import Final, NamedTuple

from matchmaker.logs.ad_records import AdRecord
from matchmaker.logs.evictions import Host, LoggedEviction, LogLine, Source, split_slot_name
from matchmaker.logs.scanning import Hit, read_stamp, unwrapped
from matchmaker.logs.sightings import Sightings, job_id
from matchmaker.logs.times import Calendar, LogTime
from matchmaker.logs.vacate_codes import HOLD_OR_REMOVAL_SECONDS, cause_of, is_eviction
from matchmaker.machine import VacateCode


class _Kind(enum.IntEnum):
    SUBMIT = 0
    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    SHADOW_EXCEPTION = 7
    ABORTED = 9
    HELD = 12
    RELEASED = 13
    RECONNECT_FAILED = 24


EVENT_NUMBERS: Final = "|".join(f"{kind:03d}" for kind in _Kind)
"""A pattern for the numbers of the events that are read."""

_HOST: Final = re.compile(r"host: (\S+)")
_SLOT: Final = re.compile(r"(?:SlotName:|Can not reconnect to) ([^\s,]+)")
_CODE: Final = re.compile(r"Code (\d{1,9}) Subcode")
_REASON: Final = re.compile(r"Reason: (.+?)(?= Partitionable Resources|$)")
_EXPLANATION: Final = re.compile(
    r"Job (?:was held\.|reconnection failed) (.+?)(?= Code \d+ Subcode| Can not|$)"
)


class _Event(NamedTuple):
    kind: _Kind
    job: str
    time: LogTime
    line: LogLine
    host: str | None
    slot: str | None
    code: int | None
    reason: str | None
    requeued: bool


class _Stop(NamedTuple):
    """A run that ended with the code of a hold. The schedd may be slow to hold the job, or may not do so."""

    start: _Event | None
    event: _Event
    eviction: LoggedEviction | None


class EventLogReader:
    """Follows the jobs of one event log, through as many files as it was rotated into."""

    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self._schedd = Host()
        self._running: dict[str, _Event] = {}
        self._just_stopped: dict[str, tuple[_Event, LoggedEviction | None]] = {}  # oldest first
        self._to_be_held: dict[str, _Stop] = {}

    def read(self, hit: Hit) -> None:
        """Take in an event's text."""
        match, body = hit.match, unwrapped(hit.match["body"])
        kind, job = _Kind(int(match["number"])), job_id(match["cluster"], match["proc"])
        if kind is not _Kind.SUBMIT and self._sightings.job not in (None, job):
            return
        title = match[0][: match.start("body") - match.start()] + match["body"].partition("\n")[0]
        code = _found(_CODE, body)
        self._take(
            _Event(
                kind,
                job,
                hit.time(),
                LogLine(hit.file, hit.number, unwrapped(title)),
                host=_found(_HOST, body),
                slot=_found(_SLOT, body),
                code=int(code) if code else None,
                reason=_found(_REASON if kind is _Kind.EVICTED else _EXPLANATION, body),
                requeued="terminated and was requeued" in body,
            )
        )

    def read_ad(self, ad: AdRecord) -> LogTime | None:
        """Take in an event of an XML or JSON log, and return its time if it is one that is read."""
        number, cluster, proc = (ad.integer(name) for name in ("EventTypeNumber", "Cluster", "Proc"))
        stamp = ad.string("EventTime")
        if number is None or number not in list(_Kind) or cluster is None or proc is None or stamp is None:
            return None
        time = read_stamp(Calendar(), stamp, ad.file, ad.line)
        self._take(
            _Event(
                _Kind(number),
                job_id(cluster, proc),
                time,
                ad.quoted(
                    "MyType", "EventTime", "Cluster", "Proc", "SlotName", "ReasonCode", "HoldReasonCode"
                ),
                host=ad.string("ExecuteHost") or ad.string("SubmitHost"),
                slot=ad.string("SlotName") or ad.string("StartdName"),
                code=ad.integer("ReasonCode") or ad.integer("HoldReasonCode"),
                reason=ad.string("Reason") or ad.string("HoldReason"),
                requeued=ad.value("TerminatedAndRequeued") is True,
            )
        )
        return time

    def _take(self, event: _Event) -> None:
        if event.kind is _Kind.SUBMIT:
            self._schedd = _schedd_at(event.host or "")
            return
        self._forget_stops_before(event.time.seconds - HOLD_OR_REMOVAL_SECONDS)
        start = self._running.pop(event.job, None)
        earlier, eviction = self._just_stopped.pop(event.job, (None, None))
        stopped = self._to_be_held.pop(event.job, None)
        match event.kind:
            case _Kind.EXECUTE:
                if (
                    stopped and stopped.eviction is None
                ):  # it was requeued instead, as by retry_request_memory
                    self._evict(stopped.start, stopped.event)
                    del self._just_stopped[event.job]
                self._running[event.job] = event
                self._sightings.note_run(event.job)
            case _Kind.RECONNECT_FAILED:
                self._evict(start, event._replace(code=VacateCode.LOST))
            case _Kind.EVICTED if earlier is None and not event.requeued:
                eviction = self._evict(start, event) if is_eviction(event.code) else None
                if event.code and VacateCode.HELD < event.code < VacateCode.JOB_POLICY:
                    self._to_be_held[event.job] = _Stop(start, event, eviction)
            case _Kind.HELD if event.code == VacateCode.HELD_BY_STARTD:
                if eviction := eviction or (stopped.eviction if stopped else None):
                    eviction.cause, eviction.reason, eviction.held = cause_of(event.code), event.reason, True
                    eviction.lines.append(event.line)
                else:
                    self._evict(start, event)
            case _Kind.HELD | _Kind.ABORTED:
                # HTCondor also writes "evicted" when it stops a job for these, before them or after.
                if earlier and eviction and cause_of(earlier.code) is None:
                    self._sightings.retract(eviction)
                self._just_stopped[event.job] = event, None
            case _Kind.SHADOW_EXCEPTION if start:
                self._running[event.job] = start  # old versions write this before the hold of WANT_HOLD

    def _forget_stops_before(self, seconds: float) -> None:
        while self._just_stopped:
            event, _ = next(iter(self._just_stopped.values()))
            if event.time.seconds >= seconds:
                break
            del self._just_stopped[event.job]

    def _evict(self, start: _Event | None, event: _Event) -> LoggedEviction:
        host = start.host if start else None
        slot = (start.slot if start else None) or event.slot
        slot_id, machine = split_slot_name(slot) if slot else (None, Host())
        eviction = LoggedEviction(
            time=event.time,
            ended=event.time,
            seen={Source.EVENT_LOG: event.time.seconds},
            lines=[start.line, event.line] if start else [event.line],
            job=event.job,
            schedd=self._schedd,
            slot_id=slot_id,
            machine=machine.filled_from(Host.of_sinful(host or "")),
            started=start.time if start else None,
            cause=cause_of(event.code),
            reason=event.reason,
            held=event.kind is _Kind.HELD,
        )
        self._sightings.add(eviction)
        self._just_stopped[event.job] = event, eviction
        return eviction


def _schedd_at(sinful: str) -> Host:
    """Return a schedd without its port, as a StartLog names it."""
    name, address = Host.of_sinful(sinful)
    return Host(name, address.rpartition(":")[0].strip("[]") if address else None)


def _found(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    return match[1] if match else None
