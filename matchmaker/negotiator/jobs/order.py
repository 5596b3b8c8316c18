"""The order in which the schedds offer their idle jobs."""

from __future__ import annotations

import bisect
from collections.abc import Sequence, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar import Indices, Numbers, Pairing, RowSet, run_bounds, sorted_rows, to_mask
from classad.syntax import parse
from matchmaker.negotiator.jobs.autoclusters import Autoclusters
from matchmaker.negotiator.jobs.submitter_queue import SPAN, ScheddState
from matchmaker.snapshot import Snapshot

JOB_PRIORITIES: Final = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")
"""A schedd serves a submitter's jobs by these, highest first, and then by id."""

_SORT_KEYS: Final = {name: parse(name) for name in reversed(JOB_PRIORITIES)}  # the last key counts most


class JobOrder:
    """The jobs that are ready to run, sorted by queue and then as each schedd serves them.

    A job's *position* is its index in this order. `queue_of` gives the number of every job's queue.
    """

    def __init__(
        self, snapshot: Snapshot, jobs: Pairing, ready: RowSet, queue_of: Indices, autoclusters: Autoclusters
    ) -> None:
        ids = snapshot.job_ids
        by_id = ids.order[to_mask(ready, len(queue_of)).take(ids.order)]
        priorities = {
            name: _whole(jobs.numbers(tree, default=0.0).take(by_id))
            for name, tree in _SORT_KEYS.items()
            if name in snapshot.jobs
        }
        queue_by_id = queue_of.take(by_id)
        ranked = sorted_rows([*(-numbers for numbers in priorities.values()), queue_by_id])
        self.rows = by_id.take(ranked)  # for each position, the job's row in the snapshot
        self._queue_at = queue_by_id.take(ranked)
        self._job_prio_at = (
            priorities["JobPrio"].take(ranked) if "JobPrio" in priorities else np.zeros(len(by_id))
        )
        self._autoclusters, self._ids, self._schedd_of = autoclusters, ids, ids.schedd
        self._value_changes: dict[str, list[int]] = {}
        # Indexing a memoryview is several times faster than indexing an array.
        self._row_at, self._cluster_of, self._proc_of = self.rows.data, ids.cluster.data, ids.proc.data

    def job_at(self, position: int) -> str:
        """Return the id of the job at a position, such as `12.0`."""
        row = self._row_at[position]
        return f"{self._cluster_of[row]}.{self._proc_of[row]}"

    def jobs_at(self, positions: Indices) -> list[str]:
        """Return `job_at` for many positions."""
        rows = self.rows.take(positions)
        ids = zip(self._ids.cluster.take(rows).tolist(), self._ids.proc.take(rows).tolist(), strict=True)
        return [f"{cluster}.{proc}" for cluster, proc in ids]

    def next_different(self, position: int, names: Set[str]) -> int:
        """Return the position of the next job that differs in any of these attributes that is significant."""
        nearest = len(self.rows)
        for name in self._autoclusters.names:
            if name in names:
                if name not in self._value_changes:
                    ids = self._autoclusters.value_ids(name).take(self.rows)
                    self._value_changes[name] = run_bounds([ids], len(ids)).tolist()
                changes = self._value_changes[name]
                nearest = min(nearest, changes[bisect.bisect(changes, position)])
        return nearest

    def spans(
        self, offered: RowSet, schedds: Sequence[ScheddState], queue_count: int
    ) -> tuple[NDArray[np.void], list[int]]:
        """Cut the order into spans of like jobs. Return their records, and where each queue's begin and end."""
        rows = self.rows
        is_offered = to_mask(offered, len(self._schedd_of))
        labels = [self._autoclusters.of_job.take(rows), self._job_prio_at, is_offered.take(rows)]
        keys = [self._queue_at, *labels]
        sends_singly = np.array([not schedd.sends_counts for schedd in schedds], np.bool_)
        if sends_singly.any():  # each of such a schedd's jobs is a span of its own
            keys.append(np.where(sends_singly[self._schedd_of[rows]], rows, -1))
        bounds = run_bounds(keys, len(rows))
        starts, ends = bounds[:-1], bounds[1:]
        spans = np.empty(len(starts), SPAN)
        for name, values in zip(
            SPAN.names or (), (*(label.take(starts) for label in labels), starts, ends), strict=True
        ):
            spans[name] = values
        return spans, self._queue_at.take(starts).searchsorted(np.arange(queue_count + 1)).tolist()


def _whole(priorities: Numbers) -> Numbers:
    """Return priorities as whole numbers. NaN counts as 0, like any other value that is no number."""
    return np.where(np.isnan(priorities), 0.0, np.trunc(priorities))
