"""The records that `why` returns of a job or a slot. `dataclasses.asdict` turns them into types that JSON can hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

JobFate: TypeAlias = Literal["matched", "idle", "evicted", "running", "not offered"]
ClauseSide: TypeAlias = Literal["job", "slot", "schedd"]  # a schedd's clauses are its START_VANILLA_UNIVERSE
Cause: TypeAlias = Literal[
    "starts",
    "running",
    "held",
    "broken",
    "never",
    "hidden",
    "draining",
    "busy",
    "limit",
    "quota",
    "share",
    "offers",
]


@dataclass(frozen=True)
class MachineCounts:
    """How many machines there are, and how many of them would take a job if they were empty."""

    in_pool: int
    could_run: int
    hidden: int  # of those that could, by NEGOTIATOR_SLOT_CONSTRAINT
    draining: int  # of the rest


@dataclass(frozen=True)
class Stage:
    """One step of the funnel: how many slots are left, and what became of the others."""

    name: str
    slots: int
    note: str = ""


@dataclass(frozen=True)
class ClauseReport:
    """One clause of the job's or the slots' `Requirements`, with counts of slots as they would be if empty."""

    side: ClauseSide
    text: str
    applies_to: int  # all slots for a job's clause; for a slot's clause, those that have it
    passes: int
    only_obstacle: int  # those that fail this clause and no other
    undefined: int  # those that fail it because it is undefined


@dataclass(frozen=True)
class UnknownName:
    """An attribute that a failing clause reads and does not find. With the name `likely`, the clause would hold.

    One that is missing from the `request` is in the job's ad, and its schedd does not send it.
    """

    name: str
    missing_from: Literal["slots", "job", "devices", "request"]
    likely: str | None


@dataclass(frozen=True)
class Suggestion:
    """A change to the job or the pool that has been tried, and what came of it."""

    change: str
    matches: int  # the slots that could then run the job, if they were empty
    effect: str


@dataclass(frozen=True)
class Part:
    """A part of an expression, `depth` levels in, with its value for one job and one slot."""

    depth: int
    text: str
    value: str


@dataclass(frozen=True)
class Eviction:
    """Why a match takes a slot from the job that runs on it."""

    slot: str
    victim: str  # a submitter, or the dynamic slots that are preempted
    winner: str  # a job
    cause: Literal["rank", "priority"]
    because: str  # the rule that allowed it
    not_asked: list[str]  # rules that one might expect to have a say, and that have none
    protections: list[str]  # changes of policy that would prevent it


@dataclass
class Explanation:
    """What the next cycle does with a job or a slot, and why. Parts that do not apply are empty."""

    job: str | None
    outcome: JobFate
    verdict: str  # one sentence
    htcondor: str  # the dialect
    cause: Cause | None = None  # None for a slot, and for a job on which the negotiator has no say
    may_change: bool = False  # whether a `never` rests on what changes by itself, such as the time
    machines: MachineCounts | None = None
    details: list[str] = field(default_factory=list)
    funnel: list[Stage] = field(default_factory=list)
    clauses: list[ClauseReport] = field(default_factory=list)
    conflicts: list[list[str]] = field(default_factory=list)  # sets of clauses that no slot meets together
    unknown_names: list[UnknownName] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)
    eviction: Eviction | None = None
    past: list[str] = field(default_factory=list)  # the job's earlier evictions, which only a live pool knows
    annotated: dict[str, list[Part]] = field(default_factory=dict)  # by the title of each expression
