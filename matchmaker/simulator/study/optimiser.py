"""Chooses the points of a search, with SciPy's DIRECT. This needs the `search` extra.

DIRECT divides the space into ever smaller boxes, about the best point and wherever it has looked least. It needs no
slope, so it suits figures that move in steps, and it draws no random numbers, so a search can be resumed.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, TypeAlias

from classad._support import import_extra

Point: TypeAlias = tuple[int, ...]
"""The index of a value in each range."""

_MAX_ITERATIONS: Final = 100


class Optimiser:
    """Proposes points in rounds, so that each round's runs can be made side by side."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._direct = import_extra("scipy.optimize", extra="search").direct
        self._sizes = sizes
        self.ends: list[Point] = [(0,) * len(sizes), tuple(size - 1 for size in sizes)]

    def propose(self, known: Mapping[Point, float | None]) -> list[Point]:
        """Return points that are not `known` yet, or none once there is nothing to gain. None misses the bound."""
        costs = _scaled({point: value for point, value in known.items() if value is not None})
        # DIRECT tries only the middles of its boxes, and the best value is often at an end.
        proposed = [*self.ends, *self._next_iteration(known, costs)]
        if costs and all(point in known for point in proposed):
            proposed = list(self._neighbours(min(costs, key=costs.__getitem__)))
        return [point for point in dict.fromkeys(proposed) if point not in known]

    def _next_iteration(self, known: Mapping[Point, object], costs: Mapping[Point, float]) -> list[Point]:
        """Replay DIRECT on what is known, for one more iteration each time, until it asks about new points."""
        asked: list[Point] = []

        def cost(place: Sequence[float]) -> float:
            point = tuple(min(size - 1, int(x * size)) for x, size in zip(place, self._sizes, strict=True))
            if point not in known:
                asked.append(point)
            if point in costs:
                return costs[point]
            # The best point often lies at the edge of the bound, so one just past it must look nearly as good.
            return min((value + self._distance(point, other) for other, value in costs.items()), default=1)

        for iterations in range(2, _MAX_ITERATIONS):
            result = self._direct(cost, [(0, 1)] * len(self._sizes), maxiter=iterations, eps=0)
            if asked or result.nit < iterations:
                break
        return asked

    def _distance(self, one: Point, other: Point) -> float:
        return math.hypot(*((a - b) / size for a, b, size in zip(one, other, self._sizes, strict=True)))

    def _neighbours(self, point: Point) -> Iterator[Point]:
        for axis, size in enumerate(self._sizes):
            for index in (point[axis] - 1, point[axis] + 1):
                if 0 <= index < size:
                    yield *point[:axis], index, *point[axis + 1 :]


def _scaled(values: Mapping[Point, float]) -> dict[Point, float]:
    """Return the values on a scale from 0 to 1, which is that of a distance."""
    least, most = min(values.values(), default=0), max(values.values(), default=0)
    return {point: (value - least) / ((most - least) or 1) for point, value in values.items()}
