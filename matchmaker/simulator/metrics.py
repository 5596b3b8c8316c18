"""Records where every core-second of a simulation goes, and how much of its memory and GPUs is used.

There is a record for each live job and each user, and none for the past, so memory does not grow with time.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Final

from matchmaker.config import Policy
from matchmaker.scheduler import Slot
from matchmaker.simulator.fair_share import cores_due
from matchmaker.simulator.figures import Figures, Resources
from matchmaker.simulator.outcome import Timeline
from matchmaker.simulator.sizes import resources_of
from matchmaker.simulator.stranding import StrandedCores
from matchmaker.simulator.waits import size_class
from matchmaker.simulator.workloads import Recorded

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


@dataclass(slots=True)
class Gauge(Integrator):
    """A level of the whole pool. `series` has its mean in each step of the timeline, and `total` all its area."""

    series: list[float] = field(default_factory=_empty_series)
    total: float = 0.0

    def sample(self, end: float, step: int, step_seconds: float) -> float:
        """Account for the area up to `end`, and return it."""
        area = self.take_area(end)
        self.series[step] += area / step_seconds
        self.total += area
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
    request: Resources  # of each node
    nodes: int
    run_time: int
    checkpoint_interval: int  # 0 if it takes no checkpoints
    recorded: Recorded | None = None
    checkpointed: float = 0.0  # the work that earlier runs saved
    evictions: int = 0
    waited: float | None = None  # None if it was never idle
    idle_since: float | None = None
    last_badput: float = 0.0  # in core-hours

    # The current run.
    held: Resources | None = None  # None if the job is not on a slot
    parts: Sequence[tuple[Slot, Resources]] = ()  # what it holds of each static or partitionable slot
    worked: float = 0.0  # up to `working_since`
    worked_before_snapshot: float = 0.0  # a part of `worked`
    working_since: float | None = None  # None while it is suspended

    @property
    def work_left(self) -> float:
        return self.run_time - self.checkpointed - self.worked


class MetricsRecorder:
    """Adds up the figures of a run that lasts `seconds`.

    Times count from the snapshot. Call `advance` before recording anything at a later time.
    """

    def __init__(self, seconds: float, policy: Policy) -> None:
        self.seconds = seconds
        self.users: dict[str, SimulatedUser] = {}
        self._slots_of_startd: dict[str, list[tuple[Slot, Resources]]] = {}
        self._absent: Set[str] = frozenset()
        self._policy = policy
        self._now = 0.0
        self._machines = Gauge()
        self._capacity = [Gauge() for _ in Resources._fields]
        self._in_use = [Gauge() for _ in Resources._fields]
        self._idle_jobs = Gauge()
        self._stranding = StrandedCores()
        self._stranded = Gauge()
        self._evictions: dict[str, list[float]] = defaultdict(_empty_series)
        self._last_eviction: dict[str, tuple[str, str]] = {}  # by slot: who lost it, and to whom
        self._active_users: dict[str, SimulatedUser] = {}  # those with a job during the current sample
        # What each user is due changes with demand, so a long step of the timeline is sampled several times.
        self._samples_per_step = math.ceil(seconds / _TIMELINE_STEPS / _MAX_SAMPLE_SECONDS)
        self._sample_count = _TIMELINE_STEPS * self._samples_per_step
        self._samples_taken = 0

    def advance(self, now: float) -> None:
        """Move the clock forward, and take every sample that ends on the way."""
        if now > self._now:  # what held only for an instant does not count
            self._stranded.add(self._stranding.cores() - self._stranded.level, self._now)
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
        cores, *_ = [gauge.sample(end, step, step_seconds) / sample_seconds for gauge in self._capacity]
        for gauge in (*self._in_use, self._machines, self._idle_jobs, self._stranded):
            gauge.sample(end, step, step_seconds)
        demand = {}
        for name, user in self._active_users.items():
            used = user.cores_in_use.take_area(end)
            user.usage[step] += used / step_seconds
            demand[name] = (used + user.cores_waited_for.take_area(end)) / sample_seconds
        if demand and cores:
            factors = {name: user.priority_factor for name, user in self._active_users.items()}
            for name, due in cores_due(demand, factors, cores, self._policy).items():
                self.users[name].figures.due_core_hours += due * sample_seconds / 3600
        self._active_users = {
            name: user
            for name, user in self._active_users.items()
            if user.cores_in_use.level or user.cores_waited_for.level
        }
        self._samples_taken += 1

    def add_slots(self, sizes: Mapping[Slot, Resources]) -> None:
        """Begin with these static and partitionable slots, all empty."""
        for slot, size in sizes.items():
            self._slots_of_startd.setdefault(slot.machine.name, []).append((slot, size))
        for startd in self._slots_of_startd:
            self._count_machine(startd, 1)

    def set_absent(self, startds: Set[str]) -> None:
        """Have just these machines be out of the pool."""
        for startd in sorted(startds ^ self._absent):
            self._count_machine(startd, -1 if startd in startds else 1)
        self._absent = startds

    def _count_machine(self, startd: str, sign: int) -> None:
        self._machines.add(sign, self._now)
        for slot, size in self._slots_of_startd[startd]:
            self._stranding.change_free(slot, size, sign)
            for gauge, amount in zip(self._capacity, size, strict=True):
                gauge.add(sign * amount, self._now)

    def set_idle(self, job: SimulatedJob, *, idle: bool) -> None:
        """Start or stop the clock of a job's wait."""
        if idle == (job.idle_since is not None):
            return
        now, user = self._now, job.user
        job.waited = (job.waited or 0) + (0 if job.idle_since is None else now - job.idle_since)
        job.idle_since = now if idle else None
        self._active_users[user.name] = user
        sign = 1 if idle else -1
        self._idle_jobs.add(sign, now)
        self._stranding.change_waiting(job.request, sign)
        user.cores_waited_for.add(sign * job.request.cores * job.nodes, now)

    def set_working(self, job: SimulatedJob, *, working: bool) -> None:
        """Start or stop the clock of a job's work. A suspended job does none, and its cores count as idle."""
        if (held := job.held) is None or working == (job.working_since is not None):
            return
        now, user, sign = self._now, job.user, 1 if working else -1
        if job.working_since is not None:
            job.worked += (seconds := now - job.working_since)
            user.figures.memory_gib_hours += held.memory * seconds / 3600
            user.figures.gpu_hours += held.gpus * seconds / 3600
        job.working_since = now if working else None
        self._active_users[user.name] = user
        user.cores_in_use.add(sign * held.cores, now)
        for gauge, amount in zip(self._in_use, held, strict=True):
            if amount:
                gauge.add(sign * amount, now)

    def record_start(self, job: SimulatedJob, slots: Sequence[Slot], worked_before_snapshot: float) -> None:
        self.set_idle(job, idle=False)
        job.parts = [(slot.root, resources_of(slot)) for slot in slots]
        for root, part in job.parts:
            self._stranding.change_free(root, part, -1)
        job.held = job.parts[0][1] if len(slots) == 1 else Resources.total(part for _, part in job.parts)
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
        core_hours_per_second = (job.held.cores if job.held else 0) / 3600
        figures.goodput_core_hours += max(0, kept - job.worked_before_snapshot) * core_hours_per_second
        job.last_badput = (job.worked - kept) * core_hours_per_second
        figures.badput_core_hours += job.last_badput
        figures.earlier_badput_core_hours += max(0, job.worked_before_snapshot - kept) * core_hours_per_second
        job.checkpointed = 0 if finished else job.checkpointed + kept
        for root, part in job.parts:
            self._stranding.change_free(root, part, 1)
        job.held, job.parts = None, ()
        job.worked = job.worked_before_snapshot = 0

    def record_eviction(self, job: SimulatedJob, cause: str, slot: str, winner: str | None) -> None:
        """Count an eviction. `winner` is the submitter who takes the slot, if anyone does."""
        figures, loser = job.user.figures, job.user.name
        job.evictions += 1
        figures.preemptions[cause] += 1
        if cause == "drain":
            figures.draining_badput_core_hours += job.last_badput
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
        if job.held is not None:
            self.set_working(job, working=False)
            figures.running_jobs += 1
            figures.running_core_hours += (job.worked - job.worked_before_snapshot) * job.held.cores / 3600
        elif job.idle_since is not None:
            figures.waiting_jobs += 1
        else:
            figures.held_or_removed_jobs += 1
        self._record_wait(job)

    def _record_wait(self, job: SimulatedJob) -> None:
        self.set_idle(job, idle=False)
        if job.waited is None:
            return
        figures = job.user.figures
        figures.waits.add(job.waited)
        figures.sizes[size_class(job.request.cores * job.nodes, job.request.gpus * job.nodes)].add(job.waited)
        if job.recorded is not None:
            figures.recorded.add(*job.recorded)
            figures.replayed.add(job.waited, job.evictions)

    # The totals, once the run has ended

    @property
    def mean_capacity(self) -> Resources:
        return Resources(*map(self._mean, self._capacity))

    @property
    def mean_machines(self) -> float:
        return self._mean(self._machines)

    def _mean(self, gauge: Gauge) -> float:
        # Rounded, so that a level which never changed comes out exact.
        return float(f"{gauge.total / self.seconds:.12g}")

    @property
    def idle_core_hours(self) -> float:
        return max(0.0, self.mean_capacity.cores * self.seconds - self._in_use[0].total) / 3600

    @property
    def stranded_core_hours(self) -> float:
        return self._stranded.total / 3600

    def timeline(self) -> Timeline:
        in_use = {
            name: [
                used / whole if whole else 0.0
                for used, whole in zip(gauge.series, capacity.series, strict=True)
            ]
            for name, gauge, capacity in zip(Resources._fields, self._in_use, self._capacity, strict=True)
            if capacity.total
        }
        return Timeline(
            step_seconds=self.seconds / _TIMELINE_STEPS,
            cores={name: self.users[name].usage for name in sorted(self.users)},
            queue=self._idle_jobs.series,
            evictions=dict(self._evictions),
            capacity=self._capacity[0].series,
            in_use=in_use,
        )
