"""What a cycle decided: its matches and rejections, and some figures about it."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Final, Literal, NamedTuple, Protocol

from classad.model import Attributes
from matchmaker.machine import Refusal

DYNAMIC_SLOT_USERS: Final = "various_dSlot_users"
"""HTCondor's name for the victim when a partitionable slot preempts some of its dynamic slots."""


class Match(NamedTuple):
    """A slot that the negotiator gave to a submitter."""

    job: str | None  # the job that the schedd gave the slot to; None if no job could use it
    slot: str
    submitter: str
    preemption: Literal["rank", "priority"] | None
    preempted: str | None  # the submitter that loses the slot
    request: str  # the job that the negotiator named, which is the first of its resource request
    schedd: str = ""
    cost: float = 1.0  # the weight that the submitter is charged
    dslots: tuple[str, ...] = ()  # the dynamic slots that a partitionable slot preempts
    offline: bool = False
    dslot_users: tuple[str, ...] = ()  # the submitter that loses each of `dslots`

    def evictions(self) -> list[Match]:
        """Return this match once for each job that it evicts, with that job's submitter as `preempted`."""
        if not (self.preemption and self.job):  # a schedd claims no slot for which it has no job
            return []
        if not self.dslots:
            return [self]
        return [
            self._replace(preempted=user, dslots=(name,), dslot_users=(user,))
            for name, user in zip(self.dslots, self.dslot_users, strict=True)
        ]

    def as_dict(self, with_schedd: bool = False) -> dict[str, Any]:
        """Return the match as `negotiate --format json` prints it."""
        fields: dict[str, Any] = {
            "job": self.job,
            "slot": self.slot,
            "submitter": self.submitter,
            "preemption": self.preemption,
            "preempted": self.preempted,
            "request": self.request,
        }
        if with_schedd:
            fields["schedd"] = self.schedd
        if self.dslots:
            fields["dslots"] = list(self.dslots)
        if self.offline:
            fields["offline"] = True
        return fields


class RefusedMatch(NamedTuple):
    """A match on a partitionable slot whose startd then turns the claim down, so that the job stays idle."""

    match: Match
    reason: Refusal

    def as_dict(self, with_schedd: bool = False) -> dict[str, Any]:
        """Return the refusal as `negotiate --format json` prints it."""
        return self.match.as_dict(with_schedd) | {"reason": self.reason.value}


class Startds(Protocol):
    """Whoever answers the claims that follow a cycle."""

    def claim(self, match: Match, job: Attributes | None, /) -> Refusal | None:
        """Answer a claim. The job's ad comes with it if the slot is partitionable or drains."""

    def leftovers(self, match: Match, /) -> Attributes | None:
        """Return what is left of a partitionable slot that has granted a claim, if its startd offers that."""


class RejectionReason(enum.Enum):
    """Why no slot was found for a request. The first that applies is reported, in the words of its value."""

    CONCURRENCY_LIMIT = "concurrency limit {limits} reached"
    PREEMPTION_REQUIREMENTS = "PREEMPTION_REQUIREMENTS == False"
    SUBMITTER_LIMIT = "submitter limit exceeded"
    NO_MATCH = "no match found"

    def text(self, full_limits: Collection[str]) -> str:
        """Return HTCondor's words, given the concurrency limits that were full."""
        return self._value_.format(limits=", ".join(sorted(full_limits))) if full_limits else self._value_


class Rejection(NamedTuple):
    """A resource request for which no slot was found."""

    job: str  # the request's first job, which may still be matched earlier or later in the cycle
    reason: str  # as HTCondor prints it
    schedd: str = ""
    submitter: str = ""

    def as_dict(self, with_schedd: bool = False) -> dict[str, Any]:
        """Return the rejection as `negotiate --format json` prints it."""
        fields = {"job": self.job, "reason": self.reason}
        if with_schedd:
            fields["schedd"] = self.schedd
        return fields


class SubmitterSummary(NamedTuple):
    """How a submitter stood when the cycle began."""

    name: str
    priority: float
    usage: float  # the weight of the slots that it held
    idle_jobs: int


@dataclass(slots=True)
class Stats:
    """The size of a cycle, and the time that it took."""

    load_seconds: float = 0.0
    cycle_seconds: float = 0.0
    spins: int = 0
    requests: int = 0
    slots: int = 0
    idle_jobs: int = 0
    autoclusters: int = 0
    engine: str = "compiled"
    reference_evaluations: int = 0  # those that the compiled engine left to the reference one, or else all
    phase_seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of one cycle. Matches and rejections are in the order in which they happened."""

    now: int
    htcondor: str
    matches: list[Match]
    rejections: list[Rejection]
    submitters: list[SubmitterSummary] = field(repr=False)
    stats: Stats
    warnings: list[str]  # one for each ad that was skipped
    _several_schedds: bool = field(repr=False)
    _find_leftovers: Callable[[], list[Match]] = field(repr=False)
    _find_refusals: Callable[[], list[RefusedMatch]] = field(repr=False)
    _claim_from: Callable[[Startds, list[Match]], None] = field(repr=False)

    def claim_from(self, startds: Startds) -> None:
        """Have real startds answer the claims, which are otherwise predicted. This is for our own scheduler."""
        self._claim_from(startds, self.matches)

    @cached_property
    def leftover_matches(self) -> list[Match]:
        """The jobs that the schedds would then fit into what is left of the partitionable slots."""
        return self._find_leftovers()

    @cached_property
    def refused_matches(self) -> list[RefusedMatch]:
        """Those of `matches` that the startds would then refuse."""
        return self._find_refusals()

    @property
    def starts(self) -> list[Match]:
        """The matches that give a job a slot: the negotiator's that the startds grant, and the leftover ones."""
        refused = {refusal.match for refusal in self.refused_matches}
        return [match for match in self.matches if match.job and match not in refused] + self.leftover_matches

    @property
    def evictions(self) -> list[Match]:
        """A match for each job that is evicted. One that takes several dynamic slots is listed for each."""
        return [eviction for match in self.matches if match.preemption for eviction in match.evictions()]

    def __getstate__(self) -> dict[str, Any]:
        """Give a pickle or a copy what follows the cycle, and not the cycle that it is worked out from."""
        found = {"leftover_matches": self.leftover_matches, "refused_matches": self.refused_matches}
        return vars(self) | found | {"_find_leftovers": list, "_find_refusals": list, "_claim_from": None}

    def outcome(self, with_schedd: bool = False) -> dict[str, Any]:
        """Return just what HTCondor's negotiator tells of its matches and rejections, in types that JSON can hold."""
        return {
            "now": self.now,
            "matches": [match.as_dict(with_schedd) for match in self.matches],
            "rejections": [rejection.as_dict(with_schedd) for rejection in self.rejections],
        }

    def as_dict(self) -> dict[str, Any]:
        """Return what `negotiate --format json` prints. Jobs name their schedd if there are several."""
        with_schedd, starts, evictions = self._several_schedds, self.starts, self.evictions
        outcome = self.outcome(with_schedd)
        unusable = {match.slot for match, _ in self.refused_matches} - {match.slot for match in starts}
        for fields in outcome["matches"]:
            if fields["slot"] in unusable:
                fields["job"] = None
        return outcome | {
            "leftover_matches": [match.as_dict(with_schedd) for match in self.leftover_matches],
            "refused_matches": [refusal.as_dict(with_schedd) for refusal in self.refused_matches],
            "evictions": [eviction.as_dict(with_schedd) for eviction in evictions],
            "started": dict(Counter(match.submitter for match in starts)),
            "evicted": dict(Counter(eviction.preempted for eviction in evictions)),
            "htcondor": self.htcondor,
            "stats": asdict(self.stats),
        }
