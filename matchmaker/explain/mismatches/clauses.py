"""Splitting both sides' `Requirements` into clauses, and finding the slots that fail each."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Final

import numpy as np

from classad.columnar import REQUIREMENTS, RecordingAd, RowSet, Side, to_mask, to_row_set
from classad.interpreter import evaluate
from classad.model import (
    Attributes,
    Call,
    Environment,
    Expr,
    Literal,
    Ref,
    and_operands,
    is_constant_list,
    is_true,
    own_attribute,
    without_parens,
)
from classad.syntax import unparse_spaced
from matchmaker.explain.causes import EmptyMachines
from matchmaker.explain.explanation import ClauseReport, ClauseSide

_MAX_DEPTH: Final = 8
_MAX_DEFINITIONS: Final = 50  # an attribute that the slots define in more ways stays one clause
_MAX_CLAUSES_PAIRED: Final = 200
_MAX_CONFLICTS: Final = 5


@dataclass(frozen=True, eq=False)
class Clause:
    """One operand of `&&` in the job's `Requirements`, in those of some slots, or in `START_VANILLA_UNIVERSE`."""

    tree: Expr
    side: ClauseSide
    applies_to: RowSet
    failing: RowSet

    @property
    def text(self) -> str:
        return unparse_spaced(self.tree)

    @property
    def my(self) -> Side:
        return Side.ROWS if self.side == "slot" else Side.OTHER

    def holds(self, job: Attributes, slot: Attributes, environment: Environment) -> bool:
        my, target = (slot, job) if self.side == "slot" else (job, slot)
        return is_true(evaluate(self.tree, my, target, environment))


class ClauseAnalysis:
    """The clauses that stand between one job's request and the slots as they would be if empty.

    `start_vanilla` is what the job's schedd has joined to its `Requirements`.
    """

    def __init__(self, machines: EmptyMachines, job: Mapping[str, Expr], start_vanilla: Expr | None) -> None:
        self.evaluator, self.job, self.slots = machines.evaluator, dict(job), machines.all
        self._environment = machines.environment
        self.pairing = self.evaluator.against(self.job)
        self.job_accepts = self.slots & self.pairing.true_rows(REQUIREMENTS, Side.OTHER)
        of_schedd = set(_split(start_vanilla, self.job)) if start_vanilla else set()
        self.job_clauses = [
            self._clause(tree, self.slots, "schedd" if tree in of_schedd else "job")
            for tree in dict.fromkeys(_split(REQUIREMENTS, self.job))
        ]
        slots_with: dict[Expr, RowSet] = defaultdict(int)
        for tree, rows in self._split_in_slots(REQUIREMENTS, self.slots, 0):
            slots_with[tree] |= rows
        self.slot_clauses = [
            self._clause(tree, rows, "slot") for tree, rows in slots_with.items() if tree != Literal(True)
        ]
        self.clauses = self.job_clauses + self.slot_clauses
        self._failing_any = self._failing_several = 0
        for clause in self.clauses:
            self._failing_several |= self._failing_any & clause.failing
            self._failing_any |= clause.failing

    def passing(self, clauses: Iterable[Clause]) -> RowSet:
        """Return the slots that meet all these clauses."""
        return self.slots & ~functools.reduce(operator.or_, (clause.failing for clause in clauses), 0)

    def passing_all_but(self, clause: Clause) -> RowSet:
        return self.slots & ~self._failing_any | self.failing_only(clause)

    def failing_only(self, clause: Clause) -> RowSet:
        """Return the slots that fail this clause and no other."""
        return clause.failing & ~self._failing_several

    def blockers(self) -> list[Clause]:
        """Return the clauses that best account for no slot's matching: the job's that all fail, if it has such.

        Otherwise they are those that fail the slots which fail the fewest, by how many of those each fails.
        """
        if everywhere := [clause for clause in self.job_clauses if clause.failing == self.slots]:
            return everywhere
        failures = np.zeros(len(self.evaluator.table), np.intp)
        for clause in self.clauses:
            failures += to_mask(clause.failing, len(failures))
        nearest = to_row_set(failures == failures[failures > 0].min(initial=len(self.clauses)))
        blocking = [clause for clause in self.clauses if clause.failing & nearest]
        return sorted(blocking, key=lambda clause: -(clause.failing & nearest).bit_count())

    def reports(self) -> list[ClauseReport]:
        return [
            ClauseReport(
                side=clause.side,
                text=clause.text,
                applies_to=clause.applies_to.bit_count(),
                passes=(clause.applies_to ^ clause.failing).bit_count(),
                only_obstacle=self.failing_only(clause).bit_count(),
                undefined=self._undefined_in(clause).bit_count(),
            )
            for clause in self.clauses
        ]

    def conflicts(self, among: list[Clause]) -> list[list[Clause]]:
        """Return sets of clauses that some slots meet one by one, and none together. No clause in a set is spare."""
        selective = [clause for clause in among if clause.failing and clause.failing != self.slots]
        if not selective or self.passing(selective):
            return []
        pairs = itertools.combinations(selective[:_MAX_CLAUSES_PAIRED], 2)
        if conflicting := [list(pair) for pair in pairs if not self.passing(pair)]:
            return list(filter(_are_asked_together, conflicting))[:_MAX_CONFLICTS]
        needed = selective.copy()
        for clause in reversed(selective):
            if not self.passing(other for other in needed if other is not clause):
                needed.remove(clause)
        return [needed] if _are_asked_together(needed) else []

    def is_of_start(self, clause: Clause) -> bool:
        return clause.side == "slot" and (
            clause.tree in self._of_start or own_attribute(clause.tree) == "start"
        )

    @functools.cached_property
    def _of_start(self) -> set[Expr]:
        return {tree for tree, _ in self._split_in_slots(Ref("START"), self.slots, 0)}

    def names_read(self, clause: Clause, slot_row: int) -> tuple[set[str], set[str]]:
        """Return the names that a clause looks up in the job and in one slot, in lower case, found or not."""
        job, slot = RecordingAd(self.job, set()), RecordingAd(self.evaluator.table.row(slot_row), set())
        clause.holds(job, slot, self._environment)
        return job.reads, slot.reads

    def _clause(self, tree: Expr, rows: RowSet, side: ClauseSide) -> Clause:
        passing = self.pairing.true_rows(tree, Side.ROWS if side == "slot" else Side.OTHER)
        return Clause(tree, side, applies_to=rows, failing=rows & ~passing)

    def _undefined_in(self, clause: Clause) -> RowSet:
        is_undefined = Call("isUndefined", (clause.tree,))
        return clause.failing and clause.failing & self.pairing.true_rows(is_undefined, clause.my)

    def _split_in_slots(self, tree: Expr, rows: RowSet, depth: int) -> Iterator[tuple[Expr, RowSet]]:
        """Do as `_split` in many slots, which may define an attribute differently. Each clause comes with its slots."""
        for clause in _split(tree, {}):
            name, unsplit = own_attribute(clause), rows
            if name and depth < _MAX_DEPTH:
                column = self.evaluator.table.column(name)
                definitions = column.expressions(rows)
                if len(definitions) <= _MAX_DEFINITIONS:
                    for definition_id, definition in definitions:
                        if not is_constant_list(definition):
                            defining = rows & column.rows_holding((definition_id,))
                            yield from self._split_in_slots(definition, defining, depth + 1)
                            unsplit &= ~defining
            if unsplit:
                yield clause, unsplit


def _are_asked_together(clauses: list[Clause]) -> bool:
    """Machines that each refuse a job for a reason of their own are not in conflict."""
    return bool(functools.reduce(operator.and_, (clause.applies_to for clause in clauses)))


def _split(tree: Expr, ad: Mapping[str, Expr], depth: int = 0) -> Iterator[Expr]:
    """Split at `&&`. A clause that is just an attribute of `ad` is replaced by its definition, and split in turn."""
    tree = without_parens(tree)
    definition = ad.get(own_attribute(tree) or "")
    if depth >= _MAX_DEPTH:
        yield tree
    elif operands := and_operands(tree):
        for operand in operands:
            yield from _split(operand, ad, depth + 1)
    elif definition is not None and not isinstance(definition, Literal):
        yield from _split(definition, ad, depth + 1)
    else:
        yield tree
