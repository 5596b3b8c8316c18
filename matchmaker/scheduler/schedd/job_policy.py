"""Evaluates a job's periodic and on-exit policy, and the pool's `SYSTEM_PERIODIC_*`. Nothing here changes a job."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from classad.interpreter import steady_until
from classad.model import Expr, Ref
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

    def test_of(self, job: Job) -> Entry | None:
        return job.entry(self.name.lower()) if self.test is None else self.test


def _job_rule(action: JobAction, name: str) -> _Rule:
    return _Rule(action, name, None, Ref(name + "Reason"), Ref(name + "SubCode"))


def _system_rules(action: JobAction, config: Config) -> Iterator[_Rule]:
    """Yield the pool's rules for an action: those that its `_NAMES` knob lists, and then the plain one."""
    plain = f"SYSTEM_PERIODIC_{action.name}"
    for knob in [*(f"{plain}_{name}" for name in config.strings(plain + "_NAMES")), plain]:
        if (test := config.expression(knob)) is not None:
            reason, subcode = config.expression(knob + "_REASON"), config.expression(knob + "_SUBCODE")
            yield _Rule(action, knob, test, reason, subcode)


def _as_policy_sees(job: Job) -> Ad:
    """Return the job's ad with any present run counted in its wall-clock time, as under a shadow."""
    if job.status not in ACTIVE_STATUSES:
        return job
    earlier = job.number("RemoteWallClockTime")
    return Ad({"RemoteWallClockTime": _WALL_CLOCK, "EarlierWallClockTime": earlier}, job)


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
        self._vacate = [_job_rule(JobAction.VACATE, "PeriodicVacate")]
        self._exit_hold = [_job_rule(JobAction.HOLD, "OnExitHold")]

    def applies_to(self, job: Job) -> bool:
        """Return whether `periodic` could ever have a verdict on this job, as its ad now is."""
        if self._has_system_rules:
            return True
        return job.may_have_any(_PERIODIC_KEYS) and any(
            (entry := job.entry(key)) is not None and entry is not False for key in _PERIODIC_KEYS
        )

    def periodic(self, job: Job, *, at_exit: bool = False) -> Verdict | None:
        """Return the verdict of the first periodic rule that fires, if any does."""
        if job.status is Status.REMOVED:
            return None
        ad, rules = job if at_exit else _as_policy_sees(job), self._rules_for(job)
        verdict = None
        if job.may_have_any(_PERIODIC_KEYS):
            if job.status in ACTIVE_STATUSES:
                verdict = self._check_duration(job, ad)
                verdict = verdict or (None if at_exit else self._first_to_fire(self._vacate, job, ad))
            verdict = verdict or self._check_timer_remove(job, ad)
        return verdict or self._first_to_fire(rules, job, ad)

    def quiet_until(self, job: Job, now: int) -> float:
        """Return the first second at which `periodic` could have a verdict, if it has none `now` and the job stays."""
        if job.status is Status.REMOVED:
            return math.inf
        ad, tests = _as_policy_sees(job), [rule.test_of(job) for rule in self._rules_for(job)]
        until = math.inf
        if job.may_have_any(_PERIODIC_KEYS):
            limits = [(job.entry("timerremove"), 0)]
            if job.status in ACTIVE_STATUSES:
                started = job.integer("JobCurrentStartDate")
                limits += [(job.entry(name.lower()), started) for name, _, _ in _DURATION_LIMITS]
                tests += [rule.test_of(job) for rule in self._vacate]
            until = min(self._deadline(limit, origin, ad, now) for limit, origin in limits)
        for test in tests:
            if isinstance(test, Expr):
                until = min(until, steady_until(test, ad, None, now))
        return until

    def _deadline(self, limit: Entry | None, origin: int, ad: Ad, now: int) -> float:
        """Return when a limit, in seconds from `origin`, is reached or could change."""
        until = steady_until(limit, ad, None, now) if isinstance(limit, Expr) else math.inf
        seconds = self._evaluator.number(limit, ad) if until > now else None
        deadline = -1 if seconds is None else math.floor(origin + seconds)
        return until if deadline < 0 else min(until, deadline)

    def _rules_for(self, job: Job) -> list[_Rule]:
        """Return the rules that could hold, release or remove the job in its present status."""
        if job.status is Status.HELD:
            return self._release_or_remove if self._allows_release(job) else self._remove
        return self._remove if job.status is Status.COMPLETED else self._hold_or_remove

    def at_exit(self, job: Job) -> Verdict:
        """Return what becomes of a job that has exited: HOLD, EVICT (it runs again) or EXIT (it is done)."""
        verdict = self.periodic(job, at_exit=True) if self.applies_to(job) else None
        verdict = verdict or self._first_to_fire(self._exit_hold, job, job)
        if verdict is not None:
            return verdict if verdict.action is JobAction.HOLD else Verdict(JobAction.EXIT, verdict.reason)
        done = self._evaluator.number(job.entry("onexitremove"), job)
        return Verdict(JobAction.EVICT if done is not None and int(done) == 0 else JobAction.EXIT, "")

    def may_be_released(self, job: Job) -> bool:
        """Return whether the job is held, and has a rule that could release it."""
        has_rule = self._has_system_release or job.entry("periodicrelease") not in (None, False)
        return job.status is Status.HELD and has_rule and self._allows_release(job)

    def _allows_release(self, job: Job) -> bool:
        if job.integer("HoldReasonCode") == HoldCode.UserRequest:
            return False
        return self.max_releases < 0 or job.integer("NumHolds") < self.max_releases

    def _check_duration(self, job: Job, ad: Ad) -> Verdict | None:
        for name, kind, code in _DURATION_LIMITS:
            limit = self._evaluator.number(job.entry(name.lower()), ad)
            if limit is not None and self._evaluator.now() - job.integer("JobCurrentStartDate") >= limit:
                reason = f"The job exceeded allowed {kind} duration of {int(limit)} seconds"
                return Verdict(JobAction.HOLD, reason, code)
        return None

    def _check_timer_remove(self, job: Job, ad: Ad) -> Verdict | None:
        deadline = self._evaluator.number(job.entry("timerremove"), ad)
        if deadline is not None and 0 <= deadline < self._evaluator.now():
            return Verdict(JobAction.REMOVE, f"The job attribute TimerRemove, {int(deadline)}, has passed")
        return None

    def _first_to_fire(self, rules: list[_Rule], job: Job, ad: Ad) -> Verdict | None:
        for rule in rules:
            test = rule.test_of(job)
            # HTCondor truncates the value, so 0.5 does not fire.
            if test is not None and int(self._evaluator.number(test, ad) or 0):
                return self._verdict(rule, as_tree(test), ad)
        return None

    def _verdict(self, rule: _Rule, test: Expr, ad: Ad) -> Verdict:
        is_system = rule.test is not None
        reason = self._evaluator.value(rule.reason, ad)
        if type(reason) is not str or not reason:
            source = "system macro" if is_system else "job attribute"
            reason = f"The {source} {rule.name} expression '{unparse(test)}' evaluated to TRUE"
        code = HoldCode.SystemPolicy if is_system else HoldCode.JobPolicy
        return Verdict(rule.action, reason, code, int(self._evaluator.number(rule.subcode, ad) or 0))
