"""Finding the jobs that a user names: by id, by cluster, or by owner."""

from __future__ import annotations

import re
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad import InputError
from classad._support import did_you_mean
from classad.columnar import compile
from matchmaker.snapshot import Snapshot

_JOB_ID: Final = re.compile(
    r"(?:(?P<schedd>[^#]*)#)?(?P<cluster>[0-9]{1,18})(?:\.(?P<proc>[0-9]{1,18}))?(?:#[0-9]*)?"
)
_IS_OWNED: Final = (
    "MY.Owner == TARGET.Name || MY.User == TARGET.Name || MY.AccountingGroup == splitUserName(TARGET.Name)[0]"
)


def names_one_job(text: str) -> bool:
    """Return whether text is a job's id, as opposed to a cluster or an owner."""
    found = _JOB_ID.fullmatch(text)
    return bool(found and found["proc"])


def rows_with_id(snapshot: Snapshot, text: str) -> list[int] | None:
    """Return the row of a job, or those of a cluster in order. Return None if the text names neither."""
    ids, wanted = snapshot.job_ids, _JOB_ID.fullmatch(text)
    if not wanted:
        return None
    has_id = ids.cluster == int(wanted["cluster"])
    if wanted["proc"]:
        has_id &= ids.proc == int(wanted["proc"])
    if wanted["schedd"] is not None:
        has_id &= np.array([name == wanted["schedd"] for name in ids.schedds], np.bool_)[ids.schedd]
    if len(schedds := [ids.schedds[number] for number in np.unique(ids.schedd[has_id])]) > 1:
        raise InputError(f"{len(schedds)} schedds have a job {text}; say which, as in {schedds[0]}#{text}")
    rows: list[int] = ids.order[has_id[ids.order]].tolist()
    return rows


def selected_jobs(snapshot: Snapshot, only: str | None) -> NDArray[np.bool_]:
    """Return a mask of the jobs of a cluster or an owner, or of all. Raise `InputError` if the name fits none."""
    selected = np.full(len(snapshot.jobs), only is None)
    if only is None:
        return selected
    if (rows := rows_with_id(snapshot, only)) is not None:
        if not rows:
            raise InputError(f"there is no cluster {only} in the queue")
        selected[rows] = True
        return selected
    selected = compile(_IS_OWNED).evaluate(snapshot.jobs, {"Name": only}).true
    if not selected.any():
        owners, _ = snapshot.jobs.column("Owner").indexed_strings()
        raise InputError(
            f"{only!r} is not a job id, a cluster, or the owner of a job{did_you_mean(only, owners)}"
        )
    return selected
