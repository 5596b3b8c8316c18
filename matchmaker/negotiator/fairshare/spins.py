"""Spinning the pie: dividing one group's slots, or the whole pool's, among submitters by their priorities."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import TypeAlias

from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.matching import Turn
from matchmaker.negotiator.slots import SlotPool
from matchmaker.negotiator.turns import SubmitterAd, TurnRunner

_Limits: TypeAlias = Callable[[str], tuple[float, float, float]]
"""Gives a submitter's `Turn.limit`, `Turn.free_limit` and `Turn.due`, by its usage at the time of the call."""


class GroupNegotiation:
    """Serves the submitters of one group, or of a pool with no groups, until nothing more can be given out.

    A submitter's *limit* is its share of the pool, or of the group's `quota`, less what it uses. The *pie* is the
    sum of the limits. In each *spin* of the pie every submitter has one turn, best priority first. One that runs
    out of requests leaves, and the next spin divides the shares among the others.

    `group` is None for a pool with no groups, and for the `autoregroup` pass; no group's usage is checked then.
    """

    def __init__(
        self,
        slots: SlotPool,
        accountant: CycleAccountant,
        turns: TurnRunner,
        *,
        quota: float = math.inf,
        group: str | None = None,
        autoregroup: bool = False,
    ) -> None:
        self._slots, self._policy, self._accountant, self._turns = slots, slots.policy, accountant, turns
        self._quota, self._group, self._autoregroup = quota, group, autoregroup

    def run(self, ads: list[SubmitterAd]) -> int:
        """Serve these submitters, and return the number of spins. Those that leave are removed from `ads`.

        Submitters that are below their floor first have a spin to themselves.
        """
        accountant, spins = self._accountant, 1
        if below_floor := [
            ad for ad in ads if accountant.usage[ad.queue.name] < accountant[ad.queue.name].floor
        ]:
            self._spin(below_floor, first=True, up_to_floors=True)
            spins += 1
        changed = self._spin(ads, first=True)
        while changed and ads and self._slots.remaining:
            changed = self._spin(ads, first=False)
            spins += 1
        return spins

    def _spin(self, ads: list[SubmitterAd], *, first: bool, up_to_floors: bool = False) -> bool:
        """Give each submitter one turn. Return whether the pie shrank or a submitter left."""
        accountant, preemption, min_weight = self._accountant, self._policy.preemption, self._slots.min_weight
        self._turns.begin_spin()
        ignore_submitter_limit = first and preemption  # so that everyone gets a chance at rank preemption
        if not ignore_submitter_limit and self._group_is_full():
            return False
        if not preemption:
            ads[:] = [ad for ad in ads if ad.queue.idle]
        limits = self._limits(ads)
        pie = whole_pie = sum(limits(ad.queue.name)[0] for ad in ads)
        if not preemption and whole_pie <= 0:
            return False
        if first:
            self._sort(ads, limits)

        staying = dict.fromkeys(ads)
        for ad in ads:
            if not ignore_submitter_limit and self._group_is_full():
                break
            name = ad.queue.name
            record, (limit, free_limit, due) = accountant[name], limits(name)
            turn = Turn(
                queue=ad.queue,
                limit=min(limit, record.floor if up_to_floors else math.inf, pie),
                free_limit=free_limit,
                due=due,
                ceiling_left=math.inf
                if record.ceiling < 0
                else record.ceiling - int(min(accountant.usage[name], record.ceiling)),
                ignore_submitter_limit=ignore_submitter_limit,
                group=self._group,
                quota=self._quota,
                autoregroup=self._autoregroup,
            )
            limit_is_too_small = not first and (turn.limit < min_weight or pie < min_weight)
            is_at_ceiling = turn.ceiling_left == 0 or turn.ceiling_left < min_weight
            if not ad.queue.idle or limit_is_too_small or is_at_ceiling:
                self._turns.skip(turn)
                stays = ad.queue.idle > 0 and limit_is_too_small
            else:
                stays, costs = self._turns.run(ad, turn)
                for cost in costs:  # one by one, to round as HTCondor does
                    pie -= cost
            if not stays:
                del staying[ad]
        changed = pie < whole_pie or len(staying) < len(ads)
        ads[:] = staying
        return changed

    def _group_is_full(self) -> bool:
        return self._group is not None and self._accountant.group_usage[self._group] >= self._quota

    def _limits(self, ads: list[SubmitterAd]) -> _Limits:
        """Fix the shares for one spin, in inverse proportion to the priorities, and the room left in the group."""
        accountant, policy = self._accountant, self._policy
        priorities = {ad.queue.name: accountant[ad.queue.name].priority for ad in ads}
        worst_priority, normal_factor = max(priorities.values(), default=1.0), 0.0
        for name in sorted(priorities):
            normal_factor += worst_priority / priorities[name]
        to_share = min(self._slots.pool_size, self._quota)
        room = (
            math.inf if self._group is None else max(0.0, self._quota - accountant.group_usage[self._group])
        )

        def limits(name: str) -> tuple[float, float, float]:
            due = worst_priority / (priorities[name] * normal_factor) * to_share
            limit = max(0.0, due - accountant.usage[name])
            if policy.ignores_priorities:
                limit = sys.float_info.max
            free_limit = min(limit, room)
            return limit if policy.preemption else free_limit, free_limit, due

        return limits

    def _sort(self, ads: list[SubmitterAd], limits: _Limits) -> None:
        """Put the ads in the order of their turns. HTCondor leaves ties to chance; we go by schedd and name."""
        accountant, by_job_prio = self._accountant, self._policy.global_job_priorities

        def sort_key(ad: SubmitterAd) -> tuple[float, float, float, str, str]:
            name = ad.queue.name
            usage, limit = accountant.usage[name], limits(name)[0]
            starvation = usage / (usage + limit) if usage + limit else math.inf
            job_prio = ad.max_job_prio if by_job_prio else 0
            return accountant[name].priority, -job_prio, starvation, ad.queue.schedd.name, name

        ads.sort(key=sort_key)
        if by_job_prio:
            _join_neighbours(ads)


def _join_neighbours(ads: list[SubmitterAd]) -> None:
    """Join each run of ads that are for one queue into one ad, with their whole range of job priorities."""
    for ad in ads:  # HTCondor forgets what an earlier pass joined, so those jobs are offered no more
        ad.min_job_prio = ad.max_job_prio
    for index in reversed(range(1, len(ads))):
        if ads[index].queue is ads[index - 1].queue:
            ads[index - 1].min_job_prio = ads.pop(index).min_job_prio
