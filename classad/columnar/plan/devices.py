"""`countMatches` in its usual form, a job's test of each of a slot's devices, over a table of all the devices."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np

from classad import builtins
from classad.columnar import tags
from classad.columnar.plan.nodes import Node, Plan
from classad.columnar.plan.schema import Lifted
from classad.columnar.protocol import EVERYTHING, Side, TableEvaluator
from classad.columnar.row_interpreter import RecordingAd, by_distinct_input
from classad.columnar.storage.grouping import Indices
from classad.columnar.storage.row_sets import to_mask
from classad.columnar.storage.vector import Vector
from classad.columnar.table import AdTable
from classad.model import (
    DEFAULT_ENVIRONMENT,
    RESERVED_NAMES,
    Call,
    Expr,
    ListExpr,
    Literal,
    Record,
    Ref,
    Select,
)
from classad.syntax import unparse, walk

if TYPE_CHECKING:
    from classad.columnar.plan.planner import Planner

_BY_ROW: Final = "<row>"
"""An input that never changes. A count is known only for the rows, so it must not be kept for a column's values."""


class _Members(NamedTuple):
    """The ads that a column's lists hold, as a table of their own, and which row holds which."""

    ads: TableEvaluator
    rows: Indices
    held: Indices
    inputs: frozenset[str]


class Counts:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._members: dict[str, _Members | None] = {}
        self._nodes: dict[tuple[Expr, str], Node] = {}

    def plan(self, call: Call, side: Side) -> Plan:
        test, name = self._test(call.args[0], side), self._column_named(call.args[1], side)
        if test is None or name is None:
            return self._planner.walker.walk(call, side)
        if (test, name) not in self._nodes and (counted := self._count(test, name)):
            description = f"count of {name} where {unparse(test)}"
            inputs = counted[1] | {_BY_ROW}
            self._nodes[test, name] = self._planner.nodes.fixed(counted[0], description, inputs)
        return self._nodes.get((test, name)) or self._planner.walker.walk(call, side)

    def count_again(self, changed: Set[str]) -> bool:
        """False if the devices have changed so much that the plans no longer hold."""
        stale = {
            name
            for name, members in self._members.items()
            if members is None or EVERYTHING in changed or not changed.isdisjoint(members.inputs)
        }
        self._members = {name: members for name, members in self._members.items() if name not in stale}
        for (test, name), node in self._nodes.items():
            if name in stale:
                counted = self._count(test, name)
                if counted is None or not counted[1] <= node.inputs:
                    return False
                node.detail = counted[0], node.detail[1]
        return True

    def _count(self, test: Expr, name: str) -> tuple[Vector, frozenset[str]] | None:
        if name not in self._members:
            self._members[name] = self._find_members(name)
        if (members := self._members[name]) is None:
            return None
        pairing, table = members.ads.against({}), members.ads.table
        passed = to_mask(pairing.true_rows(test), len(table))
        if len(table) and (pairing.reads or not _needs_only(test, table)):
            return None
        counts = np.bincount(members.rows[passed[members.held]], minlength=len(self._planner.inputs.table))
        return Vector(np.full(len(counts), tags.INTEGER, np.uint8), counts.astype(np.int64)), members.inputs

    def _place(self, tree: Expr, side: Side) -> tuple[Side | None, str]:
        """The ad and the attribute that `tree` names in every row, if it does."""
        planner = self._planner
        if not isinstance(tree, Ref | Select) or (name := tree.name.lower()) in RESERVED_NAMES:
            return None, ""
        if isinstance(tree, Select):
            return planner.owner(tree.base, side), name
        if tree.absolute or (planner.read(name) is not None and planner.inputs.layout(name).exists):
            return None, ""
        return Side.ROWS if planner.read(name) is None else Side.OTHER, name

    def _test(self, tree: Expr, side: Side) -> Expr | None:
        if not isinstance(tree, Ref | Select):
            return None if any(isinstance(node, Lifted) for node in walk(tree)) else tree
        owner, name = self._place(tree, side)
        return self._planner.read(name) if owner is Side.OTHER else None

    def _column_named(self, tree: Expr, side: Side) -> str | None:
        owner, name = self._place(tree, side)
        return name if owner is Side.ROWS else None

    def _find_members(self, name: str) -> _Members | None:
        inputs = self._planner.inputs
        records: dict[Record, int] = {}
        reads, rows, held = {name}, [np.empty(0, np.intp)], [np.empty(0, np.intp)]

        def listed(row: int) -> tuple[list[Record] | None, Set[str]]:
            ad = RecordingAd(inputs.table.row(row), set())
            found = _records(ad.get(name), ad.get)
            reads.update(ad.reads)
            return found, ad.reads

        groups = list(by_distinct_input(inputs.table, np.arange(len(inputs.table)), listed))
        for read in reads:
            inputs.column(read)  # so that a change to it is noticed
        for group, found in groups:
            if found is None:
                return None
            for record in found:
                rows.append(group)
                held.append(np.full(len(group), records.setdefault(record, len(records))))
        table = AdTable(dict(zip(record.names, record.values, strict=True)) for record in records)
        return _Members(
            inputs.evaluator_of(table), np.concatenate(rows), np.concatenate(held), frozenset(reads)
        )


def _records(tree: Expr | None, lookup: Callable[[str], Expr | None]) -> list[Record] | None:
    """The ads of a list whose items are ads of literals, or the names of such. None for anything else."""
    if tree is None:
        return []
    if not isinstance(tree, ListExpr):
        return None
    items = [
        lookup(item.name.lower()) if isinstance(item, Ref) and not item.absolute else item
        for item in tree.items
    ]
    records = [
        item for item in items if isinstance(item, Record) and all(type(v) is Literal for v in item.values)
    ]
    return records if len(records) == len(items) else None


def _needs_only(test: Expr, table: AdTable) -> bool:
    """Whether `test` reads nothing but attributes that every row of `table` has."""
    for node in walk(test):
        if isinstance(node, Ref) and (node.absolute or not table.column(node.name).codes.all()):
            return False
        if isinstance(node, Call) and not _is_steady(node.name.lower()):
            return False
    return True


def _is_steady(name: str) -> bool:
    function = builtins.lookup(name, DEFAULT_ENVIRONMENT)
    return function is not None and not (function.volatile or function.reads_environment or name == "eval")
