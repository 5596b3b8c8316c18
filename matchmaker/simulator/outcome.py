"""The results of one simulation, and their JSON forms."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Final, Self

from matchmaker.simulator.figures import Figures, Resources

SCHEMA: Final = 1


@dataclass(slots=True)
class Timeline:
    """The course of a run, in a fixed number of equal steps.

    For each step, `cores` has each user's mean cores, `queue` the mean number of idle jobs, `evictions`
    the count by cause, `capacity` the pool's mean cores, and `in_use` the mean share of each resource that it has.
    """

    step_seconds: float
    cores: dict[str, list[float]]
    queue: list[float]
    evictions: dict[str, list[float]]
    capacity: list[float]
    in_use: dict[str, list[float]]


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of one run.

    `machines`, `cores`, `memory_gib` and `gpus` are the pool's, as means over the run. Memory may be unknown.
    `group_of` gives each user's group. `skipped` counts, by reason, the workload's records that were not used.
    Among those are the `set_aside_jobs`, which no machine could ever run. The knobs that could change the figures,
    and had no say, are `not_modelled`, or `lacking` from the snapshot; `assumptions` says more of each.

    If the run `replays_a_history`, its back-test is fair only if the pool `is_unchanged`, and began with no
    `snapshot_jobs`.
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
    machines: float = 0.0
    memory_gib: float | None = None
    gpus: float = 0.0
    stranded_core_hours: float | None = None
    cycle_seconds: float = 0.0
    snapshot_jobs: int = 0
    is_unchanged: bool = True
    replays_a_history: bool = False

    @classmethod
    def blank(cls) -> Self:
        """Return a run in which nothing happened. It shows which figures there are."""
        return cls(0, 1, 1, "", 1, {}, {}, Timeline(1, {}, [], {}, [], {}), [], {})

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
        capacity = Resources(
            *(amount * self.hours for amount in (self.cores, self.memory_gib or 0, self.gpus))
        )
        pool, groups = self.pool, self.groups
        figures = pool.as_dict(capacity)
        back_test = {
            side: getattr(pool, side).as_dict()
            | {"users": _fates(self.users, side), "groups": _fates(groups, side)}
            for side in ("recorded", "replayed")
            if pool.recorded.waits.buckets
        }
        return {
            "schema": SCHEMA,
            **{name: getattr(self, name) for name in ("seed", "hours", "cores", "htcondor")},
            "capacity_core_hours": capacity.cores,
            "idle_core_hours": self.idle_core_hours,
            # An empty pool gives just 0.
            "utilisation": abs(round(1 - self.idle_core_hours / capacity.cores, 12)),
            "set_aside_jobs": self.set_aside_jobs,
            "drains": self.drains,
            "draining_idle_core_hours": self.draining_idle_core_hours,
            **figures,
            **{
                name: getattr(self, name)
                for name in ("machines", "memory_gib", "gpus", "stranded_core_hours")
            },
            "memory_utilisation": figures["share_of_memory"],
            "gpu_utilisation": figures["share_of_gpus"],
            "draining_lost_core_hours": self.draining_idle_core_hours + pool.draining_badput_core_hours,
            "users": {name: each.as_dict(capacity) for name, each in self.users.items()},
            "groups": {name: each.as_dict(capacity) for name, each in groups.items()},
            **back_test,
            "assumptions": self.assumptions,
            "not_modelled": self.not_modelled,
            "lacking": self.lacking,
            "skipped": self.skipped,
        }

    def to_saved(self) -> dict[str, Any]:
        """Return the whole outcome in a form that JSON can hold, for `from_saved` to read back."""
        users = {name: figures.to_saved() for name, figures in self.users.items()}
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return plain | {"schema": SCHEMA, "users": users, "timeline": asdict(self.timeline)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        parts = dict(saved)
        if parts.pop("schema") != SCHEMA:
            raise ValueError("the result is of another version")
        users = {name: Figures.from_saved(figures) for name, figures in parts["users"].items()}
        parts.update(users=users, timeline=Timeline(**parts["timeline"]))
        return cls(**parts)


def _fates(parts: dict[str, Figures], side: str) -> dict[str, Any]:
    return {
        name: getattr(each, side).as_dict() for name, each in parts.items() if each.recorded.waits.buckets
    }
