"""Fair share: passes, spins and turns."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from classad.columnar import EVERYTHING, MISSING, Keys, key_of
from classad.model import Scalar
from matchmaker.config import ROOT_GROUP
from matchmaker.negotiator.jobs.submitter_queue import Queue, Run
from matchmaker.negotiator.matching.matcher import Turn
from matchmaker.negotiator.results import rejection_of

if TYPE_CHECKING:
    from matchmaker.negotiator.cycle import Cycle

_FEW_REQUESTS: Final = 100


@dataclass(slots=True, eq=False)
class Submitter:
    """A submitter ad: a queue, or under `USE_GLOBAL_JOB_PRIOS` the part of it within a range of priorities."""

    queue: Queue
    lowest: float = -math.inf
    highest: float = math.inf


def submitter_ads(queues: Iterable[Queue], by_job_priority: bool) -> list[Submitter]:
    if not by_job_priority:
        return [Submitter(queue) for queue in queues]
    ranked = ((queue, sorted({run.priority for run in queue.runs}, reverse=True)) for queue in queues)
    return [Submitter(queue, priority, priority) for queue, priorities in ranked for priority in priorities]


def _one_by_one(requests: list[tuple[Run, int, int]]) -> Iterator[tuple[Run, int, int]]:
    """Without counts only one request is fetched ahead. The schedd then starts again, with its unserved jobs."""
    yield from requests[:1]
    yield from (request for request in requests if request[0].next == request[1])


class Pass:
    """Serves some submitters under a cap, which is that of `group` if there is one."""

    def __init__(
        self, cycle: Cycle, cap: float = math.inf, group: str | None = None, autoregroup: bool = False
    ) -> None:
        self._cycle, self._policy, self._accounts = cycle, cycle.policy, cycle.accountant
        self._cap, self._group, self._autoregroup = cap, group, autoregroup
        self._total = min(cycle.slots.pool_size, cap)
        self._pie = 0.0

    def run(self, ads: list[Submitter]) -> None:
        """A pass for those below their floor, then one for all. Those that leave it are taken out of `ads`."""
        accounts = self._accounts
        if starved := [ad for ad in ads if accounts.usage[ad.queue.name] < accounts[ad.queue.name].floor]:
            self._spin(starved, first=True, floors=True)
        first = True
        while self._spin(ads, first=first, floors=False) and ads and self._cycle.slots.remaining:
            first = False

    def _group_is_full(self) -> bool:
        return self._group is not None and self._accounts.group_usage[self._group] >= self._cap

    def _spin(self, ads: list[Submitter], *, first: bool, floors: bool) -> bool:
        """One turn each. Returns whether that changed anything."""
        cycle, preemption = self._cycle, self._policy.preemption
        cycle.stats.spins += 1
        cycle.matcher.forget_list()
        for schedd in cycle.queues.schedds:
            schedd.room_offered = schedd.room
        lenient = first and preemption
        if not lenient and self._group_is_full():
            return False
        if not preemption:
            ads[:] = [ad for ad in ads if ad.queue.idle]
        limits = self._limits(ads)
        self._pie = whole_pie = sum(limits(ad.queue.name)[0] for ad in ads)
        if not preemption and whole_pie <= 0:
            return False
        if first:
            self._sort(ads, limits)
        staying = dict.fromkeys(ads)
        for ad in ads:
            if not lenient and self._group_is_full():
                break
            if not self._offer_turn(ad, *limits(ad.queue.name), first=first, lenient=lenient, floors=floors):
                del staying[ad]
        changed = self._pie < whole_pie or len(staying) < len(ads)
        ads[:] = staying
        return changed

    def _limits(self, ads: list[Submitter]) -> Callable[[str], tuple[float, float]]:
        """Gives a name's limit on all matches, and on those to free slots, by its usage at the time."""
        accounts, policy = self._accounts, self._policy
        priorities = {ad.queue.name: accounts[ad.queue.name].priority for ad in ads}
        worst, normal = max(priorities.values(), default=1.0), 0.0
        for name in sorted(priorities):
            normal += worst / priorities[name]
        room = math.inf if self._group is None else max(0.0, self._cap - accounts.group_usage[self._group])

        def limits(name: str) -> tuple[float, float]:
            limit = max(0.0, worst / (priorities[name] * normal) * self._total - accounts.usage[name])
            if policy.ignores_priorities:
                limit = sys.float_info.max
            return limit if policy.preemption else min(limit, room), min(limit, room)

        return limits

    def _sort(self, ads: list[Submitter], limits: Callable[[str], tuple[float, float]]) -> None:
        def order(ad: Submitter) -> tuple[float, float, float, str, str]:
            name = ad.queue.name
            usage = self._accounts.usage[name]
            starvation = usage / (usage + limits(name)[0]) if usage + limits(name)[0] else math.inf
            by_job = -ad.highest if self._policy.global_job_priorities else 0
            return self._accounts[name].priority, by_job, starvation, ad.queue.schedd.name, name

        ads.sort(key=order)
        if not self._policy.global_job_priorities:
            return
        for ad in ads:  # HTCondor forgets what an earlier pass joined, so those jobs are offered no more
            ad.lowest = ad.highest
        for at in reversed(range(1, len(ads))):
            if ads[at].queue is ads[at - 1].queue:
                ads[at - 1].lowest = ads.pop(at).lowest

    def _offer_turn(
        self, ad: Submitter, limit: float, free_limit: float, *, first: bool, lenient: bool, floors: bool
    ) -> bool:
        """Returns whether the ad stays for another spin."""
        cycle, queue = self._cycle, ad.queue
        account, least = self._accounts[queue.name], cycle.slots.least_weight
        limit = min(limit, account.floor if floors else math.inf, self._pie)
        headroom = (
            math.inf
            if account.ceiling < 0
            else max(0, account.ceiling - int(self._accounts.usage[queue.name]))
        )
        turn = Turn(queue, limit, free_limit, headroom, lenient, self._group, ())
        if not queue.idle:
            stays = False
        elif not first and (limit < least or self._pie < least):
            stays = True
        else:
            stays = not (headroom == 0 or headroom < least) and self._take_turn(ad, turn)
            queue.end_turn()
        if cycle.watcher:
            cycle.watcher.turn_ended(cycle, turn, stays)
        return stays

    def _take_turn(self, ad: Submitter, turn: Turn) -> bool:
        cycle, policy, queue = self._cycle, self._policy, ad.queue
        matcher, claims, watcher = cycle.matcher, cycle.claims, cycle.watcher
        changing, job_at, schedd = cycle.questions.tells_usage, cycle.queues.job_at, queue.schedd.name
        singly = watcher is not None or changing or policy.depth_first
        turn.told = self.told(queue.name)
        rejected: set[int] = set()
        met_limit = matcher.met_limit = False
        requests = queue.requests(ad.lowest, ad.highest)
        skips, hopeless_until, reason = watcher is None and len(requests) > _FEW_REQUESTS, 0, ""
        for run, place, count in requests if policy.request_counts else _one_by_one(requests):
            if place < hopeless_until:
                if run.autocluster not in rejected:
                    rejected.add(run.autocluster)
                    cycle.rejections.append(rejection_of((job_at(place), reason, schedd, queue.name)))
                continue
            demand = None
            while count > 0 and run.autocluster not in rejected:
                turn.rank_only = turn.used >= turn.limit
                if (turn.rank_only and not turn.lenient) or turn.used >= turn.headroom:
                    return True
                if demand is None:
                    demand, request = cycle.demands[run.autocluster], job_at(place)
                row = matcher.find(demand, turn, count)
                while row is not None and cycle.consumption.rows and claims.is_spent(row):
                    row = matcher.find(demand, turn, count)
                if watcher:
                    watcher.attempted(cycle, turn, demand, place, row)
                if row is None:
                    reason = matcher.reason(turn)
                    cycle.rejections.append(rejection_of((request, reason, schedd, queue.name)))
                    rejected.add(run.autocluster)
                    met_limit |= matcher.met_limit
                    if matcher.met_limit and not policy.preemption and not policy.weighs_slots:
                        return True
                    if skips and matcher.would_repeat(demand):
                        hopeless_until = self._alike_until(place)
                    break
                rows = [row] if singly or count == 1 else [row, *matcher.find_more(demand, turn, count - 1)]
                for cost in claims.claim(rows, demand, turn, run, place, request):
                    self._pie -= cost
                count -= claims.jobs_served(row, demand) if policy.depth_first else len(rows)
                if changing:
                    turn.told = self.told(queue.name)
        return met_limit or turn.used >= min(turn.limit, turn.headroom)

    def _alike_until(self, place: int) -> int:
        """Where an id is significant each job is a request, but no question may ever have looked at that id."""
        questions, queues = self._cycle.questions, self._cycle.queues
        read = questions.read()
        names = (read & questions.places.keys()) - {*questions.personal}
        if EVERYTHING in read or not names.issubset(queues.autoclusters.names):
            return place
        return queues.next_unlike(place, {*names, "concurrencylimits"})

    def told(self, name: str) -> Keys:
        """Those of the `Submitter*` attributes that something reads."""
        accounts, policy = self._accounts, self._policy
        priority, _, _, group = accounts[name]
        facts: dict[str, Scalar] = {
            "submitteruserprio": priority,
            "submittorprio": priority,
            "submitteruserresourcesinuse": accounts.usage[name],
            "submitternegotiatinggroup": policy.groups[self._group or ROOT_GROUP].name,
            "submitterautoregroup": self._autoregroup,
        }
        if policy.has_groups:
            facts["submittergroup"] = policy.groups[group].name
            facts["submittergroupquota"] = self._cycle.quotas[group]
            facts["submittergroupresourcesinuse"] = accounts.group_usage[group]
        return tuple([key_of(facts.get(name, MISSING)) for name in self._cycle.questions.personal])
