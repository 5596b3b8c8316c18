"""All that can be done to a job. Commands, the daemon and the simulator all come through here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from classad.model import Expr, Literal, Record
from matchmaker.config import Config, host_name, uid_domain
from matchmaker.scheduler.model import (
    ACTIVE_STATUSES,
    FINAL_STATUSES,
    GRID,
    PARALLEL,
    RESERVED_ATTRIBUTES,
    Ad,
    Entry,
    Event,
    Exit,
    HoldCode,
    Job,
    JobAction,
    JobId,
    PolicyEvaluator,
    Refused,
    Status,
    VacateCode,
    VacateReason,
    dedicated_scheduler_name,
)
from matchmaker.scheduler.schedd.evict_transforms import transform_on_evict
from matchmaker.scheduler.schedd.job_policy import JobPolicy, Verdict
from matchmaker.scheduler.schedd.members import MemberSchedd, MemberSchedds

_HOLD_REASON = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_VACATE_REASON = ("VacateReason", "VacateReasonCode", "VacateReasonSubCode")
_HOLD_NAMES = {code.value: code.name for code in HoldCode}


@lru_cache(maxsize=256)
def _with_one_more(counts: Entry | None, name: str) -> Expr:
    """Return a record of counts, such as `NumHoldsByReason`, with the one of this name raised by 1."""
    fields = dict(zip(counts.names, counts.values, strict=True)) if isinstance(counts, Record) else {}
    old = fields.get(name)
    fields[name] = Literal(old.value + 1 if isinstance(old, Literal) and type(old.value) is int else 1)
    return Record(tuple(fields), tuple(fields.values()))


class JobQueue:
    """Changes the jobs that its caller holds, as `TRANSITIONS` allows, and gathers what then has to be stored.

    That is `changed_jobs`, the ads of `new_clusters`, and `events`. A method that raises `Refused` has changed
    nothing. `host` and `domain` go into the names of jobs and users; by default they are the config's.
    """

    def __init__(
        self,
        config: Config,
        evaluator: PolicyEvaluator,
        next_id: Callable[[str], int],
        *,
        host: str | None = None,
        domain: str | None = None,
        schedds: MemberSchedds | None = None,
    ) -> None:
        self.clock = evaluator.clock
        self._schedds = schedds or MemberSchedds(MemberSchedd("", config))
        self._policies = [JobPolicy(schedd.config, evaluator) for schedd in self._schedds]
        self.host = host or host_name(config)
        self.domain = uid_domain(config) if domain is None else domain
        self.changed_jobs: dict[JobId, Job] = {}
        self.new_clusters: dict[int, Ad] = {}
        self.events: list[Event] = []
        self._evaluator = evaluator
        self._next_id = next_id

    # What users and policy do to jobs

    def policy_of(self, job: Job) -> JobPolicy:
        return self._policies[self._schedds.index_of(job)]

    def new_cluster_id(self) -> int:
        return self._next_id("cluster")

    def user_of(self, ad: Ad) -> str:
        """Return the `User` of a cluster that names none."""
        return f"{ad.text('Owner', 'nobody')}@{self.domain}"

    def submit(self, cluster: int, shared: Ad, procs: Iterable[Ad]) -> list[Job]:
        """Add a cluster, given its shared ad and each job's own. The queue keeps the ads, and fills in their gaps."""
        ads = list(procs)
        self._fill_in_cluster_ad(cluster, shared, len(ads))
        now = shared.integer("QDate")
        jobs = []
        for proc, ad in enumerate(ads):
            ad.parent = shared
            ad.set(ProcId=proc, GlobalJobId=f"{self.host}#{cluster}.{proc}#{now}")
            if ad.own.get("owner") and not ad.own.get("user"):
                ad.set(User=f"{ad.text('Owner')}@{self.domain}")
            jobs.append(Job(JobId(cluster, proc), ad))
        self.new_clusters[cluster] = shared
        for job in jobs:
            self.record(job, "SUBMIT", host=self.host)
            if job.status is Status.HELD:
                self._record_hold(job)
            self.changed_jobs[job.id] = job
        return jobs

    def _fill_in_cluster_ad(self, cluster: int, shared: Ad, size: int) -> None:
        now = int(self.clock.now)
        defaults: dict[str, Entry] = {
            "JobStatus": int(Status.IDLE),
            "TotalSubmitProcs": size,
            "QDate": now,
            "EnteredCurrentStatus": now,
            "User": self.user_of(shared),
        }
        if shared.integer("JobUniverse") == PARALLEL:
            if size > 1:
                raise Refused("a parallel cluster holds one job: use one `queue` and set machine_count")
            defaults["Scheduler"] = dedicated_scheduler_name(self.host)
        shared.set(
            ClusterId=cluster, **{name: entry for name, entry in defaults.items() if name not in shared}
        )

    def set_attribute(self, job: Job, name: str, entry: Entry) -> None:
        if not re.fullmatch(r"[A-Za-z_]\w{0,255}", name, re.ASCII):
            raise Refused(f"cannot have an attribute named {name[:40]!r}")
        if name.lower() in RESERVED_ATTRIBUTES:
            raise Refused(f"has a {name} that only the queue may set")
        if job.gone:
            raise Refused("has left the queue")
        job.put(name, entry)
        self.mark_changed(job)

    def hold(self, job: Job, reason: str, code: int = HoldCode.UserRequest, subcode: int = 0) -> None:
        """Hold a job. Only a user may hold one again, and only if it was not a user who held it."""
        by_user = HoldCode.UserRequest
        if job.status is Status.HELD and (code != by_user or job.integer("HoldReasonCode") == by_user):
            raise Refused("is already held")
        self._transition(job, JobAction.HOLD)
        counts = _with_one_more(job.entry("numholdsbyreason"), _HOLD_NAMES.get(code) or f"Code{code}")
        job.set(HoldReason=reason, HoldReasonCode=int(code), HoldReasonSubCode=subcode)
        job.set(NumHolds=job.integer("NumHolds") + 1, NumHoldsByReason=counts)
        job.move_to_last("ReleaseReason")
        self.record(job, "HELD", reason=reason, code=int(code), subcode=subcode)

    def _record_hold(self, job: Job) -> None:
        code, subcode = job.integer("HoldReasonCode"), job.integer("HoldReasonSubCode")
        self.record(job, "HELD", reason=job.text("HoldReason"), code=code, subcode=subcode)

    def release(self, job: Job, reason: str) -> None:
        max_releases = self.policy_of(job).max_releases
        if 0 <= max_releases < job.integer("NumHolds") and job.status is Status.HELD:
            raise Refused(f"has been held more than SYSTEM_MAX_RELEASES = {max_releases} times")
        self._transition(job, JobAction.RELEASE)
        job.set(ReleaseReason=reason)
        job.move_to_last(*_HOLD_REASON)
        self.record(job, "RELEASED", reason=reason)

    def remove(self, job: Job, reason: str) -> None:
        self._transition(job, JobAction.REMOVE)
        job.set(RemoveReason=reason)
        job.move_to_last(*_HOLD_REASON)
        self.mark_changed(job)

    def force_remove(self, job: Job, reason: str) -> None:
        """Drop a removed job without waiting for its run, or a remote system, to let go of it."""
        self._transition(job, JobAction.FORCE_REMOVE)
        if job.text("Managed") == "External":
            reason += "; remote state unknown"
        job.set(RemoveReason=reason, LeaveJobInQueue=False)
        self._move_to_history(job)

    def vacate(
        self, job: Job, *, fast: bool = False, reason: str = "", code: VacateCode = VacateCode.VACATED
    ) -> None:
        """Ask for the job's run to be stopped. The job stays Running until the run has ended."""
        if job.universe == GRID:
            raise Refused("runs on a remote system, so cannot be vacated")
        self._transition(job, JobAction.VACATE)
        job.set(VacateRequested="fast" if fast else "soft", VacateReasonCode=int(code))
        job.set(VacateReason=reason or "The job was vacated by a command")

    def apply(self, job: Job, verdict: Verdict) -> None:
        """Do what the job's policy asks for."""
        if verdict.action is JobAction.HOLD:
            self.hold(job, verdict.reason, verdict.code, verdict.subcode)
        elif verdict.action is JobAction.RELEASE:
            self.release(job, verdict.reason)
        elif verdict.action is JobAction.REMOVE:
            self.remove(job, verdict.reason)
        elif job.status is Status.RUNNING and "VacateRequested" not in job and job.universe != GRID:
            self.vacate(job, reason=verdict.reason, code=VacateCode.JOB_POLICY)

    # What a run does to its job. The `details` are added to the event in the job's log.

    def start(self, job: Job, host: str, *, started: float | None = None, **details: Any) -> str:
        """Begin a run, and return its id. `started` dates a run that began before this queue knew it."""
        if job.run is not None:
            raise Refused("has a run that has not ended")
        self._transition(job, JobAction.START)
        started = self.clock.now if started is None else started
        for counter in ("NumShadowStarts", "JobRunCount", "NumJobStarts"):
            job.add(counter)
        job.run = f"{job.id}-{self._next_id('run')}"
        if "JobStartDate" in job:
            job.set(JobLastStartDate=job.integer("JobCurrentStartDate"))
        else:
            job.set(JobStartDate=int(started))
        job.set(ShadowBday=int(started), JobCurrentStartDate=int(started), RemoteHost=host)
        job.set(JobCurrentStartExecutingDate=int(started), CurrentHosts=job.integer("MaxHosts", 1))
        job.delete(*_VACATE_REASON, "JobCurrentStartTransferOutputDate")
        self.record(
            job, "EXECUTE", **{"host": self.host, "slot": host, **details}, run=job.run, started=started
        )
        return job.run

    def suspend(self, job: Job) -> None:
        self._transition(job, JobAction.SUSPEND)
        job.add("TotalSuspensions")
        job.set(LastSuspensionTime=int(self.clock.now))
        self.record(job, "SUSPENDED", processes=1)

    def resume(self, job: Job) -> None:
        self._transition(job, JobAction.RESUME)
        self.record(job, "UNSUSPENDED")

    def finish(self, job: Job, run: str, exit: Exit, *, ended: float | None = None, **details: Any) -> None:
        """End a run whose process exited by itself. The job's policy then completes, holds or requeues it."""
        if job.run != run or job.gone:
            return
        job.set(ExitBySignal=exit.signal is not None)
        if exit.signal is None:
            job.set(ExitCode=exit.code or 0)
            job.delete("ExitSignal")
        else:
            job.set(ExitSignal=exit.signal)
            job.delete("ExitCode")
        job.set(RemoteUserCpu=exit.user_cpu, RemoteSysCpu=exit.system_cpu)
        job.add("NumJobCompletions")
        ended = self._end_run(job, ended)
        keeps_status = job.status in (Status.HELD, Status.REMOVED)
        verdict = Verdict(JobAction.EVICT, "") if keeps_status else self.policy_of(job).at_exit(job, ended)
        requeued = verdict.action is not JobAction.EXIT
        self.record(job, "TERMINATED", **exit.details(), **details, run=run, requeued=requeued)
        if verdict.action is JobAction.HOLD:
            self.apply(job, verdict)
        else:
            self._transition(job, verdict.action)
        if job.status is Status.COMPLETED:
            job.set(CompletionDate=int(ended))
        self.mark_changed(job)

    def evict(
        self,
        job: Job,
        run: str,
        reason: VacateReason,
        *,
        ended: float | None = None,
        has_started: bool = True,
    ) -> None:
        """End a run that was stopped, was lost, or could not start.

        A job that was running is idle again, or is held if the reason has a hold code and the job has no larger
        request to retry with.
        """
        if job.run != run or job.gone:
            return
        self._end_run(job, ended)
        if not has_started:
            job.add("NumJobStarts", -1)
        self.record(job, "EVICTED", **reason.details, run=run, reason=reason.text, code=int(reason.code))
        if job.status in ACTIVE_STATUSES:
            job.set(VacateReason=reason.text, VacateReasonCode=int(reason.hold_code or reason.code))
            job.set(VacateReasonSubCode=reason.hold_subcode, LastVacateTime=int(self.clock.now))
            job.add("NumVacates")
            if reason.hold_code is not None and not transform_on_evict(job, self._evaluator):
                self.hold(job, reason.text, reason.hold_code, reason.hold_subcode)
        self._transition(job, JobAction.EVICT)
        self.mark_changed(job)

    def _end_run(self, job: Job, ended: float | None) -> float:
        """Update the attributes that every run's end changes, and return the time of that end."""
        ended = self.clock.now if ended is None else ended
        seconds = float(max(0, int(ended) - job.integer("JobCurrentStartDate")))
        job.add("RemoteWallClockTime", seconds)
        job.set(CurrentHosts=0, LastRemoteWallClockTime=seconds)
        job.move_to_last("RemoteHost", "RemoteHosts")
        job.delete("ShadowBday", "VacateRequested")
        job.run = None
        return ended

    # Bookkeeping

    def pop_changed_jobs(self) -> dict[JobId, Job]:
        jobs, self.changed_jobs = self.changed_jobs, {}
        return jobs

    def pop_new_clusters(self) -> dict[int, Ad]:
        clusters, self.new_clusters = self.new_clusters, {}
        return clusters

    def pop_events(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def mark_changed(self, job: Job) -> None:
        """Have a job stored. If it has finished and nothing keeps it in the queue, it goes to the history."""
        self.changed_jobs[job.id] = job
        if job.status in FINAL_STATUSES and self.may_leave(job):
            self._move_to_history(job)

    def may_leave(self, job: Job) -> bool:
        """Return whether a completed or removed job may go to the history now."""
        if job.run is not None or job.gone or job.text("Managed") == "External":
            return False
        return not self._evaluator.holds(job.entry("leavejobinqueue"), job)

    def _move_to_history(self, job: Job) -> None:
        job.gone = True
        if job.status is Status.REMOVED:
            self.record(job, "ABORTED", reason=job.text("RemoveReason"))

    def record(self, job: Job, kind: str, **details: Any) -> None:
        """Add an event to the job's log."""
        self.events.append(Event(self.clock.now, kind, job, details))

    def _transition(self, job: Job, action: JobAction) -> None:
        if job.gone:
            raise Refused("has left the queue")
        status = job.status_after(action)
        self.changed_jobs[job.id] = job
        if status is job.status:
            return
        now = int(self.clock.now)
        if job.status is Status.SUSPENDED:
            job.add("CumulativeSuspensionTime", now - job.integer("LastSuspensionTime", now))
            job.set(LastSuspensionTime=0)
        job.set(LastJobStatus=int(job.status), JobStatus=int(status), EnteredCurrentStatus=now)
        job.status = status
