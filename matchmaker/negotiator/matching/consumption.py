"""Partitionable slots with a consumption policy, which the negotiator itself carves."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from classad.columnar import Column, Numbers, Rows, TableEvaluator, matching_rows, to_mask, to_rows
from classad.model import Literal
from classad.syntax import parse_shared as parse
from matchmaker.machine import as_amount, consumption_attributes, parse_resource_names
from matchmaker.negotiator.matching.expressions import Questions, ResourceRequest
from matchmaker.negotiator.slots.pool import Slots


class Offer(NamedTuple):
    """The slots that a request matches, what it would take of each resource, and what that would cost."""

    accepted: Rows
    amounts: dict[str, Numbers]
    costs: Numbers


class Consumption:
    def __init__(self, slots: Slots, questions: Questions) -> None:
        self._slots, self._questions = slots, questions
        self._by_resources: dict[tuple[str, ...], Rows] = defaultdict(int)
        self.rows: Rows = 0
        if slots.partitionable and any(name.lower().startswith("consumption") for name in slots.table.names):
            texts, numbers = slots.labels(parse("MachineResources"), slots.partitionable & slots.matchable)
            for number, text in enumerate(texts):
                rows = to_rows(numbers == number)
                for name in consumption_attributes(text):
                    rows &= slots.table.rows_with(name)
                if rows and (resources := parse_resource_names(text.lower())):
                    self._by_resources[resources] |= rows
                    self.rows |= rows
        self._cores = slots.numbers("Cpus", 1.0) if self.rows else np.empty(0)
        self._claims_used: dict[int, int] = defaultdict(int)
        self._carved: TableEvaluator | None = None
        self._last: tuple[object, object, Offer] | None = None

    def offer(self, demand: ResourceRequest) -> Offer:
        if self._last is None or self._last[0] is not demand.row or self._last[1] != self._slots.version:
            self._last = demand.row, self._slots.version, self._work_out(demand)
        return self._last[2]

    def _work_out(self, demand: ResourceRequest) -> Offer:
        slots, accepted = self._slots, 0
        amounts: dict[str, Numbers] = {
            name: np.zeros(slots.count) for names in self._by_resources for name in names
        }
        unasked = {f"request{name}": Literal(0) for name in amounts}
        asking = self._questions.passing({**unasked, **demand.ad})
        for names, rows in self._by_resources.items():
            mask = to_mask(rows, slots.count)
            taken = np.array([asking.numbers(parse(f"MY.Consumption{name}"), default=-1.0) for name in names])
            have = np.array([slots.numbers(f"MY.{name}", 0.0) for name in names])
            fits = mask & (taken >= 0).all(axis=0) & (taken <= have).all(axis=0) & (taken > 0).any(axis=0)
            for name, amount in zip(names, taken, strict=True):
                amounts[name][fits] = amount[fits]
            while fits.any():  # once for each distinct set of amounts
                these = taken[:, fits.argmax()]
                alike = fits & (taken == these[:, None]).all(axis=0)
                requests = {
                    f"request{n}": Literal(as_amount(a)) for n, a in zip(names, these.tolist(), strict=True)
                }
                ad = {name: requests.get(name, tree) for name, tree in demand.ad.items()}
                accepted |= matching_rows(self._questions.passing(ad)) & to_rows(alike)
                fits &= ~alike
        return Offer(accepted, amounts, self._costs(amounts))

    def _costs(self, amounts: dict[str, Numbers]) -> Numbers:
        slots = self._slots
        left = {name: slots.numbers(f"MY.{name}", 0.0) - amount for name, amount in amounts.items()}
        table = slots.table.with_columns({name: Column.of_amounts(numbers) for name, numbers in left.items()})
        self._carved = self._carved or slots.factory(table, slots.environment)
        self._carved.update(table)
        weight = parse("SlotWeight")
        costs = slots.alone.numbers(weight, default=1.0) - self._carved.against().numbers(weight, default=1.0)
        return np.where(to_mask(self.rows, slots.count), costs, slots.weights)

    def has_claim(self, row: int) -> bool:
        """A startd offers so many claim ids: by default one for each core."""
        return self._claims_used[row] < (self._slots.policy.claims_per_slot or max(1, self._cores.item(row)))

    def carve(self, row: int, demand: ResourceRequest) -> None:
        slots, amounts = self._slots, self.offer(demand).amounts
        self._claims_used[row] += 1
        names = next(names for names, rows in self._by_resources.items() if rows >> row & 1)
        left = {name: slots.numbers(f"MY.{name}", 0.0).item(row) - amounts[name].item(row) for name in names}
        slots.set_row(row, {name: as_amount(number) for name, number in left.items()})
