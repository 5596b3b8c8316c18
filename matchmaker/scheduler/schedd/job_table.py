"""The negotiator's table of jobs, kept in step with the live ones at the cost of what has changed."""

from __future__ import annotations

import bisect
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from classad.columnar import INTEGER, AdTable, Column, Dictionary
from classad.model import Expr
from matchmaker.config import ScheddPolicy
from matchmaker.negotiator import JOB_PRIORITIES, Autoclusterer, submitter_of
from matchmaker.scheduler.model.ad import Ad
from matchmaker.scheduler.model.job import Job, JobId, Status

_STATUSES = Column.of(range(1, max(Status) + 1)).dictionary  # each is its own code


@dataclass(eq=False)
class Shape:
    """An autocluster: the attributes that matching can read, for all the jobs that agree in them."""

    ad: Ad
    submitter: str
    order: tuple[int, ...]
    row: int = -1


class JobTable:
    """The jobs that want a slot or have one, as rows that point to their shapes.

    A job keeps its row, so that from one cycle to the next often only `JobStatus` has changed.
    """

    def __init__(self, autoclusterer: Autoclusterer, policy: ScheddPolicy) -> None:
        self._autoclusterer, self._policy = autoclusterer, policy
        self._shapes: WeakValueDictionary[Hashable, Shape] = WeakValueDictionary()
        self._of_cluster: WeakKeyDictionary[Ad, tuple[set[str], Shape]] = WeakKeyDictionary()
        self._listed: list[Shape] = []
        self._table = AdTable()
        self._rows: dict[JobId, int] = {}
        self._jobs: list[Job | None] = []  # None once it has left the queue
        self._unchanged: AdTable | None = None
        self._columns = tuple(array("q") for _ in range(4))  # shape, cluster, proc, status
        self._lines: dict[str, list[tuple[tuple[int, ...], JobId, Shape]]] = defaultdict(list)
        self._line_shapes: dict[str, Counter[Shape]] = defaultdict(Counter)
        self.idle: dict[JobId, Shape] = {}

    def shape_of(self, job: Job) -> Shape:
        cluster = job.parent
        if isinstance(cluster, Ad):
            if (known := self._of_cluster.get(cluster)) is None:
                known = self._of_cluster[cluster] = self._classify(cluster)
            if known[0].isdisjoint(job.own):
                return known[1]
        return self._classify(job)[1]

    def _classify(self, ad: Ad) -> tuple[set[str], Shape]:
        entries = ad.entries()
        expressions = {key: entry for key, (_, entry) in entries.items() if isinstance(entry, Expr)}
        read = self._autoclusterer.job_attributes(expressions)
        kept = dict(entries[key] for key in read.intersection(entries))
        signature = frozenset((name, type(entry), entry) for name, entry in kept.items())
        if (shape := self._shapes.get(signature)) is None:
            own = Ad(dict(sorted(kept.items())))
            order = tuple(-own.integer(name) for name in JOB_PRIORITIES)
            shape = self._shapes[signature] = Shape(own, submitter_of(own, self._policy), order)
        return read, shape

    def list(self, job: Job, status: Status | None) -> None:
        """Show the job to the negotiator as idle, as running, or not at all."""
        self._leave_line(job)
        row = self._rows.get(job.id)
        if status is None:
            if row is not None:
                self._hide(row, job)
            return
        if row is not None and status is Status.RUNNING:
            self._columns[3][row] = status
            return
        shape = self.shape_of(job)
        if shape.row < 0:
            shape.row = len(self._listed)
            self._listed.append(shape)
        if row is None or self._columns[0][row] != shape.row:
            self._unchanged = None
        if row is None:
            self._rows[job.id] = len(self._jobs)
            self._jobs.append(job)
            for column, value in zip(self._columns, (shape.row, *job.id, status), strict=True):
                column.append(value)
        else:
            self._columns[0][row], self._columns[3][row] = shape.row, status
        if status is Status.IDLE:
            self.idle[job.id] = shape
            bisect.insort(self._lines[shape.submitter], (shape.order, job.id, shape))
            self._line_shapes[shape.submitter][shape] += 1
        if len(self._listed) > 2 * len(self._jobs) + 256:
            self._forget_unused_shapes()

    def _leave_line(self, job: Job) -> None:
        if (shape := self.idle.pop(job.id, None)) is not None:
            line, counts = self._lines[shape.submitter], self._line_shapes[shape.submitter]
            del line[bisect.bisect_left(line, (shape.order, job.id))]
            counts[shape] -= 1
            if not counts[shape]:
                del counts[shape]

    def _hide(self, row: int, job: Job) -> None:
        self._columns[3][row] = Status.HELD
        if job.gone:
            self._jobs[self._rows.pop(job.id)] = None
            if len(self._jobs) > 1.125 * len(self._rows) + 64:
                self._close_gaps()

    def _close_gaps(self) -> None:
        kept = list(self._rows.values())
        self._columns = tuple(array("q", map(column.__getitem__, kept)) for column in self._columns)
        self._jobs, self._unchanged = [self._jobs[row] for row in kept], None
        self._rows = dict(zip(self._rows, range(len(kept)), strict=True))

    def _forget_unused_shapes(self) -> None:
        used = [self._listed[row] for row in dict.fromkeys(self._columns[0])]
        renumbered = {shape.row: row for row, shape in enumerate(used)}
        self._columns[0][:] = array("q", map(renumbered.__getitem__, self._columns[0]))
        for shape in self._listed:
            shape.row = renumbered.get(shape.row, -1)
        self._listed, self._table, self._unchanged = used, AdTable(), None

    def candidates(self, submitter: str) -> Iterator[Job]:
        """A submitter's idle jobs in order, less those that look like an earlier one."""
        seen: set[Shape] = set()
        for _, job_id, shape in self._lines.get(submitter, ()):
            if shape not in seen:
                yield cast(Job, self._jobs[self._rows[job_id]])
                seen.add(shape)
                if len(seen) == len(self._line_shapes[submitter]):
                    return

    def table(self) -> AdTable:
        if self._unchanged is None:
            if new := self._listed[len(self._table) :]:
                self._table = self._table.append(dict(shape.ad.own.values()) for shape in new)
            shape, cluster, proc = map(np.array, self._columns[:3])
            ids = {
                "ClusterId": _integers(cluster),
                "ProcId": _integers(proc),
                "JobStatus": Column.absent(len(shape)),
            }
            self._unchanged = self._table.take(shape).with_columns(ids)
        statuses = Column(np.array(self._columns[3]).astype(np.int32), _STATUSES)
        return self._unchanged.with_columns({"JobStatus": statuses})


def _integers(values: NDArray[np.int64]) -> Column | NDArray[np.int64]:
    """Numbers that lie close together are their own codes, which saves sorting them in every cycle."""
    if not len(values) or (high := int(values.max())) - (low := int(values.min())) > 2 * len(values):
        return values
    span = np.arange(low, high + 1)
    return Column(
        (values - (low - 1)).astype(np.int32), Dictionary(np.full(len(span), INTEGER, np.uint8), span, [])
    )
