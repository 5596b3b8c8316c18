"""The results of one simulation, and their JSON forms."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Final, Self

SCHEMA: Final = 1
_CAUSES_ALWAYS_LISTED: Final = ("rank", "priority", "policy", "drain")
_BUCKETS_PER_DECADE: Final = 120
_UNDER_A_SECOND: Final = -1


@dataclass(slots=True)
class WaitHistogram:
    """Jobs' waits in seconds, in logarithmic buckets, so that the size does not grow with the count.

    The mean is exact, and percentiles are within 1%.
    """

    buckets: Counter[int] = field(default_factory=Counter)
    total: float = 0.0
    longest: float = 0.0

    def add(self, seconds: float) -> None:
        bucket = round(math.log10(seconds) * _BUCKETS_PER_DECADE) if seconds >= 1 else _UNDER_A_SECOND
        self.buckets[bucket] += 1
        self.total += seconds
        self.longest = max(self.longest, seconds)

    def __add__(self, other: WaitHistogram) -> WaitHistogram:
        return WaitHistogram(
            self.buckets + other.buckets, self.total + other.total, max(self.longest, other.longest)
        )

    @property
    def mean(self) -> float | None:
        return self.total / self.buckets.total() if self.buckets else None

    def cumulative(self) -> Iterator[tuple[float, float]]:
        """Yield the waits in rising order, each with the share of jobs that waited no longer."""
        seen, count = 0, self.buckets.total()
        for bucket in sorted(self.buckets):
            seen += self.buckets[bucket]
            wait = 0 if bucket == _UNDER_A_SECOND else round(10 ** (bucket / _BUCKETS_PER_DECADE), 1)
            yield self.longest if seen == count else wait, seen / count

    def percentile(self, percent: float) -> float | None:
        return next((wait for wait, share in self.cumulative() if share >= percent / 100), None)


@dataclass(slots=True)
class Figures:
    """The totals of a user, a group or the whole pool. docs/simulator.md defines each."""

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
    waits: WaitHistogram = field(default_factory=WaitHistogram)

    @classmethod
    def total(cls, parts: Iterable[Figures]) -> Self:
        whole = cls()
        for part in parts:
            for each in fields(cls):
                setattr(whole, each.name, getattr(whole, each.name) + getattr(part, each.name))
        return whole

    @property
    def used_core_hours(self) -> float:
        """All the work since the snapshot, whether it was kept or lost."""
        lost_since_snapshot = self.badput_core_hours - self.earlier_badput_core_hours
        return self.goodput_core_hours + lost_since_snapshot + self.running_core_hours

    def as_dict(self, capacity: float) -> dict[str, Any]:
        """Return the figures by their JSON names. `capacity` is the pool's, in core-hours."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "waits"} | {
            "preemptions": dict.fromkeys(_CAUSES_ALWAYS_LISTED, 0) | dict(sorted(self.preemptions.items())),
            "evictions": self.preemptions.total(),
            "share_received": self.used_core_hours / capacity,
            "share_due": self.due_core_hours / capacity,
            "wait_mean_seconds": self.waits.mean,
            **{f"wait_p{percent}_seconds": self.waits.percentile(percent) for percent in (50, 90, 99)},
            "wait_max_seconds": self.waits.percentile(100),
        }


@dataclass(slots=True)
class Timeline:
    """The course of a run, in a fixed number of equal steps.

    For each step, `cores` has each user's mean cores, `queue` the mean number of idle jobs, and `evictions`
    the count by cause.
    """

    step_seconds: float
    cores: dict[str, list[float]]
    queue: list[float]
    evictions: dict[str, list[float]]


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of one run.

    `group_of` gives each user's group. `skipped` counts, by reason, the workload's records that were not used.
    Among those are the `set_aside_jobs`, which no machine could ever run. The knobs that could change the figures,
    and had no say, are `not_modelled`, or `lacking` from the snapshot; `assumptions` says more of each.
    """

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
    set_aside_jobs: int = 0
    drains: int = 0
    draining_idle_core_hours: float = 0.0
    not_modelled: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)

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
        """Return what `simulate --format json` prints."""
        capacity = self.capacity_core_hours
        return {
            "schema": SCHEMA,
            **{name: getattr(self, name) for name in ("seed", "hours", "cores", "htcondor")},
            "capacity_core_hours": capacity,
            "idle_core_hours": self.idle_core_hours,
            "utilisation": abs(round(1 - self.idle_core_hours / capacity, 12)),  # an empty pool gives just 0
            "set_aside_jobs": self.set_aside_jobs,
            "drains": self.drains,
            "draining_idle_core_hours": self.draining_idle_core_hours,
            **self.pool.as_dict(capacity),
            "users": {name: figures.as_dict(capacity) for name, figures in self.users.items()},
            "groups": {name: figures.as_dict(capacity) for name, figures in self.groups.items()},
            "assumptions": self.assumptions,
            "not_modelled": self.not_modelled,
            "lacking": self.lacking,
            "skipped": self.skipped,
        }

    def to_saved(self) -> dict[str, Any]:
        """Return the whole outcome in a form that JSON can hold, for `from_saved` to read back."""
        users = {
            name: {each.name: getattr(figures, each.name) for each in fields(figures)}
            | {"waits": [list(figures.waits.buckets.items()), figures.waits.total, figures.waits.longest]}
            for name, figures in self.users.items()
        }
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return plain | {"schema": SCHEMA, "users": users, "timeline": asdict(self.timeline)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        parts = dict(saved)
        if parts.pop("schema") != SCHEMA:
            raise ValueError("the result is of another version")
        users = {}
        for name, figures in parts["users"].items():
            buckets, total, longest = figures["waits"]
            waits = WaitHistogram(Counter(dict(buckets)), total, longest)
            users[name] = Figures(
                **figures | {"waits": waits, "preemptions": Counter(figures["preemptions"])}
            )
        parts.update(users=users, timeline=Timeline(**parts["timeline"]))
        return cls(**parts)
