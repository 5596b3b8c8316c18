"""The cycle's concurrency limits as the kernel takes them."""

from __future__ import annotations

import itertools

import numpy as np

from classad.columnar import Column, Indices
from matchmaker.negotiator.matching import ConcurrencyLimits, parse_limits
from matchmaker.negotiator.turns.kernel import NONE, Limits


class LimitArrays:
    """Numbers the `ConcurrencyLimits` strings of the slots and the jobs. Number 0 is the empty one.

    `concurrency` keeps the counts. They are lent to the kernel for one turn at a time.
    """

    def __init__(self, concurrency: ConcurrencyLimits, of_slots: Column, of_jobs: Column) -> None:
        self._concurrency, self._numbers = concurrency, {"": 0}
        self.of_slot = self._numbered(of_slots)
        # A job that has no limits borrows the slot's.
        self.of_job = np.where(of_jobs.present(), self._numbered(of_jobs), NONE)
        needs = [parse_limits(string) for string in self._numbers]
        flat = list(itertools.chain.from_iterable(needs))
        self.names = list(dict.fromkeys(name for name, _ in flat))
        number_of = {name: number for number, name in enumerate(self.names)}
        self.arrays = Limits(
            bounds=np.cumsum([0, *map(len, needs)]),
            names=np.array([number_of[name] for name, _ in flat], np.int64),
            amounts=np.array([amount for _, amount in flat], np.float64),
            maximum=np.array([concurrency.maximum(name) for name in self.names], np.float64),
            in_use=np.zeros(len(self.names)),
        )

    def _numbered(self, column: Column) -> Indices:
        strings, index = column.indexed_strings()
        numbers = [self._numbers.setdefault(string.lower(), len(self._numbers)) for string in strings]
        return np.array([*numbers, 0]).take(index)

    def lend(self) -> None:
        if self.names:
            self.arrays.in_use[:] = [self._concurrency.in_use[name] for name in self.names]

    def take_back(self) -> None:
        if self.names:
            self._concurrency.in_use.update(zip(self.names, self.arrays.in_use.tolist(), strict=True))
