"""`why` for a live pool: what the next cycle would do with a job, and what has happened to it so far."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from typing import Any

from matchmaker import explain
from matchmaker.explain import Cause, Explanation, QueueExplanation
from matchmaker.scheduler.model import GRID, PARALLEL, Event, Job, Status, VacateCode
from matchmaker.scheduler.pool import Pool

_MAX_EVICTIONS_SHOWN = 10
_NO_SLOTS = "the pool has no slots until `matchmaker run` has run once, so what could run is not yet known"
_NO_DAEMON = "No daemon is up, so no job will start until `matchmaker run` does."


def why_in_pool(pool: Pool, job_id: str | None = None, slot: str | None = None) -> Explanation:
    """Explain a job, a slot, or a job on one slot."""
    if job_id is None:
        return explain.why(pool.snapshot(), None, slot)
    job = pool.job(job_id)
    if state := _state_outside_negotiation(pool, job):
        outcome: Any = "running" if job.status is Status.RUNNING else "not offered"
        cause = _cause_outside_negotiation(job)
        explanation = Explanation(str(job.id), outcome, f"Job {job.id} {state}.", pool.config.version, cause)
    elif not len((snapshot := pool.snapshot()).slots):
        explanation = Explanation(
            str(job.id), "idle", f"Job {job.id} is idle: {_NO_SLOTS}.", snapshot.dialect
        )
    else:
        explanation = explain.why(snapshot, str(job.id), slot)
    explanation.details += _circumstances(pool, job)
    evictions = [event for event in pool.events(job.id) if event.kind == "EVICTED"]
    if (omitted := len(evictions) - _MAX_EVICTIONS_SHOWN) > 0:
        explanation.past.append(f"{omitted} earlier evictions are not shown.")
    explanation.past += map(_describe_eviction, evictions[-_MAX_EVICTIONS_SHOWN:])
    return explanation


def why_queue_in_pool(pool: Pool, only: str | None = None) -> QueueExplanation:
    """Explain all the idle jobs, or `only` those of a cluster or an owner."""
    snapshot = pool.snapshot()
    explanation = explain.why_queue(snapshot, only)
    if explanation.idle_jobs and not len(snapshot.slots):
        verdict = f"Idle jobs: {explanation.idle_jobs:,}, but {_NO_SLOTS}."
        return dataclasses.replace(explanation, verdict=verdict, cause=None, causes=[], changes=[])
    if not pool.folder.has_daemon():
        explanation.details.append(_NO_DAEMON)
    return explanation


def _cause_outside_negotiation(job: Job) -> Cause | None:
    if job.status is Status.IDLE:  # it waits for a slot, or its own last run, to be cleared
        return None if job.universe in (GRID, PARALLEL) else "busy"
    if job.status in (Status.COMPLETED, Status.REMOVED):
        return None
    return "held" if job.status is Status.HELD else "running"


def _state_outside_negotiation(pool: Pool, job: Job) -> str | None:
    """Say what a job is doing if the negotiator has no say in it, in words that follow its name."""
    if job.status is Status.COMPLETED:
        how = (
            f"signal {job.integer('ExitSignal')}"
            if "ExitSignal" in job
            else f"exit code {job.integer('ExitCode')}"
        )
        return f"has completed, with {how}"
    if job.status is Status.REMOVED:
        return f"was removed: {job.text('RemoveReason')}"
    if job.status is Status.HELD:
        return f"is held, with code {job.integer('HoldReasonCode')}: {job.text('HoldReason')}"
    if job.universe == GRID:
        return f"is {job.status.name.lower()}, and its place is chosen by {job.text('GridResource')}"
    if job.status is Status.IDLE and job.run is not None:
        return "waits for the processes of its last run to end"
    if job.universe == PARALLEL:
        if job.status is not Status.IDLE:
            return f"is running on {job.text('RemoteHosts') or job.text('RemoteHost')}"
        return f"waits until {job.integer('MaxHosts')} dedicated slots that match it are free together"
    for slot in pool.slots() if job.status is Status.IDLE else ():
        if slot.text("PreemptingJobId") == str(job.id):
            return f"has won {slot.text('Name')}, and waits for job {slot.text('JobId')} to leave it"
    return None


def _circumstances(pool: Pool, job: Job) -> Iterator[str]:
    """Yield what else bears on a job and is not in a snapshot, such as the daemon's being down."""
    if job.gone:
        return
    if not pool.folder.has_daemon():
        yield _NO_DAEMON
    if job.text("Managed") == "External" and job.status in (Status.HELD, Status.REMOVED):
        yield f"{job.text('GridResource')} has yet to confirm that the job is gone."
    elif status := job.text("GridJobStatus"):
        reason = f" ({job.text('GridJobReason')})" if "GridJobReason" in job else ""
        yield f"It is {status.lower()} there as {job.text('GridJobId').rpartition(' ')[2]}{reason}."
    if error := job.text("GridError"):
        yield f"{job.text('GridResource')}: {error} ({job.integer('GridErrorCount')} so far)"
    for slot in pool.slots():
        name, left = slot.text("Name"), slot.integer("RetirementTimeRemaining")
        if job.status is Status.IDLE and "SlotBrokenReason" in slot:
            yield f"{name} is broken, until `matchmaker release -slot {name}`: {slot.text('SlotBrokenReason')}"
        if job.status is Status.IDLE and "Draining" in slot and slot.value("DynamicSlot") is not True:
            yield f"{name} is draining ({slot.text('DrainReason')}); `matchmaker drain -cancel` would end that."
        if slot.text("JobId") != str(job.id):
            continue
        if "Draining" in slot:
            yield (
                f"{name} is draining ({slot.text('DrainReason')}), and will evict it if it does not end in time. "
                "That can be before its retirement time is up."
            )
        elif left > 0:
            yield f"Retirement time (MaxJobRetirementTime) protects it on {name} for another {left} s."


def _describe_eviction(event: Event) -> str:
    details = event.details
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.time))
    lead = f"{when}, on {details.get('slot', 'its slot')} after {details.get('ran', 0)} s: "
    if details["code"] == VacateCode.RANK:
        cause = (
            f"evicted for job {details['by_job']} of {details['by']}, which the slot's RANK put at {details['rank']:g} "
            f"against {details['current_rank']:g}. Rank preemption asks neither PREEMPT nor PREEMPTION_REQUIREMENTS."
        )
    elif details.get("won_by_rank"):
        cause = (
            f"evicted for job {details['by_job']} of {details['by']}, which the slot's RANK put no higher than this "
            f"one. Job {details['won_by_job']} had won the slot by rank, and the schedd gave it to an earlier job of "
            "the same submitter. HTCondor calls that priority preemption, but PREEMPTION_REQUIREMENTS was not asked."
        )
    elif details["code"] == VacateCode.PRIORITY:
        other = f" for job {details['won_by_job']}" if "won_by_job" in details else ""
        cause = (
            f"evicted for job {details['by_job']} of {details['by']}, whose priority was better, as "
            f"PREEMPTION_REQUIREMENTS allowed{other}. Priority preemption does not ask PREEMPT."
        )
    else:
        cause = details["reason"] + (f": {details['preempt']}." if details.get("preempt") else ".")
    if (retirement := details.get("retirement")) is None:
        return lead + cause
    if not retirement:
        return f"{lead}{cause} It had no retirement time; MAXJOBRETIREMENTTIME would have protected it."
    return (
        f"{lead}{cause} Its retirement time of {retirement:g} s, which includes the time to vacate, was up."
    )
