"""Where every core-second went. It holds a record for each live job and each user, and none for the past."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Final

from matchmaker.config import Policy
from matchmaker.simulator.fair_share import cores_due
from matchmaker.simulator.outcome import Figures, Timeline

STEPS: Final = 240
_LONGEST_SAMPLE: Final = 300


@dataclass(slots=True)
class Gauge:
    """A level, and its integral over time since it was last read."""

    level: float = 0.0
    since: float = 0.0
    area: float = 0.0

    def add(self, change: float, now: float) -> None:
        self.area += self.level * (now - self.since)
        self.level, self.since = self.level + change, now

    def read(self, now: float) -> float:
        self.add(0, now)
        area, self.area = self.area, 0.0
        return area


@dataclass(slots=True, eq=False)
class User:
    name: str
    group: str
    factor: float
    figures: Figures = field(default_factory=Figures)
    cores: Gauge = field(default_factory=Gauge)
    wanted: Gauge = field(default_factory=Gauge)
    usage: list[float] = field(default_factory=lambda: [0.0] * STEPS)


@dataclass(slots=True, eq=False)
class Life:
    """A job. `saved` is the work in its checkpoints, and `worked` that of this run up to `working_since`.

    `earlier` is the part of this run that came before the snapshot. `waited` is None if it was never idle.
    """

    user: User
    wants: float
    run_time: int
    checkpoint: int
    saved: float = 0.0
    evictions: int = 0
    waited: float | None = None
    idle_since: float | None = None
    cores: float | None = None
    worked: float = 0.0
    earlier: float = 0.0
    working_since: float | None = None

    @property
    def work_left(self) -> float:
        return self.run_time - self.saved - self.worked


class Ledger:
    """Times count from the snapshot. Call `advance` before recording anything at a later time."""

    def __init__(self, cores: float, seconds: float, policy: Policy) -> None:
        self.cores, self.seconds, self.policy = cores, seconds, policy
        self.users: dict[str, User] = {}
        self.idle_core_hours = 0.0
        self._now = 0.0
        self._idle, self._queue = Gauge(cores), Gauge()
        self._queue_lengths = [0.0] * STEPS
        self._evictions: dict[str, list[float]] = defaultdict(lambda: [0.0] * STEPS)
        self._last_loser: dict[str, tuple[str, str]] = {}
        self._active: dict[str, User] = {}
        self._samples_per_step = math.ceil(seconds / STEPS / _LONGEST_SAMPLE)
        self._samples, self._sampled = STEPS * self._samples_per_step, 0

    def advance(self, now: float) -> None:
        while (
            self._sampled < self._samples
            and (end := self.seconds * ((self._sampled + 1) / self._samples)) <= now
        ):
            self._sample(end)
        self._now = now

    def _sample(self, end: float) -> None:
        step, step_seconds = self._sampled // self._samples_per_step, self.seconds / STEPS
        length, demand = self.seconds / self._samples, {}
        for name, user in self._active.items():
            user.usage[step] += (used := user.cores.read(end)) / step_seconds
            demand[name] = (used + user.wanted.read(end)) / length
        if demand:
            factors = {name: user.factor for name, user in self._active.items()}
            for name, due in cores_due(demand, factors, self.cores, self.policy).items():
                self.users[name].figures.due_core_hours += due * length / 3600
        self._active = {
            name: user for name, user in self._active.items() if user.cores.level or user.wanted.level
        }
        self._queue_lengths[step] += self._queue.read(end) / step_seconds
        self.idle_core_hours += self._idle.read(end) / 3600
        self._sampled += 1

    def set_idle(self, life: Life, idle: bool) -> None:
        if idle == (life.idle_since is not None):
            return
        now, user = self._now, life.user
        life.waited = (life.waited or 0) + (0 if life.idle_since is None else now - life.idle_since)
        life.idle_since = now if idle else None
        self._active[user.name] = user
        self._queue.add(1 if idle else -1, now)
        user.wanted.add(life.wants if idle else -life.wants, now)

    def began(self, life: Life, cores: float, earlier: float = 0.0) -> None:
        self.set_idle(life, False)
        life.cores, life.worked, life.earlier = cores, earlier, earlier
        self.set_working(life, True)

    def set_working(self, life: Life, working: bool) -> None:
        """A suspended job does no work, and its cores count as idle."""
        if life.cores is None or working == (life.working_since is not None):
            return
        now, user = self._now, life.user
        life.worked += 0 if life.working_since is None else now - life.working_since
        life.working_since = now if working else None
        self._active[user.name] = user
        user.cores.add(life.cores if working else -life.cores, now)
        self._idle.add(-life.cores if working else life.cores, now)

    def ended(self, life: Life, finished: bool) -> None:
        """A run that is cut short keeps its work up to the last checkpoint."""
        self.set_working(life, False)
        per_second, figures = (life.cores or 0) / 3600, life.user.figures
        kept = (
            life.worked if finished else life.worked - life.worked % life.checkpoint if life.checkpoint else 0
        )
        figures.goodput_core_hours += max(0, kept - life.earlier) * per_second
        figures.badput_core_hours += (life.worked - kept) * per_second
        figures.earlier_badput_core_hours += max(0, life.earlier - kept) * per_second
        life.saved = 0 if finished else life.saved + kept
        life.cores, life.worked, life.earlier = None, 0, 0

    def evicted(self, life: Life, cause: str, slot: str, winner: str | None) -> None:
        figures, loser = life.user.figures, life.user.name
        life.evictions += 1
        figures.preemptions[cause] += 1
        figures.repeatedly_evicted_jobs += life.evictions == 2
        self._evictions[cause][min(STEPS - 1, self._sampled // self._samples_per_step)] += 1
        if winner and winner != loser:
            figures.slots_taken_back += self._last_loser.get(slot) == (winner, loser)
            self._last_loser[slot] = loser, winner

    def left(self, life: Life, completed: bool) -> None:
        self._count_wait(life)
        life.user.figures.completed_jobs += completed
        life.user.figures.held_or_removed_jobs += not completed

    def unfinished(self, life: Life) -> None:
        """At the end. A job that still waits counts with its wait so far, or starving it would look good."""
        figures = life.user.figures
        if life.cores is not None:
            self.set_working(life, False)
            figures.running_jobs += 1
            figures.running_core_hours += (life.worked - life.earlier) * life.cores / 3600
        elif life.idle_since is not None:
            figures.waiting_jobs += 1
        else:
            figures.held_or_removed_jobs += 1
        self._count_wait(life)

    def _count_wait(self, life: Life) -> None:
        self.set_idle(life, False)
        if life.waited is not None:
            life.user.figures.waits.add(life.waited)

    def timeline(self) -> Timeline:
        usage = {name: self.users[name].usage for name in sorted(self.users)}
        return Timeline(self.seconds / STEPS, usage, self._queue_lengths, dict(self._evictions))
