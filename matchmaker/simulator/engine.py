"""Runs one simulation: the real scheduler, on a clock that jumps from one event to the next."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Final

from classad import InputError
from classad._support import gc_infrequent, gc_paused
from matchmaker.config import ROOT_GROUP, Policy
from matchmaker.logs import cause_of
from matchmaker.negotiator import CycleAccountant, initial_priority_factor
from matchmaker.scheduler import (
    FINAL_STATUSES,
    Ad,
    Event,
    Job,
    JobId,
    JobQueue,
    LiveAccount,
    MemoryStore,
    Scheduler,
    Status,
    VacateCode,
    VirtualClock,
)
from matchmaker.simulator.arrivals import Arrivals
from matchmaker.simulator.executor import VirtualExecutor
from matchmaker.simulator.initial_state import InitialState
from matchmaker.simulator.metrics import MetricsRecorder, SimulatedJob, SimulatedUser
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.pace import CyclePace, update_delay
from matchmaker.simulator.schedds import member_schedds
from matchmaker.simulator.screening import JobScreen
from matchmaker.simulator.sizes import request_of, whole_sizes
from matchmaker.simulator.spreading import Spreader, open_to_parallel_jobs
from matchmaker.simulator.workloads import MAX_HOURS, Recorded, Workload, describe_checkpoints
from matchmaker.snapshot import Snapshot, Timetable, Variant, omissions

MAX_LIVE_JOBS: Final = 2_000_000
GC_THRESHOLD: Final = 500_000
"""The new objects between two runs of Python's collector. Nearly all that a simulation drops is freed without it."""
_HOST: Final = "simulator"
_PROGRESS_REPORTS: Final = 500
_HANDED_ON: Final = "rank_for_another_job"
_EVICTION_CAUSES: Final = {
    code: str(cause_of(code))
    for code in (VacateCode.RANK, VacateCode.PRIORITY, VacateCode.PREEMPT, VacateCode.DRAIN)
} | {VacateCode.SHUTDOWN: "outage"}


def simulate(
    snapshot: Snapshot,
    variant: Variant | None = None,
    workload: Workload | None = None,
    *,
    hours: float | None = None,
    seed: int = 0,
    progress: Callable[[float, float], None] | None = None,
) -> Outcome:
    """Run the pool forward from the snapshot, under the variant's policy and with its machines if there is one.

    `progress` is called from time to time with the simulated seconds so far and their total.
    """
    workload = workload or Workload()
    hours = workload.hours if hours is None else hours
    variant = variant or Variant.as_it_is(snapshot, workload.machines)
    fleet = variant.over_time(snapshot)
    with gc_infrequent(GC_THRESHOLD):
        outcome = Simulation(fleet.snapshot, workload, hours, seed, fleet.timetable).run(progress)
    omitted = omissions(fleet.snapshot, "simulator", snapshot.config)
    outcome = replace(
        outcome,
        assumptions=list(dict.fromkeys([*outcome.assumptions, *fleet.notes, *omitted.notes])),
        not_modelled=omitted.not_modelled,
        lacking=omitted.lacking,
        is_unchanged=variant.is_as_it_is(snapshot),
    )
    return outcome if variant.machines.memory_is_known else _with_unknown_memory(outcome)


def _with_unknown_memory(outcome: Outcome) -> Outcome:
    note = (
        "The machines are those of the trace's header. It gives no memory, so they have enough for any job."
    )
    in_use = {name: series for name, series in outcome.timeline.in_use.items() if name != "memory"}
    return replace(
        outcome,
        memory_gib=None,
        stranded_core_hours=None,
        timeline=replace(outcome.timeline, in_use=in_use),
        assumptions=[note, *outcome.assumptions],
    )


class Simulation:
    """One run of a pool. To see each job's events, add to `scheduler.listeners` before calling `run`."""

    @gc_paused()
    def __init__(
        self,
        snapshot: Snapshot,
        workload: Workload,
        hours: float,
        seed: int,
        timetable: Timetable | None = None,
    ) -> None:
        if not 1 / 3600 <= hours <= MAX_HOURS:
            raise InputError(f"a simulation lasts from a second to {MAX_HOURS:,} hours, not {hours:g} hours")
        self._timetable = timetable or Timetable()
        self._machine_changes = deque(self._timetable.changes)
        self._snapshot = snapshot
        self._workload = workload
        self._hours = float(hours)
        self._seed = seed
        self._initial = InitialState.of(snapshot)
        self._initial_job_count = sum(len(cluster.jobs) for cluster in self._initial.clusters)
        self._policy = Policy(snapshot.config)
        self._clock = VirtualClock(snapshot.now)
        self._metrics = MetricsRecorder(hours * 3600, self._policy)
        self._live_jobs: dict[JobId, SimulatedJob] = {}
        self._executor = VirtualExecutor(self._clock, self._metrics, self._live_jobs)
        schedds = member_schedds(snapshot)
        self._pace = CyclePace.of(snapshot.config)
        self._schedd_asks_for_cycles = schedds[0].config.boolean("SCHEDD_SEND_RESCHEDULE")
        self.scheduler = Scheduler(
            self._pace.for_scheduler(snapshot.config),
            open_to_parallel_jobs(self._initial.slots, _HOST) if workload.may_spread else self._initial.slots,
            clock=self._clock,
            store=MemoryStore(),
            executor=self._executor,
            seed=seed,
            engine="compiled",  # thousands of cycles repay loading it, however small the pool
            cycle_delay=self._pace.delay_after_a_change,
            # Jobs and users would otherwise be named after the machine that happens to run the simulation.
            host=_HOST,
            domain=self._initial.domain,
            startd_configs=snapshot.startd_configs,
            schedds=schedds,
        )
        self.scheduler.listeners.append(self._record_event)
        self._earlier_drains = self._drain_totals(snapshot.now)
        self._snapshot_accounts = _accounts_in(snapshot, self._policy)
        sizes = whole_sizes(self.scheduler.slots.values())
        never_there = self._timetable.always_away(hours * 3600)
        slots = {slot: size for slot, size in sizes.items() if slot.machine.name not in never_there}
        self._metrics.add_slots(sizes)
        if not any(size.cores > 0 for size in slots.values()):
            raise InputError("the pool has no slot with a core")
        screened = slots if next(workload.arrivals(seed), None) else ()  # with no arrivals, spare the copies
        screen = JobScreen(screened, snapshot, self._policy, schedds[0], self._initial.domain)
        self._arrivals = Arrivals(workload, seed, screen, Spreader(slots) if workload.may_spread else None)

    def run(self, progress: Callable[[float, float], None] | None = None) -> Outcome:
        """Jump to each arrival, change of machines, job end and scheduler timer in turn, until the time is up."""
        scheduler, metrics, start = self.scheduler, self._metrics, self._snapshot.now
        next_report = 0.0
        with gc_paused(), scheduler.transaction() as queue:
            self._submit_initial_jobs(queue)
            for machine, request in self._initial.drains.items():
                scheduler.adopt_drain(machine, request)
            self._follow_the_plan(queue)
        while True:
            changes = self._machine_changes
            planned = start + min(self._arrivals.next_time, changes[0] if changes else math.inf)
            next_event = min(planned, self._executor.next_result_time(), scheduler.next_wakeup())
            now = max(self._clock.now, next_event)
            elapsed = now - start
            if elapsed > metrics.seconds:
                return self._finish()
            self._clock.now = now
            metrics.advance(elapsed)
            if self._workload.has_real_timing:
                scheduler.delay_slot_updates(update_delay(self._seed, int(elapsed)), next_request=planned)
            if planned <= now:
                with scheduler.transaction() as queue:
                    self._follow_the_plan(queue)
            scheduler.step()
            if progress and elapsed >= next_report:
                progress(elapsed, metrics.seconds)
                next_report = elapsed + metrics.seconds / _PROGRESS_REPORTS

    def _submit_initial_jobs(self, queue: JobQueue) -> None:
        """Queue the snapshot's jobs, draw their run times, and put those that are running on their slots."""
        workload = self._workload
        while self._initial.clusters:
            cluster = self._initial.clusters.popleft()  # so that its ads are freed when its jobs end
            jobs = queue.submit(queue.new_cluster_id(), cluster.ad, [job.ad for job in cluster.jobs])
            for job, (name, _, placement) in zip(jobs, cluster.jobs, strict=True):
                elapsed = placement.elapsed if placement else 0
                run_time = workload.run_time.draw(Random(f"{self._seed} {name}"), elapsed)
                self._track(job, run_time, workload.checkpoint)
                if placement:
                    self.scheduler.adopt(job, placement)

    def _follow_the_plan(self, queue: JobQueue) -> None:
        """Have those machines come and go, and those jobs arrive, whose time has come."""
        elapsed = self._clock.now - self._snapshot.now
        while self._machine_changes and self._machine_changes[0] <= elapsed:
            absent = self._timetable.away_at(self._machine_changes.popleft())
            self.scheduler.set_absent(absent)
            self._metrics.set_absent(absent)
        for arrival, ad in self._arrivals.due(elapsed, queue):
            (job,) = queue.submit(queue.new_cluster_id(), Ad(None, ad), [Ad()])
            self._track(job, arrival.run_time, arrival.checkpoint, arrival.recorded)
            if self._workload.has_real_timing and self._schedd_asks_for_cycles:
                self.scheduler.request_cycle(self._pace.least_gap)

    def _track(
        self, job: Job, run_time: int, checkpoint_interval: int, recorded: Recorded | None = None
    ) -> None:
        """Begin to record a job that was just submitted."""
        if len(self._live_jobs) >= MAX_LIVE_JOBS:
            raise InputError(
                f"the queue grew past {MAX_LIVE_JOBS:,} jobs: they arrive faster than the pool runs them"
            )
        submitter = self.scheduler.submitter_of(job)
        user = self._metrics.users.get(submitter) or self._add_user(submitter, job)
        user.figures.submitted_jobs += 1
        nodes = max(1, job.integer("MaxHosts", 1))
        self._live_jobs[job.id] = SimulatedJob(
            user, request_of(job), nodes, run_time, checkpoint_interval, recorded
        )

    def _add_user(self, name: str, first_job: Job) -> SimulatedUser:
        """Register a submitter at their first job, so that a pool's many dormant accounts cost nothing."""
        policy = self._policy
        account = self.scheduler.open_account(name, self._snapshot_accounts.get(name))
        account.factor = self._workload.priority_factors.get(name.rpartition("@")[0], account.factor)
        group = policy.groups[policy.group_of(name)].name if policy.has_groups else _declared_group(first_job)
        user = self._metrics.users[name] = SimulatedUser(name, group, account.factor)
        return user

    def _record_event(self, event: Event) -> None:
        """Pass a scheduler's event on to the metrics. The job is already as the whole transaction left it."""
        job, details = event.job, event.details
        if (simulated := self._live_jobs.get(job.id)) is None:
            return
        if event.kind == "EVICTED":
            cause = (
                _HANDED_ON
                if details.get("won_by_rank")
                else _EVICTION_CAUSES.get(details["code"], "job_policy")
            )
            self._metrics.record_eviction(simulated, cause, details["slot"], details.get("by"))
        elif event.kind == "ABORTED" or (event.kind == "TERMINATED" and job.status in FINAL_STATUSES):
            del self._live_jobs[job.id]
            self._metrics.record_departure(simulated, completed=job.status is Status.COMPLETED)
            return
        # A job that is evicted and restarts at once is idle until the executor starts it.
        self._metrics.set_idle(simulated, idle=job.status is Status.IDLE and simulated.held is None)

    def _finish(self) -> Outcome:
        metrics = self._metrics
        metrics.advance(metrics.seconds)
        for job in self._live_jobs.values():
            metrics.record_unfinished(job)
        capacity = metrics.mean_capacity
        users = [metrics.users[name] for name in sorted(metrics.users)]
        drains, unclaimed_time = self._drain_totals(self._snapshot.now + metrics.seconds)
        earlier_drains, earlier_unclaimed_time = self._earlier_drains
        return Outcome(
            seed=self._seed,
            hours=self._hours,
            machines=metrics.mean_machines,
            cores=capacity.cores,
            memory_gib=capacity.memory,
            gpus=capacity.gpus,
            stranded_core_hours=metrics.stranded_core_hours,
            cycle_seconds=self._pace.seconds,
            snapshot_jobs=self._initial_job_count,
            replays_a_history=self._workload.has_real_timing,
            htcondor=self._snapshot.dialect,
            idle_core_hours=metrics.idle_core_hours,
            users={user.name: user.figures for user in users},
            group_of={user.name: user.group for user in users},
            timeline=metrics.timeline(),
            assumptions=self._assumptions(),
            skipped=self._arrivals.skipped(),
            set_aside_jobs=self._arrivals.set_aside.total(),
            drains=drains - earlier_drains,
            draining_idle_core_hours=(unclaimed_time - earlier_unclaimed_time) / 3600,
        )

    def _drain_totals(self, now: float) -> tuple[int, float]:
        """Return how many drains the machines have ever begun, and the core-seconds that those left unclaimed."""
        machines = dict.fromkeys(slot.machine for slot in self.scheduler.slots.values())
        histories = [machine.drain_history for machine in machines]
        return sum(each.last_id for each in histories), sum(each.unclaimed_time_at(now) for each in histories)

    def _assumptions(self) -> list[str]:
        workload = self._workload
        assumptions = [*workload.assumptions, *self._arrivals.notes()]
        if self._initial_job_count:
            assumptions.append(
                f"The snapshot's {self._initial_job_count:,} jobs have {describe_checkpoints(workload.checkpoint)}, "
                f"and run times drawn by the seed: {workload.run_time}. "
                "A running job is given one that it has not yet reached."
            )
        assumptions += self._pace.notes()
        if any(user.figures.preemptions[_HANDED_ON] for user in self._metrics.users.values()):
            assumptions.append(
                "An eviction by rank for another job is one where a job won the slot by RANK, and its schedd gave the "
                "slot to an earlier job of the same user that ranks no higher than the victim. HTCondor does so too, "
                "whatever PREEMPTION_REQUIREMENTS says. A higher JobPrio on the jobs that RANK prefers prevents it."
            )
        if any(user.figures.preemptions["outage"] for user in self._metrics.users.values()):
            assumptions.append(
                "A machine that goes kills its jobs, and they are idle again at once, as after `condor_off -fast`. "
                "After a crash, a real schedd would first wait for their JobLeaseDuration."
            )
        return [
            *assumptions,
            *self._initial.notes,
            "Jobs start and stop at once, and run equally fast on every slot. What a machine measures, such as "
            "its load, does not change.",
        ]


def _accounts_in(snapshot: Snapshot, policy: Policy) -> dict[str, LiveAccount]:
    """Return the snapshot's priorities as accounts of the scheduler, by submitter."""
    accountant = CycleAccountant(snapshot.priorities, policy)
    accounts = {}
    for row in range(len(snapshot.priorities)):
        ad = Ad(None, snapshot.priorities.row(row))
        name = ad.text("Name")
        priority, floor, ceiling, _ = accountant[name]
        factor = max(1.0, ad.number("PriorityFactor") or initial_priority_factor(name, policy))
        accounts[name] = LiveAccount(snapshot.now, factor, priority / factor, floor=floor, ceiling=ceiling)
    return accounts


def _declared_group(job: Job) -> str:
    """Return the group that a job names, under which it is reported when the pool has no GROUP_NAMES."""
    return job.text("AcctGroup") or job.text("AccountingGroup").rpartition(".")[0] or ROOT_GROUP
