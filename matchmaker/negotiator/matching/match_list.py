"""HTCondor's match list: a request's candidates, best first, kept for the next job of the same autocluster."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from classad.columnar import Numbers, RowSet
from matchmaker.negotiator import thresholds
from matchmaker.negotiator.matching.search import Candidates

BestRows: TypeAlias = Callable[[RowSet, tuple[Numbers, ...], int], list[int]]
"""`TableEvaluator.best`: the best so many of some slots by some keys, best first."""


class MatchList:
    """The candidates that have not been taken yet.

    Sorting them all would cost more than finding them did, so only the next few are put in order.
    """

    __slots__ = ("_best", "_entries", "_sorted", "candidates", "sort_keys")

    def __init__(self, candidates: Candidates, sort_keys: tuple[Numbers, ...], best: BestRows) -> None:
        self.candidates, self.sort_keys, self._best = candidates, sort_keys, best
        self._entries = candidates.free | candidates.by_rank | candidates.by_priority
        self._sorted: list[int] = []  # the best few of `_entries`, with the very best last

    def head(self) -> int | None:
        """Return the best entry, and leave it on the list."""
        if not self._sorted and self._entries:
            count = min(self._entries.bit_count(), thresholds.MAX_SORTED_CANDIDATES)
            self._sorted = self._best(self._entries, self.sort_keys, count)[::-1]
        return self._sorted[-1] if self._sorted else None

    def pop(self) -> int | None:
        """Take the best entry off the list."""
        if (row := self.head()) is not None:
            self._entries ^= 1 << self._sorted.pop()
        return row

    def pop_first_of(self, rows: RowSet) -> tuple[int | None, RowSet]:
        """Take entries off the list up to the first that is among `rows`. Return it, and those that came before it."""
        skipped = 0
        if not self._entries & rows:
            skipped, self._entries, self._sorted = self._entries, 0, []
        while (row := self.pop()) is not None and not rows >> row & 1:
            skipped |= 1 << row
            self._sort_all()
        return row, skipped

    def _sort_all(self) -> None:
        if len(self._sorted) < self._entries.bit_count():
            self._sorted = self._best(self._entries, self.sort_keys, self._entries.bit_count())[::-1]

    def put_back(self, row: int, fresh_keys: tuple[Numbers, ...]) -> None:
        """Return a slot to the list with new ranks.

        HTCondor compares the wrong way round here, and so do we: the slot sinks past the entries that it beats.
        """
        self._sort_all()
        self.sort_keys = tuple(key.copy() for key in self.sort_keys)
        others = np.array(self._sorted[::-1], np.intp)
        beats, tied = np.zeros(len(others), np.bool_), np.ones(len(others), np.bool_)
        for key, fresh in zip(self.sort_keys[:-1], fresh_keys, strict=False):  # all but the slot's name
            key[row] = fresh[row]
            beats |= tied & (key[row] > key[others])
            tied &= key[row] == key[others]
        passed = len(others) if beats.all() else int(beats.argmin())
        self._sorted.insert(len(others) - passed, row)
        self._entries |= 1 << row
