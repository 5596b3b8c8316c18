"""One simulation: the real scheduler, with a clock that jumps from one event to the next."""

from __future__ import annotations

import gc
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Final

import numpy as np

from classad import InputError
from classad.syntax import parse, unparse
from matchmaker.config import ROOT_GROUP, Policy
from matchmaker.negotiator import Accountant, first_factor
from matchmaker.scheduler import (
    Account,
    Ad,
    Cause,
    Event,
    Job,
    JobId,
    MemoryStore,
    Scheduler,
    Status,
    VirtualClock,
)
from matchmaker.simulator.executor import VirtualExecutor
from matchmaker.simulator.initial_state import Opening, Seat
from matchmaker.simulator.metrics import Ledger, Life, User
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.workloads.distributions import duration_text
from matchmaker.simulator.workloads.workload import MOST_HOURS, Workload
from matchmaker.snapshot import Snapshot, literal_numbers
from matchmaker.snapshot.variants import Variant

MOST_LIVE_JOBS: Final = 2_000_000
_OBJECTS_PER_COLLECTION: Final = 50_000
_CAUSES: Final = {Cause.RANK: "rank", Cause.PRIORITY: "priority", Cause.PREEMPT: "policy"}
_ENDED: Final = (Status.COMPLETED, Status.REMOVED)


def simulate(
    snapshot: Snapshot,
    variant: Variant | None = None,
    workload: Workload | None = None,
    *,
    hours: float | None = None,
    seed: int = 0,
    progress: Callable[[float, float], None] | None = None,
) -> Outcome:
    """Run the pool forward. `progress` is called now and then with the seconds done and the total."""
    workload = workload or Workload()
    snapshot, notes = variant.applied_to(snapshot) if variant else (snapshot, [])
    with _collecting_seldom():
        outcome = Simulation(snapshot, workload, workload.hours if hours is None else hours, seed).run(
            progress
        )
    outcome.assumptions.extend(notes)
    return outcome


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """At its usual pace, Python's collector walks all the live jobs so often that it takes a quarter of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], _OBJECTS_PER_COLLECTION), *usual[1:])
    try:
        yield
    finally:
        if usual[0] < _OBJECTS_PER_COLLECTION:  # otherwise another thread's run will put it back
            gc.set_threshold(*usual)


class Simulation:
    """Add to `core.listeners` before `run` to see each job's events."""

    def __init__(self, snapshot: Snapshot, workload: Workload, hours: float, seed: int) -> None:
        if not 1 / 3600 <= hours <= MOST_HOURS:
            raise InputError(f"a simulation lasts from a second to {MOST_HOURS:,} hours, not {hours:g} hours")
        cores = float(np.nan_to_num(literal_numbers(snapshot.slots, "Cpus"), nan=1).sum())
        if cores <= 0:
            raise InputError("the snapshot has no slot with a core")
        self._snapshot, self._workload, self._hours, self._seed = snapshot, workload, float(hours), seed
        self._opening, self._policy = Opening(snapshot), Policy(snapshot.config)
        self._clock, self._ledger = VirtualClock(snapshot.now), Ledger(cores, hours * 3600, self._policy)
        self._lives: dict[JobId, Life] = {}
        self._executor = VirtualExecutor(self._clock, self._ledger, self._lives)
        self.core = Scheduler(
            snapshot.config,
            self._opening.slots,
            clock=self._clock,
            store=MemoryStore(),
            executor=self._executor,
            seed=seed,
            engine="compiled",  # thousands of cycles repay loading it, however small the pool
        )
        # The queue would otherwise name things after the machine that happens to run the simulation.
        self.core.queue.host, self.core.queue.domain = "simulator", self._domain()
        self.core.listeners.append(self._record)
        self._widest = max(
            slot.number("Cpus", 1) + sum(child.number("Cpus", 1) for child in slot.children.values())
            for slot in self.core.slots.values()
        )
        self._accounts = self._captured_accounts()
        self._arrivals, self._arrived = workload.arrivals(seed), 0
        self._next = next(self._arrivals, None)
        self._skipped, self._opening_jobs = Counter(workload.skipped), 0

    def _domain(self) -> str:
        config = self._snapshot.config
        return (config.origin("UID_DOMAIN") and config.get("UID_DOMAIN")) or self._opening.domain

    def _captured_accounts(self) -> dict[str, Account]:
        priorities, accounts = self._snapshot.priorities, {}
        checked = Accountant(priorities, self._policy)
        for row in range(len(priorities)):
            ad = Ad(None, priorities.row(row))
            priority, floor, ceiling, _ = checked[name := ad.text("Name")]
            factor = max(1.0, ad.number("PriorityFactor") or first_factor(name, self._policy))
            accounts[name] = Account(
                self._snapshot.now, factor, priority / factor, floor=floor, ceiling=ceiling
            )
        return accounts

    def run(self, progress: Callable[[float, float], None] | None = None) -> Outcome:
        core, ledger, start, next_report = self.core, self._ledger, self._snapshot.now, 0.0
        with core.transaction():
            self._open()
            self._admit()
        while True:
            arrival = start + self._next.time if self._next else math.inf
            now = max(self._clock.now, min(arrival, self._executor.next_news(), core.next_wakeup()))
            if now - start > ledger.seconds:
                return self._close()
            self._clock.now = now
            ledger.advance(now - start)
            if arrival <= now:
                with core.transaction():
                    self._admit()
            core.step()
            if progress and now - start >= next_report:
                progress(now - start, ledger.seconds)
                next_report = now - start + ledger.seconds / 500

    def _open(self) -> None:
        queue, workload = self.core.queue, self._workload
        while self._opening.clusters:
            shared, openers = self._opening.clusters.popleft()
            jobs = queue.submit(queue.new_cluster_id(), shared, [opener.ad for opener in openers])
            for job, (name, _, seat) in zip(jobs, openers, strict=True):
                run_time = workload.run_time.draw(Random(f"{self._seed} {name}"), seat.elapsed if seat else 0)
                self._follow(job, run_time, workload.checkpoint)
                if seat:
                    self._adopt(job, seat)
        self._opening_jobs = len(self._lives)

    def _adopt(self, job: Job, seat: Seat) -> None:
        """The slot's ad stands, since it was worked out from a job's ad that may be fuller than ours."""
        slot, policy = self.core.slots[seat.slot], self.core.startd.policy
        promised = seat.elapsed + seat.retirement
        if seat.retirement > 0 and policy.retirement(slot, job) <= seat.elapsed:
            usual = unparse(policy.expression("MAXJOBRETIREMENTTIME", slot) or parse("0"))
            slot.put("MaxJobRetirementTime", parse(f'MY.JobId =?= "{job.id}" ? {promised} : ({usual})'))
        self.core.adopt(job, slot, self._clock.now - seat.elapsed, seat.claimed)
        if seat.rank is not None and slot.claim is not None:
            slot.claim.rank = seat.rank
            slot.set(CurrentRank=seat.rank)

    def _admit(self) -> None:
        while self._next and self._snapshot.now + self._next.time <= self._clock.now:
            ad = Ad.from_trees(self._next.ad.spelled_trees())
            if ad.number("RequestCpus") > self._widest:
                self._skipped["wants more cores than any slot has"] += 1
            else:
                (job,) = self.core.queue.submit(self.core.queue.new_cluster_id(), ad, [Ad()])
                self._follow(job, self._next.run_time, self._next.checkpoint)
            self._next, self._arrived = next(self._arrivals, None), self._arrived + 1

    def _follow(self, job: Job, run_time: int, checkpoint: int) -> None:
        if len(self._lives) >= MOST_LIVE_JOBS:
            raise InputError(
                f"the queue grew past {MOST_LIVE_JOBS:,} jobs: they arrive faster than the pool runs them"
            )
        name = self.core.job_table.shape_of(job).submitter
        user = self._ledger.users.get(name) or self._new_user(name, job)
        user.figures.submitted_jobs += 1
        wants = job.number("RequestCpus", 1) * job.integer("MaxHosts", 1)
        self._lives[job.id] = Life(user, max(1, wants), run_time, checkpoint)

    def _new_user(self, name: str, job: Job) -> User:
        """An account joins the scheduler's only now, so that a pool's many dormant ones cost nothing."""
        accountant, policy = self.core.accountant, self._policy
        if name in self._accounts:
            accountant.accounts[name] = self._accounts[name]
        account = accountant.account(name)
        account.factor = self._workload.priority_factors.get(name.rpartition("@")[0], account.factor)
        declared = job.text("AcctGroup") or job.text("AccountingGroup").rpartition(".")[0] or ROOT_GROUP
        group = policy.groups[policy.group_of(name)].name if policy.has_groups else declared
        user = self._ledger.users[name] = User(name, group, account.factor)
        return user

    def _record(self, event: Event) -> None:
        """Events come after their transaction, so the job is already as that left it."""
        job, details = event.job, event.details
        if (life := self._lives.get(job.id)) is None:
            return
        if event.kind == "EVICTED":
            cause = _CAUSES.get(details["code"], "job_policy")
            self._ledger.evicted(life, cause, details["slot"], details.get("by"))
        elif event.kind == "ABORTED" or (event.kind == "TERMINATED" and job.status in _ENDED):
            self._ledger.left(self._lives.pop(job.id), completed=job.status is Status.COMPLETED)
            return
        # A job that is evicted and restarts at once is idle until the executor starts it.
        self._ledger.set_idle(life, job.status is Status.IDLE and life.cores is None)

    def _close(self) -> Outcome:
        ledger, workload = self._ledger, self._workload
        ledger.advance(ledger.seconds)
        for life in self._lives.values():
            ledger.unfinished(life)
        self._skipped["arrives after the run ends"] += max(0, workload.records - self._arrived)
        users = [ledger.users[name] for name in sorted(ledger.users)]
        return Outcome(
            seed=self._seed,
            hours=self._hours,
            cores=ledger.cores,
            htcondor=self._snapshot.dialect,
            idle_core_hours=ledger.idle_core_hours,
            users={user.name: user.figures for user in users},
            group_of={user.name: user.group for user in users},
            timeline=ledger.timeline(),
            assumptions=self._assumptions(),
            skipped=dict(+self._skipped),
        )

    def _assumptions(self) -> list[str]:
        workload, count = self._workload, self._opening_jobs
        saves = (
            f"a checkpoint every {duration_text(workload.checkpoint)}"
            if workload.checkpoint
            else "no checkpoints"
        )
        times = (
            f"The snapshot's {count:,} jobs have {saves}, and run times drawn by the seed: {workload.run_time}. "
            "A running job is given one that it has not yet reached."
        )
        return [
            *workload.assumptions,
            *[times] * bool(count),
            *self._opening.notes,
            "Jobs start and stop at once, and run equally fast on every slot. No machine comes or goes, and what "
            "one measures, such as its load, stays as in the snapshot.",
        ]
