"""The time at which a snapshot was taken."""

from __future__ import annotations

import time
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar import AdTable

_DELIVERY_SECONDS: Final = 30
"""The most by which a right clock and the collector's differ about one ad."""
_AD_LIFETIME: Final = 900
"""The most by which the ads of a pool differ in age. It is the default of `CLASSAD_LIFETIME`."""


def pool_clock(slots: AdTable, jobs: AdTable) -> int:
    """Return the newest `MyCurrentTime` of the machines whose clocks are right, or the wall clock if none has one."""
    clocks = slots.column("MyCurrentTime").finite_numbers()
    known = clocks[~np.isnan(clocks)]
    if not len(known):
        return int(time.time())
    # The collector stamps each ad by its own clock, which is usually the negotiator's too.
    heard = slots.column("LastHeardFrom").finite_numbers()
    if not np.isnan(heard).all():
        agrees = np.abs(clocks - heard) <= _DELIVERY_SECONDS
        # Two machines outvote a collector with which none agrees.
        if agrees.any() or len(_votes(slots, clocks)) < 2:
            last_heard = np.nanmax(heard)
            recent = known[np.abs(known - last_heard) <= _DELIVERY_SECONDS]
            return int(recent.max() if len(recent) else last_heard)
    if known.max() - known.min() <= _DELIVERY_SECONDS:
        return int(known.max())
    return _by_majority(_votes(slots, clocks), jobs.column("QDate").finite_numbers())


def clock_error(own_time: int, heard_at: int, now: int) -> int:
    """Return how far a machine's clock is ahead of the pool's, from its `MyCurrentTime` and `LastHeardFrom`.

    It is 0 unless the machine has both, and the collector's clock is the pool's.
    """
    is_known = own_time and abs(heard_at - now) <= _AD_LIFETIME
    return own_time - heard_at if is_known and abs(own_time - heard_at) > _DELIVERY_SECONDS else 0


def _votes(slots: AdTable, clocks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the newest clock of each machine, however many slots it has, in order."""
    machines = slots.column("Machine").strings()
    rows = [row for row in np.argsort(clocks).tolist() if not np.isnan(clocks[row])]
    return np.sort(list({machines[row] or row: clocks[row] for row in rows}.values()))


def _by_majority(votes: NDArray[np.float64], submitted: NDArray[np.float64]) -> int:
    """Return the newest clock that is near the median."""
    earlier, later = votes[(len(votes) - 1) // 2], votes[len(votes) // 2]
    # Between two that differ, the jobs decide: none was submitted in the future.
    median = later if (submitted > earlier + _AD_LIFETIME).any() else earlier
    return int(votes[votes <= median + _AD_LIFETIME].max())
