"""Runs the negotiator on the pool as it is at this moment."""

from __future__ import annotations

from collections.abc import Iterable

from classad.columnar import AdTable, Engine
from matchmaker.config import Policy
from matchmaker.machine import StartdConfigs
from matchmaker.negotiator import Negotiator, Result
from matchmaker.scheduler.model import PolicyEvaluator, Slot
from matchmaker.scheduler.negotiation.accountant import LiveAccountant
from matchmaker.scheduler.schedd import MemberSchedds
from matchmaker.snapshot import Snapshot

_PRIORITY_ATTRIBUTES = ("Name", "Priority", "PriorityFactor", "Floor", "Ceiling")
_NO_ADS = AdTable()


class Matchmaking:
    """The pool's negotiator. It lives as long as the scheduler, so that later cycles reuse the work of earlier ones."""

    def __init__(
        self,
        policy: Policy,
        schedds: MemberSchedds,
        startds: StartdConfigs,
        accountant: LiveAccountant,
        evaluator: PolicyEvaluator,
        engine: Engine,
    ) -> None:
        self._policy = policy
        self._schedd_configs = {schedd.name: schedd.config for schedd in schedds}
        self._startd_configs = startds.own
        self._schedd_ads = AdTable([schedd.ad for schedd in schedds if schedd.ad])
        self._submitter_ads = AdTable([ad for schedd in schedds for ad in schedd.submitter_ads])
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
        snapshot = Snapshot(
            slots,
            jobs,
            priorities,
            self._policy.config,
            now=int(self._clock.now),
            schedds=self._schedd_ads,
            negotiator=_NO_ADS,
            schedd_configs=self._schedd_configs,
            startd_configs=self._startd_configs,
            submitters=self._submitter_ads,
        )
        return self._negotiator.cycle(snapshot)
