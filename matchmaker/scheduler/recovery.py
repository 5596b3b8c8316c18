"""What the scheduler writes down about its slots and runs, and how the next one takes them up."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from matchmaker.scheduler.execution.executor import Signal, Task
from matchmaker.scheduler.model.ad import Ad
from matchmaker.scheduler.model.job import Cause, Exit, Job, JobId, Status
from matchmaker.scheduler.model.slot import Claim, Phase, Slot, Stop
from matchmaker.scheduler.schedd.shadows import Run
from matchmaker.scheduler.startd.startd import OF_THE_WAITING

if TYPE_CHECKING:
    from matchmaker.scheduler.core import Scheduler

_CLAIM_FIELDS = ("id", "submitter", "since", "limits", "rank", "dedicated", "weight", "used", "linger")


def _stop(stored: list[Any] | None) -> Stop | None:
    return None if stored is None else Stop(Cause(stored[0]), *stored[1:])


def slot_record(slot: Slot) -> dict[str, Any]:
    claim = slot.claim
    return {
        "base": slot.base,
        "ad": slot.to_json(),
        "size": slot.size if slot.source else None,
        "phase": slot.phase.name,
        "fault": slot.fault,
        "suspended_at": slot.suspended_at,
        "vacate_limit": slot.vacate_limit,
        "claim": claim and {name: getattr(claim, name) for name in _CLAIM_FIELDS},
        "closing": claim and claim.closing,
    }


def run_record(run: Run) -> dict[str, Any]:
    return {
        "job": run.job.id,
        "where": run.where,
        "tasks": {task: slot and slot.name for task, slot in run.tasks.items()},
        "deadlines": run.deadlines,
        "stop": run.stop,
        "exit": run.exit and asdict(run.exit),
    }


def recover(core: Scheduler) -> None:
    """Runs go on where their slot still exists, and are stopped where it does not. Idle claims end."""
    store = core.store
    stored = store.records("slot")
    core.accountant.load()
    for name, account in list(core.accountant.accounts.items()):
        core.accountant.charge(name, -account.usage)
    for kind in ("slot", "machine"):
        for name in store.records(kind):
            store.put(kind, name, None)
    for name, slot in core.slots.items():
        store.put("machine", name, Ad(None, slot.parent).flattened().to_json())
        if name in stored:
            slot.set_fault(stored[name]["fault"])
    for run_id, record in store.records("run").items():
        _recover_run(core, run_id, record, stored)


def _recover_run(core: Scheduler, run_id: str, record: dict[str, Any], stored: dict[str, Any]) -> None:
    job_id = JobId(*record["job"])
    job = core.jobs.get(job_id) or Job(job_id, Ad({"JobStatus": int(Status.REMOVED)}), run_id, gone=True)
    outcome = record["exit"] and Exit(**record["exit"])
    run = core.runs.by_id[run_id] = Run(
        run_id, job, record["where"], stop=_stop(record["stop"]), exit=outcome
    )
    core.runs.unsaved[run_id] = run
    for task, name in record["tasks"].items():
        slot = run.tasks[task] = (
            _recover_slot(core, name, stored[name], job, task) if name in stored else None
        )
        core.runs.by_task[task] = run
        elapsed = core.clock.now - job.integer("JobCurrentStartDate")
        core.after_commit(partial(core.executor.adopt, Task(task, job, name or "", elapsed=elapsed)))
        # The last scheduler may have died between storing a decision and sending its signal.
        paused = slot is not None and slot.suspended_at is not None and task not in record["deadlines"]
        core.after_commit(partial(core.executor.signal, task, Signal.SUSPEND if paused else Signal.RESUME))
    for task, deadline in record["deadlines"].items():
        core.runs.kill(run, task, deadline)
    if None in run.tasks.values():
        core.runs.stop(run, Stop(Cause.LOST, "The job's slot was gone after a restart", {}), fast=True)
    core.runs.follow(job)


def _recover_slot(core: Scheduler, name: str, record: dict[str, Any], job: Job, task: str) -> Slot | None:
    slot, size = core.slots.get(record["base"]), record["size"]
    if slot is None or slot.partitionable != (size is not None):
        return None
    if size is not None:
        if any(amount > slot.number(resource) for resource, amount in size.items()):
            return None
        source, slot = slot, slot.new_child(size, name)
        core.startd.add(source, slot)
    slot.own.update(Ad.from_json(record["ad"]).own)
    slot.delete(*OF_THE_WAITING)
    slot.phase, slot.job, slot.task = Phase[record["phase"]], job, task
    slot.suspended_at, slot.vacate_limit = record["suspended_at"], record["vacate_limit"]
    slot.claim = claim = Claim(**record["claim"], slot=slot, closing=_stop(record["closing"]))
    core.accountant.charge(claim.submitter, claim.weight)
    if claim.dedicated:
        core.matchmaking.dedicated.claims[claim] = None
    return slot
