"""Finds out what a snapshot knows of the job that each slot is running."""

from __future__ import annotations

from typing import Final

import numpy as np

from classad.columnar import compile
from classad.interpreter import evaluate
from classad.model import Attributes, Expr, Literal
from classad.syntax import parse
from matchmaker.snapshot.snapshot import Snapshot

IS_ON_A_SLOT: Final = "member(JobStatus, {2, 6, 7})"
"""Whether a job is running, transferring output or suspended."""
_JOB_ATTRS_FROM_THE_CLAIM: Final = {
    "owner": parse("splitUserName(RemoteOwner ?: RemoteUser)[0]"),
    "user": parse("RemoteOwner ?: RemoteUser"),
}


def running_job_rows(snapshot: Snapshot) -> dict[int, int]:
    """Map the row of each slot to the row of its job, for the running jobs that are in the snapshot.

    A job and a slot are paired by GlobalJobId, or else by the job's RemoteHost and the slot's Name.
    """
    jobs = snapshot.jobs
    running = np.flatnonzero(compile(IS_ON_A_SLOT).evaluate(jobs).true)
    if not len(running):
        return {}
    job_of_slot: dict[int, int] = {}
    for job_attr, slot_attr in (("RemoteHost", "Name"), ("GlobalJobId", "GlobalJobId")):
        job_keys = compile(job_attr).evaluate(jobs.take(running)).datums
        slot_keys = compile(slot_attr).evaluate(snapshot.slots).datums
        job_of_key: dict[object, int] = {
            key: row for key, row in zip(job_keys, running.tolist(), strict=True) if isinstance(key, str)
        }
        job_of_slot |= {slot: job_of_key[key] for slot, key in enumerate(slot_keys) if key in job_of_key}
    return job_of_slot


class JobSeenFromSlot:
    """Stands in for the ad of a running job that is not in the snapshot.

    It answers with the job's owner, and with the attributes that the startd `copied` into the slot's ad.
    Any other name that is asked for is added to `unknown`. Names are in lower case.
    """

    def __init__(self, slot: Attributes, copied: set[str]) -> None:
        self._slot = slot
        self._copied = copied
        self.unknown: set[str] = set()

    def get(self, name: str, /) -> Expr | None:
        if name in _JOB_ATTRS_FROM_THE_CLAIM:
            value = evaluate(_JOB_ATTRS_FROM_THE_CLAIM[name], self._slot)
            if isinstance(value, str):
                return Literal(value)
        if name in self._copied:
            return self._slot.get(name)
        if name not in ("my", "target"):
            self.unknown.add(name)
        return None
