"""What the logs show of an eviction. Whatever they do not show is None."""

from __future__ import annotations

import enum
import re
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from matchmaker.logs.times import LogTime
from matchmaker.machine import parent_slot_name, startd_name


class Source(enum.StrEnum):
    """A kind of log. Where two disagree, the earlier one here is believed."""

    START_LOG = "StartLog"
    EVENT_LOG = "event log"
    HISTORY = "history"
    NEGOTIATOR_LOG = "NegotiatorLog"


class EvictionCause(enum.StrEnum):
    """The rule or the event that evicted a job."""

    RANK = "rank"
    PRIORITY = "priority"
    PREEMPTION = "preemption"  # by rank or by priority; the logs do not show which
    POLICY = "policy"  # PREEMPT
    DRAIN = "drain"
    VACATE = "vacate"  # a command, to the startd or to the schedd
    SHUTDOWN = "shutdown"
    JOB_POLICY = "job_policy"
    LOST = "lost"  # the startd and the schedd lost contact
    ERROR = "error"

    @property
    def is_preemption(self) -> bool:
        """Whether the job made way for another."""
        return self in (EvictionCause.RANK, EvictionCause.PRIORITY, EvictionCause.PREEMPTION)


class LogLine(NamedTuple):
    """A line of a log, without what a mail added to it."""

    file: str
    line: int
    text: str


class Host(NamedTuple):
    """A startd or a schedd, as far as a log names it."""

    name: str | None = None
    address: str | None = None

    @classmethod
    def of_sinful(cls, sinful: str) -> Host:
        """Read HTCondor's form of an address, such as `<192.0.2.1:9618?alias=n1.example.org>`."""
        address, alias = re.match(r"<([^?>]+)", sinful), re.search(r"[?&]alias=([^&>]+)", sinful)
        if address and address[1].endswith(":0"):  # every `matchmaker run` gives this one
            address = None
        return cls(alias[1] if alias else None, address[1] if address else None)

    @property
    def label(self) -> str | None:
        return self.name or self.address

    def filled_from(self, other: Host) -> Host:
        return Host(self.name or other.name, self.address or other.address)

    def is_same(self, other: Host) -> bool | None:
        """Return whether two logs name one host, or None if that cannot be told."""
        if self.address and self.address == other.address:
            return True
        if self.name and other.name:  # a daemon's name may be `instance@host`, and a host's may be short
            ours, theirs = (f"{name.rpartition('@')[2].lower()}." for name in (self.name, other.name))
            return ours.startswith(theirs) or theirs.startswith(ours)
        return False if self.address and other.address else None


def split_slot_name(name: str) -> tuple[str | None, Host]:
    """Split `slot1@host` in two. The only slot of a machine may have just the machine's name."""
    return name.partition("@")[0] if "@" in name else None, Host(startd_name(name))


@dataclass(slots=True)
class Rival:
    """Who took the slot. The negotiator matched `request`, and the schedd may have run another `job` in its place."""

    job: str | None = None
    user: str | None = None
    submitter: str | None = None
    request: str | None = None
    rank: float | None = None
    priority: float | None = None


@dataclass(slots=True, kw_only=True, eq=False)
class LoggedEviction:
    """One eviction. `time` is when it began, and `ended` when the job was gone."""

    time: LogTime
    seen: dict[Source, float]  # the kinds of log that show it, each with the seconds of its own stamp
    lines: list[LogLine]
    job: str | None = None
    schedd: Host = field(default_factory=Host)
    user: str | None = None
    submitter: str | None = None
    slot_id: str | None = None  # such as `slot1_2`
    machine: Host = field(default_factory=Host)
    started: LogTime | None = None
    ended: LogTime | None = None
    claimed: LogTime | None = None  # when the rival's claim reached the startd
    cause: EvictionCause | None = None
    reason: str | None = None  # in HTCondor's words
    rank: float | None = None
    priority: float | None = None
    taken_by: Rival | None = None
    by_pslot_preemption: bool = False
    handed_on: bool = False  # won by rank for one job, and claimed with one that ranks no higher
    other_causes: tuple[EvictionCause, ...] = ()  # that also told the job to go while it retired
    graceful: bool | None = None  # whether the job had its retirement time
    held: bool | None = None

    @property
    def slot(self) -> str | None:
        """As much of the slot's name as the logs show."""
        return "@".join(filter(None, (self.slot_id, self.machine.name))) or None

    @property
    def run_seconds(self) -> int | None:
        return self.time.since(self.started) if self.started else None

    @property
    def confirmed(self) -> bool:
        """Whether more than the negotiator's match shows it. A match need not lead to an eviction."""
        return self.seen.keys() != {Source.NEGOTIATOR_LOG}

    def was_on(self, name: str) -> bool:
        """Return whether this was on the slot, the partitionable slot or the machine of a name."""
        slot_ids = (self.slot_id, parent_slot_name(self.slot_id or ""))
        slot_id, machine = split_slot_name(name)
        if slot_id is None:
            return name in slot_ids or bool(self.machine.is_same(machine))
        return slot_id in slot_ids and self.machine.is_same(machine) is not False

    def as_dict(self) -> dict[str, Any]:
        """Return the form that `why --log --format json` prints."""
        return {
            "job": self.job,
            "slot": self.slot,
            "time": self.time.isoformat(),
            "cause": self.cause,
            "reason": self.reason,
            "machine": self.machine.label,
            "schedd": self.schedd.label,
            "user": self.user,
            "submitter": self.submitter,
            "started": self.started.isoformat() if self.started else None,
            "run_seconds": self.run_seconds,
            "rank": self.rank,
            "priority": self.priority,
            "taken_by": asdict(self.taken_by) if self.taken_by else None,
            "held": self.held,
            "confirmed": self.confirmed,
            "sources": list(self.seen),
            "lines": [line._asdict() for line in self.lines],
        }


@dataclass
class LogReading:
    """The evictions in some logs, oldest first.

    `unconfirmed` are the NegotiatorLog's preempting matches that lead to no eviction in the other logs. Where there
    are no other logs, they are the `evictions`. `job_ran` says whether the logs show a run of the job asked for.
    """

    evictions: list[LoggedEviction]
    sources: list[Source]
    unconfirmed: list[LoggedEviction] = field(default_factory=list)
    job_ran: bool = False
    warnings: list[str] = field(default_factory=list)
