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
    has_clock = ~np.isnan(clocks)
    if not has_clock.any():
        return int(time.time())
    newest = int(clocks[has_clock].max())
    if len(heard := _numbers(slots, "LastHeardFrom")):
        # The collector stamps each ad by its own clock, which is usually the negotiator's too.
        right = clocks[np.abs(clocks - heard.max()) <= _DELIVERY_SECONDS]
        return int(right.max() if len(right) else heard.max())
    if newest - clocks[has_clock].min() <= _DELIVERY_SECONDS:
        return newest
    return _by_majority(clocks, slots.column("Machine").strings(), _numbers(jobs, "QDate"))


def _by_majority(
    clocks: NDArray[np.float64], machines: list[str | None], submitted: NDArray[np.float64]
) -> int:
    """Return the newest clock that is near the median. Each machine has one vote, however many slots it has."""
    by_machine = {
        machine or row: clocks[row]
        for row in np.argsort(clocks).tolist()
        if not np.isnan(clocks[row])
        for machine in [machines[row]]
    }
    votes = np.sort(list(by_machine.values()))
    earlier, later = votes[(len(votes) - 1) // 2], votes[len(votes) // 2]
    # Between two that differ, the jobs decide: none was submitted in the future.
    median = later if len(submitted) and submitted.max() > earlier + _AD_LIFETIME else earlier
    return int(votes[votes <= median + _AD_LIFETIME].max())


def _numbers(table: AdTable, name: str) -> NDArray[np.float64]:
    numbers = table.column(name).finite_numbers()
    return numbers[~np.isnan(numbers)]
