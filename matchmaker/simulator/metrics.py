"""Records where every core-second of a simulation goes.

There is a record for each live job and each user, and none for the past, so memory does not grow with time.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Final

from matchmaker.config import Policy
from matchmaker.simulator.fair_share import cores_due
from matchmaker.simulator.outcome import Figures, Timeline

_TIMELINE_STEPS: Final = 240
_MAX_SAMPLE_SECONDS: Final = 300


def _empty_series() -> list[float]:
    return [0.0] * _TIMELINE_STEPS


@dataclass(slots=True)
class Integrator:
    """A level that changes over time, such as the cores in use, and the area under it."""

    level: float = 0.0
    since: float = 0.0
    area: float = 0.0

    def add(self, change: float, now: float) -> None:
        self.area += self.level * (now - self.since)
        self.level += change
        self.since = now

    def take_area(self, now: float) -> float:
        """Return the area since the last call, and start again from zero."""
        self.add(0, now)
        area, self.area = self.area, 0.0
        return area


@dataclass(slots=True, eq=False)
class SimulatedUser:
    """A submitter and their totals so far. `usage` is their mean cores in each step of the timeline."""

    name: str
    group: str
    priority_factor: float
    figures: Figures = field(default_factory=Figures)
    cores_in_use: Integrator = field(default_factory=Integrator)
    cores_waited_for: Integrator = field(default_factory=Integrator)
    usage: list[float] = field(default_factory=_empty_series)


@dataclass(slots=True, eq=False)
class SimulatedJob:
    """What the simulator knows of a job beyond its ad: the work that it needs and has done, in seconds."""

    user: SimulatedUser
    requested_cores: float
    run_time: int
    checkpoint_interval: int  # 0 if it takes no checkpoints
    checkpointed: float = 0.0  # the work that earlier runs saved
    evictions: int = 0
    waited: float | None = None  # None if it was never idle
    idle_since: float | None = None

    # The current run.
    cores: float | None = None  # None if the job is not on a slot
    worked: float = 0.0  # up to `working_since`
    worked_before_snapshot: float = 0.0  # a part of `worked`
    working_since: float | None = None  # None while it is suspended

    @property
    def work_left(self) -> float:
        return self.run_time - self.checkpointed - self.worked


class MetricsRecorder:
    """Adds up the figures of a run that lasts `seconds`, on a pool of `cores`.

    Times count from the snapshot. Call `advance` before recording anything at a later time.
    """

    def __init__(self, cores: float, seconds: float, policy: Policy) -> None:
        self.cores = cores
        self.seconds = seconds
        self.users: dict[str, SimulatedUser] = {}
        self.idle_core_hours = 0.0
        self._policy = policy
        self._now = 0.0
        self._idle_cores = Integrator(cores)
        self._idle_jobs = Integrator()
        self._queue_lengths = _empty_series()
        self._evictions: dict[str, list[float]] = defaultdict(_empty_series)
        self._last_eviction: dict[str, tuple[str, str]] = {}  # by slot: who lost it, and to whom
        self._active_users: dict[str, SimulatedUser] = {}  # those with a job during the current sample
        # What each user is due changes with demand, so a long step of the timeline is sampled several times.
        self._samples_per_step = math.ceil(seconds / _TIMELINE_STEPS / _MAX_SAMPLE_SECONDS)
        self._sample_count = _TIMELINE_STEPS * self._samples_per_step
        self._samples_taken = 0

    def advance(self, now: float) -> None:
        """Move the clock forward, and take every sample that ends on the way."""
        while (
            self._samples_taken < self._sample_count
            and (end := self.seconds * ((self._samples_taken + 1) / self._sample_count)) <= now
        ):
            self._take_sample(end)
        self._now = now

    def _take_sample(self, end: float) -> None:
        """Add the interval that ends at `end` to the timeline, and to what each user was due."""
        step = self._samples_taken // self._samples_per_step
        step_seconds = self.seconds / _TIMELINE_STEPS
        sample_seconds = self.seconds / self._sample_count
        demand = {}
        for name, user in self._active_users.items():
            used = user.cores_in_use.take_area(end)
            user.usage[step] += used / step_seconds
            demand[name] = (used + user.cores_waited_for.take_area(end)) / sample_seconds
        if demand:
            factors = {name: user.priority_factor for name, user in self._active_users.items()}
            for name, due in cores_due(demand, factors, self.cores, self._policy).items():
                self.users[name].figures.due_core_hours += due * sample_seconds / 3600
        self._active_users = {
            name: user
            for name, user in self._active_users.items()
            if user.cores_in_use.level or user.cores_waited_for.level
        }
        self._queue_lengths[step] += self._idle_jobs.take_area(end) / step_seconds
        self.idle_core_hours += self._idle_cores.take_area(end) / 3600
        self._samples_taken += 1

    def set_idle(self, job: SimulatedJob, *, idle: bool) -> None:
        """Start or stop the clock of a job's wait."""
        if idle == (job.idle_since is not None):
            return
        now, user = self._now, job.user
        job.waited = (job.waited or 0) + (0 if job.idle_since is None else now - job.idle_since)
        job.idle_since = now if idle else None
        self._active_users[user.name] = user
        self._idle_jobs.add(1 if idle else -1, now)
        user.cores_waited_for.add(job.requested_cores if idle else -job.requested_cores, now)

    def set_working(self, job: SimulatedJob, *, working: bool) -> None:
        """Start or stop the clock of a job's work. A suspended job does none, and its cores count as idle."""
        if job.cores is None or working == (job.working_since is not None):
            return
        now, user = self._now, job.user
        if job.working_since is not None:
            job.worked += now - job.working_since
        job.working_since = now if working else None
        self._active_users[user.name] = user
        user.cores_in_use.add(job.cores if working else -job.cores, now)
        self._idle_cores.add(-job.cores if working else job.cores, now)

    def record_start(self, job: SimulatedJob, cores: float, worked_before_snapshot: float) -> None:
        self.set_idle(job, idle=False)
        job.cores = cores
        job.worked = job.worked_before_snapshot = worked_before_snapshot
        self.set_working(job, working=True)

    def record_stop(self, job: SimulatedJob, *, finished: bool) -> None:
        """Split a run's work into goodput and badput. A run that is cut short keeps what it checkpointed."""
        self.set_working(job, working=False)
        if finished:
            kept = job.worked
        elif job.checkpoint_interval:
            kept = job.worked - job.worked % job.checkpoint_interval
        else:
            kept = 0
        figures = job.user.figures
        core_hours_per_second = (job.cores or 0) / 3600
        figures.goodput_core_hours += max(0, kept - job.worked_before_snapshot) * core_hours_per_second
        figures.badput_core_hours += (job.worked - kept) * core_hours_per_second
        figures.earlier_badput_core_hours += max(0, job.worked_before_snapshot - kept) * core_hours_per_second
        job.checkpointed = 0 if finished else job.checkpointed + kept
        job.cores = None
        job.worked = job.worked_before_snapshot = 0

    def record_eviction(self, job: SimulatedJob, cause: str, slot: str, winner: str | None) -> None:
        """Count an eviction. `winner` is the submitter who takes the slot, if anyone does."""
        figures, loser = job.user.figures, job.user.name
        job.evictions += 1
        figures.preemptions[cause] += 1
        if job.evictions == 2:
            figures.repeatedly_evicted_jobs += 1
        self._evictions[cause][min(_TIMELINE_STEPS - 1, self._samples_taken // self._samples_per_step)] += 1
        if winner and winner != loser:
            if self._last_eviction.get(slot) == (winner, loser):
                figures.slots_taken_back += 1
            self._last_eviction[slot] = loser, winner

    def record_departure(self, job: SimulatedJob, *, completed: bool) -> None:
        """Count a job that has left the queue."""
        self._record_wait(job)
        if completed:
            job.user.figures.completed_jobs += 1
        else:
            job.user.figures.held_or_removed_jobs += 1

    def record_unfinished(self, job: SimulatedJob) -> None:
        """Count a job that is still in the queue when the run ends.

        An idle job counts with its wait so far, since a policy that starves it would otherwise look good.
        """
        figures = job.user.figures
        if job.cores is not None:
            self.set_working(job, working=False)
            figures.running_jobs += 1
            figures.running_core_hours += (job.worked - job.worked_before_snapshot) * job.cores / 3600
        elif job.idle_since is not None:
            figures.waiting_jobs += 1
        else:
            figures.held_or_removed_jobs += 1
        self._record_wait(job)

    def _record_wait(self, job: SimulatedJob) -> None:
        self.set_idle(job, idle=False)
        if job.waited is not None:
            job.user.figures.waits.add(job.waited)

    def timeline(self) -> Timeline:
        usage = {name: self.users[name].usage for name in sorted(self.users)}
        return Timeline(self.seconds / _TIMELINE_STEPS, usage, self._queue_lengths, dict(self._evictions))
