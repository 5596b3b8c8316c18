"""Evaluates policy expressions, and notices whether an answer could change by itself."""

from __future__ import annotations

from random import Random

from classad.interpreter import evaluate
from classad.model import UNDEFINED, Attributes, Datum, Environment, Expr, Literal, as_finite_number
from matchmaker.scheduler.model.ad import Entry
from matchmaker.scheduler.model.clock import Clock


class PolicyEvaluator:
    """Evaluates expressions on a given clock and with seeded random numbers.

    `needs_polling` is set whenever an expression reads the clock or draws a number; clear it before evaluating.
    An answer that did neither stands until an ad changes, so nobody needs to poll for it.
    """

    def __init__(self, clock: Clock, seed: int | None = None) -> None:
        self.clock = clock
        self.needs_polling = False
        self.environment = Environment(now=self.now, random=_ObservedRandom(seed, self))

    def now(self) -> int:
        """Return the value of `time()`."""
        self.needs_polling = True
        return int(self.clock.now)

    def value(self, entry: Entry | None, my: Attributes, target: Attributes | None = None) -> Datum:
        """Evaluate an entry. None, which stands for an absent attribute, is undefined."""
        if entry is None:
            return UNDEFINED
        if type(entry) is Literal and entry.plain:
            return entry.value
        return evaluate(entry, my, target, self.environment) if isinstance(entry, Expr) else entry

    def number(self, entry: Entry | None, my: Attributes, target: Attributes | None = None) -> float | None:
        """Return the entry's value if it is a finite number or a boolean, and otherwise None."""
        if entry is None:
            return None
        value = self.value(entry, my, target)
        return value if type(value) is int else as_finite_number(value)

    def holds(self, entry: Entry | None, my: Attributes, target: Attributes | None = None) -> bool:
        """Return whether the entry's value is true, or a number other than 0."""
        value = entry.value if type(entry) is Literal and entry.plain else self.value(entry, my, target)
        return value if type(value) is bool else bool(as_finite_number(value))


class _ObservedRandom(Random):
    """A generator that tells its evaluator of each draw."""

    def __init__(self, seed: int | None, evaluator: PolicyEvaluator) -> None:
        super().__init__(seed)
        self._evaluator = evaluator

    def random(self) -> float:
        self._evaluator.needs_polling = True
        return super().random()

    def getrandbits(self, count: int, /) -> int:
        self._evaluator.needs_polling = True
        return super().getrandbits(count)
