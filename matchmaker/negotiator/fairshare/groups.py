"""Serving the accounting groups: rounds of allocating the pool, in each of which every group negotiates."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Final

from classad.interpreter import evaluate
from classad.model import NUMBERS, Literal, single_precision
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.fairshare.quotas import GroupEntry, allocate, round_to_whole_slots
from matchmaker.negotiator.fairshare.spins import GroupNegotiation
from matchmaker.negotiator.slots import SlotPool
from matchmaker.negotiator.turns import SubmitterAd, TurnRunner

_FLT_MAX: Final = 3.4028234663852886e38  # where a group sorts if GROUP_SORT_EXPR gives it no number


class AllocationRounds:
    """Serves the submitters of a pool that has groups.

    Each round allocates the pool to the groups, by their quotas and their demand, and lets each negotiate. What a
    group could not use is allocated to the others in the next round.
    """

    def __init__(
        self,
        root: GroupEntry,
        ads: list[SubmitterAd],
        slots: SlotPool,
        accountant: CycleAccountant,
        turns: TurnRunner,
    ) -> None:
        self._root, self._slots, self._accountant, self._turns = root, slots, accountant, turns
        self._policy, self._usage = slots.policy, accountant.group_usage
        self._groups = list(root.subtree())
        self._any_autoregroup = any(group.policy.autoregroup for group in self._groups)
        self._ads: dict[str, list[SubmitterAd]] = defaultdict(list)
        by_key = {group.key: group for group in self._groups}
        for ad in ads:
            queue = ad.queue
            group = by_key[accountant[queue.name].group]
            group.unmet += queue.demand(self._policy)
            self._ads[group.key].append(ad)
            if group.policy.autoregroup:
                self._ads[root.key].append(ad)

    def run(self, last_served: dict[str, float], now: float) -> int:
        """Run the rounds, and return the number of spins in them all.

        `last_served` holds each group's `GroupEntry.last_served` from cycle to cycle, and is brought up to date.
        """
        for group in self._groups:
            group.last_served = last_served.get(group.key, 0.0)
        spins = 0
        for _ in range(self._policy.allocation_rounds):
            self._allocate()
            spins += self._serve_groups()
            self._revise_demand()
            if self._allocations_are_used():
                break
        last_served |= {group.key: now for group in self._groups if group.got_remainder or group.unmet <= 0}
        return spins

    def _allocate(self) -> None:
        allocate(self._root)
        if not self._policy.weighs_slots:
            round_to_whole_slots(self._root)
        if self._any_autoregroup:
            self._root.quota = self._root.allocated = self._slots.group_pool_size

    def _serve_groups(self) -> int:
        """Let each group negotiate, and return the number of spins.

        Under `GROUP_QUOTA_ROUND_ROBIN_RATE` the groups are brought up to their allocations together, in steps.
        """
        policy, groups = self._policy, self._groups
        used = {group: self._usage[group.key] for group in groups}
        any_surplus = any(group.policy.accepts_surplus for group in groups if group is not self._root)
        max_shortfall = max(
            max(0.0, (group.allocated if any_surplus else group.quota) - used[group]) for group in groups
        )
        due = (
            group
            for group in groups
            if self._ads[group.key]
            and group.allocated > 0
            and (policy.preemption or used[group] < group.allocated)
        )
        order, step, spins = sorted(due, key=self._sort_key), 0.0, 0
        while True:
            step = min(step + policy.round_robin_rate, max_shortfall)
            progress = step / max_shortfall if max_shortfall else None
            for group in order:
                if ads := self._ads[group.key]:
                    autoregroup = self._any_autoregroup and group is self._root
                    negotiation = GroupNegotiation(
                        self._slots,
                        self._accountant,
                        self._turns,
                        quota=self._quota_for_step(group, used[group], progress),
                        group=None if autoregroup else group.key,
                        autoregroup=autoregroup,
                    )
                    spins += negotiation.run(ads)
            if step >= max_shortfall:
                return spins

    def _sort_key(self, group: GroupEntry) -> float:
        """Return the group's value of `GROUP_SORT_EXPR`. The autoregroup pass comes after all groups."""
        if self._any_autoregroup and group is self._root:
            return math.inf
        ad = {
            "accountinggroup": Literal(group.policy.name),
            "groupquota": Literal(float(group.quota)),
            "groupresourcesallocated": Literal(float(group.allocated)),
            "groupresourcesinuse": Literal(self._usage[group.key]),
        }
        sort_expr = self._policy.group_order
        key: Any = sort_expr and evaluate(sort_expr, ad, None, self._slots.environment)
        return single_precision(key) if type(key) in NUMBERS else _FLT_MAX

    def _quota_for_step(self, group: GroupEntry, used: float, progress: float | None) -> int:
        """Return the usage that a group may reach in one step. It is a whole number, even with slot weights.

        `used` is its usage at the start of the round. `progress` goes up to 1, and is None if no group is short.
        """
        quota = target = max(group.allocated, group.quota)
        if target > used:
            if progress is None:
                return 0  # HTCondor divides 0 by 0 here
            quota = min(target, used + (target - used) * progress)
        ancestor: GroupEntry | None = group
        while ancestor is not None and self._policy.strict_quotas:
            if not ancestor.policy.accepts_surplus:
                subtree_usage = sum(self._usage[member.key] for member in ancestor.subtree())
                quota = min(quota, used + max(0.0, ancestor.cap - subtree_usage))
            ancestor = ancestor.parent
        return int(quota)

    def _revise_demand(self) -> None:
        """Set each group's demand for the next round. One that fell short asks for no more than it has."""
        for group in self._groups:
            usage = self._usage[group.key]
            group.unmet = usage if usage < group.allocated else group.unmet + group.allocated

    def _allocations_are_used(self) -> bool:
        used = allocated = 0.0
        for group in self._groups:
            used += min(self._usage[group.key], group.allocated)
            allocated += group.allocated
        return used >= allocated
