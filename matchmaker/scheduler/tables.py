"""The negotiator's tables, kept in step with the live jobs and slots at the cost of what has changed."""

from __future__ import annotations

import bisect
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from classad.columnar.column import Column, Dictionary
from classad.columnar.table import MISSING, AdTable
from classad.columnar.tags import INTEGER
from classad.syntax import walk
from classad.syntax.tree import Expr, Ref, Select
from matchmaker.scheduler.ad import Ad, Entry, same
from matchmaker.scheduler.jobs import Job, JobId, Status
from matchmaker.scheduler.slots import Slot

_PRIORITIES = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")
_ALWAYS_READ = """requirements rank concurrencylimits owner user accountinggroup jobuniverse
    requestcpus requestmemory requestdisk requestgpus""".split()


# These change with every job, and the negotiator does not look at them unless an expression does.
_RARELY_READ = """jobid globaljobid jobstart publicclaimid enteredcurrentstate enteredcurrentactivity remoteowner
    imagesize executablesize diskusage jobuniverse residentsetsize memoryusage preemptingjobid preemptingowner
    dslotid totalslotcpus totalslotmemory totalslotdisk totalslotgpus""".split()


@lru_cache(maxsize=4096)
def _names_in(tree: Expr) -> frozenset[str]:
    return frozenset(node.name.lower() for node in walk(tree) if isinstance(node, Ref | Select))


@dataclass(eq=False)
class Shape:
    """An autocluster: the attributes that matching can read, for all the jobs that agree in them."""

    ad: Ad
    submitter: str
    order: tuple[int, ...]
    row: int = -1


class JobTable:
    """The jobs that want a slot or have one, as rows that point to their shapes."""

    def __init__(self, domain: str | None) -> None:
        self._domain = domain
        self._significant = {*_ALWAYS_READ, *(name.lower() for name in _PRIORITIES)}
        self._shapes: WeakValueDictionary[Hashable, Shape] = WeakValueDictionary()
        self._of_cluster: WeakKeyDictionary[Ad, tuple[set[str], Shape]] = WeakKeyDictionary()
        self._listed: list[Shape] = []
        self._table = AdTable()
        self._rows: dict[JobId, int] = {}
        self._jobs: list[Job] = []
        self._columns = tuple(array("q") for _ in range(4))  # shape, cluster, proc, status
        self._lines: dict[str, list[tuple[tuple[int, ...], JobId, Shape]]] = defaultdict(list)
        self._line_shapes: dict[str, Counter[Shape]] = defaultdict(Counter)
        self.idle: dict[JobId, Shape] = {}
        self.mentioned: set[str] = set()

    def note_readers(self, trees: Iterable[Expr]) -> None:
        """Expressions that will be evaluated against jobs. They are noted before any job is listed."""
        self._significant.update(*map(_names_in, trees))
        self.mentioned |= self._significant

    def shape_of(self, job: Job) -> Shape:
        cluster = job.parent
        if isinstance(cluster, Ad):
            if (known := self._of_cluster.get(cluster)) is None:
                known = self._of_cluster[cluster] = self._classify(cluster)
            if known[0].isdisjoint(job.own):
                return known[1]
        return self._classify(job)[1]

    def _classify(self, ad: Ad) -> tuple[set[str], Shape]:
        entries, read = ad.entries(), set(self._significant)
        pending, kept = list(read.intersection(entries)), {}
        while pending:
            name, entry = entries[pending.pop()]
            kept[name] = entry
            if isinstance(entry, Expr) and (more := _names_in(entry) - read):
                read |= more
                pending += more.intersection(entries)
        signature = frozenset((name, type(entry), entry) for name, entry in kept.items())
        if (shape := self._shapes.get(signature)) is None:
            self.mentioned |= read
            own = Ad(dict(sorted(kept.items())))
            order = tuple(-own.integer(name) for name in _PRIORITIES)
            shape = self._shapes[signature] = Shape(own, self._submitter(own), order)
        return read, shape

    def _submitter(self, ad: Ad) -> str:
        owner, _, domain = ad.text("User").partition("@")
        return (
            f"{ad.text('AccountingGroup') or ad.text('Owner', owner)}@{self._domain or domain or 'localhost'}"
        )

    def list(self, job: Job, status: Status | None) -> None:
        """Show the job to the negotiator as idle, as running, or not at all."""
        self._leave_line(job)
        row = self._rows.get(job.id)
        if status is None:
            if row is not None:
                self._drop(row)
            return
        if row is not None and status is Status.RUNNING:
            self._columns[3][row] = status
            return
        shape = self.shape_of(job)
        if shape.row < 0:
            shape.row = len(self._listed)
            self._listed.append(shape)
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

    def _drop(self, row: int) -> None:
        dropped, last = self._jobs[row], self._jobs[-1]
        self._rows[last.id], self._jobs[row] = row, last
        for column in self._columns:
            column[row] = column[-1]
            column.pop()
        del self._rows[dropped.id], self._jobs[-1]

    def _forget_unused_shapes(self) -> None:
        used = [self._listed[row] for row in dict.fromkeys(self._columns[0])]
        renumbered = {shape.row: row for row, shape in enumerate(used)}
        self._columns[0][:] = array("q", map(renumbered.__getitem__, self._columns[0]))
        for shape in self._listed:
            shape.row = renumbered.get(shape.row, -1)
        self._listed, self._table = used, AdTable()

    def candidates(self, submitter: str) -> Iterator[Job]:
        """A submitter's idle jobs in order, less those that look like an earlier one."""
        seen: set[Shape] = set()
        for _, job_id, shape in self._lines.get(submitter, ()):
            if shape not in seen:
                yield self._jobs[self._rows[job_id]]
                seen.add(shape)
                if len(seen) == len(self._line_shapes[submitter]):
                    return

    def table(self) -> AdTable:
        if new := self._listed[len(self._table) :]:
            self._table = self._table.append(dict(shape.ad.own.values()) for shape in new)
        shape, cluster, proc, status = (np.array(column) for column in self._columns)
        return self._table.take(shape).with_columns(
            {"ClusterId": _integers(cluster), "ProcId": _integers(proc), "JobStatus": _integers(status)}
        )


def _integers(values: NDArray[np.int64]) -> Column | NDArray[np.int64]:
    """Numbers that lie close together are their own codes, which saves sorting them in every cycle."""
    if not len(values) or (high := int(values.max())) - (low := int(values.min())) > 2 * len(values):
        return values
    span = np.arange(low, high + 1)
    return Column(
        (values - (low - 1)).astype(np.int32), Dictionary(np.full(len(span), INTEGER, np.uint8), span, [])
    )


class SlotTable:
    """A new dynamic slot starts as a copy of its source's row."""

    def __init__(self, slots: Mapping[str, Slot], fixed: AdTable) -> None:
        """`slots` are the rows of `fixed`, in order."""
        self._slots, self._table = slots, fixed
        self._rows = {slot: row for row, slot in enumerate(slots.values())}
        self._shown: dict[Slot, dict[str, tuple[str, Entry | None]]] = {slot: {} for slot in self._rows}
        self._stale: dict[Slot, None] = {}
        self._unread = set(_RARELY_READ)

    def touch(self, slot: Slot) -> None:
        if slot in self._rows or self._slots.get(slot.name) is slot:
            self._stale[slot] = None
        else:
            self._stale.pop(slot, None)

    def table(self, mentioned: set[str]) -> AdTable:
        """`mentioned` holds every name in the slots', the jobs' and the negotiator's expressions."""
        if not self._unread.isdisjoint(mentioned):
            self._unread -= mentioned
            self._stale |= dict.fromkeys(self._slots.values())
        live = [slot for slot in self._stale if self._slots.get(slot.name) is slot]
        gone = [slot for slot in self._stale if self._slots.get(slot.name) is not slot]
        new = [slot for slot in live if slot not in self._rows]
        self._stale.clear()
        if new or gone:
            self._resize(new, gone)
        changes = {self._rows[slot]: changed for slot in live if (changed := self._changes(slot))}
        if changes:
            self._table = self._table.with_changes(changes)
        return self._table

    def _resize(self, new: list[Slot], gone: list[Slot]) -> None:
        rows = self._rows
        for slot in new:
            assert slot.source is not None
            rows[slot], self._shown[slot] = rows[slot.source], self._shown[slot.source]
        for slot in gone:
            del rows[slot], self._shown[slot]
        self._table = self._table.take(np.fromiter(rows.values(), np.intp, len(rows)))
        self._rows = dict(zip(rows, range(len(rows)), strict=True))

    def _changes(self, slot: Slot) -> dict[str, Any]:
        shown, unread = self._shown[slot], self._unread
        own = self._shown[slot] = {key: item for key, item in slot.own.items() if key not in unread}
        changed = {item[0]: item[1] for key, item in own.items() if not same(item, shown.get(key))}
        changed |= {shown[key][0]: slot.get(key) for key in shown.keys() - own.keys()}
        return {name: MISSING if entry is None else entry for name, entry in changed.items()}
