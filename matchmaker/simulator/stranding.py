"""Counts the cores that stand free for want of memory."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable
from typing import TypeVar

from matchmaker.simulator.figures import Resources

_Key = TypeVar("_Key")
_Shape = tuple[float, float]  # cores and memory


class StrandedCores:
    """A slot's free cores are stranded if they would do for some waiting job, and its free memory for none of those.

    Only sizes count, and not who may run where. The count follows each change of a slot. It is made anew only when
    the least memory that some number of cores needs has changed.
    """

    def __init__(self) -> None:
        self._free: dict[Hashable, _Shape] = {}
        self._slots = Counter[_Shape]()
        self._waiting: dict[float, Counter[float]] = {}  # the jobs, by their cores and then their memory
        self._least_memory: dict[float, float] = {}  # among the jobs that want just so many cores
        self._is_stale = False
        self._cores: list[float] = []  # each number of cores at which the least memory falls, in rising order
        self._memory: list[float] = []
        self._stranded = 0.0

    def change_free(self, slot: Hashable, amounts: Resources, sign: int) -> None:
        before = self._free.get(slot, (0, 0))
        after = self._free[slot] = before[0] + sign * amounts.cores, before[1] + sign * amounts.memory
        for shape, change in ((before, -1), (after, 1)):
            if shape[0] > 0:
                _count(self._slots, shape, change)
                self._stranded += change * self._stranded_in(shape)

    def change_waiting(self, request: Resources, sign: int) -> None:
        cores, memory, _ = request
        waiting = self._waiting.get(cores) or self._waiting.setdefault(cores, Counter())
        _count(waiting, memory, sign)
        least = self._least_memory.get(cores)
        if least is None or memory < least:
            self._least_memory[cores] = memory
        elif not waiting:
            del self._least_memory[cores]
        elif least not in waiting:
            self._least_memory[cores] = min(waiting)
        else:
            return
        self._is_stale = True

    def cores(self) -> float:
        if self._is_stale:
            self._is_stale = False
            cores: list[float] = []
            memory: list[float] = []
            for wanted, least in sorted(self._least_memory.items()):
                if not memory or least < memory[-1]:
                    cores.append(wanted)
                    memory.append(least)
            if (cores, memory) != (self._cores, self._memory):
                self._cores, self._memory = cores, memory
                self._stranded = sum(count * self._stranded_in(shape) for shape, count in self._slots.items())
        return self._stranded

    def _stranded_in(self, free: _Shape) -> float:
        fitting = bisect_right(self._cores, free[0])
        return free[0] if fitting and free[1] < self._memory[fitting - 1] else 0


def _count(counts: Counter[_Key], key: _Key, change: int) -> None:
    """Change a count, and forget one that comes to zero."""
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        del counts[key]
