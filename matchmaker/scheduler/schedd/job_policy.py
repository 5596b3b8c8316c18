"""A job's periodic and on-exit policy, and the pool's own. The first rule that fires wins."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from classad.model import Expr, Ref
from classad.syntax import parse, unparse
from matchmaker.config import Config
from matchmaker.scheduler.model.ad import Ad, as_tree
from matchmaker.scheduler.model.clock import PolicyEvaluator
from matchmaker.scheduler.model.job import Change, HoldCode, Job, Status

_ACTIVE = (Status.RUNNING, Status.SUSPENDED)
_WALL_CLOCK = parse("EarlierWallClockTime + time() - JobCurrentStartDate")
_LIMITS = (
    ("AllowedJobDuration", "job", HoldCode.JobDurationExceeded),
    ("AllowedExecuteDuration", "execute", HoldCode.JobExecuteExceeded),
)
_PERIODIC_KEYS = (
    "periodichold",
    "periodicrelease",
    "periodicremove",
    "periodicvacate",
    "timerremove",
    "allowedjobduration",
    "allowedexecuteduration",
)


class Verdict(NamedTuple):
    change: Change
    reason: str
    code: int = 0
    subcode: int = 0


class _Rule(NamedTuple):
    change: Change
    name: str
    test: Expr | None  # None: the job's attribute of that name
    reason: Expr | None
    subcode: Expr | None


def _job_rule(change: Change, name: str) -> _Rule:
    return _Rule(change, name, None, Ref(name + "Reason"), Ref(name + "SubCode"))


def _system_rules(change: Change, config: Config) -> Iterator[_Rule]:
    plain = f"SYSTEM_PERIODIC_{change.name}"
    for knob in [*(f"{plain}_{name}" for name in config.strings(plain + "_NAMES")), plain]:
        if (test := config.expression(knob)) is not None:
            reason, subcode = config.expression(knob + "_REASON"), config.expression(knob + "_SUBCODE")
            yield _Rule(change, knob, test, reason, subcode)


class JobPolicy:
    def __init__(self, config: Config, probe: PolicyEvaluator) -> None:
        self.probe = probe
        self.max_releases = int(config.number("SYSTEM_MAX_RELEASES", -1))
        self._hold, self._release, self._remove = (
            [_job_rule(change, "Periodic" + change.name.title()), *_system_rules(change, config)]
            for change in (Change.HOLD, Change.RELEASE, Change.REMOVE)
        )
        self._vacate = [_job_rule(Change.VACATE, "PeriodicVacate")]
        self._exit_hold = [_job_rule(Change.HOLD, "OnExitHold")]
        self._has_system_rules = len(self._hold + self._release + self._remove) > 3

    def applies_to(self, job: Job) -> bool:
        """False if `periodic` can never have a verdict on this job."""
        if self._has_system_rules:
            return True
        return any((entry := job.entry(key)) is not None and entry is not False for key in _PERIODIC_KEYS)

    def periodic(self, job: Job, *, at_exit: bool = False) -> Verdict | None:
        if job.status is Status.REMOVED:
            return None
        verdict = None
        if job.status in _ACTIVE:
            if not at_exit:  # policy sees the present run in the wall-clock time, as under a shadow
                earlier = job.number("RemoteWallClockTime")
                job = Job(
                    job.id, Ad({"RemoteWallClockTime": _WALL_CLOCK, "EarlierWallClockTime": earlier}, job)
                )
            verdict = self._overrun(job) or (None if at_exit else self._first(self._vacate, job))
        verdict = verdict or self._timer(job)
        if job.status not in (Status.HELD, Status.COMPLETED):
            verdict = verdict or self._first(self._hold, job)
        elif job.status is Status.HELD and self._may_release(job):
            verdict = verdict or self._first(self._release, job)
        return verdict or self._first(self._remove, job)

    def at_exit(self, job: Job) -> Verdict:
        """HOLD, EVICT (run it again) or EXIT (it is done)."""
        verdict = self.periodic(job, at_exit=True) if self.applies_to(job) else None
        verdict = verdict or self._first(self._exit_hold, job)
        if verdict is not None:
            return verdict if verdict.change is Change.HOLD else Verdict(Change.EXIT, verdict.reason)
        done = self.probe.number(job.entry("onexitremove"), job)
        return Verdict(Change.EVICT if done is not None and int(done) == 0 else Change.EXIT, "")

    def may_be_released(self, job: Job) -> bool:
        has_rule = len(self._release) > 1 or job.entry("periodicrelease") not in (None, False)
        return job.status is Status.HELD and has_rule and self._may_release(job)

    def _may_release(self, job: Job) -> bool:
        if job.integer("HoldReasonCode") == HoldCode.UserRequest:
            return False
        return self.max_releases < 0 or job.integer("NumHolds") < self.max_releases

    def _overrun(self, job: Job) -> Verdict | None:
        for name, kind, code in _LIMITS:
            limit = self.probe.number(job.entry(name.lower()), job)
            if limit is not None and self.probe.now() - job.integer("JobCurrentStartDate") >= limit:
                reason = f"The job exceeded allowed {kind} duration of {int(limit)} seconds"
                return Verdict(Change.HOLD, reason, code)
        return None

    def _timer(self, job: Job) -> Verdict | None:
        deadline = self.probe.number(job.entry("timerremove"), job)
        if deadline is not None and 0 <= deadline < self.probe.now():
            return Verdict(Change.REMOVE, f"The job attribute TimerRemove, {int(deadline)}, has passed")
        return None

    def _first(self, rules: list[_Rule], job: Job) -> Verdict | None:
        for rule in rules:
            test = job.entry(rule.name.lower()) if rule.test is None else rule.test
            if test is not None and int(self.probe.number(test, job) or 0):
                return self._verdict(rule, as_tree(test), job)
        return None

    def _verdict(self, rule: _Rule, test: Expr, job: Job) -> Verdict:
        system = rule.test is not None
        reason = self.probe.value(rule.reason, job)
        if type(reason) is not str or not reason:
            source = "system macro" if system else "job attribute"
            reason = f"The {source} {rule.name} expression '{unparse(test)}' evaluated to TRUE"
        code = HoldCode.SystemPolicy if system else HoldCode.JobPolicy
        return Verdict(rule.change, reason, code, int(self.probe.number(rule.subcode, job) or 0))
