"""Looking back at a logged eviction: which expressions were never asked, and what would have protected the job.

The pool of that moment is gone, so no cycle can check these. They follow from the rule that the logs show.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from classad.model import Attributes, Literal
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
from matchmaker.machine import parent_slot_name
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

    def explain(self, eviction: LoggedEviction) -> Hindsight:
        if (
            eviction.other_causes
        ):  # each would have evicted the job, so no rule was idle and none alone protects
            protections = [_longer_retirement(eviction)] if eviction.graceful else []
            return Hindsight(self._rule(eviction), [], protections)
        return Hindsight(self._rule(eviction), list(self._not_asked(eviction)), list(_protections(eviction)))

    def _slot_ad(self, name: str) -> Attributes:
        """Return the slot's ad, or its partitionable slot's, or else one that has only the name."""
        row = self._rows.get(name, self._rows.get(parent_slot_name(name)))
        return {"name": Literal(name)} if row is None else self._snapshot.slots.row(row)

    def _value(self, knob: str, eviction: LoggedEviction) -> str | None:
        if knob in _NEGOTIATOR_KNOBS:
            return self._negotiator.explicit(knob)
        return startd_setting(knob, self._slot_ad(eviction.slot or ""), self._snapshot)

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
        if (
            cause is not EvictionCause.POLICY and not eviction.held
        ):  # WANT_HOLD is asked only if PREEMPT is true
            yield skipped("PREEMPT", PREEMPT_COVERS)
        if cause is EvictionCause.RANK:
            yield skipped("PREEMPTION_REQUIREMENTS", PREEMPTION_REQUIREMENTS_COVERS)
            yield "The users' priorities were not compared."
        elif not cause.is_preemption:
            for knob in ("RANK", "PREEMPTION_REQUIREMENTS", "NEGOTIATOR_CONSIDER_PREEMPTION"):
                yield skipped(knob, "evictions that make way for another job")
        if cause in _BY_COMMAND and eviction.graceful is False:
            yield skipped("MAXJOBRETIREMENTTIME", "evictions that are graceful")


def _protections(eviction: LoggedEviction) -> Iterator[str]:
    cause, retirement = eviction.cause, _longer_retirement(eviction)
    if cause is EvictionCause.POLICY:
        yield retirement
        yield "PREEMPT = False, or any value that is not true for this job."
    elif cause is not None and cause.is_preemption:
        yield retirement
        if cause is EvictionCause.RANK:
            yield EQUAL_RANK
        if cause is EvictionCause.PRIORITY:
            yield NO_PRIORITY_PREEMPTION
        if eviction.by_pslot_preemption:
            yield "ALLOW_PSLOT_PREEMPTION = False: a job then preempts only a single slot that it fits into."
        yield NO_PREEMPTION
    elif cause in _BY_COMMAND and eviction.graceful:
        yield retirement
    elif cause is EvictionCause.DRAIN:
        yield f"A graceful drain, and {retirement}"
    if cause is EvictionCause.SHUTDOWN:
        yield "condor_off -peaceful, which waits for every job to finish."


def _longer_retirement(eviction: LoggedEviction) -> str:
    limit = "unless its own MaxJobRetirementTime is less"
    if (seconds := eviction.run_seconds) is None:
        return f"MAXJOBRETIREMENTTIME above the job's run time on the slot, {limit}."
    days = round(seconds / DAY) + 1  # with hours to spare, as vacating begins before the time is up
    return (
        f"MAXJOBRETIREMENTTIME = {days * DAY} on the slot: a job may then run for about that long, {limit}."
    )
