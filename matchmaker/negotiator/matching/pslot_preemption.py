"""`ALLOW_PSLOT_PREEMPTION`: a partitionable slot that takes back some of its dynamic slots to fit a job."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar import Column, Rows, TableEvaluator, as_number, matching_rows, to_indices, to_mask
from classad.interpreter import evaluate, list_values
from classad.model import ListValue
from classad.syntax import parse_shared as parse
from matchmaker.machine import as_amount, listed_resources, parse_resource_names
from matchmaker.negotiator.matching.expressions import BY_PRIORITY, BY_RANK, Questions, ResourceRequest
from matchmaker.negotiator.results import DYNAMIC_SLOT_USERS
from matchmaker.negotiator.slots.occupants import OCCUPIED, Occupants
from matchmaker.negotiator.slots.pool import Slots


class Enlarged(NamedTuple):
    """A partitionable slot with its victims' resources added."""

    by_rank: bool
    victims: tuple[str, ...]
    resources: dict[str, int | float]
    weight: float
    keys: tuple[float, ...]
    places: NDArray[np.intp]


class Children:
    """Holds a row for each child, in the order in which its parent would take it."""

    def __init__(self, slots: Slots, occupants: Occupants, questions: Questions) -> None:
        self._slots, self._occupants, self._questions = slots, occupants, questions
        self._names: list[str] = []
        parents: list[int] = []
        ranks: list[float] = []
        sizes: list[dict[str, float]] = []
        for parent in to_indices(slots.partitionable & slots.matchable).tolist():
            for rank, name, size in sorted(self._children_of(parent), key=lambda child: child[0]):
                parents.append(parent), ranks.append(rank), self._names.append(name), sizes.append(size)  # type: ignore[func-returns-value]
        row_of = {name: row for row, name in enumerate(slots.names) if slots.visible >> row & 1}
        self._parent, self._rank = np.array(parents, np.intp), np.array(ranks)
        self._own_row = np.array([row_of.get(name, -1) for name in self._names], np.intp)
        self._sizes = {
            name: np.array([size.get(name, 0.0) for size in sizes]) for name in set().union(*sizes)
        }
        self._first = np.searchsorted(self._parent, self._parent)
        self._promised = np.zeros(len(parents), np.bool_)
        various = {
            "RemoteUser": Column.constant(DYNAMIC_SLOT_USERS, len(parents)),
            OCCUPIED: Column.constant(True, len(parents)),
        }
        self._table = slots.table.take(self._parent)
        self._as_taken = various
        self._evaluator: TableEvaluator = slots.factory(self._table, slots.environment)

    def _children_of(self, parent: int) -> list[tuple[float, str, dict[str, float]]]:
        ad = self._slots.table.row(parent)

        def listed(name: str) -> dict[int, Any]:
            value = evaluate(parse(f"MY.Child{name}"), ad)
            return dict(enumerate(list_values(value))) if isinstance(value, ListValue) else {}

        resources = parse_resource_names((listed_resources(ad) or "cpus memory disk").lower())
        sizes = {name: listed(name) for name in resources if ad.get(name) is not None}
        ranks, states, retirements = listed("CurrentRank"), listed("State"), listed("RetirementTimeRemaining")
        return [
            (
                as_number(ranks.get(at), 0),
                str(name),
                {key: as_number(size.get(at), 0) for key, size in sizes.items()},
            )
            for at, name in listed("Name").items()
            if states.get(at) != "Preempting" and as_number(retirements.get(at), 0) <= 0
        ]

    def _takeable(
        self, demand: ResourceRequest, parents: Rows, submitter: str, rank_only: bool
    ) -> tuple[Any, Any]:
        slots = self._slots
        rank = demand.pairing().numbers(parse("MY.Rank"), default=0.0)[self._parent]
        outranked, allowed = self._rank < rank, 0
        if not rank_only and self._questions.permits is not None:
            allowed = demand.permitted() & self._occupants.occupied & self._occupants.not_held_by(submitter)
        permitted = to_mask(allowed, slots.count)[self._own_row] & (self._own_row >= 0)
        takeable = to_mask(parents, slots.count)[self._parent] & ~self._promised
        return takeable & (outranked | ((self._rank == rank) & permitted)), outranked

    def promise(self, enlarged: Enlarged) -> None:
        """Children are spoken for once their parent has been looked at, even if another slot wins."""
        self._promised[enlarged.places] = True

    def enlarge(
        self, demand: ResourceRequest, parents: Rows, submitter: str, rank_only: bool
    ) -> dict[int, Enlarged]:
        """Those of `parents` that match once enough children are taken."""
        slots = self._slots
        taken, outranked = self._takeable(demand, parents, submitter, rank_only)
        if not taken.any():
            return {}
        totals = {}
        for name, sizes in self._sizes.items():
            added = np.cumsum(sizes * taken)
            totals[name] = (
                slots.numbers(f"MY.{name}", 0.0)[self._parent] + added - (added - sizes * taken)[self._first]
            )
        table = self._table.with_columns({name: Column.of_amounts(total) for name, total in totals.items()})
        self._evaluator.update(table)
        pairing = self._evaluator.against(demand.ad)
        enough = np.flatnonzero(taken & to_mask(matching_rows(pairing), len(taken)))
        if not len(enough):
            return {}
        self._evaluator.update(table.with_columns(self._as_taken))
        keys = self._questions.sort_keys(pairing)
        weights = pairing.numbers(parse("SlotWeight"), default=1.0)
        found = {}
        for last in enough[np.unique(self._parent[enough], return_index=True)[1]].tolist():
            victims = self._first[last] + np.flatnonzero(taken[self._first[last] : last + 1])
            parent, by_rank = self._parent.item(last), bool(outranked[victims].all())
            at = parent if slots.policy.ignores_job_ranks else last
            ranks = keys[0].item(at), keys[1].item(last), keys[2].item(at)
            found[parent] = Enlarged(
                by_rank,
                tuple(self._names[victim] for victim in victims),
                {name: as_amount(total.item(last)) for name, total in totals.items()},
                weights.item(last) if slots.policy.weighs_slots else 1.0,
                (*ranks, BY_RANK if by_rank else BY_PRIORITY, keys[4].item(last)),
                victims,
            )
        return found
