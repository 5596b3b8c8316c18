"""Serving the groups: rounds of allocation, and in each a pass for every group."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, Final

from classad.interpreter import evaluate
from classad.model import NUMBERS, Literal, Scalar, single_precision
from matchmaker.negotiator.fairshare.quotas import Group, allocate, make_whole
from matchmaker.negotiator.fairshare.spins import Pass, Submitter

if TYPE_CHECKING:
    from matchmaker.negotiator.cycle import Cycle

_LAST: Final = 3.4028234663852886e38


class Rounds:
    def __init__(self, cycle: Cycle, root: Group, ads: list[Submitter]) -> None:
        self._cycle, self._policy, self._root = cycle, cycle.policy, root
        self._groups = list(root.subtree())
        self._usage = cycle.accountant.group_usage
        self._autoregroup = any(group.policy.autoregroup for group in self._groups)
        self._ads: dict[str, list[Submitter]] = defaultdict(list)
        by_key = {group.key: group for group in self._groups}
        for ad in ads:
            group, queue = by_key[cycle.accountant[ad.queue.name].group], ad.queue
            self._ads[group.key].append(ad)
            group.unmet += queue.weight if self._policy.weighs_demand else queue.idle + queue.running
            if group.policy.autoregroup:
                self._ads[root.key].append(ad)

    def run(self, last_served: dict[str, float]) -> None:
        """`last_served` is carried from cycle to cycle, so that whole slots are dealt to groups in turn."""
        for group in self._groups:
            group.last_served = last_served.get(group.key, 0.0)
        for _ in range(self._policy.allocation_rounds):
            self._allocate()
            self._serve()
            if self._settle():
                break
        last_served |= {g.key: self._cycle.now for g in self._groups if g.dealt_to or g.unmet <= 0}

    def _allocate(self) -> None:
        allocate(self._root)
        if not self._policy.weighs_slots:
            make_whole(self._root)
        if self._autoregroup:
            self._root.quota = self._root.allocated = self._cycle.slots.group_pool_size

    def _place(self, group: Group) -> float:
        if self._autoregroup and group is self._root:
            return math.inf
        facts: dict[str, Scalar] = {"accountinggroup": group.policy.name, "groupquota": float(group.quota)}
        facts |= {
            "groupresourcesallocated": float(group.allocated),
            "groupresourcesinuse": self._usage[group.key],
        }
        order = self._policy.group_order
        key: Any = order and evaluate(
            order, {name: Literal(v) for name, v in facts.items()}, None, self._cycle.environment
        )
        return single_precision(key) if type(key) in NUMBERS else _LAST

    def _serve(self) -> None:
        policy, used = self._policy, {group: self._usage[group.key] for group in self._groups}
        surplus = any(group.policy.accepts_surplus for group in self._groups[1:])
        widest = max(
            max(0.0, (group.allocated if surplus else group.quota) - used[group]) for group in self._groups
        )
        order, step = sorted(self._groups, key=self._place), 0.0
        while True:
            step = min(step + policy.round_robin_rate, widest)
            for group in order:
                ads = self._ads[group.key]
                if ads and group.allocated > 0 and (policy.preemption or used[group] < group.allocated):
                    regroups = self._autoregroup and group is self._root
                    cap = self._cap(group, used[group], step / widest if widest else None)
                    Pass(self._cycle, cap, None if regroups else group.key, regroups).run(ads)
            if step >= widest:
                return

    def _cap(self, group: Group, used: float, progress: float | None) -> int:
        target = max(group.allocated, group.quota)
        if target > used and progress is None:
            return 0  # HTCondor divides 0 by 0 here
        cap = (
            min(target, used + (target - used) * progress)
            if target > used and progress is not None
            else target
        )
        above: Group | None = group
        while above is not None and self._policy.strict_quotas:
            if not above.policy.accepts_surplus:
                most = above.policy.quota if above.policy.static else above.subtree_quota
                cap = min(
                    cap, used + max(0.0, most - sum(self._usage[below.key] for below in above.subtree()))
                )
            above = above.parent
        return int(cap)

    def _settle(self) -> bool:
        """A group that fell short of its allocation asks for no more than it has. True if none did."""
        reached = allocated = 0.0
        for group in self._groups:
            usage = self._usage[group.key]
            reached, allocated = reached + min(usage, group.allocated), allocated + group.allocated
            group.unmet = usage if usage < group.allocated else group.unmet + group.allocated
        return reached >= allocated
