"""Concurrency limits: named resources, such as licences, of which each running job holds some amount."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from typing import Final

import numpy as np

from classad.columnar import RowSet
from classad.model import leading_real
from classad.syntax import parse
from matchmaker.negotiator.matching.requests import ResourceRequest
from matchmaker.negotiator.slots import SlotPool

_LIMIT_NAME: Final = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)?", re.ASCII)


@functools.lru_cache(maxsize=4096)
def parse_limits(limits: str) -> tuple[tuple[str, float], ...]:
    """Return the names and amounts in a `ConcurrencyLimits` string. Malformed names are ignored."""
    parts = (item.partition(":") for item in re.findall(r"[^\s,]+", limits.lower()))
    amounts = ((name, leading_real(amount) or 0) for name, _, amount in parts if _LIMIT_NAME.fullmatch(name))
    return tuple((name, amount if amount > 0 else 1.0) for name, amount in amounts)


class ConcurrencyLimits:
    """How much of each concurrency limit is in use: by the slots' jobs, and by the cycle's matches so far."""

    def __init__(self, slots: SlotPool) -> None:
        self.in_use: dict[str, float] = defaultdict(float)
        self.maximum = functools.cache(slots.policy.concurrency_limit)
        self.slots_have_limits = "ConcurrencyLimits" in slots.table
        for attribute in ("ConcurrencyLimits", "PreemptingConcurrencyLimits"):
            if attribute in slots.table:
                strings, index = slots.labels(parse(attribute), slots.visible)
                counts = np.bincount(index + 1, minlength=len(strings) + 1)[1:]
                for limits, count in zip(strings, counts.tolist(), strict=True):
                    self.charge(limits, count)

    def charge(self, limits: str, jobs: int = 1) -> None:
        """Count the amounts in a `ConcurrencyLimits` string as in use, once for each of so many jobs."""
        for name, amount in parse_limits(limits):
            self.in_use[name] += amount * jobs

    def has_room(self, name: str, amount: float) -> bool:
        return self.in_use[name] + amount <= self.maximum(name)

    def first_full(self, limits: str) -> str | None:
        """Return the first limit in a `ConcurrencyLimits` string that has no room for its amount."""
        for name, amount in parse_limits(limits):
            if not self.has_room(name, amount):
                return name
        return None

    def full_by_slot(self, request: ResourceRequest) -> dict[str, RowSet]:
        """For a request whose limits depend on the slot, return the slots on which each is the first full one."""
        barred: dict[str, RowSet] = defaultdict(int)
        for limits, rows in request.limits_by_slot().items():
            if name := self.first_full(limits):
                barred[name] |= rows
        return barred
