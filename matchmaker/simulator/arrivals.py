"""Hands out a workload's jobs as their times come, and sets aside those that no machine could ever run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Final, NamedTuple

from classad.ads import ClassAd
from matchmaker.scheduler import Ad, JobQueue
from matchmaker.simulator.screening import JobScreen
from matchmaker.simulator.spreading import Spreader
from matchmaker.simulator.workloads import Arrival, Workload

ARRIVES_TOO_LATE: Final = "arrives after the run ends"
_MAX_SHARED_ADS: Final = 4096  # more than a workload has streams; in a trace each job may have its own


class _SharedAd(NamedTuple):
    """The ad that lies under all the arrivals that were `given` one, and why no machine could run them, if so."""

    ad: Ad
    obstacle: str | None
    is_spread: bool
    given: ClassAd  # kept so that its id is not reused


class Arrivals:
    """A schedd offers only a few of a submitter's jobs in a turn, so jobs that never match would hide later ones."""

    def __init__(self, workload: Workload, seed: int, screen: JobScreen, spreader: Spreader | None) -> None:
        self.set_aside = Counter[str]()
        self._workload = workload
        self._screen = screen
        self._spreader = spreader
        self._stream = workload.arrivals(seed)
        self._next = next(self._stream, None)
        self._count = self._spread_count = 0
        self._shared_ads: dict[int, _SharedAd] = {}

    @property
    def next_time(self) -> float:
        return self._next.time if self._next else math.inf

    def due(self, elapsed: float, queue: JobQueue) -> Iterator[tuple[Arrival, Ad]]:
        """Yield each job that has arrived by now and might run, with the ad to queue it over."""
        while (arrival := self._next) and arrival.time <= elapsed:
            self._next = next(self._stream, None)
            self._count += 1
            shared = self._shared_ads.get(id(arrival.ad)) or self._share(arrival.ad, queue)
            if shared.obstacle:
                self.set_aside[shared.obstacle] += 1
            else:
                self._spread_count += shared.is_spread
                yield arrival, shared.ad

    def _share(self, given: ClassAd, queue: JobQueue) -> _SharedAd:
        if len(self._shared_ads) >= _MAX_SHARED_ADS:
            self._shared_ads.clear()
        whole = Ad.from_trees(given.spelled_trees())
        ad = self._spreader.spread(whole) if self._spreader else whole
        obstacle = "is too large for all the machines together" if ad is None else self._screen.obstacle(ad)
        if "User" not in whole:
            whole.set(User=queue.user_of(whole))
        shared = self._shared_ads[id(given)] = _SharedAd(ad or whole, obstacle, ad is not whole, given)
        return shared

    def skipped(self) -> dict[str, int]:
        """Count by reason the workload's records that were not used."""
        late = Counter({ARRIVES_TOO_LATE: self._workload.records - self._count})
        return dict(self.set_aside + Counter(self._workload.skipped) + late)

    def notes(self) -> list[str]:
        if not self._spread_count:
            return []
        return [
            f"Jobs that are too large for one machine run as parallel jobs, in equal nodes: {self._spread_count:,}. "
            "They start in order, once all their nodes are free together; nothing is kept free for them meanwhile. "
            "Every machine takes them, unless the pool has set some apart with DedicatedScheduler."
        ]
