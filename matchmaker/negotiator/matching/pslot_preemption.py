"""`ALLOW_PSLOT_PREEMPTION`: a partitionable slot takes back some of its dynamic slots to make room for a job."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar import Column, Indices, Numbers, RowSet, matching_rows, to_indices, to_mask
from classad.interpreter import evaluate, list_values
from classad.model import ListValue, as_number
from classad.syntax import parse_shared
from matchmaker.machine import as_amount, listed_resources, parse_resource_names
from matchmaker.negotiator.matching.expressions import (
    JOB_RANK_KEY,
    POST_JOB_RANK_KEY,
    PRE_JOB_RANK_KEY,
    PREEMPTION_RANK_KEY,
    PRIORITY_PREEMPTION,
    RANK_PREEMPTION,
    MatchExpressions,
)
from matchmaker.negotiator.matching.requests import ResourceRequest
from matchmaker.negotiator.results import DYNAMIC_SLOT_USERS
from matchmaker.negotiator.slots import OCCUPIED, Occupants, SlotPool


class PslotCandidate(NamedTuple):
    """A partitionable slot as it would be with the resources of the dynamic slots that it preempts."""

    by_rank: bool  # whether the slot ranks the job above every victim; if not, this is priority preemption
    victims: tuple[str, ...]
    victim_indices: Indices  # among the children of `PslotPreemption`
    resources: dict[str, int | float]
    weight: float
    sort_keys: tuple[float, ...]


class _Child(NamedTuple):
    """A dynamic slot, as its parent's `Child*` lists describe it."""

    parent_row: int
    name: str
    current_rank: float
    resources: dict[str, float]


class PslotPreemption:
    """Finds, for a request, the partitionable slots that would match it after preempting dynamic slots.

    Its arrays have an item for each child that could be preempted. A parent's children are together, in the order
    in which it takes them. Its table has a copy of the parent's ad for each child, to stand for the parent with
    the children up to that one taken. So one evaluation tries every number of victims in every parent.
    """

    def __init__(self, slots: SlotPool, occupants: Occupants, expressions: MatchExpressions) -> None:
        self._slots, self._occupants, self._expressions = slots, occupants, expressions
        parents = to_indices(slots.partitionable & slots.matchable).tolist()
        children = [child for parent in parents for child in _preemptable_children(slots, parent)]
        row_of = {name: row for row, name in enumerate(slots.names) if slots.visible >> row & 1}
        self._names = [child.name for child in children]
        self._parent_row = np.array([child.parent_row for child in children], np.intp)
        self._own_row = np.array([row_of.get(name, -1) for name in self._names], np.intp)
        self._current_rank = np.array([child.current_rank for child in children])
        self._resources = {
            name: np.array([child.resources.get(name, 0.0) for child in children])
            for name in set().union(*(child.resources for child in children))
        }
        self._first_sibling = np.searchsorted(self._parent_row, self._parent_row)
        self._reserved = np.zeros(len(children), np.bool_)
        self._table = slots.table.take(self._parent_row)
        self._evaluator = slots.factory(self._table, slots.environment)
        self._while_ranked = {
            "RemoteUser": Column.constant(DYNAMIC_SLOT_USERS, len(children)),
            OCCUPIED: Column.constant(True, len(children)),
        }

    def find(
        self, request: ResourceRequest, parents: RowSet, submitter: str, *, rank_only: bool
    ) -> dict[int, PslotCandidate]:
        """Return, by row, those of `parents` that match the request once they have taken enough children."""
        slots = self._slots
        rank_of_job = request.pairing().numbers(parse_shared("MY.Rank"), default=0.0)[self._parent_row]
        outranked = self._current_rank < rank_of_job
        taken = outranked
        if not rank_only:
            taken = outranked | (self._current_rank == rank_of_job) & self._policy_allows(request, submitter)
        taken = taken & to_mask(parents, slots.count)[self._parent_row] & ~self._reserved
        if not taken.any():
            return {}
        totals = self._running_totals(taken)
        table = self._table.with_columns({name: Column.of_amounts(total) for name, total in totals.items()})
        self._evaluator.update(table)
        pairing = self._evaluator.against(request.ad)
        enough = np.flatnonzero(taken & to_mask(matching_rows(pairing), len(taken)))
        if not len(enough):
            return {}
        self._evaluator.update(table.with_columns(self._while_ranked))
        keys = self._expressions.compute_sort_keys(pairing)
        weights = pairing.numbers(parse_shared("SlotWeight"), default=1.0)
        _, first_of_each_parent = np.unique(self._parent_row[enough], return_index=True)
        found = {}
        for last in enough[first_of_each_parent].tolist():
            first, parent = self._first_sibling[last], self._parent_row.item(last)
            victims = first + np.flatnonzero(taken[first : last + 1])
            by_rank = bool(outranked[victims].all())
            # If job ranks are ignored, the negotiator's two ranks come from the pool's own table.
            ranked_row = parent if slots.policy.ignores_job_ranks else last
            found[parent] = PslotCandidate(
                by_rank=by_rank,
                victims=tuple(self._names[victim] for victim in victims),
                victim_indices=victims,
                resources={name: as_amount(total.item(last)) for name, total in totals.items()},
                weight=weights.item(last) if slots.policy.weighs_slots else 1.0,
                sort_keys=(
                    keys[PRE_JOB_RANK_KEY].item(ranked_row),
                    keys[JOB_RANK_KEY].item(last),
                    keys[POST_JOB_RANK_KEY].item(ranked_row),
                    RANK_PREEMPTION if by_rank else PRIORITY_PREEMPTION,
                    keys[PREEMPTION_RANK_KEY].item(last),
                ),
            )
        return found

    def reserve(self, candidate: PslotCandidate) -> None:
        """Keep a candidate's victims from all later requests. HTCondor does so even if another slot wins."""
        self._reserved[candidate.victim_indices] = True

    def _policy_allows(self, request: ResourceRequest, submitter: str) -> NDArray[np.bool_]:
        """Return the children that may be preempted by priority. Here a knob with no value allows none."""
        allowed, occupants = 0, self._occupants
        if self._slots.policy.preemption_requirements is not None:
            allowed = request.may_preempt() & occupants.occupied & occupants.not_held_by(submitter)
        return to_mask(allowed, self._slots.count)[self._own_row] & (self._own_row >= 0)

    def _running_totals(self, taken: NDArray[np.bool_]) -> dict[str, Numbers]:
        """Return, for each resource and each child, what the parent has with those taken up to that child."""
        totals = {}
        for name, amounts in self._resources.items():
            freed = amounts * taken
            freed_so_far = np.cumsum(freed)
            freed_in_other_parents = (freed_so_far - freed)[self._first_sibling]
            unused = self._slots.numbers(f"MY.{name}", 0.0)[self._parent_row]
            totals[name] = unused + freed_so_far - freed_in_other_parents
        return totals


def _preemptable_children(slots: SlotPool, parent_row: int) -> list[_Child]:
    """Return a slot's children by ascending rank, less those that are being preempted or have retirement time."""
    ad = slots.table.row(parent_row)

    def child_list(name: str) -> dict[int, Any]:
        value = evaluate(parse_shared(f"MY.Child{name}"), ad)
        return dict(enumerate(list_values(value))) if isinstance(value, ListValue) else {}

    resource_names = parse_resource_names((listed_resources(ad) or "cpus memory disk").lower())
    amounts = {name: child_list(name) for name in resource_names if ad.get(name) is not None}
    ranks, states = child_list("CurrentRank"), child_list("State")
    retirements = child_list("RetirementTimeRemaining")
    children = [
        _Child(
            parent_row,
            str(name),
            as_number(ranks.get(index), 0),
            {resource: as_number(listed.get(index), 0) for resource, listed in amounts.items()},
        )
        for index, name in child_list("Name").items()
        if states.get(index) != "Preempting" and as_number(retirements.get(index), 0) <= 0
    ]
    return sorted(children, key=lambda child: child.current_rank)
