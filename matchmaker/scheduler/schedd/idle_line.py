"""The order in which a submitter's idle jobs are offered to its claims."""

from __future__ import annotations

from bisect import bisect_left, insort

from matchmaker.scheduler.model import JobId
from matchmaker.scheduler.schedd.autoclusters import Autocluster


class IdleLine:
    """One submitter's autoclusters at one schedd that have idle jobs, in the order in which those would run.

    A claim that refuses one job of an autocluster refuses them all, so only the first of each stands in line.
    """

    def __init__(self) -> None:
        self._keys: list[tuple[tuple[int, ...], JobId]] = []
        self.autoclusters: list[Autocluster] = []

    def add(self, job: JobId, autocluster: Autocluster) -> None:
        idle = autocluster.idle
        is_first = not idle or job < idle[0]
        if is_first and idle:
            self._leave(autocluster)
        insort(idle, job)
        if is_first:
            self._join(autocluster)

    def remove(self, job: JobId, autocluster: Autocluster) -> None:
        idle = autocluster.idle
        place = bisect_left(idle, job)
        if place == 0:
            self._leave(autocluster)
        del idle[place]
        if place == 0 and idle:
            self._join(autocluster)

    def _join(self, autocluster: Autocluster) -> None:
        key = autocluster.sort_key, autocluster.idle[0]
        place = bisect_left(self._keys, key)
        self._keys.insert(place, key)
        self.autoclusters.insert(place, autocluster)

    def _leave(self, autocluster: Autocluster) -> None:
        place = bisect_left(self._keys, (autocluster.sort_key, autocluster.idle[0]))
        del self._keys[place], self.autoclusters[place]
