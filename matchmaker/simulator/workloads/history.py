"""Replays the jobs in what `condor_history -long` or `-json` prints."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from classad._support import MAX_DURATION
from classad.ads import ClassAd
from classad.columnar import AdTable, compile
from classad.formats import FilePath
from matchmaker.simulator.workloads.distributions import ObservedRunTimes
from matchmaker.simulator.workloads.workload import (
    TAKES_NO_SLOT,
    Arrival,
    Recorded,
    Workload,
    hours_of_trace,
    no_jobs_error,
    with_job_defaults,
)

# RemoteWallClockTime comes last because it includes the runs that the old policy evicted.
_RUN_TIME: Final = """
    (CommittedTime ?: 0) > 0 ? CommittedTime - (CommittedSuspensionTime ?: 0)
    : (LastRemoteWallClockTime ?: 0) > 0 ? LastRemoteWallClockTime
    : ((JobCurrentStartDate ?: 0) > 0 && (CompletionDate ?: 0) >= JobCurrentStartDate)
        ? CompletionDate - JobCurrentStartDate
    : RemoteWallClockTime"""
# As in a simulation, a wait is all the time that a job was on no slot.
_WAIT: Final = """
    (NumShadowStarts ?: NumJobStarts ?: 1) > 1 && (RemoteWallClockTime ?: 0) > 0
        ? ((CompletionDate ?: 0) > 0 ? CompletionDate : EnteredCurrentStatus) - QDate - RemoteWallClockTime
    : (JobStartDate ?: JobCurrentStartDate) - QDate"""
# A run that ends by itself and is tried again, as under max_retries, is no eviction. Nor is one that is removed.
_EVICTIONS: Final = "(NumJobStarts ?: 1) - max({1, (NumJobCompletions ?: 0) + (JobStatus == 3 ? 1 : 0)})"
_CLOCK_SLACK: Final = 60  # seconds by which a wait may come out below zero, as times are rounded
_WAS_HELD: Final = "(NumHolds ?: 0) > 0 || LastHoldReason isnt undefined"
_SKIPPED_IF: Final = {
    "still in the queue": "JobStatus != 3 && JobStatus != 4",
    "takes no slot (scheduler, local or grid universe)": TAKES_NO_SLOT,
    "parallel universe": "JobUniverse == 11",
    "no Owner": "!isString(Owner ?: User)",
    "no QDate": "(QDate > 0 && QDate < 1e11) =!= true",
    "removed before it ran": f"JobStatus == 3 && (({_RUN_TIME}) > 0) =!= true",
    "no run time": f"(({_RUN_TIME}) >= 0 && ({_RUN_TIME}) <= {MAX_DURATION}) =!= true",
}
# The attributes that a job's runs left in its ad, and the policy expressions that read them. The prefixes are
# narrow so that a user's own attribute, such as `NumThreads`, stays.
_LEFT_BY_PAST_RUNS: Final = re.compile(
    r"""(Cumulative|Committed|OnExit|Periodic|Vacate|Shadow|Recent) \w* | (Hold|Release|Remove)Reason\w*
    | Last(Hold|Release|Job|Match|Public|Claim|Rej|Remote|Suspension|Vacate|Ckpt|Checkpoint|Shadow|Exec)\w*
    | Num(Ckpts|Job|Restarts|SystemHolds|Shadow|Holds|Vacates|Pids|(In|Out)putTransfer)\w*
    | Remote(Hosts?|Pool|SlotID|SysCpu|UserCpu|WallClockTime) | Exit(Code|Status|BySignal|Signal|Reason)
    | Job(Status\w*|\w*Date|RunCount|FinishedHookDone|CurrentStart\w*|Disconnected\w*)
    | (Cluster|Proc|GlobalJob|AutoCluster)Id | AutoClusterAttrs | QDate | CompletionDate | EnteredCurrentStatus
    | (Memory|Cpus|GPUs)Usage | ResidentSetSize\w* | CurrentHosts | TotalSuspensions | MATCH_\w+ | MachineAttr\w+
    | TimerRemove | LeaveJobInQueue | DeferralTime | Allowed(Job|Execute)Duration | UserLog""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, kw_only=True)
class HistoryWorkload(Workload):
    """Finished jobs, in order of submission. The lists have an entry for each row of `jobs`."""

    jobs: AdTable
    times: list[int]
    run_times: list[int]
    recorded: list[Recorded | None]

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        for row, (time, run_time) in enumerate(zip(self.times, self.run_times, strict=True)):
            yield Arrival(time, with_job_defaults(self._ad(row)), run_time, recorded=self.recorded[row])

    def _ad(self, row: int) -> ClassAd:
        ad = self.jobs[row]
        if "Owner" not in ad:
            ad["Owner"] = str(ad.eval("User")).partition("@")[0]
        return ad


def read_history(path: FilePath, file: str) -> HistoryWorkload:
    """Read the ads at `path`, which messages call `file`."""
    jobs = AdTable.read(path)
    skipped = Counter[str]()
    for reason, condition in _SKIPPED_IF.items():
        unusable = compile(condition).evaluate(jobs).true
        skipped[reason] = int(unusable.sum())
        jobs = jobs.drop(unusable)
    # Of a job that is listed twice, the last record counts.
    names = compile("GlobalJobId").evaluate(jobs).datums
    rows = {name if type(name) is str else row: row for row, name in enumerate(names)}.values()
    skipped["listed twice"] = len(jobs) - len(rows)
    if not rows:
        raise no_jobs_error(file, +skipped)
    submitted, clusters, procs, run_times = (
        _integers(source, jobs) for source in ("QDate", "ClusterId", "ProcId", _RUN_TIME)
    )
    order = sorted(rows, key=lambda row: (submitted[row], clusters[row], procs[row]))
    jobs = jobs.take(order)
    times = [submitted[row] - submitted[order[0]] for row in order]
    run_times = [max(1, run_times[row]) for row in order]
    assumptions = [
        f"The {len(jobs):,} jobs of {file} arrive as they did, the first as the run begins. Each "
        "needs the time of its last run, takes no checkpoints, and has no periodic or on-exit policy of its own."
    ]
    if removed := int(compile("JobStatus == 3").evaluate(jobs).true.sum()):
        assumptions.append(f"{removed:,} of them were removed while they ran; here they finish in that time.")
    if held := int(compile(_WAS_HELD).evaluate(jobs).true.sum()):
        assumptions.append(f"{held:,} of them were held for a time, which their recorded waits include.")
    recorded = _recorded(jobs)
    starts = [time + (fate.wait if fate else 0) for time, fate in zip(times, recorded, strict=True)]
    return HistoryWorkload(
        recorded=recorded,
        began=submitted[order[0]],
        has_real_timing=True,
        jobs=jobs.select(name for name in jobs.names if not _LEFT_BY_PAST_RUNS.fullmatch(name)),
        records=len(jobs),
        times=times,
        run_times=run_times,
        run_time=ObservedRunTimes.of(run_times),
        hours=hours_of_trace(starts, run_times),
        assumptions=tuple(assumptions),
        skipped=dict(+skipped),
    )


def _recorded(jobs: AdTable) -> list[Recorded | None]:
    """Return what became of each job, or None if its ad does not tell when it started."""
    is_known = compile(f"({_WAIT}) > -{_CLOCK_SLACK}").evaluate(jobs).true.tolist()
    waits, evictions = (_integers(source, jobs) for source in (_WAIT, _EVICTIONS))
    return [
        Recorded(max(0, wait), max(0, count)) if known else None
        for known, wait, count in zip(is_known, waits, evictions, strict=True)
    ]


def _integers(source: str, jobs: AdTable) -> list[int]:
    """Return an expression's value for each job, or 0 where it is no number."""
    values: list[int] = compile(f"isError(int({source})) ? 0 : int({source}) ?: 0").evaluate(jobs).tolist()
    return values
