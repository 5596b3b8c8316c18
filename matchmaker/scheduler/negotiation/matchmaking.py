"""Runs the negotiator on the pool as it is at this moment."""

from __future__ import annotations

from collections.abc import Iterable

from classad.columnar import AdTable, Engine
from matchmaker.config import Policy
from matchmaker.negotiator import Negotiator, Result
from matchmaker.scheduler.model import PolicyEvaluator, Slot
from matchmaker.scheduler.negotiation.accountant import LiveAccountant
from matchmaker.snapshot import Snapshot

_PRIORITY_ATTRIBUTES = ("Name", "Priority", "PriorityFactor", "Floor", "Ceiling")
_NO_ADS = AdTable()


class Matchmaking:
    """The pool's negotiator. It lives as long as the scheduler, so that later cycles reuse the work of earlier ones."""

    def __init__(
        self, policy: Policy, accountant: LiveAccountant, evaluator: PolicyEvaluator, engine: Engine
    ) -> None:
        self._policy = policy
        self._accountant = accountant
        self._clock = evaluator.clock
        self._negotiator = Negotiator(engine=engine, environment=evaluator.environment)

    def could_match(self, slots: Iterable[Slot]) -> bool:
        """Return False if a cycle is sure to match nothing, because the pool is full and allows no preemption."""
        return self._policy.preemption or any(slot.claim is None for slot in slots)

    def negotiate(self, slots: AdTable, jobs: AdTable) -> Result:
        """Run one cycle under the submitters' present priorities. It changes nothing."""
        ads = self._accountant.ads()
        priorities = AdTable.from_columns({name: [ad[name] for ad in ads] for name in _PRIORITY_ATTRIBUTES})
        now = int(self._clock.now)
        return self._negotiator.cycle(
            Snapshot(slots, jobs, priorities, self._policy.config, now, _NO_ADS, _NO_ADS)
        )
