"""Splitting both sides' `Requirements` into clauses, and finding the slots that fail each."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from classad._support import nearest_name
from classad.columnar import REQUIREMENTS, RowSet, Side, TableEvaluator, matching_rows
from classad.interpreter import external_names
from classad.model import (
    UNDEFINED,
    Call,
    Expr,
    Literal,
    and_operands,
    is_constant_list,
    own_attribute,
    rewritten,
    without_parens,
)
from classad.syntax import unparse_spaced
from matchmaker.explain.explanation import ClauseReport, UnknownName

_MAX_DEPTH: Final = 8
_MAX_DEFINITIONS: Final = 50  # an attribute that the slots define in more ways stays one clause
_MAX_CLAUSES_PAIRED: Final = 200
_MAX_CONFLICTS: Final = 5


@dataclass(frozen=True, eq=False)
class Clause:
    """One operand of `&&` in the job's `Requirements`, or in those of some slots."""

    tree: Expr
    of_job: bool
    applies_to: RowSet
    failing: RowSet

    @property
    def text(self) -> str:
        return unparse_spaced(self.tree)


class ClauseAnalysis:
    """The clauses that stand between one job and some slots, which are rows of the evaluator's table."""

    def __init__(self, evaluator: TableEvaluator, job: Mapping[str, Expr], slots: RowSet) -> None:
        self.evaluator, self.job, self.slots = evaluator, dict(job), slots
        self._pairing = evaluator.against(self.job)
        self.job_accepts = slots & self._pairing.true_rows(REQUIREMENTS, Side.OTHER)
        self.matching = self.slots_matching(self.job)
        self.job_clauses = [
            self._clause(tree, slots, of_job=True) for tree in dict.fromkeys(_split(REQUIREMENTS, self.job))
        ]
        slots_with: dict[Expr, RowSet] = defaultdict(int)
        for tree, rows in self._split_in_slots(REQUIREMENTS, slots, 0):
            slots_with[tree] |= rows
        self.slot_clauses = [
            self._clause(tree, rows, of_job=False)
            for tree, rows in slots_with.items()
            if tree != Literal(True)
        ]
        self.clauses = self.job_clauses + self.slot_clauses

    def slots_matching(self, job: Mapping[str, Expr]) -> RowSet:
        """Return the slots that match a job, such as a changed copy of this one, both ways."""
        return self.slots & matching_rows(self.evaluator.against(job))

    def passing(self, clauses: Iterable[Clause]) -> RowSet:
        """Return the slots that meet all these clauses."""
        return self.slots & ~functools.reduce(operator.or_, (clause.failing for clause in clauses), 0)

    def passing_all_but(self, clause: Clause) -> RowSet:
        return self.passing(other for other in self.clauses if other is not clause)

    def reports(self) -> list[ClauseReport]:
        failing_one = failing_several = 0
        for clause in self.clauses:
            failing_several |= failing_one & clause.failing
            failing_one |= clause.failing
        return [
            ClauseReport(
                side="job" if clause.of_job else "slot",
                text=clause.text,
                applies_to=clause.applies_to.bit_count(),
                passes=(clause.applies_to ^ clause.failing).bit_count(),
                only_obstacle=(clause.failing & ~failing_several).bit_count(),
                undefined=self._undefined_in(clause).bit_count(),
            )
            for clause in self.clauses
        ]

    def conflicts(self) -> list[list[Clause]]:
        """Return sets of clauses that some slots meet one by one, and none together. No clause in a set is spare."""
        selective = [clause for clause in self.clauses if clause.failing and clause.failing != self.slots]
        if not selective or self.passing(selective):
            return []
        pairs = itertools.combinations(selective[:_MAX_CLAUSES_PAIRED], 2)
        if conflicting := [list(pair) for pair in pairs if not self.passing(pair)]:
            return conflicting[:_MAX_CONFLICTS]
        needed = selective.copy()
        for clause in reversed(selective):
            if not self.passing(other for other in needed if other is not clause):
                needed.remove(clause)
        return [needed]

    def unknown_names(self, job_names: Iterable[str]) -> list[UnknownName]:
        """Return the names that failing clauses read and the other side lacks.

        `job_names` are all the job's attributes, as it spells them.
        """
        table, job_names = self.evaluator.table, list(job_names)
        found = {}
        for clause in self.job_clauses:
            if clause.failing:
                for name in external_names(rewritten(clause.tree, _without_device_test), self.job):
                    if name not in table:
                        likely = _likely_meant(name, [*table.names, *job_names])
                        found[name.lower()] = UnknownName(name, "slots", likely)
        any_slot = {name.lower(): Literal(UNDEFINED) for name in table.names}
        for clause in self.slot_clauses:
            if self._undefined_in(clause):  # slots often test for attributes that few jobs have
                for name in external_names(clause.tree, any_slot):
                    if name.lower() not in self.job:
                        found[name.lower()] = UnknownName(name, "job", _likely_meant(name, job_names))
        return list(found.values())

    def _clause(self, tree: Expr, rows: RowSet, *, of_job: bool) -> Clause:
        passing = self._pairing.true_rows(tree, Side.OTHER if of_job else Side.ROWS)
        return Clause(tree, of_job, applies_to=rows, failing=rows & ~passing)

    def _undefined_in(self, clause: Clause) -> RowSet:
        if not clause.failing:
            return 0
        is_undefined = Call("isUndefined", (clause.tree,))
        return clause.failing & self._pairing.true_rows(
            is_undefined, Side.OTHER if clause.of_job else Side.ROWS
        )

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


def _without_device_test(node: Expr) -> Expr:
    """Blank the expression that `countMatches` or the like evaluates in nested ads. Its names are not the slot's."""
    if isinstance(node, Call) and node.name.lower() in ("countmatches", "evalineachcontext"):
        return Call(node.name, (Literal(True), *node.args[1:]))
    return node


def _likely_meant(name: str, known: Iterable[str]) -> str | None:
    return nearest_name(name, (other for other in known if other.lower() != name.lower()))
