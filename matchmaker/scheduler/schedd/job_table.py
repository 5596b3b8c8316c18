"""The schedd's jobs, grouped into autoclusters: as a table for the negotiator, and in order for idle claims."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from classad.columnar import AdTable, Column
from matchmaker.config import ScheddPolicy
from matchmaker.negotiator import WEIGHT_OF_SLOT, Autoclusterer
from matchmaker.scheduler.model import Ad, Job, JobId, Status
from matchmaker.scheduler.schedd.autoclusters import Autocluster, JobClassifier
from matchmaker.scheduler.schedd.idle_line import IdleLine
from matchmaker.scheduler.schedd.members import MemberSchedds

_EACH_STATUS = Column.of(range(1, max(Status) + 1))
_HIDDEN = Status.HELD  # what a row shows while its job is not to be negotiated for, whatever its real status


class _Places(dict[float, int]):
    """Numbers the distinct weights as they come. They are few, so a column of them is quick to make and to read."""

    def __missing__(self, weight: float) -> int:
        return self.setdefault(weight, len(self))


class JobTable:
    """The jobs that want a slot or have one, kept up to date at the cost of what has changed.

    A job keeps its row until it leaves the queue, so from one cycle to the next often only `JobStatus` changes.
    `with_weights`, the table also says what each running job's slot weighs.
    """

    def __init__(self, autoclusterer: Autoclusterer, schedds: MemberSchedds, *, with_weights: bool) -> None:
        self._with_weights = with_weights
        self._autoclusterer = autoclusterer
        self._schedds = schedds
        self._policies = [ScheddPolicy(schedd.config) for schedd in schedds]
        self._classifier = JobClassifier(autoclusterer, schedds)
        # A row for each autocluster. The table lags behind the list until it is asked for.
        self._autoclusters: list[Autocluster] = []
        self._autocluster_table = AdTable()

        # A row for each job. One that has left the queue leaves a gap, until there are many.
        self._rows: dict[JobId, int] = {}
        self._jobs: list[Job | None] = []
        self._autocluster_rows = array("q")
        self._cluster_ids = array("q")
        self._proc_ids = array("q")
        self._statuses = array("q")
        self._weight_places = array("q")
        self._weights = _Places()
        self._table_without_statuses: AdTable | None = None

        self._lines: dict[tuple[str, int], IdleLine] = defaultdict(IdleLine)  # by submitter and schedd
        self.idle: dict[JobId, Autocluster] = {}

    def autocluster_of(self, job: Job) -> Autocluster:
        """Return the job's autocluster. That is its cluster's, unless it has a significant attribute of its own."""
        return self._classifier.autocluster_of(job)

    def regroup(self) -> None:
        """Sort the idle jobs into autoclusters anew, because more of their attributes have become significant."""
        self._classifier.start_afresh()
        for job_id in list(self.idle):
            self.list_idle(cast(Job, self._jobs[self._rows[job_id]]))

    def list_idle(self, job: Job) -> None:
        """Show the job as one that wants a slot."""
        self._remove_from_idle(job)
        autocluster = self.idle[job.id] = self._write_row(job, Status.IDLE)
        self._lines[autocluster.submitter, autocluster.schedd].add(job.id, autocluster)

    def list_running(self, job: Job) -> None:
        """Show the job as running. It stays in the autocluster that it had when it was idle."""
        self._remove_from_idle(job)
        if (row := self._rows.get(job.id)) is None:
            self._write_row(job, Status.RUNNING)
        else:
            self._statuses[row] = Status.RUNNING

    def weigh(self, job: Job, slot: Ad) -> None:
        """Take note of the slot on which a job has started."""
        if self._with_weights and (row := self._rows.get(job.id)) is not None:
            by_weight = self._policies[self._schedds.index_of(job)].weighs_jobs
            self._weight_places[row] = self._weights[slot.number("SlotWeight" if by_weight else "Cpus", 1)]

    def hide(self, job: Job) -> None:
        """Keep the job out of negotiation."""
        self._remove_from_idle(job)
        if (row := self._rows.get(job.id)) is None:
            return
        self._statuses[row] = _HIDDEN
        if job.gone:
            self._jobs[self._rows.pop(job.id)] = None
            if len(self._jobs) > 1.125 * len(self._rows) + 64:
                self._close_gaps()

    def _write_row(self, job: Job, status: Status) -> Autocluster:
        """Add or update the job's row, and return its autocluster."""
        autocluster = self.autocluster_of(job)
        if autocluster.row < 0:
            autocluster.row = len(self._autoclusters)
            self._autoclusters.append(autocluster)
        row = self._rows.get(job.id)
        if row is None or self._autocluster_rows[row] != autocluster.row:
            self._table_without_statuses = None
        if row is None:
            self._rows[job.id] = len(self._jobs)
            self._jobs.append(job)
            self._autocluster_rows.append(autocluster.row)
            self._cluster_ids.append(job.id.cluster)
            self._proc_ids.append(job.id.proc)
            self._statuses.append(status)
            self._weight_places.append(self._weights[1])
        else:
            self._autocluster_rows[row] = autocluster.row
            self._statuses[row] = status
        if len(self._autoclusters) > 2 * len(self._jobs) + 256:
            self._drop_unused_autoclusters()
        return autocluster

    def _remove_from_idle(self, job: Job) -> None:
        if (autocluster := self.idle.pop(job.id, None)) is not None:
            self._lines[autocluster.submitter, autocluster.schedd].remove(job.id, autocluster)

    def _close_gaps(self) -> None:
        kept = list(self._rows.values())
        rows = np.array(kept, np.intp)
        for column in (self._autocluster_rows, self._cluster_ids, self._proc_ids, self._statuses):
            column[:] = array("q", np.array(column).take(rows).tobytes())
        weights, self._weights = list(self._weights), _Places()
        self._weight_places = array("q", [self._weights[weights[self._weight_places[row]]] for row in kept])
        self._jobs = [self._jobs[row] for row in kept]
        self._rows = dict(zip(self._rows, range(len(kept)), strict=True))
        self._table_without_statuses = None

    def _drop_unused_autoclusters(self) -> None:
        used = [self._autoclusters[row] for row in dict.fromkeys(self._autocluster_rows)]
        new_rows = {autocluster.row: row for row, autocluster in enumerate(used)}
        self._autocluster_rows = array("q", map(new_rows.__getitem__, self._autocluster_rows))
        for autocluster in self._autoclusters:
            autocluster.row = new_rows.get(autocluster.row, -1)
        self._autoclusters = used
        self._autocluster_table = AdTable()
        self._table_without_statuses = None

    def in_line(self, submitter: str, schedd: int) -> Sequence[Autocluster]:
        """Return a submitter's autoclusters that have idle jobs, in the order in which their first ones would run."""
        return self._lines[submitter, schedd].autoclusters

    def first_idle(self, autocluster: Autocluster) -> Job:
        return cast(Job, self._jobs[self._rows[autocluster.idle[0]]])

    @property
    def has_all_that_is_read(self) -> bool:
        """Whether an autocluster's ad is sure to match just as its jobs do. With `eval` and the like it may not."""
        return not self._autoclusterer.computes_names

    def autocluster_table(self) -> AdTable:
        """Return the autoclusters' ads, each in its `row`."""
        if new := self._autoclusters[len(self._autocluster_table) :]:
            self._autocluster_table = self._autocluster_table.append(map(self._shared_ad, new))
        return self._autocluster_table

    def table(self) -> AdTable:
        """Return the jobs' ads for the negotiator: each is its autocluster's ad, with the job's id and status."""
        if self._table_without_statuses is None:
            own_columns = {
                "ClusterId": Column.of_integers(np.array(self._cluster_ids)),
                "ProcId": Column.of_integers(np.array(self._proc_ids)),
                "JobStatus": Column.absent(len(self._jobs)),
            }
            shared = self.autocluster_table().take(np.array(self._autocluster_rows))
            self._table_without_statuses = shared.with_columns(own_columns)
        columns = {"JobStatus": _EACH_STATUS.take(np.array(self._statuses) - 1)}
        if self._with_weights:
            columns[WEIGHT_OF_SLOT] = Column.of_amounts(np.array(list(self._weights), np.float64)).take(
                np.array(self._weight_places)
            )
        return self._table_without_statuses.with_columns(columns)

    def _shared_ad(self, autocluster: Autocluster) -> dict[str, Any]:
        ad: dict[str, Any] = dict(autocluster.ad.own.values())
        if schedd := self._schedds.name_of(autocluster.ad):
            ad["GlobalJobId"] = schedd  # all that the negotiator reads of it
        return ad
