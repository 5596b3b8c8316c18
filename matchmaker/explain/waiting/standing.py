"""Sentences on how an idle job stands: its submitter's share, its group's quota, and its concurrency limits."""

from __future__ import annotations

from typing import Final

from classad.syntax import parse
from matchmaker.config import ROOT_GROUP
from matchmaker.explain.causes import Diagnosis
from matchmaker.explain.wording import figure
from matchmaker.negotiator import LimitTrace, QueueTrace, TurnTrace

_TOO_HEAVY: Final = "the slots that it could have count for more than it may still take"
_WEIGHS_ITS_CORES: Final = parse("SlotWeight == Cpus")


class Standing:
    """Puts a cycle's books into words."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self._trace = trace = diagnosis.trace
        by_cores = diagnosis.trace.survey.evaluator.against().true_rows(_WEIGHS_ITS_CORES)
        self.unit = "slot weight" if trace.survey.visible & ~by_cores else "cores"
        if not trace.policy.weighs_slots:
            self.unit = "slots"

    def weight(self, amount: float) -> str:
        """Return an amount of slot weight in the pool's own terms, such as `2 cores`."""
        if self.unit == "slot weight":
            return f"a slot weight of {figure(amount)}"
        return f"{figure(amount)} {self.unit.removesuffix('s') if amount == 1 else self.unit}"

    def share(self, queue: QueueTrace, turn: TurnTrace | None) -> str:
        """Say what a submitter holds, and what was due to it in one of its turns."""
        words = f"{queue.submitter} uses {self.weight(queue.usage_before)}"
        if gained := sum(each.used for each in self._trace.turns if each.submitter == queue.submitter):
            words += f" and is charged {figure(gained)} more in this cycle"
        if turn is None or self._trace.policy.ignores_priorities:
            return words
        return f"{words}, and its share is {figure(turn.due)} at priority {queue.priority:,.0f}"

    def quota(self, key: str) -> str:
        policy, group = self._trace.policy.groups[key], self._trace.groups[key]
        words = f"{self.weight(group.usage_before)}"
        if (gained := group.usage_after - group.usage_before) > 0:
            words += f", and is charged {figure(gained)} more in this cycle,"
        if key == ROOT_GROUP:
            return f"the group of users in no other uses {words} of the {figure(group.quota)} that the quotas leave"
        surplus = "shares what other groups leave" if policy.accepts_surplus else "accepts no surplus"
        return f"group {policy.name} uses {words} of a quota of {figure(group.quota)}, and {surplus}"

    def binding_quota(self, key: str) -> str:
        """Say which quota leaves a group no room: its own, or that of a group above it."""
        policy, groups = self._trace.policy, self._trace.groups
        is_at_own_quota, above = groups[key].usage_after + 1 > groups[key].quota, key
        while above != ROOT_GROUP and not (is_at_own_quota and not policy.groups[key].accepts_surplus):
            family = [group for name, group in groups.items() if f"{name}.".startswith(f"{above}.")]
            usage, quota = sum(group.usage_after for group in family), groups[above].cap
            if not policy.groups[above].accepts_surplus and usage + 1 > quota:
                part_of = "" if above == key else f" is part of {policy.groups[above].name}, which"
                return (
                    f"group {policy.groups[key].name}{part_of} with its subgroups "
                    f"comes to use {self.weight(usage)} of a quota of {figure(quota)}, and accepts no surplus"
                )
            above = policy.parent_of(above)
        return self.quota(key) + ("" if is_at_own_quota else f"; {_TOO_HEAVY}")

    def binding_ceiling(self, queue: QueueTrace) -> str:
        words = f"{self.share(queue, None)}, and has a ceiling of {queue.ceiling:,}"
        return words + (f"; {_TOO_HEAVY}" if queue.usage_after + 1 <= queue.ceiling else "")

    def binding_share(self, queue: QueueTrace, turn: TurnTrace | None) -> str:
        has_room = turn is not None and queue.usage_after + 1 <= turn.due
        return self.share(queue, turn) + (f"; {_TOO_HEAVY}" if has_room else "")


def describe_limit(limit: LimitTrace) -> str:
    needs = f"it needs {figure(limit.needed)} of the concurrency limit {limit.name}"
    if limit.needed > limit.maximum:
        return f"{needs}, which has only {figure(limit.maximum)} in all"
    return (
        f"{needs}, which is {figure(limit.maximum)}, with {figure(limit.in_use)} in use when negotiation ends"
    )
