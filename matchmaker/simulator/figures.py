"""The totals of a user, a group or the whole pool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Final, NamedTuple, Self

from matchmaker.simulator.waits import WaitHistogram, WaitsBySize

_CAUSES_ALWAYS_LISTED: Final = ("rank", "priority", "policy", "drain")
EVICTION_CAUSES: Final = (*_CAUSES_ALWAYS_LISTED, "rank_for_another_job", "job_policy", "outage")


class Resources(NamedTuple):
    """Amounts of the resources that are accounted for, or those amounts times hours. Memory is in GiB."""

    cores: float = 0.0
    memory: float = 0.0
    gpus: float = 0.0

    @classmethod
    def total(cls, parts: Iterable[Resources]) -> Self:
        return cls(*map(sum, zip(*parts, strict=True)))


@dataclass(slots=True)
class Fate:
    """What became of those jobs of a history whose ads tell it: in the real pool, or in a simulation."""

    waits: WaitHistogram = field(default_factory=WaitHistogram)
    evictions: int = 0

    def add(self, wait: float, evictions: int) -> None:
        self.waits.add(wait)
        self.evictions += evictions

    def __add__(self, other: Fate) -> Fate:
        return Fate(self.waits + other.waits, self.evictions + other.evictions)

    def as_dict(self) -> dict[str, Any]:
        return {"jobs": self.waits.buckets.total(), **self.waits.as_dict(), "evictions": self.evictions}

    def to_saved(self) -> list[Any]:
        return [self.waits.to_saved(), self.evictions]

    @classmethod
    def from_saved(cls, saved: list[Any]) -> Self:
        return cls(WaitHistogram.from_saved(saved[0]), saved[1])


_PARTS: Final[dict[str, Any]] = {
    "waits": WaitHistogram,
    "sizes": WaitsBySize,
    "recorded": Fate,
    "replayed": Fate,
}
"""The fields of `Figures` that are more than a number, each with its type."""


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
    draining_badput_core_hours: float = 0.0
    running_core_hours: float = 0.0
    due_core_hours: float = 0.0
    memory_gib_hours: float = 0.0
    gpu_hours: float = 0.0
    preemptions: Counter[str] = field(default_factory=Counter)
    repeatedly_evicted_jobs: int = 0
    slots_taken_back: int = 0
    waits: WaitHistogram = field(default_factory=WaitHistogram)
    sizes: WaitsBySize = field(default_factory=WaitsBySize)
    recorded: Fate = field(default_factory=Fate)
    replayed: Fate = field(default_factory=Fate)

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

    def as_dict(self, capacity: Resources) -> dict[str, Any]:
        """Return the figures by their JSON names. `capacity` is the pool's, in hours. Of nothing there is no share."""
        return self._plain() | {
            "preemptions": dict.fromkeys(_CAUSES_ALWAYS_LISTED, 0) | dict(sorted(self.preemptions.items())),
            "evictions": self.preemptions.total(),
            "share_received": self.used_core_hours / capacity.cores,
            "share_due": self.due_core_hours / capacity.cores,
            "share_of_memory": self.memory_gib_hours / capacity.memory if capacity.memory else None,
            "share_of_gpus": self.gpu_hours / capacity.gpus if capacity.gpus else None,
            **self.waits.as_dict(),
            "sizes": self.sizes.as_dict(),
        }

    def _plain(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _PARTS}

    def to_saved(self) -> dict[str, Any]:
        return self._plain() | {name: getattr(self, name).to_saved() for name in _PARTS}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        parts = {name: kind.from_saved(saved[name]) for name, kind in _PARTS.items()}
        parts["preemptions"] = Counter(saved["preemptions"])
        return cls(**saved | parts)
