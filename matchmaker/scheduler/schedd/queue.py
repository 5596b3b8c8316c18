"""Everything that can be done to a job. Commands, the daemon and the simulator all come through here."""

from __future__ import annotations

import os
import pwd
import re
import socket
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from classad.model import Expr, Literal, Record
from matchmaker.config import Config
from matchmaker.scheduler.model.ad import Ad, Entry
from matchmaker.scheduler.model.clock import PolicyEvaluator
from matchmaker.scheduler.model.errors import Refused
from matchmaker.scheduler.model.job import (
    GRID,
    PARALLEL,
    Cause,
    Change,
    Event,
    Exit,
    HoldCode,
    Job,
    JobId,
    Status,
)
from matchmaker.scheduler.schedd.job_policy import JobPolicy, Verdict

_HOLD_REASON = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_VACATE_REASON = ("VacateReason", "VacateReasonCode", "VacateReasonSubCode")
_HOLD_NAMES = {code.value: code.name for code in HoldCode}


# The queue's own bookkeeping: neither a submit file nor `set_attribute` may touch it.
RESERVED = frozenset(
    """clusterid procid globaljobid owner user qdate jobstatus lastjobstatus jobstatusonrelease jobuniverse
    managed vacaterequested vacatereasoncode remotehosts
    gridresource gridjobid gridjobname gridjobstatus gridstage griderror
    griderrorcount gridresourceunavailabletime""".split()
)


@cache
def current_user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container that runs under a number with no name
        return f"uid{os.getuid()}"


def explicit(config: Config, knob: str) -> str | None:
    """A knob's value if the config itself sets it."""
    return config.get(knob) if config.origin(knob) else None


def host_name(config: Config) -> str:
    return explicit(config, "FULL_HOSTNAME") or socket.gethostname()


def uid_domain(config: Config) -> str:
    return explicit(config, "UID_DOMAIN") or host_name(config)


@lru_cache(maxsize=256)
def _counted(counts: Entry | None, name: str) -> Expr:
    """A record of counts, with one more under this name."""
    fields = dict(zip(counts.names, counts.values, strict=True)) if isinstance(counts, Record) else {}
    old = fields.get(name)
    fields[name] = Literal(old.value + 1 if isinstance(old, Literal) and type(old.value) is int else 1)
    return Record(tuple(fields), tuple(fields.values()))


class Queue:
    """Applies transitions to jobs that the caller holds, and gathers what has to be stored.

    A method that raises `Refused` has changed nothing.
    """

    def __init__(self, config: Config, probe: PolicyEvaluator, next_id: Callable[[str], int]) -> None:
        self.clock = probe.clock
        self.policy = JobPolicy(config, probe)
        self.host, self.domain = host_name(config), uid_domain(config)
        self.changed: dict[JobId, Job] = {}
        self.clusters: dict[int, Ad] = {}
        self.events: list[Event] = []
        self._next_id = next_id

    @property
    def dedicated_scheduler(self) -> str:
        return f"DedicatedScheduler@{self.host}"

    def new_cluster_id(self) -> int:
        return self._next_id("cluster")

    def submit(self, cluster: int, shared: Ad, procs: Iterable[Ad]) -> list[Job]:
        """Add a cluster. The queue takes over the ads, and fills in what they leave out."""
        ads = list(procs)
        self._complete(cluster, shared, len(ads))
        now = shared.integer("QDate")
        jobs = []
        for proc, ad in enumerate(ads):
            ad.parent = shared
            ad.set(ProcId=proc, GlobalJobId=f"{self.host}#{cluster}.{proc}#{now}")
            if ad.own.get("owner") and not ad.own.get("user"):
                ad.set(User=f"{ad.text('Owner')}@{self.domain}")
            jobs.append(Job(JobId(cluster, proc), ad))
        self.clusters[cluster] = shared
        for job in jobs:
            self.record(job, "SUBMIT", host=self.host)
            if job.status is Status.HELD:
                self._record_hold(job)
            self.changed[job.id] = job
        return jobs

    def _complete(self, cluster: int, shared: Ad, size: int) -> None:
        now = int(self.clock.now)
        defaults: dict[str, Entry] = {
            "JobStatus": 1,
            "TotalSubmitProcs": size,
            "QDate": now,
            "EnteredCurrentStatus": now,
            "User": f"{shared.text('Owner', 'nobody')}@{self.domain}",
        }
        if shared.integer("JobUniverse") == PARALLEL:
            if size > 1:
                raise Refused("a parallel cluster holds one job: use one `queue` and set machine_count")
            defaults["Scheduler"] = self.dedicated_scheduler
        shared.set(
            ClusterId=cluster, **{name: entry for name, entry in defaults.items() if name not in shared}
        )

    def set_attribute(self, job: Job, name: str, entry: Entry) -> None:
        if not re.fullmatch(r"[A-Za-z_]\w{0,255}", name, re.ASCII):
            raise Refused(f"cannot have an attribute named {name[:40]!r}")
        if name.lower() in RESERVED:
            raise Refused(f"has a {name} that only the queue may set")
        if job.gone:
            raise Refused("has left the queue")
        job.put(name, entry)
        self.touch(job)

    def hold(self, job: Job, reason: str, code: int = HoldCode.UserRequest, subcode: int = 0) -> None:
        by_user = HoldCode.UserRequest
        if job.status is Status.HELD and (code != by_user or job.integer("HoldReasonCode") == by_user):
            raise Refused("is already held")
        self._move(job, Change.HOLD)
        counts = _counted(job.entry("numholdsbyreason"), _HOLD_NAMES.get(code) or f"Code{code}")
        job.set(HoldReason=reason, HoldReasonCode=int(code), HoldReasonSubCode=subcode)
        job.set(NumHolds=job.integer("NumHolds") + 1, NumHoldsByReason=counts)
        job.retire("ReleaseReason")
        self.record(job, "HELD", reason=reason, code=int(code), subcode=subcode)

    def _record_hold(self, job: Job) -> None:
        code, subcode = job.integer("HoldReasonCode"), job.integer("HoldReasonSubCode")
        self.record(job, "HELD", reason=job.text("HoldReason"), code=code, subcode=subcode)

    def release(self, job: Job, reason: str) -> None:
        if 0 <= self.policy.max_releases < job.integer("NumHolds") and job.status is Status.HELD:
            raise Refused(f"has been held more than SYSTEM_MAX_RELEASES = {self.policy.max_releases} times")
        self._move(job, Change.RELEASE)
        job.set(ReleaseReason=reason)
        job.retire(*_HOLD_REASON)
        self.record(job, "RELEASED", reason=reason)

    def remove(self, job: Job, reason: str) -> None:
        self._move(job, Change.REMOVE)
        job.set(RemoveReason=reason)
        job.retire(*_HOLD_REASON)
        self.touch(job)

    def force_remove(self, job: Job, reason: str) -> None:
        """Drop a removed job without waiting for its run, or a remote system, to let go of it."""
        self._move(job, Change.FORCE_REMOVE)
        if job.text("Managed") == "External":
            reason += "; remote state unknown"
        job.set(RemoveReason=reason, LeaveJobInQueue=False)
        self._archive(job)

    def vacate(self, job: Job, *, fast: bool = False, reason: str = "", cause: Cause = Cause.VACATED) -> None:
        """Ask for the run to be stopped. The job is Running until it has been."""
        if job.universe == GRID:
            raise Refused("runs on a remote system, so cannot be vacated")
        self._move(job, Change.VACATE)
        job.set(VacateRequested="fast" if fast else "soft", VacateReasonCode=int(cause))
        job.set(VacateReason=reason or "The job was vacated by a command")

    def apply(self, job: Job, verdict: Verdict) -> None:
        if verdict.change is Change.HOLD:
            self.hold(job, verdict.reason, verdict.code, verdict.subcode)
        elif verdict.change is Change.RELEASE:
            self.release(job, verdict.reason)
        elif verdict.change is Change.REMOVE:
            self.remove(job, verdict.reason)
        elif job.status is Status.RUNNING and "VacateRequested" not in job and job.universe != GRID:
            self.vacate(job, reason=verdict.reason, cause=Cause.JOB_POLICY)

    def start(self, job: Job, host: str, *, started: float | None = None, **details: Any) -> str:
        """Begin a run, and return its id. `started` dates a run that began before this queue knew it."""
        if job.run is not None:
            raise Refused("has a run that has not ended")
        self._move(job, Change.START)
        started = self.clock.now if started is None else started
        for counter in ("NumShadowStarts", "JobRunCount", "NumJobStarts"):
            job.add(counter)
        job.run = f"{job.id}-{self._next_id('run')}"
        if "JobStartDate" in job:
            job.set(JobLastStartDate=job.integer("JobCurrentStartDate"))
        else:
            job.set(JobStartDate=int(started))
        job.set(ShadowBday=int(started), JobCurrentStartDate=int(started), RemoteHost=host)
        job.set(CurrentHosts=job.integer("MaxHosts", 1))
        job.delete(*_VACATE_REASON)
        self.record(
            job, "EXECUTE", **{"host": self.host, "slot": host, **details}, run=job.run, started=started
        )
        return job.run

    def suspend(self, job: Job) -> None:
        self._move(job, Change.SUSPEND)
        job.add("TotalSuspensions")
        job.set(LastSuspensionTime=int(self.clock.now))
        self.record(job, "SUSPENDED", processes=1)

    def resume(self, job: Job) -> None:
        self._move(job, Change.RESUME)
        self.record(job, "UNSUSPENDED")

    def finish(
        self, job: Job, run: str, outcome: Exit, *, ended: float | None = None, **details: Any
    ) -> None:
        """The run's process ended by itself, and the job's policy says what follows."""
        if job.run != run or job.gone:
            return
        job.set(ExitBySignal=outcome.signal is not None)
        if outcome.signal is None:
            job.set(ExitCode=outcome.code or 0)
            job.delete("ExitSignal")
        else:
            job.set(ExitSignal=outcome.signal)
            job.delete("ExitCode")
        job.set(RemoteUserCpu=outcome.user_cpu, RemoteSysCpu=outcome.system_cpu)
        job.add("NumJobCompletions")
        ended = self._end_run(job, ended)
        settled = job.status in (Status.HELD, Status.REMOVED)
        verdict = Verdict(Change.EVICT, "") if settled else self.policy.at_exit(job)
        requeued = verdict.change is not Change.EXIT
        self.record(job, "TERMINATED", **outcome.details(), **details, run=run, requeued=requeued)
        if verdict.change is Change.HOLD:
            self.apply(job, verdict)
        else:
            self._move(job, verdict.change)
        if job.status is Status.COMPLETED:
            job.set(CompletionDate=int(ended))
        self.touch(job)

    def evict(
        self, job: Job, run: str, cause: Cause, reason: str, *, ended: float | None = None, **details: Any
    ) -> None:
        """The run was stopped, was lost, or never got going."""
        if job.run != run or job.gone:
            return
        self._end_run(job, ended)
        if job.status in (Status.RUNNING, Status.SUSPENDED):
            job.set(VacateReason=reason, VacateReasonCode=int(cause), VacateReasonSubCode=0)
            job.set(LastVacateTime=int(self.clock.now))
            job.add("NumVacates")
        self._move(job, Change.EVICT)
        self.record(job, "EVICTED", **details, run=run, reason=reason, code=int(cause))
        self.touch(job)

    def _end_run(self, job: Job, ended: float | None) -> float:
        ended = self.clock.now if ended is None else ended
        seconds = float(max(0, int(ended) - job.integer("JobCurrentStartDate")))
        job.add("RemoteWallClockTime", seconds)
        job.set(CurrentHosts=0, LastRemoteWallClockTime=seconds)
        job.retire("RemoteHost", "RemoteHosts")
        job.delete("ShadowBday", "VacateRequested")
        job.run = None
        return ended

    def touch(self, job: Job) -> None:
        """Have a changed job stored, in the history if it has finished and nothing keeps it here."""
        self.changed[job.id] = job
        if job.status in (Status.COMPLETED, Status.REMOVED) and self.may_leave(job):
            self._archive(job)

    def may_leave(self, job: Job) -> bool:
        """Of a job that has finished."""
        if job.run is not None or job.gone or job.text("Managed") == "External":
            return False
        return not self.policy.probe.holds(job.entry("leavejobinqueue"), job)

    def _archive(self, job: Job) -> None:
        job.gone = True
        if job.status is Status.REMOVED:
            self.record(job, "ABORTED", reason=job.text("RemoveReason"))

    def record(self, job: Job, kind: str, **details: Any) -> None:
        self.events.append(Event(self.clock.now, kind, job, details))

    def _move(self, job: Job, change: Change) -> None:
        if job.gone:
            raise Refused("has left the queue")
        status = job.status_after(change)
        self.changed[job.id] = job
        if status is job.status:
            return
        now = int(self.clock.now)
        if job.status is Status.SUSPENDED:
            job.add("CumulativeSuspensionTime", now - job.integer("LastSuspensionTime", now))
            job.set(LastSuspensionTime=0)
        job.set(LastJobStatus=int(job.status), JobStatus=int(status), EnteredCurrentStatus=now)
        job.status = status
