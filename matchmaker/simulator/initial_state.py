"""The jobs with which a snapshot opens a simulation: those that wait, and those that its slots are running."""

from __future__ import annotations

from collections import Counter, deque
from typing import Final, NamedTuple

import numpy as np

from classad.ads import ClassAd
from classad.columnar import AdTable, compile
from classad.syntax import parse
from matchmaker.scheduler import Ad, as_entry
from matchmaker.simulator.workloads.workload import with_defaults
from matchmaker.snapshot import Snapshot, running_job_rows

_CLAIMED: Final = '(State == "Claimed" || State == "Preempting") && PartitionableSlot =!= true'
_LEFT_OUT: Final = {
    "take no slot (scheduler, local or grid universe)": "member(JobUniverse, {7, 9, 12})",
    "are held": "JobStatus == 5",
    "have ended": "JobStatus == 3 || JobStatus == 4",
    "run on a slot that is not in the snapshot": "(JobStatus ?: 1) =!= 1",
}
_USUAL_JOB: Final = Ad.from_trees(with_defaults(ClassAd()).spelled_trees())
_SET_BY_THE_QUEUE: Final = frozenset(
    """clusterid procid globaljobid jobstatus remotehost remotehosts currenthosts shadowbday
    lastsuspensiontime""".split()
)


class Seat(NamedTuple):
    """Where a job is running, and what the slot's ad says of it. `retirement` is what is left of that."""

    slot: str
    elapsed: int
    claimed: int
    rank: float | None
    retirement: int


class Opener(NamedTuple):
    """`name` is the same under every config, and seeds the job's run time."""

    name: str
    ad: Ad
    seat: Seat | None = None


class Cluster(NamedTuple):
    shared: Ad
    jobs: list[Opener]


class Opening:
    """`clusters` are in the order of their ids. `domain` is for jobs that name none."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.notes: list[str] = []
        users = [(snapshot.jobs, "User"), (snapshot.slots, "RemoteUser"), (snapshot.priorities, "Name")]
        names = (name for table, attribute in users for name in compile(attribute).evaluate(table).datums)
        domains = Counter(name.partition("@")[2] for name in names if type(name) is str and "@" in name)
        self.domain = max(domains, key=domains.__getitem__, default="localhost")
        self.slots = _open_again(snapshot.slots)
        seats, made_up = self._seats()
        self.clusters = deque([*made_up, *self._queued(seats)])

    def _note(self, count: int, text: str) -> None:
        if count:
            self.notes.append(text.format(f"{count:,}"))

    def _seats(self) -> tuple[dict[int, Seat], list[Cluster]]:
        snapshot, slots, job_rows = self._snapshot, self._snapshot.slots, running_job_rows(self._snapshot)
        startd = snapshot.config.for_subsystem("STARTD")
        copied = startd.strings("STARTD_JOB_ATTRS") + startd.strings("SYSTEM_STARTD_JOB_ATTRS")
        seats: dict[int, Seat] = {}
        made_up = []
        for row in _rows(slots, f'{_CLAIMED} && Activity =!= "Idle"'):
            slot = Ad(None, slots.row(row))
            job_row = job_rows.get(row)
            if job_row is None or job_row in seats:
                job = Opener(slot.text("Name"), Ad(), self._seat(slot, Ad()))
                made_up.append(Cluster(_job_of(slot, copied), [job]))
            else:
                seats[job_row] = self._seat(slot, Ad(None, snapshot.jobs.row(job_row)))
        self._note(
            len(made_up),
            "Running jobs that are not in the snapshot were made up from their slots' ads: {}. Each has its "
            "slot's user, size and CurrentRank, and none of the attributes that only the job's ad would give.",
        )
        self._note(
            len(_rows(slots, f'{_CLAIMED} && Activity == "Idle"')),
            "Claimed slots that run nothing begin free: {}.",
        )
        self._note(
            len(_rows(slots, 'member(State, {"Owner", "Matched", "Drained", "Backfill"})')),
            "Slots in the states Owner, Matched, Drained and Backfill begin free, unless their policy objects: {}.",
        )
        return seats, made_up

    def _seat(self, slot: Ad, job: Ad) -> Seat:
        now = self._snapshot.now
        dates = [slot.integer("JobStart"), job.integer("JobCurrentStartDate")]
        dates += [slot.integer("EnteredCurrentActivity"), slot.integer("EnteredCurrentState")]
        elapsed = max(0, slot.integer("TotalJobRunTime", now - next(filter(None, dates), now)))
        rank = float(slot.number("CurrentRank")) if "CurrentRank" in slot else None
        claimed = slot.integer("EnteredCurrentState", now - elapsed)
        return Seat(slot.text("Name"), elapsed, claimed, rank, slot.integer("RetirementTimeRemaining"))

    def _queued(self, seats: dict[int, Seat]) -> list[Cluster]:
        jobs, ids = self._snapshot.jobs, self._snapshot.job_ids
        left_out: set[int] = set()
        for reason, condition in _LEFT_OUT.items():
            rows = set(_rows(jobs, condition)) - left_out - seats.keys()
            self._note(len(rows), f"Jobs of the snapshot that {reason} are left out: {{}}.")
            left_out |= rows
        if len(ids.schedds) > 1:
            self._note(len(ids.schedds), "The jobs of {} schedds share one queue, under the pool's config.")
        clusters: dict[object, list[int]] = {}
        parallel = set(_rows(jobs, "JobUniverse == 11"))
        for row in ids.order.tolist():
            if row not in left_out:
                key = row if row in parallel else (ids.schedd.item(row), ids.cluster.item(row))
                clusters.setdefault(key, []).append(row)
        shared, own = _split(jobs, list(clusters.values()))
        for row in parallel & seats.keys():  # its other nodes are made up, as jobs of their own
            shared[row].set(JobUniverse=5, MinHosts=1, MaxHosts=1)

        def opener(row: int) -> Opener:
            return Opener(f"{ids.schedds[ids.schedd[row]]}#{ids.name(row)}", own[row], seats.get(row))

        return [Cluster(shared[rows[0]], [opener(row) for row in rows]) for rows in clusters.values()]


def _split(jobs: AdTable, clusters: list[list[int]]) -> tuple[dict[int, Ad], dict[int, Ad]]:
    """The ad of each cluster's first job, and how each job differs from that. The queue matches a cluster once."""
    shared, own = {rows[0]: Ad() for rows in clusters}, {row: Ad() for rows in clusters for row in rows}
    rows = np.array(list(own), np.intp)
    firsts = np.array([cluster[0] for cluster in clusters for _ in cluster], np.intp)
    for name in jobs.names:
        if name.lower() in _SET_BY_THE_QUEUE:
            continue
        column = jobs.column(name)
        differing = rows[column.codes[rows] != column.codes[firsts]].tolist()
        for ads, chosen in ((shared, list(shared)), (own, differing)):
            for row, code in zip(chosen, column.codes[chosen].tolist(), strict=True):
                tree = column.tree(code)
                if tree is not None or ads is own:
                    ads[row].own[name.lower()] = name, tree and as_entry(tree)
    return shared, own


def _rows(table: AdTable, condition: str) -> list[int]:
    return np.flatnonzero(compile(condition).evaluate(table).true).tolist()


def _open_again(slots: AdTable) -> AdTable:
    """A startd says `Requirements = false` while a slot changes hands or drains, and that would last for ever."""
    changes = {}
    for row in _rows(slots, 'member(State, {"Matched", "Preempting", "Drained"})'):
        slot = Ad(None, slots.row(row))
        if slot.entry("requirements") is False:
            parts = [name for name in ("START", "WithinResourceLimits") if name in slot]
            changes[row] = {"Requirements": parse(" && ".join(parts) or "true")}
    return slots.with_changes(changes)


def _job_of(slot: Ad, copied: list[str]) -> Ad:
    user = slot.text("RemoteOwner") or slot.text("RemoteUser") or "nobody"
    job = Ad({name: entry for name in copied if (entry := slot.entry(name.lower())) is not None})
    job.parent = _USUAL_JOB
    job.set(Owner=user.partition("@")[0], JobUniverse=5)
    if "@" in user:
        job.set(User=user)
    # A slot names the submitter, who is charged, in the first of these that it has.
    charged = (slot.text("AccountingGroup") or slot.text("RemoteUser") or user).partition("@")[0]
    if charged != job.text("Owner"):
        job.set(AccountingGroup=charged)
    if limits := slot.text("ConcurrencyLimits"):
        job.set(ConcurrencyLimits=limits)
    sized = ("Cpus", "Memory", "Disk", "GPUs") if slot.value("DynamicSlot") is True else ("Cpus", "Memory")
    job.set(**{f"Request{name}": slot.integer(name) for name in sized if slot.integer(name) > 0})
    return job
