"""HTCondor's match list: a request's candidates, best first, kept for the next job of the same autocluster."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from classad.columnar import Numbers, RowSet
from matchmaker.negotiator.matching.search import Candidates

BestRows: TypeAlias = Callable[[RowSet, tuple[Numbers, ...], int], list[int]]
"""`TableEvaluator.best`: the best so many of some slots by some keys, best first."""


class MatchList:
    """The candidates that have not been taken yet.

    Sorting them all would cost more than finding them did, so only the next few are put in order. Each method's
    `batch` says how many to sort, should none be in order.
    """

    __slots__ = ("_best", "_entries", "_sorted", "candidates", "sort_keys")

    def __init__(self, candidates: Candidates, sort_keys: tuple[Numbers, ...], best: BestRows) -> None:
        self.candidates, self.sort_keys, self._best = candidates, sort_keys, best
        self._entries = candidates.free | candidates.by_rank | candidates.by_priority
        self._sorted: list[int] = []  # the best few of `_entries`, with the very best last

    def head(self, batch: int) -> int | None:
        """Return the best entry, and leave it on the list."""
        if not self._sorted and self._entries:
            self._sorted = self._best(self._entries, self.sort_keys, batch)[::-1]
        return self._sorted[-1] if self._sorted else None

    def pop(self, batch: int) -> int | None:
        """Take the best entry off the list."""
        if not self._sorted and self.head(batch) is None:
            return None
        row = self._sorted.pop()
        self._entries ^= 1 << row
        return row

    def pop_sorted(self, count: int) -> list[int]:
        """Take up to `count` of the best entries off the list, but only those that are in order already."""
        rows = self._sorted[: -count - 1 : -1]
        del self._sorted[len(self._sorted) - len(rows) :]
        for row in rows:
            self._entries ^= 1 << row
        return rows

    def keep_only(self, rows: RowSet) -> RowSet:
        """Drop at once all the entries that are not among `rows`, and return them."""
        dropped = self._entries & ~rows
        if dropped:
            self._entries ^= dropped
            self._sorted = [row for row in self._sorted if not dropped >> row & 1]
        return dropped

    def sort_all(self) -> None:
        if len(self._sorted) < self._entries.bit_count():
            self._sorted = self._best(self._entries, self.sort_keys, self._entries.bit_count())[::-1]

    def put_back(self, row: int, fresh_keys: tuple[Numbers, ...]) -> None:
        """Return a slot to the list with new ranks.

        HTCondor compares the wrong way round here, and so do we: the slot sinks past the entries that it beats.
        """
        self.sort_all()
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
