"""What an admin could change to lift an obstacle. A remedy is reported only after a cycle has been run with it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from classad.columnar import MISSING, to_mask
from matchmaker.config import ROOT_GROUP
from matchmaker.explain.causes import Diagnosis, Obstacle
from matchmaker.negotiator import LimitTrace, Result, negotiate, parse_limits, survey_jobs
from matchmaker.snapshot import Snapshot, what_if, without_drains


@dataclass(frozen=True)
class Remedy:
    """A line of config or a command, and what it does to a snapshot."""

    change: str
    apply: Callable[[Snapshot], Snapshot] = field(compare=False)

    def try_on(self, snapshot: Snapshot) -> Result:
        return negotiate(self.apply(snapshot))


def remedies_for(diagnosis: Diagnosis, row: int, obstacle: Obstacle) -> Iterator[Remedy]:
    """Yield the changes that are worth trying for a job."""
    queue, policy = diagnosis.queue(row), diagnosis.trace.policy
    schedd = queue.schedd.policy
    match obstacle:
        case Obstacle.JOB_CONSTRAINT:
            yield _setting(NEGOTIATOR_JOB_CONSTRAINT=True)
        case Obstacle.SUBMITTER_CONSTRAINT:
            yield _setting(NEGOTIATOR_SUBMITTER_CONSTRAINT=True)
        case Obstacle.CONCURRENCY_LIMIT:
            sizes = {
                limit.name: _enough(diagnosis, limit) for limit in diagnosis.limits(row) if limit.is_full
            }
            if all(map(math.isfinite, sizes.values())):
                yield _setting(**{f"{name.upper()}_LIMIT": math.ceil(size) for name, size in sizes.items()})
        case Obstacle.CEILING:
            yield Remedy(
                f"condor_userprio -setceiling {queue.submitter} -1",
                lambda snapshot: _without_ceiling(snapshot, queue.submitter),
            )
        case Obstacle.QUOTA:
            key, settings = queue.group, {}
            while key != ROOT_GROUP:
                if not policy.groups[key].accepts_surplus:
                    settings[f"GROUP_ACCEPT_SURPLUS_{policy.groups[key].name}"] = True
                key = policy.parent_of(key)
            if settings:
                yield _setting(**settings)
        case Obstacle.SCHEDD_FULL:
            yield _setting(MAX_JOBS_RUNNING=schedd.max_running + diagnosis.trace.jobs.idle.bit_count())
            yield _setting(CURB_MATCHMAKING=False)
        case Obstacle.PER_TURN_CAP:
            yield _setting(SCHEDD_ENABLE_PER_USER_MATCH_LIMITS=False)
        case Obstacle.TAKEN if diagnosis.trace.slots.remainders and not schedd.claims_leftovers:
            # CLAIM_RECYCLING_CONSIDER_LIMITS = False would start more too, but by overrunning the limits.
            yield _setting(CLAIM_PARTITIONABLE_LEFTOVERS=True)
    if obstacle.cause in ("busy", "draining") or obstacle is Obstacle.SLOT_CONSTRAINT:
        machines = diagnosis.machines
        if machines.request(row).fitting & machines.hidden:
            yield _setting(NEGOTIATOR_SLOT_CONSTRAINT=True)
        if machines.request(row).fitting & machines.draining:
            yield Remedy("cancelling the drains", without_drains)


def pslot_preemption(diagnosis: Diagnosis, row: int) -> Remedy | None:
    """Return `ALLOW_PSLOT_PREEMPTION = True` if it is off, and would give the job a slot that it cannot have now."""
    policy, snapshot = diagnosis.trace.policy, diagnosis.snapshot
    if policy.pslot_preemption or not policy.preemption or "ChildName" not in snapshot.slots:
        return None
    remedy = _setting(ALLOW_PSLOT_PREEMPTION=True)
    survey = survey_jobs(remedy.apply(snapshot), 1 << row, engine=diagnosis.trace.survey.evaluator_factory)
    gained = survey.requests[0].candidates.obtainable & ~diagnosis.request(row).candidates.obtainable
    return remedy if gained else None


def _setting(**values: object) -> Remedy:
    def apply(snapshot: Snapshot) -> Snapshot:
        return what_if(snapshot, snapshot.config.with_values(values), values).snapshot

    return Remedy(", ".join(f"{knob} = {value}" for knob, value in values.items()), apply)


def _enough(diagnosis: Diagnosis, limit: LimitTrace) -> float:
    """Return the size at which a limit has room for all the jobs that wait for it."""
    jobs = diagnosis.snapshot.jobs
    waiting = to_mask(diagnosis.trace.jobs.idle, len(jobs)).copy()
    waiting[list(diagnosis.starts)] = False
    strings, string_of = jobs.column("ConcurrencyLimits").indexed_strings()
    amounts = np.array([*(dict(parse_limits(text)).get(limit.name, 0) for text in strings), 0])
    return limit.in_use + max(limit.needed, float(amounts[string_of[waiting]].sum()))


def _without_ceiling(snapshot: Snapshot, submitter: str) -> Snapshot:
    names = snapshot.priorities.column("Name").strings()
    changes = {row: {"Ceiling": MISSING} for row, name in enumerate(names) if name == submitter}
    return dataclasses.replace(snapshot, priorities=snapshot.priorities.with_changes(changes))
