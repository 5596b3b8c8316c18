"""What the scheduler stores about its slots and runs, and how the next scheduler takes them up.

The keys and values of these records are part of the queue's format, so they are spelled out here, and do not
follow the names in the code.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from classad.model import DEFAULT_ENVIRONMENT
from matchmaker.config import Config
from matchmaker.machine import child_list, reclaimed, resource_names, rolled_up_attributes, startd_name
from matchmaker.scheduler.model import (
    Ad,
    Claim,
    Drain,
    DrainHistory,
    Exit,
    Job,
    JobId,
    Machine,
    PolicyEvaluator,
    Slot,
    SlotState,
    Status,
    VacateCode,
    VacateReason,
)
from matchmaker.scheduler.schedd import Shadow, Shadows
from matchmaker.scheduler.startd import Startd, advertised_vacate_time, draining_costs
from matchmaker.scheduler.storage import QueueStore, RecordKind, drain_request_from, drain_request_record

_Record: TypeAlias = dict[str, Any]

_STATE_NAMES = {
    SlotState.OWNER: "OWNER",
    SlotState.UNCLAIMED: "UNCLAIMED",
    SlotState.CLAIMED_IDLE: "IDLE",
    SlotState.BUSY: "BUSY",
    SlotState.SUSPENDED: "SUSPENDED",
    SlotState.RETIRING: "RETIRING",
    SlotState.VACATING: "VACATING",
    SlotState.KILLING: "KILLING",
    SlotState.DRAINING: "DRAINING",
    SlotState.DRAINED: "DRAINED",
}
_STATES_BY_NAME = {name: state for state, name in _STATE_NAMES.items()}

# The field that each key of a record holds.
_CLAIM_FIELDS = {
    "id": "id",
    "submitter": "submitter",
    "since": "granted_at",
    "limits": "limits",
    "rank": "rank",
    "dedicated": "dedicated",
    "weight": "weight",
    "used": "has_run_job",
    "linger": "keep_idle",
}
_EXIT_FIELDS = {"code": "code", "signal": "signal", "user_cpu": "user_cpu", "system_cpu": "system_cpu"}
_HISTORY_FIELDS = {
    "id": "last_id",
    "started": "last_start",
    "stopped": "last_stop",
    "badput": "badput",
    "unclaimed": "unclaimed_time",
    "counted_until": "counted_until",
    "unclaimed_cpus": "unclaimed_cpus",
    "last_job_end": "last_job_end",
}


def save_slots(store: QueueStore, slots: Mapping[str, Slot | None], evaluator: PolicyEvaluator) -> None:
    """Store slots by name, and the drains of their machines. None stands for a dynamic slot that has gone."""
    for name, slot in slots.items():
        store.put(RecordKind.SLOT, name, None if slot is None else _slot_record(slot, evaluator))
    for machine in dict.fromkeys(slot.machine for slot in slots.values() if slot is not None):
        store.put(RecordKind.DRAIN, machine.name, _drain_record(machine))


def stored_slot_ads(store: QueueStore, config: Config, evaluator: PolicyEvaluator) -> list[Ad]:
    """Return the slots' ads as the last scheduler left them, with what each derives from the others."""
    fixed = {name: Ad.from_json(stored) for name, stored in store.records(RecordKind.FIXED_SLOT_AD).items()}
    records = store.records(RecordKind.SLOT)
    ads = {name: Ad.from_json(record["ad"], fixed.get(record["base"])) for name, record in records.items()}
    slot_counts = Counter(map(startd_name, ads))
    dslots = defaultdict(list)
    for name in sorted(ads):
        ads[name].set(TotalSlots=slot_counts[startd_name(name)])
        if records[name]["base"] != name:
            dslots[records[name]["base"]].append(ads[name])
    for name, ad in ads.items():
        if ad.value("PartitionableSlot") is True:
            for attribute in rolled_up_attributes(resource_names(ad), config.for_subsystem("STARTD")):
                ad.put(f"Child{attribute}", child_list(attribute, dslots[name], evaluator.environment))
    _add_draining_costs(ads, records, store.records(RecordKind.DRAIN), evaluator)
    return list(ads.values())


def _add_draining_costs(
    ads: Mapping[str, Ad],
    records: Mapping[str, _Record],
    drains: Mapping[str, _Record],
    evaluator: PolicyEvaluator,
) -> None:
    jobs = defaultdict(list)
    for name, ad in ads.items():
        if "JobId" in ad:
            jobs[startd_name(name)].append((ad, records[name].get("vacate_time", 0)))
    costs = {
        machine: draining_costs(jobs[machine], _history_from(drain), evaluator)
        for machine, drain in drains.items()
    }
    for name, ad in ads.items():
        ad.update(costs.get(startd_name(name), {}))


def stored_drain_ids(store: QueueStore) -> dict[str, str]:
    """Return the `DrainingRequestId` of each machine that is stored as draining."""
    return {
        name: str(drain["id"]) for name, drain in store.records(RecordKind.DRAIN).items() if drain["request"]
    }


def recover_drains(store: QueueStore, machines: Mapping[str, Machine]) -> dict[Machine, Drain]:
    """Give the machines their stored histories, and return the drains that they were in."""
    drains = {}
    for name, record in store.records(RecordKind.DRAIN).items():
        if (machine := machines.get(name)) is None:
            store.put(RecordKind.DRAIN, name, None)
            continue
        machine.drain_history = _history_from(record)
        if request := drain_request_from(record["request"]):
            drains[machine] = Drain(request, record["closed"])
    return drains


def _drain_record(machine: Machine) -> _Record:
    drain = machine.drain
    return {
        "request": drain_request_record(drain.request if drain else None),
        "closed": drain is not None and drain.is_closed,
        **_to_record(machine.drain_history, _HISTORY_FIELDS),
    }


def _history_from(record: _Record) -> DrainHistory:
    return DrainHistory(**_from_record(record, _HISTORY_FIELDS))


def save_shadows(store: QueueStore, shadows: Iterable[Shadow]) -> None:
    """Store runs, and delete the records of those that have ended."""
    for shadow in shadows:
        store.put(RecordKind.RUN, shadow.run, _run_record(shadow) if shadow.tasks else None)


def stored_tasks(store: QueueStore) -> set[str]:
    """Return the ids of the tasks that are stored as not having ended."""
    return {task for record in store.records(RecordKind.RUN).values() for task in record["tasks"]}


def disk_in_use(store: QueueStore) -> int:
    """Return the last scheduler's `TotalDisk` if it left runs, which would not fit in less. Otherwise return 0."""
    ads = store.records(RecordKind.FIXED_SLOT_AD).values() if stored_tasks(store) else ()
    return max((Ad.from_json(ad).integer("TotalDisk") for ad in ads), default=0)


def recover(store: QueueStore, jobs: Mapping[JobId, Job], startd: Startd, shadows: Shadows) -> list[Claim]:
    """Put the stored runs back on their slots, and return the claims that they hold.

    The config may have changed: a run whose slot no longer exists, or has no room for it, is stopped. A slot that
    was broken is tried again, as after the restart of a real startd.
    """
    slot_records = store.records(RecordKind.SLOT)
    _reset_slot_records(store, startd.slots)
    claims = []
    for run, record in store.records(RecordKind.RUN).items():
        shadow = _shadow_from(run, record, jobs)
        for task, name in record["tasks"].items():
            slot_record = slot_records.get(name)
            found = shadow.tasks[task] = slot_record and _find_slot(startd, name, slot_record)
            if slot_record and found:
                claims.append(_restore_slot(startd, found, slot_record, shadow.job, task))
        shadows.reconnect(shadow, record["deadlines"])
    return claims


def _reset_slot_records(store: QueueStore, slots: Mapping[str, Slot]) -> None:
    """Delete all that is stored of the last scheduler's slots, and store the fixed attributes of these."""
    for kind in (RecordKind.SLOT, RecordKind.FIXED_SLOT_AD):
        for name in store.records(kind):
            store.put(kind, name, None)
    for name, slot in slots.items():
        store.put(RecordKind.FIXED_SLOT_AD, name, Ad(None, slot.dslot_layer).flattened().to_json())


def _slot_record(slot: Slot, evaluator: PolicyEvaluator) -> _Record:
    claim = slot.claim
    return {
        "base": slot.root.name,
        "ad": slot.to_json(),
        "size": slot.allocation.amounts if slot.pslot else None,
        "phase": _STATE_NAMES[slot.state],
        "suspended_at": slot.suspended_at,
        "vacate_limit": slot.max_vacate_time,
        "vacate_time": advertised_vacate_time(slot, evaluator),
        "claim": claim and _to_record(claim, _CLAIM_FIELDS),
        "closing": claim and _reason_record(claim.vacate_reason),
    }


def _find_slot(startd: Startd, name: str, record: _Record) -> Slot | None:
    """Return the slot that a record stands for, carved anew if it is dynamic; None if the config has no such slot."""
    root, size = startd.slots.get(record["base"]), record["size"]
    if root is None or root.partitionable != (size is not None):
        return None
    if size is None:
        return root
    allocation = reclaimed(root, size, Ad.from_json(record["ad"]), DEFAULT_ENVIRONMENT)
    return allocation and startd.carve(root, allocation, name)


def _restore_slot(startd: Startd, slot: Slot, record: _Record, job: Job, task: str) -> Claim:
    """Put a slot back as it was while it ran the task, and return its claim."""
    slot.own.update(Ad.from_json(record["ad"]).own)
    slot.state = _STATES_BY_NAME[record["phase"]]
    slot.job, slot.task = job, task
    slot.suspended_at = record["suspended_at"]
    slot.max_vacate_time = record["vacate_limit"]
    claim = Claim(
        **_from_record(record["claim"], _CLAIM_FIELDS), vacate_reason=_reason_from(record["closing"])
    )
    startd.restore_claim(slot, claim)
    return claim


def _run_record(shadow: Shadow) -> _Record:
    return {
        "job": [shadow.job.id.cluster, shadow.job.id.proc],
        "where": shadow.slot_name,
        "tasks": {task: slot and slot.name for task, slot in shadow.tasks.items()},
        "deadlines": shadow.kill_deadlines,
        "stop": _reason_record(shadow.vacate_reason),
        "exit": shadow.exit and _to_record(shadow.exit, _EXIT_FIELDS),
    }


def _shadow_from(run: str, record: _Record, jobs: Mapping[JobId, Job]) -> Shadow:
    """Return the shadow of a stored run, as yet without its tasks."""
    job_id = JobId(*record["job"])
    # A job that was removed by force has left the queue, and its processes still have to be killed.
    job = jobs.get(job_id) or Job(job_id, Ad({"JobStatus": int(Status.REMOVED)}), run, gone=True)
    return Shadow(
        run,
        job,
        record["where"],
        vacate_reason=_reason_from(record["stop"]),
        exit=record["exit"] and Exit(**_from_record(record["exit"], _EXIT_FIELDS)),
    )


def _reason_record(reason: VacateReason | None) -> list[Any] | None:
    if reason is None:
        return None
    return [
        int(reason.code),
        reason.text,
        dict(reason.details),
        int(reason.hold_code or 0),
        reason.hold_subcode,
    ]


def _reason_from(record: list[Any] | None) -> VacateReason | None:
    if record is None:
        return None
    code, text, details, hold_code, hold_subcode = record
    return VacateReason(VacateCode(code), text, details, hold_code or None, hold_subcode)


def _to_record(value: object, fields: Mapping[str, str]) -> _Record:
    return {key: getattr(value, field) for key, field in fields.items()}


def _from_record(record: _Record, fields: Mapping[str, str]) -> dict[str, Any]:
    return {field: record[key] for key, field in fields.items()}
