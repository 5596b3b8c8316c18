"""Putting a submit file's jobs into a snapshot, to see whether they would ever run in that pool."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Final, NamedTuple

import numpy as np

from classad import InputError
from classad.columnar import MISSING, AdTable, Column, ColumnValues
from classad.formats import FilePath
from classad.interpreter import evaluate
from classad.model import Attributes, Environment, Ref, as_finite_number, names_in
from matchmaker.scheduler.model import Ad, Status
from matchmaker.scheduler.submit.access_point import AccessPoint
from matchmaker.scheduler.submit.commands import JobAttrs
from matchmaker.scheduler.submit.submit_file import SubmitFile
from matchmaker.scheduler.submit.submitter import Submitter
from matchmaker.scheduler.submit.trial_commands import CRON_ATTRIBUTES
from matchmaker.snapshot import Snapshot

# What HTCondor gives to every new job, and our own scheduler has no use for.
_NEW_JOB: Final[JobAttrs] = {
    **dict.fromkeys(
        ("CommittedTime", "CommittedSlotTime", "CommittedSuspensionTime", "CumulativeSlotTime"), 0
    ),
    **dict.fromkeys(("NumCkpts", "ExitStatus", "JobSubmitMethod"), 0),
    **dict.fromkeys(("CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu"), 0.0),
}
_HOLD_ATTRIBUTES: Final = ("holdreason", "holdreasoncode")
_SIZES_OF_INPUT: Final = frozenset({"diskusage", "transferinputsizemb"})
_SECONDS_UNTIL_DUE: Final = 60


class TrialSubmission(NamedTuple):
    """A snapshot with one more cluster, that cluster's id such as `12` or `schedd#12`, and what we do not know."""

    snapshot: Snapshot
    cluster: str
    warnings: list[str]


def with_submit_file(snapshot: Snapshot, path: FilePath, owner: str | None = None) -> TrialSubmission:
    """Return the snapshot with a submit file's jobs idle in its busiest schedd, as if `owner` had just submitted.

    `owner` is a name such as `ann`, or `ann@example.org`. Nothing is written, and no command is run. As for
    condor_submit, the files that the submit file includes or takes items from are relative to the working directory.
    """
    access_point, source = AccessPoint(snapshot), SubmitFile.read(path)
    submitter = replace(Submitter.trial(access_point.config), now=snapshot.now)
    if owner is not None and not re.fullmatch(r'[^\s"@]+(@[^\s"@]+)?', owner):
        raise InputError(f"the owner must be a name such as ann or ann@example.org, not {owner!r}")
    owner, _, domain = (owner or submitter.owner).partition("@")
    shared, procs = source.build(access_point.next_cluster(), replace(submitter, owner=owner))
    trial = with_jobs(snapshot, access_point, shared, procs, f"{owner}@{domain or access_point.uid_domain}")
    return trial._replace(warnings=[*source.warnings, *trial.warnings])


def with_jobs(
    snapshot: Snapshot, access_point: AccessPoint, shared: Ad, procs: list[Ad], user: str
) -> TrialSubmission:
    """Return the snapshot with one more cluster, of jobs that have been made for this access point."""
    cluster, jobs = access_point.next_cluster(), _table_of(shared, procs)
    warnings = [*access_point.warnings(), *_doubts(jobs, access_point, snapshot)]
    jobs = _queued(jobs, access_point, cluster, user, snapshot.now)
    if deferred := _deferred_rows(jobs, snapshot.now):
        warnings.append("These jobs wait for their deferral_time. They are tried as if it had come.")
    due = {"DeferralTime": snapshot.now + _SECONDS_UNTIL_DUE}
    jobs = jobs.with_changes(dict.fromkeys([*_cron_rows(jobs), *deferred], due))
    name = f"{access_point.name}#{cluster}" if access_point.is_one_of_several else str(cluster)
    return TrialSubmission(replace(snapshot, jobs=snapshot.jobs.append(jobs)), name, warnings)


def _table_of(shared: Ad, procs: list[Ad]) -> AdTable:
    """Make a table of a cluster, with work for each job only where it differs from the `shared` ad."""
    changes: dict[int, dict[str, object]] = defaultdict(dict)
    for row, proc in enumerate(procs):
        for name, entry in proc.own.values():
            changes[row][name] = MISSING if entry is None else entry
    entries = Ad(_NEW_JOB).entries() | shared.entries()
    columns = {name: Column.constant(entry, len(procs)) for name, entry in entries.values()}
    return AdTable.from_columns(columns).with_changes(changes)


def _queued(jobs: AdTable, access_point: AccessPoint, cluster: int, user: str, now: int) -> AdTable:
    """Add what the schedd does. It has the last word on these attributes, whatever the file says."""
    count = len(jobs)
    same: JobAttrs = {
        "ClusterId": cluster,
        "Owner": user.partition("@")[0],
        "User": user,
        "JobStatus": int(Status.IDLE),
        "QDate": now,
        "EnteredCurrentStatus": now,
        "TotalSubmitProcs": count,
    }
    same |= {
        name: text for name in ("CondorVersion", "CondorPlatform") if (text := access_point.advertised(name))
    }
    columns: dict[str, ColumnValues] = {name: Column.constant(entry, count) for name, entry in same.items()}
    columns["ProcId"] = np.arange(count)
    if access_point.name:
        columns["GlobalJobId"] = [f"{access_point.name}#{cluster}.{proc}#{now}" for proc in range(count)]
    dropped = (*_HOLD_ATTRIBUTES, "globaljobid")
    return jobs.select(name for name in jobs.names if name.lower() not in dropped).with_columns(columns)


def _deferred_rows(jobs: AdTable, now: int) -> list[int]:
    """Return the jobs that wait for a fixed time. One such as `time() + 3600` never comes."""
    groups, distinct = jobs.group_by(["DeferralTime"])
    waits = [_waits_for_fixed_time(jobs.row(int(row)), now) for row in distinct]
    return list(map(int, np.flatnonzero(np.array(waits)[groups])))


def _waits_for_fixed_time(job: Attributes, now: int) -> bool:
    start, later = (evaluate(Ref("DeferralTime"), job, None, Environment(now=at)) for at in (now, now + 1))
    return start == later and (as_finite_number(start) or 0) > now + _SECONDS_UNTIL_DUE


def _cron_rows(jobs: AdTable) -> list[int]:
    has_schedule = np.any([jobs.present(name) for name in CRON_ATTRIBUTES], axis=0)
    return list(map(int, np.flatnonzero(has_schedule)))


def _doubts(jobs: AdTable, access_point: AccessPoint, snapshot: Snapshot) -> Iterator[str]:
    """Yield where these jobs are not quite as the real ones would be."""
    if (jobs.column("JobStatus").integers() == Status.HELD).any():
        yield "The file submits jobs on hold. They are tried as if they had been released."
    if _cron_rows(jobs):
        yield "We do not know the access point's time zone, so cron jobs are tried as if their next run were due."
    if _is_sized_by_input(jobs):
        yield "We do not know the size of the input files, so RequestDisk may be too small; set request_disk."
    modes, slots = set(jobs.column("ShouldTransferFiles").strings()), snapshot.slots
    needs_shared_files = "NO" in modes or (
        "IF_NEEDED" in modes and not slots.present("HasFileTransfer").all()
    )
    if needs_shared_files and (guess := access_point.guesses.get("FILESYSTEM_DOMAIN")):
        yield f"We do not know the access point's FileSystemDomain, and take it to be {guess}."


def _is_sized_by_input(jobs: AdTable) -> bool:
    """Whether some job's RequestDisk follows from the sizes of its files. A URL's size never counts."""
    _, distinct = jobs.group_by(["RequestDisk"])
    requests = filter(None, (jobs.row(int(row)).get("requestdisk") for row in distinct))
    if all(_SIZES_OF_INPUT.isdisjoint(names_in(request)) for request in requests):
        return False
    lists = filter(None, jobs.column("TransferInput").strings())
    return any("://" not in file for files in lists for file in files.split(","))
