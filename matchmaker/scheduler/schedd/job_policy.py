"""Evaluates a job's periodic and on-exit policy, and the pool's `SYSTEM_PERIODIC_*`. Nothing here changes a job."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from classad.interpreter import forecast
from classad.model import Expr, Ref, as_finite_number
from classad.syntax import parse, unparse
from matchmaker.config import Config
from matchmaker.scheduler.model import (
    ACTIVE_STATUSES,
    Ad,
    Entry,
    HoldCode,
    Job,
    JobAction,
    PolicyEvaluator,
    Status,
    VirtualClock,
    as_tree,
)

_WALL_CLOCK = parse("EarlierWallClockTime + time() - JobCurrentStartDate")
_DURATION_LIMITS = (
    ("AllowedJobDuration", "job", HoldCode.JobDurationExceeded),
    ("AllowedExecuteDuration", "execute", HoldCode.JobExecuteExceeded),
)
_PERIODIC_KEYS = frozenset(
    """periodichold periodicrelease periodicremove periodicvacate timerremove
    allowedjobduration allowedexecuteduration""".split()
)
_RULE_KEYS = _PERIODIC_KEYS | {"onexithold"}


class Verdict(NamedTuple):
    """What a policy wants done to a job, and why. The codes are for a hold."""

    action: JobAction
    reason: str
    code: int = 0
    subcode: int = 0


class _Rule(NamedTuple):
    """One expression of policy. `name` is a knob's, or a job attribute's if `test` is None."""

    action: JobAction
    name: str
    test: Expr | None
    reason: Expr | None
    subcode: Expr | None


def _job_rule(action: JobAction, name: str) -> _Rule:
    return _Rule(action, name, None, Ref(name + "Reason"), Ref(name + "SubCode"))


_VACATE = [_job_rule(JobAction.VACATE, "PeriodicVacate")]
_EXIT_HOLD = [_job_rule(JobAction.HOLD, "OnExitHold")]


def _system_rules(action: JobAction, config: Config) -> Iterator[_Rule]:
    """Yield the pool's rules for an action: those that its `_NAMES` knob lists, and then the plain one."""
    plain = f"SYSTEM_PERIODIC_{action.name}"
    for knob in [*(f"{plain}_{name}" for name in config.strings(plain + "_NAMES")), plain]:
        if (test := config.expression(knob)) is not None:
            reason, subcode = config.expression(knob + "_REASON"), config.expression(knob + "_SUBCODE")
            yield _Rule(action, knob, test, reason, subcode)


class JobPolicy:
    """The rules that can hold, release, remove or vacate a job, in HTCondor's order. The first that fires wins."""

    def __init__(self, config: Config, evaluator: PolicyEvaluator) -> None:
        self._evaluator = evaluator
        self.max_releases = config.integer("SYSTEM_MAX_RELEASES")
        system_hold, system_release, system_remove = (
            list(_system_rules(action, config))
            for action in (JobAction.HOLD, JobAction.RELEASE, JobAction.REMOVE)
        )
        self._has_system_rules = bool(system_hold or system_release or system_remove)
        self._has_system_release = bool(system_release)
        self._remove = remove = [_job_rule(JobAction.REMOVE, "PeriodicRemove"), *system_remove]
        self._hold_or_remove = [_job_rule(JobAction.HOLD, "PeriodicHold"), *system_hold, *remove]
        self._release_or_remove = [_job_rule(JobAction.RELEASE, "PeriodicRelease"), *system_release, *remove]

    def applies_to(self, job: Job) -> bool:
        """Return whether `periodic` could ever have a verdict on this job, as its ad now is."""
        if self._has_system_rules:
            return True
        return job.may_have_any(_PERIODIC_KEYS) and any(
            (entry := job.entry(key)) is not None and entry is not False for key in _PERIODIC_KEYS
        )

    def periodic(self, job: Job) -> tuple[Verdict | None, float]:
        """Return the verdict of the first periodic rule that fires. If none does, return when one first could."""
        ad: Ad = job
        if job.status in ACTIVE_STATUSES:
            # Policy sees the present run in the wall-clock time, as under a shadow.
            earlier = job.number("RemoteWallClockTime")
            ad = Ad({"RemoteWallClockTime": _WALL_CLOCK, "EarlierWallClockTime": earlier}, job)
        look = _ForeseeingLook(job, ad, self._evaluator)
        return self._periodic_verdict(job, look, _VACATE), look.until

    def _periodic_verdict(self, job: Job, look: _Look, while_running: list[_Rule]) -> Verdict | None:
        if job.status is Status.REMOVED:
            return None
        verdict = None
        if look.has_own_rules:
            if job.status in ACTIVE_STATUSES:
                verdict = look.check_duration() or look.first_to_fire(while_running)
            verdict = verdict or look.check_timer_remove()
        return verdict or look.first_to_fire(self._rules_for(job))

    def _rules_for(self, job: Job) -> list[_Rule]:
        """Return the rules that could hold, release or remove the job in its present status."""
        if job.status is Status.HELD:
            return self._release_or_remove if self._allows_release(job) else self._remove
        return self._remove if job.status is Status.COMPLETED else self._hold_or_remove

    def at_exit(self, job: Job, ended: float) -> Verdict:
        """Return what becomes of a job that has exited: HOLD, EVICT (it runs again) or EXIT (it is done).

        It is judged at the time when it `ended`, so that a daemon that was away does not find it overdue.
        """
        is_late = int(ended) < int(self._evaluator.clock.now)
        evaluator = PolicyEvaluator(VirtualClock(ended)) if is_late else self._evaluator
        look = _Look(job, job, evaluator)
        verdict = self._periodic_verdict(job, look, while_running=[]) or look.first_to_fire(_EXIT_HOLD)
        if verdict is not None:
            return verdict if verdict.action is JobAction.HOLD else Verdict(JobAction.EXIT, verdict.reason)
        done = evaluator.number(job.entry("onexitremove"), job)
        return Verdict(JobAction.EVICT if done is not None and int(done) == 0 else JobAction.EXIT, "")

    def may_be_released(self, job: Job) -> bool:
        """Return whether the job is held, and has a rule that could release it."""
        has_rule = self._has_system_release or job.entry("periodicrelease") not in (None, False)
        return job.status is Status.HELD and has_rule and self._allows_release(job)

    def _allows_release(self, job: Job) -> bool:
        if job.integer("HoldReasonCode") == HoldCode.UserRequest:
            return False
        return self.max_releases < 0 or job.integer("NumHolds") < self.max_releases


class _Look:
    """One evaluation of a job's policy, in which the job appears as `ad`. No limit is reached before `until`."""

    __slots__ = ("_ad", "_evaluator", "_job", "has_own_rules", "until")

    def __init__(self, job: Job, ad: Ad, evaluator: PolicyEvaluator) -> None:
        self._job, self._ad, self._evaluator = job, ad, evaluator
        self.has_own_rules = job.may_have_any(_RULE_KEYS)
        self.until = math.inf

    def _number(self, entry: Entry | None) -> float | None:
        return self._evaluator.number(entry, self._ad)

    def check_duration(self) -> Verdict | None:
        for name, kind, code in _DURATION_LIMITS:
            if (limit := self._number(self._job.entry(name.lower()))) is not None:
                started = self._job.integer("JobCurrentStartDate")
                if code is HoldCode.JobExecuteExceeded:
                    if "JobCurrentStartTransferOutputDate" in self._job:
                        continue
                    started = max(started, self._job.integer("JobLastCheckpointTime"))
                if self._evaluator.now() - started >= limit:
                    reason = f"The job exceeded allowed {kind} duration of {int(limit)} seconds"
                    return Verdict(JobAction.HOLD, reason, code)
                self.until = min(self.until, math.floor(started + limit))
        return None

    def check_timer_remove(self) -> Verdict | None:
        deadline = self._number(self._job.entry("timerremove"))
        if deadline is not None and deadline >= 0:
            if deadline < self._evaluator.now():
                return Verdict(
                    JobAction.REMOVE, f"The job attribute TimerRemove, {int(deadline)}, has passed"
                )
            self.until = min(self.until, math.floor(deadline))
        return None

    def first_to_fire(self, rules: list[_Rule]) -> Verdict | None:
        for rule in rules:
            test = (
                self._job.entry(rule.name.lower()) if rule.test is None and self.has_own_rules else rule.test
            )
            # HTCondor truncates the value, so 0.5 does not fire.
            if test is not None and int(self._number(test) or 0):
                return self._verdict(rule, as_tree(test))
        return None

    def _verdict(self, rule: _Rule, test: Expr) -> Verdict:
        is_system = rule.test is not None
        reason = self._evaluator.value(rule.reason, self._ad)
        if type(reason) is not str or not reason:
            source = "system macro" if is_system else "job attribute"
            reason = f"The {source} {rule.name} expression '{unparse(test)}' evaluated to TRUE"
        code = HoldCode.SystemPolicy if is_system else HoldCode.JobPolicy
        return Verdict(rule.action, reason, code, int(self._number(rule.subcode) or 0))


class _ForeseeingLook(_Look):
    """A look before whose `until` no expression that it has evaluated will change its value, either."""

    __slots__ = ()

    def _number(self, entry: Entry | None) -> float | None:
        if not isinstance(entry, Expr):
            return as_finite_number(entry)
        now = int(self._evaluator.clock.now)
        if (found := forecast(entry, self._ad, None, now)) is None:
            self.until = now
            return super()._number(entry)
        self._evaluator.needs_polling |= found.reads_clock
        self.until = min(self.until, found.until)
        return as_finite_number(found.value)
