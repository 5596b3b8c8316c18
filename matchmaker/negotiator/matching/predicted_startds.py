"""What the startds of a snapshot would answer to the claims that follow a cycle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Final

from classad.columnar import AdTable
from classad.model import Attributes, Environment, Literal
from matchmaker.machine import (
    END_OF_DRAIN,
    Carver,
    Changes,
    HypotheticalMachine,
    HypotheticalPslot,
    Refusal,
    StartdConfigs,
    free_devices,
    own_amount,
    startd_name,
)
from matchmaker.negotiator.matching.decisions import PslotMatch
from matchmaker.negotiator.matching.decoded_ads import DecodedAds
from matchmaker.negotiator.results import Match

_TRUE: Final = Literal(True)


class PredictedStartds:
    """The `Startds` that are known only by their ads. They answer for the slots of these `matches`."""

    def __init__(
        self, matches: Sequence[PslotMatch], slots: AdTable, configs: StartdConfigs, environment: Environment
    ) -> None:
        self._slots, self._environment = slots, environment
        self._ads = DecodedAds(slots, (matched.slot_row for matched in matches))
        self._carver = Carver(configs, environment)
        self._own_matches = {matched.match: matched for matched in matches}
        self._last_of_slot = {match.slot: matched for match, matched in self._own_matches.items()}
        self._pslots: dict[int, HypotheticalPslot] = {}  # by row, as the claims so far have left them
        self._machines: dict[str, HypotheticalMachine] = defaultdict(HypotheticalMachine)

    def claim(self, match: Match, job: Attributes | None) -> Refusal | None:
        if job is None:  # the slot is of a kind that never refuses
            return None
        matched = self._own_matches.pop(match, None)
        if matched and ((refusal := self._before_carving(matched, job)) or not matched.is_partitionable):
            return refusal
        pslot = self._pslot(self._last_of_slot[match.slot])
        if isinstance(answer := self._carver.allocate(pslot, job), Refusal):
            return answer
        pslot.carve(answer, _claim_attributes(job, match))
        return None

    def leftovers(self, match: Match) -> Attributes | None:
        pslot = self._pslot(self._last_of_slot[match.slot])
        return pslot if self._carver.sends_leftovers(pslot) else None

    def remainders(self) -> dict[int, Attributes]:
        """Return, by row, each partitionable slot that was claimed, as the claims so far have left it."""
        matched = (each for each in self._last_of_slot.values() if each.is_partitionable)
        return {each.slot_row: self._pslot(each) for each in matched}

    def _pslot(self, matched: PslotMatch) -> HypotheticalPslot:
        """Return a matched slot as the claims so far have left it. With a consumption policy it has several."""
        if (row := matched.slot_row) not in self._pslots:
            machine = self._machines[startd_name(matched.match.slot)]
            self._pslots[row] = HypotheticalPslot(self._ads.ad(row), self._environment, machine=machine)
        return self._pslots[row]

    def _before_carving(self, matched: PslotMatch, job: Attributes) -> Refusal | None:
        """Do what a startd does only for one of the negotiator's own matches."""
        slot, startd = self._pslot(matched), startd_name(matched.match.slot)
        if slot.get("draining") == _TRUE and self._drain_time_left.get(startd, 0) < END_OF_DRAIN:
            return Refusal.END_OF_DRAIN
        if matched.match.dslots:
            devices = free_devices(slot)
            self._preempt(matched)
            if self._carver.overlooks_devices(slot, devices, job):
                return Refusal.PREEMPTED_DEVICES
        return None

    def _preempt(self, matched: PslotMatch) -> None:
        """Give a slot back the dynamic slots that its match evicts."""
        pslot, rows = self._pslot(matched), [self._slot_rows.get(name) for name in matched.match.dslots]
        for row in rows:
            if row is not None:
                pslot.take_back(self._slots.row(row))
        if None in rows:
            pslot.update(matched.resources)  # the negotiator's sums, which count victims that have no ad

    @cached_property
    def _slot_rows(self) -> dict[str | None, int]:
        return {name: row for row, name in enumerate(self._slots.column("Name").strings())}

    @cached_property
    def _drain_time_left(self) -> dict[str, float]:
        """For each startd that drains, the longest retirement time that a job from before the drain has left."""
        slots, left = self._slots, dict[str, float]()
        for name, row in self._slot_rows.items():
            slot, startd = slots.row(row), startd_name(name or "")
            if slot.get("draining") == _TRUE and slot.get("acceptedwhiledraining") != _TRUE:
                seconds = own_amount(slot, "RetirementTimeRemaining", self._environment)
                left[startd] = max(left.get(startd, 0), seconds)
        return left


def _claim_attributes(job: Attributes, match: Match) -> Changes:
    """Return what a new dynamic slot says of its claim, which its parent's `Child*` lists then show."""
    user = job.get("user") or match.submitter
    group = match.submitter if job.get("accountinggroup") else None
    return {"State": "Claimed", "RemoteUser": user, "RemoteOwner": user, "AccountingGroup": group}
