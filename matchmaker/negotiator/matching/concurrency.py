"""Concurrency limits: named tokens that running jobs hold."""

from __future__ import annotations

import functools
import re
from collections import defaultdict

import numpy as np

from classad.columnar import Rows, Side, to_rows
from classad.model import leading_real
from classad.syntax import parse
from matchmaker.machine import CONCURRENCY_LIMITS
from matchmaker.negotiator.matching.expressions import ResourceRequest
from matchmaker.negotiator.slots.pool import Slots

_NAME = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)?", re.ASCII)


@functools.lru_cache(maxsize=4096)
def tokens(limits: str) -> tuple[tuple[str, float], ...]:
    """The names and amounts in a `ConcurrencyLimits` string. Malformed names are ignored."""
    parts = (item.partition(":") for item in re.findall(r"[^\s,]+", limits.lower()))
    amounts = ((name, leading_real(amount) or 0) for name, _, amount in parts if _NAME.fullmatch(name))
    return tuple((name, amount if amount > 0 else 1.0) for name, amount in amounts)


class Concurrency:
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self.held: dict[str, float] = defaultdict(float)
        self.maximum = functools.cache(slots.policy.concurrency_limit)
        self.slots_hold_tokens = "ConcurrencyLimits" in slots.table
        for attribute in ("ConcurrencyLimits", "PreemptingConcurrencyLimits"):
            if attribute in slots.table:
                texts, numbers = slots.labels(parse(attribute), slots.visible)
                for text, count in zip(
                    texts, np.bincount(numbers + 1, minlength=len(texts) + 1)[1:], strict=True
                ):
                    self.take(text, int(count))

    def take(self, limits: str, times: int = 1) -> None:
        for name, amount in tokens(limits):
            self.held[name] += amount * times

    def first_full(self, limits: str) -> str | None:
        return next(
            (name for name, amount in tokens(limits) if self.held[name] + amount > self.maximum(name)), None
        )

    def full_by_slot(self, demand: ResourceRequest) -> dict[str, Rows]:
        """For limits that depend on the slot: each full limit, and the slots that it is the first to bar."""
        texts, numbers = demand.pairing().values(CONCURRENCY_LIMITS, Side.OTHER).distinct()
        barred: dict[str, Rows] = defaultdict(int)
        for number, text in enumerate(texts):
            if isinstance(text, str) and (name := self.first_full(text)):
                barred[name] |= to_rows(numbers == number)
        return barred
