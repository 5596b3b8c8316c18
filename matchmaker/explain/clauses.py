"""Both sides' `Requirements`, clause by clause, over all the slots."""

from __future__ import annotations

import difflib
import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from classad.columnar import REQUIREMENTS, Rows, Side, TableEvaluator, matching_rows, to_rows
from classad.interpreter import outside_names
from classad.model import (
    UNDEFINED,
    Call,
    Expr,
    Literal,
    Logical,
    Paren,
    Ref,
    Select,
    is_constant_list,
    side_named,
)
from classad.syntax import spacious
from matchmaker.explain.explanation import ClauseReport, UnknownName

_MOST_VARIANTS: Final = 50
_DEEPEST: Final = 8


@dataclass(frozen=True, eq=False)
class Clause:
    side: Side
    tree: Expr
    applies: Rows
    failing: Rows

    @property
    def text(self) -> str:
        return spacious(self.tree)


def _own_name(tree: Expr) -> str | None:
    own = isinstance(tree, Ref) or (isinstance(tree, Select) and side_named(tree.base) == "my")
    return tree.name.lower() if own and isinstance(tree, Ref | Select) else None


def conjuncts(tree: Expr, ad: Mapping[str, Expr], depth: int = 0) -> Iterator[Expr]:
    """The parts of a run of `&&`, with those of the ad's own attributes opened that are such runs too."""
    while isinstance(tree, Paren):
        tree = tree.inner
    body = ad.get(_own_name(tree) or "")
    if isinstance(tree, Logical) and tree.op == "&&" and depth < _DEEPEST:
        for operand in tree.operands:
            yield from conjuncts(operand, ad, depth + 1)
    elif body is not None and not isinstance(body, Literal) and depth < _DEEPEST:
        yield from conjuncts(body, ad, depth + 1)
    else:
        yield tree


class Clauses:
    def __init__(self, evaluator: TableEvaluator, job: dict[str, Expr], slots: Rows) -> None:
        self.evaluator, self.job, self.slots = evaluator, job, slots
        self._pairing = evaluator.against(job)
        self.job_accepts = slots & self._pairing.true_rows(REQUIREMENTS, Side.OTHER)
        self.matching = self.matches(job)
        in_slots: dict[Expr, Rows] = defaultdict(int)
        for tree, rows in self._of_slots(REQUIREMENTS, slots, 0):
            in_slots[tree] |= rows
        places = [(Side.OTHER, tree, slots) for tree in dict.fromkeys(conjuncts(REQUIREMENTS, job))]
        places += [(Side.ROWS, tree, rows) for tree, rows in in_slots.items() if tree != Literal(True)]
        self.all = [
            Clause(side, tree, rows, rows & ~self._pairing.true_rows(tree, side))
            for side, tree, rows in places
        ]

    def matches(self, job: dict[str, Expr]) -> Rows:
        return self.slots & matching_rows(self.evaluator.against(job))

    def _of_slots(self, tree: Expr, rows: Rows, depth: int) -> Iterator[tuple[Expr, Rows]]:
        for part in conjuncts(tree, {}):
            name, rest = _own_name(part), rows
            column = self.evaluator.table.column(name) if name and depth < _DEEPEST else None
            variants = column.expressions(rows) if column else []
            for code, body in variants if column and len(variants) <= _MOST_VARIANTS else ():
                if not is_constant_list(body):
                    holders = rows & to_rows(column.codes == code) if column else 0
                    yield from self._of_slots(body, holders, depth + 1)
                    rest &= ~holders
            if rest:
                yield part, rest

    def passing(self, clauses: Iterable[Clause]) -> Rows:
        return self.slots & ~functools.reduce(operator.or_, (clause.failing for clause in clauses), 0)

    def without(self, clause: Clause) -> Rows:
        """The slots that meet all the other clauses."""
        return self.passing(other for other in self.all if other is not clause)

    def reports(self) -> list[ClauseReport]:
        once = twice = 0
        for clause in self.all:
            once, twice = once | clause.failing, twice | once & clause.failing
        return [
            ClauseReport(
                "job" if clause.side is Side.OTHER else "slot",
                clause.text,
                clause.applies.bit_count(),
                (clause.applies ^ clause.failing).bit_count(),
                (clause.failing & ~twice).bit_count(),
                self._undefined(clause).bit_count(),
            )
            for clause in self.all
        ]

    def _undefined(self, clause: Clause) -> Rows:
        return clause.failing and clause.failing & self._pairing.true_rows(
            Call("isUndefined", (clause.tree,)), clause.side
        )

    def conflicts(self) -> list[list[Clause]]:
        """Sets of clauses that some slots meet one by one, and none together. No smaller set would do."""
        possible = [clause for clause in self.all if clause.failing and clause.failing != self.slots]
        if self.passing(possible):
            return []
        pairs = [list(pair) for pair in itertools.combinations(possible[:200], 2) if not self.passing(pair)]
        for clause in reversed(possible.copy()) if not pairs else ():
            if not self.passing(other for other in possible if other is not clause):
                possible.remove(clause)
        return pairs[:5] or [possible] * bool(possible)

    def unknown_names(self, job_names: Iterable[str]) -> list[UnknownName]:
        """Names that make a clause fail because the other side has no such attribute at all."""
        table, spelled, found = self.evaluator.table, list(job_names), {}
        for clause in self.all:
            of_job = clause.side is Side.OTHER
            if clause.failing and (of_job or self._undefined(clause)):
                own = self.job if of_job else {name.lower(): Literal(UNDEFINED) for name in table.names}
                for name in outside_names(clause.tree, own):
                    if name not in table if of_job else name.lower() not in self.job:
                        likely = _nearest(name, [*table.names, *spelled] if of_job else spelled)
                        found[name.lower()] = UnknownName(name, "slots" if of_job else "job", likely)
        return list(found.values())


def _nearest(name: str, known: Iterable[str]) -> str | None:
    spellings = {other.lower(): other for other in known if other.lower() != name.lower()}
    return next(
        (spellings[near] for near in difflib.get_close_matches(name.lower(), spellings, 1, 0.8)), None
    )
