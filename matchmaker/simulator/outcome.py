"""What a simulation found."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Final, Self

SCHEMA: Final = 1
USUAL_CAUSES: Final = ("rank", "priority", "policy")
_BUCKETS_PER_DECADE: Final = 120


@dataclass(slots=True)
class Waits:
    """A histogram whose size does not grow with the count. The mean is exact, and percentiles within 1%."""

    buckets: Counter[int] = field(default_factory=Counter)
    total: float = 0.0
    longest: float = 0.0

    def add(self, seconds: float) -> None:
        self.buckets[round(math.log10(seconds) * _BUCKETS_PER_DECADE) if seconds >= 1 else -1] += 1
        self.total += seconds
        self.longest = max(self.longest, seconds)

    def __add__(self, other: Waits) -> Waits:
        return Waits(self.buckets + other.buckets, self.total + other.total, max(self.longest, other.longest))

    @property
    def mean(self) -> float | None:
        return self.total / self.buckets.total() if self.buckets else None

    def cumulative(self) -> Iterator[tuple[float, float]]:
        """Rising waits, each with the share of jobs that waited no longer."""
        seen, count = 0, self.buckets.total()
        for bucket in sorted(self.buckets):
            seen += self.buckets[bucket]
            wait = 0 if bucket < 0 else round(10 ** (bucket / _BUCKETS_PER_DECADE), 1)
            yield self.longest if seen == count else wait, seen / count

    def percentile(self, percent: float) -> float | None:
        return next((wait for wait, share in self.cumulative() if share >= percent / 100), None)


@dataclass(slots=True)
class Figures:
    """Of a user, a group or the pool. They add up; docs/simulator.md defines each."""

    submitted_jobs: int = 0
    completed_jobs: int = 0
    running_jobs: int = 0
    waiting_jobs: int = 0
    held_or_removed_jobs: int = 0
    goodput_core_hours: float = 0.0
    badput_core_hours: float = 0.0
    earlier_badput_core_hours: float = 0.0
    running_core_hours: float = 0.0
    due_core_hours: float = 0.0
    preemptions: Counter[str] = field(default_factory=Counter)
    repeatedly_evicted_jobs: int = 0
    slots_taken_back: int = 0
    waits: Waits = field(default_factory=Waits)

    @classmethod
    def total(cls, parts: Iterable[Figures]) -> Self:
        whole = cls()
        for part in parts:
            for each in fields(cls):
                setattr(whole, each.name, getattr(whole, each.name) + getattr(part, each.name))
        return whole

    @property
    def used_core_hours(self) -> float:
        inside = self.badput_core_hours - self.earlier_badput_core_hours
        return self.goodput_core_hours + inside + self.running_core_hours

    def as_dict(self, capacity: float) -> dict[str, Any]:
        """`capacity` is the pool's, in core-hours."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "waits"} | {
            "preemptions": dict.fromkeys(USUAL_CAUSES, 0) | dict(sorted(self.preemptions.items())),
            "evictions": self.preemptions.total(),
            "share_received": self.used_core_hours / capacity,
            "share_due": self.due_core_hours / capacity,
            "wait_mean_seconds": self.waits.mean,
            **{f"wait_p{percent}_seconds": self.waits.percentile(percent) for percent in (50, 90, 99)},
            "wait_max_seconds": self.waits.percentile(100),
        }


@dataclass(slots=True)
class Timeline:
    """A fixed number of equal steps: each user's mean cores, the mean idle jobs, and the evictions by cause."""

    step_seconds: float
    cores: dict[str, list[float]]
    queue: list[float]
    evictions: dict[str, list[float]]


@dataclass(frozen=True, slots=True)
class Outcome:
    """One run. `group_of` gives each user's group, and `skipped` counts the workload's records by reason."""

    seed: int
    hours: float
    cores: float
    htcondor: str
    idle_core_hours: float
    users: dict[str, Figures]
    group_of: dict[str, str]
    timeline: Timeline
    assumptions: list[str]
    skipped: dict[str, int]

    @property
    def capacity_core_hours(self) -> float:
        return self.cores * self.hours

    @property
    def pool(self) -> Figures:
        return Figures.total(self.users.values())

    @property
    def groups(self) -> dict[str, Figures]:
        members: dict[str, list[Figures]] = {}
        for user, figures in self.users.items():
            members.setdefault(self.group_of[user], []).append(figures)
        return {group: Figures.total(members[group]) for group in sorted(members)}

    def as_dict(self) -> dict[str, Any]:
        """What `simulate --format json` prints."""
        capacity = self.capacity_core_hours
        return {
            "schema": SCHEMA,
            **{name: getattr(self, name) for name in ("seed", "hours", "cores", "htcondor")},
            "capacity_core_hours": capacity,
            "idle_core_hours": self.idle_core_hours,
            "utilisation": abs(round(1 - self.idle_core_hours / capacity, 12)),  # an empty pool gives just 0
            **self.pool.as_dict(capacity),
            "users": {name: figures.as_dict(capacity) for name, figures in self.users.items()},
            "groups": {name: figures.as_dict(capacity) for name, figures in self.groups.items()},
            "assumptions": self.assumptions,
            "skipped": self.skipped,
        }

    def stored(self) -> dict[str, Any]:
        """Everything, as JSON can hold it."""
        users = {
            name: {each.name: getattr(figures, each.name) for each in fields(figures)}
            | {"waits": [list(figures.waits.buckets.items()), figures.waits.total, figures.waits.longest]}
            for name, figures in self.users.items()
        }
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return plain | {"schema": SCHEMA, "users": users, "timeline": asdict(self.timeline)}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        parts = dict(stored)
        if parts.pop("schema") != SCHEMA:
            raise ValueError("the result is of another version")
        users = {}
        for name, figures in parts["users"].items():
            buckets, total, longest = figures["waits"]
            waits = Waits(Counter(dict(buckets)), total, longest)
            users[name] = Figures(
                **figures | {"waits": waits, "preemptions": Counter(figures["preemptions"])}
            )
        parts.update(users=users, timeline=Timeline(**parts["timeline"]))
        return cls(**parts)
