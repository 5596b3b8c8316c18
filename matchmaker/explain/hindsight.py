"""Looking back at a logged eviction: which expressions were never asked, and what would have protected the job.

The pool of that moment is gone, so no cycle can check these. They follow from the rule that the logs show.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Final

from classad import ParseError
from classad.model import DEFAULT_ENVIRONMENT, Attributes, Literal
from classad.syntax import parse
from matchmaker.config import Config
from matchmaker.explain.evictions import (
    DAY,
    EQUAL_RANK,
    NO_PREEMPTION,
    NO_PRIORITY_PREEMPTION,
    PREEMPT_COVERS,
    PREEMPTION_REQUIREMENTS_COVERS,
    was_not_asked,
)
from matchmaker.explain.startd_policy import startd_setting
from matchmaker.logs import EvictionCause, LoggedEviction
from matchmaker.machine import evaluate_amount, parent_slot_name
from matchmaker.snapshot import Snapshot

_NEGOTIATOR_KNOBS: Final = (
    "PREEMPTION_REQUIREMENTS",
    "NEGOTIATOR_CONSIDER_PREEMPTION",
    "ALLOW_PSLOT_PREEMPTION",
)
_DECIDING_KNOB: Final[dict[EvictionCause | None, str]] = {
    EvictionCause.RANK: "RANK",
    EvictionCause.PRIORITY: "PREEMPTION_REQUIREMENTS",
    EvictionCause.POLICY: "PREEMPT",
}
_NO_PREEMPT: Final = "PREEMPT = False, or any value that is not true for this job."
_NO_PSLOT_PREEMPTION: Final = (
    "ALLOW_PSLOT_PREEMPTION = False: a job then preempts only a single slot that it fits into."
)
_NEVER_EVICTS: Final = ("false", "0", "0.0")
_BY_COMMAND: Final = (EvictionCause.DRAIN, EvictionCause.VACATE, EvictionCause.SHUTDOWN)


@dataclass(frozen=True)
class Hindsight:
    """What a policy adds to the logs, in sentences. `rule` quotes the expression that decided."""

    rule: str | None
    not_asked: list[str]
    protections: list[str]


class PolicyInHindsight:
    """Looks back at evictions under a config, or under the policy that a snapshot shows for each slot."""

    def __init__(self, policy: Snapshot | Config) -> None:
        self._snapshot = policy if isinstance(policy, Snapshot) else Snapshot((), (), config=policy, now=0)
        self._negotiator = self._snapshot.config.for_subsystem("NEGOTIATOR")
        self._rows = {name: row for row, name in enumerate(self._snapshot.slots.column("Name").strings())}
        self._setting = cache(self._find_setting)  # a slot has many evictions

    def explain(self, eviction: LoggedEviction) -> Hindsight:
        # Each of several causes would have evicted the job, so no rule was idle and none alone protects.
        if eviction.other_causes:
            protections = [self._longer_retirement(eviction)] if eviction.graceful else []
            return Hindsight(self._rule(eviction), [], protections)
        return Hindsight(
            self._rule(eviction), list(self._not_asked(eviction)), list(self._protections(eviction))
        )

    def _slot_ad(self, name: str) -> Attributes:
        """Return the slot's ad, or its partitionable slot's, or else one that has only the name."""
        row = self._rows.get(name, self._rows.get(parent_slot_name(name)))
        return {"name": Literal(name)} if row is None else self._snapshot.slots.row(row)

    def _value(self, knob: str, eviction: LoggedEviction) -> str | None:
        return self._setting(knob, eviction.slot or "")

    def _find_setting(self, knob: str, slot: str) -> str | None:
        if knob in _NEGOTIATOR_KNOBS:
            return self._negotiator.explicit(knob)
        return startd_setting(knob, self._slot_ad(slot), self._snapshot)

    def _quoted(self, knob: str, eviction: LoggedEviction) -> str:
        value = self._value(knob, eviction)
        return f"{knob} = {value}" if value else knob

    def _rule(self, eviction: LoggedEviction) -> str | None:
        if not (knob := _DECIDING_KNOB.get(eviction.cause)):
            return None
        if not (value := self._value(knob, eviction)):
            return f"The policy given does not show {knob}, which decided."
        if value.lower() in _NEVER_EVICTS:
            return f"The policy given has {knob} = {value}, which evicts no job; so it is not the one that applied."
        return f"The policy given has {knob} = {value}"

    def _not_asked(self, eviction: LoggedEviction) -> Iterator[str]:
        def skipped(knob: str, scope: str) -> str:
            return was_not_asked(self._quoted(knob, eviction), scope)

        cause = eviction.cause
        if cause is None or not (
            cause.is_preemption or cause is EvictionCause.POLICY or cause in _BY_COMMAND
        ):
            return
        # WANT_HOLD is asked only if PREEMPT is true.
        if cause is not EvictionCause.POLICY and not eviction.held:
            yield skipped("PREEMPT", PREEMPT_COVERS)
        if cause is EvictionCause.RANK:
            yield skipped("PREEMPTION_REQUIREMENTS", PREEMPTION_REQUIREMENTS_COVERS)
            yield "The users' priorities were not compared."
        elif not cause.is_preemption:
            for knob in ("RANK", "PREEMPTION_REQUIREMENTS", "NEGOTIATOR_CONSIDER_PREEMPTION"):
                yield skipped(knob, "evictions that make way for another job")
        if cause in _BY_COMMAND and eviction.graceful is False:
            yield skipped("MAXJOBRETIREMENTTIME", "evictions that are graceful")

    def _protections(self, eviction: LoggedEviction) -> Iterator[str]:
        cause, retirement = eviction.cause, self._longer_retirement(eviction)
        if cause is EvictionCause.POLICY:
            yield retirement
            yield self._switching_off("PREEMPT", _NO_PREEMPT, eviction)
        elif cause is not None and cause.is_preemption:
            yield retirement
            if cause is EvictionCause.RANK:
                yield self._switching_off("RANK", EQUAL_RANK, eviction)
            if cause is EvictionCause.PRIORITY:
                yield self._switching_off("PREEMPTION_REQUIREMENTS", NO_PRIORITY_PREEMPTION, eviction)
            if eviction.by_pslot_preemption:
                yield self._switching_off("ALLOW_PSLOT_PREEMPTION", _NO_PSLOT_PREEMPTION, eviction)
            yield self._switching_off("NEGOTIATOR_CONSIDER_PREEMPTION", NO_PREEMPTION, eviction)
        elif cause in _BY_COMMAND and eviction.graceful:
            yield retirement
        elif cause is EvictionCause.DRAIN:
            yield f"A graceful drain, and {retirement}"
        if cause is EvictionCause.SHUTDOWN:
            yield "condor_off -peaceful, which waits for every job to finish."

    def _switching_off(self, knob: str, advice: str, eviction: LoggedEviction) -> str:
        if (self._value(knob, eviction) or "").lower() in _NEVER_EVICTS:
            return f"{self._quoted(knob, eviction)}, as in the policy given, had that been in force."
        return advice

    def _longer_retirement(self, eviction: LoggedEviction) -> str:
        knob, limit = "MAXJOBRETIREMENTTIME", "unless its own MaxJobRetirementTime is less"
        if (seconds := eviction.run_seconds) is None:
            return f"{knob} above the job's run time on the slot, {limit}."
        enough = (round(seconds / DAY) + 1) * DAY  # vacating begins before the time is up
        if _constant_number(self._value(knob, eviction)) >= enough:
            return f"{self._quoted(knob, eviction)}, as in the policy given, had that been in force, {limit}."
        return f"{knob} = {enough} on the slot: a job may then run for about that long, {limit}."


def _constant_number(text: str | None) -> float:
    """Return the value of an expression that needs no ad, or else 0."""
    try:
        return evaluate_amount(parse(text or "0", old=True), {}, None, DEFAULT_ENVIRONMENT) or 0
    except ParseError:
        return 0
