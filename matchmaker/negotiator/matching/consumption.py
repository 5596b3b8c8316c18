"""Partitionable slots with a consumption policy, which the negotiator itself carves, and can match many times."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from classad.columnar import (
    Column,
    KeyTuple,
    Numbers,
    RowSet,
    TableEvaluator,
    matching_rows,
    to_mask,
    to_row_set,
)
from classad.model import Literal, Scalar
from classad.syntax import parse_shared
from matchmaker.machine import (
    Overlay,
    as_amount,
    consumption_attributes,
    evaluate_amount,
    own_amount,
    parse_resource_names,
)
from matchmaker.negotiator.matching.expressions import MatchExpressions
from matchmaker.negotiator.matching.requests import ResourceRequest
from matchmaker.negotiator.slots import SlotPool


class ConsumptionOffer(NamedTuple):
    """What the slots with a consumption policy would do with one request."""

    matching: RowSet  # those that have room for it, and match it
    amounts: dict[str, Numbers]  # for each resource, what the request would consume of each slot
    costs: Numbers  # how much weight each slot would lose; for any other slot, its whole weight


class ConsumptionPolicies:
    """Finds the slots that have a consumption policy, which are `rows`, and carves them."""

    def __init__(self, slots: SlotPool, expressions: MatchExpressions) -> None:
        self._slots, self._expressions = slots, expressions
        self._by_resources = _slots_by_resources(slots)
        self.rows: RowSet = sum(self._by_resources.values())
        self._claim_ids = slots.numbers("NumClaims ?: Cpus", 1.0) if self.rows else np.empty(0)
        self._claims_used: dict[int, int] = defaultdict(int)
        self._after_carving: TableEvaluator | None = None
        self._last_offer: tuple[KeyTuple, object, ConsumptionOffer] | None = (
            None  # with the ad and slots' version
        )

    def offer(self, request: ResourceRequest) -> ConsumptionOffer:
        if self._last_offer is not None:
            attrs, version, offer = self._last_offer
            if attrs is request.attrs and version is self._slots.version:
                return offer
        offer = self._compute_offer(request)
        self._last_offer = request.attrs, self._slots.version, offer
        return offer

    def has_claim_id(self, row: int) -> bool:
        """Return whether a slot can be matched again. A startd offers `NUM_CLAIMS` ids, or one for each core.

        Its ad tells how many. They do not become fewer as its cores are taken.
        """
        return self._claims_used[row] < (
            self._slots.policy.claims_per_slot or max(1, self._claim_ids.item(row))
        )

    def carve(self, row: int, request: ResourceRequest) -> None:
        """Take what the request consumes out of a slot's ad, and use up one of its claim ids."""
        slots, amounts = self._slots, self.offer(request).amounts
        self._claims_used[row] += 1
        names = self._resources_of(row)
        left = {name: slots.numbers(f"MY.{name}", 0.0).item(row) - amounts[name].item(row) for name in names}
        slots.set_row(row, {name: as_amount(number) for name, number in left.items()})

    def cost_after_preempting(
        self, row: int, request: ResourceRequest, resources: Mapping[str, Scalar]
    ) -> float:
        """Return how much weight a slot would lose to the request, once preemption has given it these resources."""
        slot, environment = Overlay(self._slots.table.row(row), resources), self._slots.environment
        names = self._resources_of(row)
        job = {**{f"request{name}": Literal(0) for name in names}, **request.ad}
        left = {
            name: own_amount(slot, name, environment)
            - (evaluate_amount(slot.get(f"consumption{name}"), slot, job, environment) or 0)
            for name in names
        }
        before, after = (own_amount(ad, "SlotWeight", environment) for ad in (slot, Overlay(slot, left)))
        return before - after

    def _resources_of(self, row: int) -> tuple[str, ...]:
        return next(names for names, rows in self._by_resources.items() if rows >> row & 1)

    def _compute_offer(self, request: ResourceRequest) -> ConsumptionOffer:
        slots, matching = self._slots, 0
        amounts: dict[str, Numbers] = {
            name: np.zeros(slots.count) for names in self._by_resources for name in names
        }
        missing_requests = {f"request{name}": Literal(0) for name in amounts}
        pairing = self._expressions.pairing({**missing_requests, **request.ad})
        for names, rows in self._by_resources.items():
            # Both have a row for each resource, and a column for each slot.
            consumed = np.array(
                [pairing.numbers(parse_shared(f"MY.Consumption{name}"), default=-1.0) for name in names]
            )
            available = np.array([slots.numbers(f"MY.{name}", 0.0) for name in names])
            fits = to_mask(rows, slots.count) & ((consumed >= 0) & (consumed <= available)).all(axis=0)
            fits &= (consumed > 0).any(axis=0)
            for name, amount in zip(names, consumed, strict=True):
                amounts[name][fits] = amount[fits]
            while fits.any():  # once for each distinct set of amounts
                size = consumed[:, fits.argmax()]
                same_size = fits & (consumed == size[:, None]).all(axis=0)
                matching |= self._matching_at(
                    request, dict(zip(names, size.tolist(), strict=True))
                ) & to_row_set(same_size)
                fits &= ~same_size
        return ConsumptionOffer(matching, amounts, self._costs(amounts))

    def _matching_at(self, request: ResourceRequest, size: dict[str, float]) -> RowSet:
        """Return the slots that match once these amounts replace those that the job requests."""
        replaced = {f"request{name}": Literal(as_amount(amount)) for name, amount in size.items()}
        ad = {name: replaced.get(name, tree) for name, tree in request.ad.items()}
        return matching_rows(self._expressions.pairing(ad))

    def _costs(self, amounts: dict[str, Numbers]) -> Numbers:
        slots = self._slots
        left = {name: slots.numbers(f"MY.{name}", 0.0) - amount for name, amount in amounts.items()}
        table = slots.table.with_columns({name: Column.of_amounts(numbers) for name, numbers in left.items()})
        self._after_carving = self._after_carving or slots.factory(table, slots.environment)
        self._after_carving.update(table)
        weights_after = self._after_carving.against().numbers(parse_shared("SlotWeight"), default=1.0)
        costs = slots.numbers("SlotWeight", 1.0) - weights_after
        return np.where(to_mask(self.rows, slots.count), costs, slots.weights)


def _slots_by_resources(slots: SlotPool) -> dict[tuple[str, ...], RowSet]:
    """Return the slots that have a consumption policy, grouped by the names of their resources."""
    by_resources: dict[tuple[str, ...], RowSet] = defaultdict(int)
    if not slots.partitionable or not any(
        name.lower().startswith("consumption") for name in slots.table.names
    ):
        return by_resources
    listings, listing_of_row = slots.labels(
        parse_shared("MachineResources"), slots.partitionable & slots.matchable
    )
    for index, listing in enumerate(listings):
        rows = to_row_set(listing_of_row == index)
        for name in consumption_attributes(listing):
            rows &= slots.table.rows_with(name)
        if rows and (resources := parse_resource_names(listing.lower())):
            by_resources[resources] |= rows
    return by_resources
