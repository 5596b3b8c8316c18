"""What becomes of the stored times when the machine's clock is set.

A scheduler runs on a `SteadyClock`, so it never sees a step. The next one starts on the new time, once everything that
is being timed has moved by the same amount. So no job loses retirement time, or seems to have run too long.
"""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping
from typing import Any

from matchmaker.scheduler.execution import boot_id
from matchmaker.scheduler.model import CLOCK_TOLERANCE_SECONDS, Job, JobId
from matchmaker.scheduler.storage import RecordKind, SqliteStore

_JOB_TIMES = """JobStartDate JobLastStartDate JobCurrentStartDate JobCurrentStartExecutingDate ShadowBday
    EnteredCurrentStatus LastSuspensionTime JobLastCheckpointTime""".split()
_SLOT_TIMES = (
    "EnteredCurrentState",
    "EnteredCurrentActivity",
    "JobStart",
    "JobRunOrigin",
    "JobRetirementEnds",
)
_DRAIN_TIMES = ("started", "stopped", "counted_until", "last_job_end")


def remember_clock(store: SqliteStore, offset: float) -> None:
    """In a transaction, note that the stored times are on a clock that is `offset` ahead of the monotonic one."""
    store.put(RecordKind.POOL, "clock", {"boot": boot_id(), "offset": offset})


def follow_clock(store: SqliteStore, offset: float) -> int:
    """Move the stored times onto such a clock, and return by how many seconds. No run outlives a boot."""
    last = store.record(RecordKind.POOL, "clock")
    if not last or last["boot"] != boot_id() or abs(offset - last["offset"]) <= CLOCK_TOLERANCE_SECONDS:
        return 0
    with store.transaction():
        _move_times(store, step := round(offset - float(last["offset"])))
        remember_clock(store, offset)
    return step


def _move_times(store: SqliteStore, step: int) -> None:
    def move(record: MutableMapping[str, Any] | None, keys: Iterable[str]) -> None:
        for key in keys:
            if record and type(record.get(key)) in (int, float) and record[key]:
                record[key] += step

    for name, slot in store.records(RecordKind.SLOT).items():
        move(slot, ["suspended_at"])
        move(slot["ad"], _SLOT_TIMES)
        move(slot["claim"], ["since"])
        store.put(RecordKind.SLOT, name, slot)
    for kind, keys in ((RecordKind.DRAIN, _DRAIN_TIMES), (RecordKind.ACCOUNT, ["updated"])):
        for name, record in store.records(kind).items():
            move(record, keys)
            store.put(kind, name, record)
    jobs: list[Job] = []
    for name, run in store.records(RecordKind.RUN).items():
        move(run["deadlines"], run["deadlines"])
        store.put(RecordKind.RUN, name, run)
        jobs += store.jobs(JobId(*run["job"]), JobId(*run["job"]))
    for job in jobs:
        job.update({name: job.integer(name) + step for name in _JOB_TIMES if job.integer(name)})
    store.save({}, jobs, [])
