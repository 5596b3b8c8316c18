"""Replays the jobs in what `condor_history -long` or `-json` prints."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from classad.ads import ClassAd
from classad.columnar import AdTable, compile
from classad.formats import FilePath
from matchmaker.simulator.workloads.distributions import MAX_RUN_TIME, ObservedRunTimes
from matchmaker.simulator.workloads.workload import (
    TAKES_NO_SLOT,
    Arrival,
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
_SKIPPED_IF: Final = {
    "still in the queue": "JobStatus != 3 && JobStatus != 4",
    "takes no slot (scheduler, local or grid universe)": TAKES_NO_SLOT,
    "parallel universe": "JobUniverse == 11",
    "no Owner": "!isString(Owner ?: User)",
    "no QDate": "(QDate > 0 && QDate < 1e11) =!= true",
    "removed before it ran": f"JobStatus == 3 && (({_RUN_TIME}) > 0) =!= true",
    "no run time": f"(({_RUN_TIME}) >= 0 && ({_RUN_TIME}) <= {MAX_RUN_TIME}) =!= true",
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
    """Finished jobs, in order of submission. `times` and `run_times` have an entry for each row of `jobs`."""

    jobs: AdTable
    times: list[int]
    run_times: list[int]

    def arrivals(self, seed: int) -> Iterator[Arrival]:
        for row, (time, run_time) in enumerate(zip(self.times, self.run_times, strict=True)):
            yield Arrival(time, with_job_defaults(self._ad(row)), run_time)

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
        compile(f"isError(int({source})) ? 0 : int({source}) ?: 0").evaluate(jobs).tolist()
        for source in ("QDate", "ClusterId", "ProcId", _RUN_TIME)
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
    return HistoryWorkload(
        jobs=jobs.select(name for name in jobs.names if not _LEFT_BY_PAST_RUNS.fullmatch(name)),
        records=len(jobs),
        times=times,
        run_times=run_times,
        run_time=ObservedRunTimes.of(run_times),
        hours=hours_of_trace(times, run_times),
        assumptions=tuple(assumptions),
        skipped=dict(+skipped),
    )
