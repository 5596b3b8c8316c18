"""The candidates of one scan, best first. The negotiator keeps the list for the next job of the same kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from classad.columnar import Numbers, Rows
from matchmaker.negotiator.matching.pslot_preemption import Enlarged

Best = Callable[[Rows, tuple[Numbers, ...], int], list[int]]


@dataclass(slots=True)
class Scan:
    """Where each slot that matches ended up. `free`, `by_rank` and `by_priority` are the candidates."""

    matching: Rows = 0
    free: Rows = 0
    by_rank: Rows = 0
    by_priority: Rows = 0
    refused_by_policy: Rows = 0
    over_share: Rows = 0
    full_limits: dict[str, Rows] = field(default_factory=dict)
    enlarged: dict[int, Enlarged] = field(default_factory=dict)


class MatchList:
    """Sorting every candidate would cost more than the scan, so only the next few are ever put in order."""

    __slots__ = ("_best", "_front", "_rest", "keys", "scan")

    def __init__(self, scan: Scan, keys: tuple[Numbers, ...], best: Best) -> None:
        self.scan, self.keys, self._best = scan, keys, best
        self._rest = scan.free | scan.by_rank | scan.by_priority  # includes those in `_front`
        self._front: list[int] = []  # the best is last

    def __bool__(self) -> bool:
        return bool(self._rest)

    def keep_only(self, rows: Rows) -> Rows:
        """Drop the entries outside `rows` now, not as each comes up. Returns those dropped."""
        dropped = self._rest & ~rows
        if dropped:
            self._rest ^= dropped
            self._front = [row for row in self._front if not dropped >> row & 1]
        return dropped

    def head(self, wanted: int) -> int | None:
        if not self._front and self._rest:
            self._front = self._best(self._rest, self.keys, wanted)[::-1]
        return self._front[-1] if self._front else None

    def pop(self, wanted: int) -> int | None:
        """`wanted` is how many the caller may go on to ask for."""
        if not self._front and self.head(wanted) is None:
            return None
        row = self._front.pop()
        self._rest ^= 1 << row
        return row

    def pop_many(self, most: int) -> list[int]:
        """Of those that are already in order."""
        rows = self._front[: -most - 1 : -1]
        del self._front[len(self._front) - len(rows) :]
        for row in rows:
            self._rest ^= 1 << row
        return rows

    def sort_all(self) -> None:
        if len(self._front) < self._rest.bit_count():
            self._front = self._best(self._rest, self.keys, self._rest.bit_count())[::-1]

    def put_back(self, row: int, keys: tuple[Numbers, ...]) -> None:
        """As HTCondor does it, the wrong way round: the slot sinks past the entries that it now beats."""
        self.sort_all()
        self.keys = tuple(key.copy() for key in self.keys)
        others = np.array(self._front[::-1], np.intp)
        beats, tied = np.zeros(len(others), np.bool_), np.ones(len(others), np.bool_)
        for ours, fresh in zip(self.keys[:-1], keys, strict=False):
            ours[row] = fresh[row]
            beats |= tied & (ours[row] > ours[others])
            tied &= ours[row] == ours[others]
        passed = len(others) if beats.all() else int(beats.argmin())
        self._front.insert(len(others) - passed, row)
        self._rest |= 1 << row
