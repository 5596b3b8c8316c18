"""What becomes of the stored times when the machine's clock is set.

A scheduler runs on a `SteadyClock`, so it never sees a step. The next one starts on the new time, once everything that
is being timed has moved by the same amount. So no job loses retirement time, or seems to have run too long.
"""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping
from typing import Any

from matchmaker.scheduler.model import CLOCK_TOLERANCE_SECONDS, Job, JobId
from matchmaker.scheduler.storage import RecordKind, SqliteStore

_JOB_TIMES = ("JobCurrentStartDate", "ShadowBday", "EnteredCurrentStatus", "LastSuspensionTime")
_SLOT_TIMES = (
    "EnteredCurrentState",
    "EnteredCurrentActivity",
    "JobStart",
    "JobRunOrigin",
    "JobRetirementEnds",
)
_DRAIN_TIMES = ("started", "stopped", "counted_until", "last_job_end")


def follow_clock(store: SqliteStore, boot: str, offset: float) -> int:
    """Move the stored times onto a clock that is `offset` ahead of this boot's monotonic one. Return the step."""
    with store.transaction():
        last = store.record(RecordKind.POOL, "clock")
        step = offset - last["offset"] if last and last["boot"] == boot else 0
        store.put(RecordKind.POOL, "clock", {"boot": boot, "offset": offset})
        if abs(step) <= CLOCK_TOLERANCE_SECONDS:
            return 0
        _move_times(store, round(step))
    return round(step)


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
