"""What `why` finds. `dataclasses.asdict` gives it as JSON can hold it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Outcome: TypeAlias = Literal["matched", "idle", "evicted", "running", "not offered"]


@dataclass(frozen=True)
class Stage:
    """One step of the funnel: how many slots are left, and what became of the others."""

    name: str
    slots: int
    note: str = ""


@dataclass(frozen=True)
class ClauseReport:
    """Of the `applies_to` slots that it bears on, `passes` meet it, and `only_obstacle` fail nothing else."""

    side: Literal["job", "slot"]
    text: str
    applies_to: int
    passes: int
    only_obstacle: int
    undefined: int


@dataclass(frozen=True)
class UnknownName:
    name: str
    missing_from: Literal["slots", "job"]
    likely: str | None


@dataclass(frozen=True)
class Suggestion:
    """A change to the job, and how many slots it then matched."""

    change: str
    matches: int


@dataclass(frozen=True)
class Part:
    """A part of an expression, `depth` levels in, with its value for one job and one slot."""

    depth: int
    text: str
    value: str


@dataclass(frozen=True)
class Eviction:
    slot: str
    victim: str
    winner: str
    cause: Literal["rank", "priority"]
    because: str
    not_asked: list[str]
    protections: list[str]


@dataclass
class Explanation:
    job: str | None
    outcome: Outcome
    verdict: str
    htcondor: str
    details: list[str] = field(default_factory=list)
    funnel: list[Stage] = field(default_factory=list)
    clauses: list[ClauseReport] = field(default_factory=list)
    conflicts: list[list[str]] = field(default_factory=list)
    unknown_names: list[UnknownName] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)
    eviction: Eviction | None = None
    past: list[str] = field(default_factory=list)
    annotated: dict[str, list[Part]] = field(default_factory=dict)
