"""Turns a snapshot into the state in which a simulation starts: its slots, and its idle and running jobs."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Final, NamedTuple, Self

import numpy as np

from classad.ads import ClassAd
from classad.columnar import AdTable, compile
from matchmaker.config import startd_job_attrs
from matchmaker.machine import DrainRequest
from matchmaker.scheduler import HOME_SCHEDD, Ad, DecodedRows, Placement, as_entry
from matchmaker.simulator.initial_drains import InitialDrains
from matchmaker.simulator.workloads import TAKES_NO_SLOT, with_job_defaults
from matchmaker.snapshot import Snapshot, clock_error, running_job_rows

_VANILLA_UNIVERSE: Final = 5
_IS_PARALLEL: Final = "JobUniverse == 11"
_IS_CLAIMED: Final = '(State == "Claimed" || State == "Preempting") && PartitionableSlot =!= true'
_LEFT_OUT_IF: Final = {
    "take no slot (scheduler, local or grid universe)": TAKES_NO_SLOT,
    "are held": "JobStatus == 5",
    "have ended": "JobStatus == 3 || JobStatus == 4",
    "run on a slot that is not in the snapshot": "(JobStatus ?: 1) =!= 1",
}
_DEFAULT_JOB: Final = Ad.from_trees(with_job_defaults(ClassAd()).spelled_trees())
_SET_BY_THE_QUEUE: Final = frozenset(
    """clusterid procid globaljobid jobstatus remotehost remotehosts currenthosts shadowbday
    lastsuspensiontime""".split()
)


class InitialJob(NamedTuple):
    """A job of the snapshot. `ad` holds the attributes in which it differs from its cluster's ad.

    `name` seeds the job's run time, and is the same under every config. An idle job has no `placement`.
    """

    name: str
    ad: Ad
    placement: Placement | None


class InitialCluster(NamedTuple):
    """Jobs that are submitted together, and the ad that they share."""

    ad: Ad
    jobs: list[InitialJob]


@dataclass(frozen=True)
class InitialState:
    """What a simulation starts with.

    `clusters` are in the order of their ids, after the jobs made up from slots' ads. `domain` is the
    UID_DOMAIN for jobs that name none. `notes` tell the user where all this departs from the snapshot.
    """

    slots: AdTable
    clusters: deque[InitialCluster]
    drains: dict[str, DrainRequest]
    domain: str
    notes: list[str]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        placements, made_up = _running_jobs(snapshot)
        left_out = _jobs_left_out(snapshot.jobs, running=set(placements))
        queued = _queued_clusters(snapshot, placements, left_out=set().union(*left_out.values()))
        drains = InitialDrains.of(snapshot)
        return cls(
            slots=drains.slots,
            clusters=deque([*made_up, *queued]),
            drains=drains.requests,
            domain=_uid_domain(snapshot),
            notes=_notes(snapshot, len(made_up), left_out) + drains.notes,
        )


def _rows_where(table: AdTable, condition: str) -> list[int]:
    return np.flatnonzero(compile(condition).evaluate(table).true).tolist()


def _uid_domain(snapshot: Snapshot) -> str:
    """Return the UID_DOMAIN that the config sets, or else the commonest domain among the snapshot's users."""
    return snapshot.config.explicit("UID_DOMAIN") or snapshot.commonest_domain


def _running_jobs(snapshot: Snapshot) -> tuple[dict[int, Placement], list[InitialCluster]]:
    """Return the running jobs' placements by job row, and a made-up job for each busy slot that has no row."""
    job_rows = running_job_rows(snapshot)
    copied_attrs = startd_job_attrs(snapshot.config)
    placements: dict[int, Placement] = {}
    made_up = []
    shared_ads: dict[object, Ad] = {}
    slots = DecodedRows(snapshot.slots)
    for row in _rows_where(snapshot.slots, f'{_IS_CLAIMED} && Activity =!= "Idle"'):
        slot = Ad(None, slots.row(row))
        job_row = job_rows.get(row)
        if job_row is None or job_row in placements:
            job = InitialJob(slot.text("Name"), Ad(), _placement(slot, Ad(), snapshot.now))
            ad = _job_ad_from_slot(slot, copied_attrs)
            key = tuple((name, type(entry), entry) for name, entry in ad.own.values())
            made_up.append(InitialCluster(Ad(None, shared_ads.setdefault(key, ad)), [job]))
        else:
            placements[job_row] = _placement(slot, Ad(None, snapshot.jobs.row(job_row)), snapshot.now)
    return placements, made_up


def _placement(slot: Ad, job: Ad, now: int) -> Placement:
    error = clock_error(slot.integer("MyCurrentTime"), slot.integer("LastHeardFrom"), now)

    def time_of(name: str) -> int:
        return slot.integer(name) and slot.integer(name) - error

    started = (
        time_of("JobStart")
        or job.integer("JobCurrentStartDate")
        or time_of("EnteredCurrentActivity")
        or time_of("EnteredCurrentState")
        or now
    )
    elapsed = max(0, slot.integer("TotalJobRunTime", now - started))
    return Placement(
        slot=slot.text("Name"),
        elapsed=elapsed,
        claimed_at=time_of("EnteredCurrentState") or now - elapsed,
        rank=float(slot.number("CurrentRank")) if "CurrentRank" in slot else None,
        retirement_left=slot.integer("RetirementTimeRemaining"),
    )


def _job_ad_from_slot(slot: Ad, copied_attrs: list[str]) -> Ad:
    """Make up the ad of a slot's job, from the slot's user and size and the attributes copied from the job."""
    user = slot.text("RemoteOwner") or slot.text("RemoteUser") or "nobody"
    copied = {name: entry for name in copied_attrs if (entry := slot.entry(name.lower())) is not None}
    job = Ad(copied, _DEFAULT_JOB)
    job.set(Owner=user.partition("@")[0], JobUniverse=_VANILLA_UNIVERSE)
    if "@" in user:
        job.set(User=user)
    # A slot names the submitter, who is charged, in the first of these that it has.
    submitter = (slot.text("AccountingGroup") or slot.text("RemoteUser") or user).partition("@")[0]
    if submitter != job.text("Owner"):
        job.set(AccountingGroup=submitter)
    if limits := slot.text("ConcurrencyLimits"):
        job.set(ConcurrencyLimits=limits)
    resources = (
        ("Cpus", "Memory", "Disk", "GPUs") if slot.value("DynamicSlot") is True else ("Cpus", "Memory")
    )
    job.set(**{f"Request{name}": slot.integer(name) for name in resources if slot.integer(name) > 0})
    return job


def _jobs_left_out(jobs: AdTable, running: set[int]) -> dict[str, set[int]]:
    """Return the rows of the jobs that are not simulated, each under the first reason that applies to it."""
    by_reason: dict[str, set[int]] = {}
    for reason, condition in _LEFT_OUT_IF.items():
        by_reason[reason] = set(_rows_where(jobs, condition)).difference(running, *by_reason.values())
    return by_reason


def _queued_clusters(
    snapshot: Snapshot, placements: dict[int, Placement], left_out: set[int]
) -> list[InitialCluster]:
    """Group the snapshot's jobs into clusters. Each parallel job gets a cluster to itself."""
    ids = snapshot.job_ids
    parallel = set(_rows_where(snapshot.jobs, _IS_PARALLEL))
    clusters: dict[object, list[int]] = {}
    for row in ids.order.tolist():
        if row not in left_out:
            key = row if row in parallel else (ids.schedd.item(row), ids.cluster.item(row))
            clusters.setdefault(key, []).append(row)
    cluster_ads, job_ads = _split_ads(snapshot.jobs, list(clusters.values()))
    for row in parallel & placements.keys():  # its other nodes are made up, as jobs of their own
        cluster_ads[row].set(JobUniverse=_VANILLA_UNIVERSE, MinHosts=1, MaxHosts=1)
    if len(ids.schedds) > 1:
        for row, ad in cluster_ads.items():
            ad.set(**{HOME_SCHEDD: ids.schedds[ids.schedd[row]]})

    def job_at(row: int) -> InitialJob:
        return InitialJob(
            f"{ids.schedds[ids.schedd[row]]}#{ids.name(row)}", job_ads[row], placements.get(row)
        )

    return [InitialCluster(cluster_ads[rows[0]], [job_at(row) for row in rows]) for rows in clusters.values()]


def _split_ads(jobs: AdTable, clusters: list[list[int]]) -> tuple[dict[int, Ad], dict[int, Ad]]:
    """Return the ad of each cluster's first job, and for every job the attributes that differ from it, by row.

    The queue matches the jobs that share a cluster's ad once, rather than one by one.
    """
    cluster_ads = {rows[0]: Ad() for rows in clusters}
    job_ads = {row: Ad() for rows in clusters for row in rows}
    cluster_rows = np.array(list(cluster_ads), np.intp)
    job_rows = np.array(list(job_ads), np.intp)
    first_rows = np.array([rows[0] for rows in clusters for _ in rows], np.intp)  # one for each of `job_rows`
    for name in jobs.names:
        if (key := name.lower()) in _SET_BY_THE_QUEUE:
            continue
        column = jobs.column(name)
        for row, tree in zip(cluster_ads, column.take(cluster_rows).trees(), strict=True):
            if tree is not None:
                cluster_ads[row].own[key] = name, as_entry(tree)
        values = column.value_ids()
        differing = job_rows[values[job_rows] != values[first_rows]]
        for row, tree in zip(differing.tolist(), column.take(differing).trees(), strict=True):
            job_ads[row].own[key] = name, tree and as_entry(tree)  # None hides the cluster's attribute
    return cluster_ads, job_ads


def _notes(snapshot: Snapshot, made_up_jobs: int, left_out: dict[str, set[int]]) -> list[str]:
    notes = list(snapshot.warnings)
    if made_up_jobs:
        notes.append(
            f"Running jobs that are not in the snapshot were made up from their slots' ads: {made_up_jobs:,}. "
            "Each has its slot's user, size and CurrentRank, and none of the attributes that only the job's ad "
            "would give."
        )
    if rows := _rows_where(snapshot.slots, f'{_IS_CLAIMED} && Activity == "Idle"'):
        notes.append(f"Claimed slots that run nothing begin free: {len(rows):,}.")
    if rows := _rows_where(
        snapshot.slots, 'member(State, {"Owner", "Matched", "Drained", "Backfill"}) && Draining =!= true'
    ):
        notes.append(
            "Slots in the states Owner, Matched, Drained and Backfill begin free, unless their policy objects: "
            f"{len(rows):,}."
        )
    for reason, jobs in left_out.items():
        if jobs:
            notes.append(f"Jobs of the snapshot that {reason} are left out: {len(jobs):,}.")
    if (schedds := len(snapshot.job_ids.schedds)) > 1:
        notes.append(
            f"The jobs of each of {schedds:,} schedds are under its own limits and periodic rules. Jobs that arrive "
            f"go to the one with the most, {snapshot.job_ids.busiest_first()[0]}, and all have the pool's timers."
        )
    return notes
