"""The parts of an expression that look inside nested ads and lists. They are worked out while planning."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np

from classad.columnar import tags
from classad.columnar.layouts import Lifted
from classad.columnar.nodes import SCOPED, Plan, stands_alone
from classad.columnar.protocol import Side, TableEvaluator
from classad.columnar.rows import to_mask
from classad.columnar.table import AdTable
from classad.columnar.tracing import Indices, Tracer, Watched, by_distinct_input
from classad.columnar.vector import Vector
from classad.scope import RESERVED_NAMES
from classad.syntax import unparse, walk
from classad.syntax.tree import Call, Expr, ListExpr, Literal, Record, Ref, Select
from classad.values import Datum

if TYPE_CHECKING:
    from classad.columnar.planner import Planner

# These mean one ad or the other by where the whole evaluation began, which a part does not know.
_ORIENTED: Final = RESERVED_NAMES - {"my", "target", "self", "parent", "other", "ad", "currenttime"}


class Unplannable(Exception):
    """Only an evaluation of the whole expression will do. The message says why."""


class _Members(NamedTuple):
    """The ads that a column's lists hold, as a table of their own, and which row holds which."""

    ads: TableEvaluator
    rows: Indices
    held: Indices
    inputs: frozenset[str]


class Walker:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._members: dict[str, _Members | None] = {}

    def walk(self, tree: Expr, side: Side) -> Plan:
        """By the reference evaluator, once for each distinct input."""
        planner, inputs = self._planner, self._planner.inputs
        if any(isinstance(node, Lifted) for node in walk(tree)):
            raise Unplannable("a nested ad or a list in expressions that differ from row to row")
        tracer, count = Tracer(inputs.table, planner.other.ad, inputs.environment), len(inputs.table)
        codes, doubtful = np.zeros(count, np.int32), []
        values: list[Datum] = []
        for rows, (value, exact) in tracer.distinct(tree, side, np.arange(count)):
            codes[rows] = len(values)
            values.append(value if stands_alone(value) else SCOPED)
            doubtful.append(not exact)
        planner.reads |= tracer.other_reads
        inputs.note_walk(tree, tracer.evaluations)
        reads = inputs.fix(tracer.column_reads)
        if not _ORIENTED.isdisjoint(tracer.column_reads | tracer.other_reads):
            raise Unplannable("a name for one side of a match")
        if doubtful == [False]:
            return values[0]
        node = planner.nodes.fixed(inputs.heap.vector(values, codes), f"walk {unparse(tree)}", reads)
        node.scoped = any(value is SCOPED for value in values)
        if any(doubtful):
            where = planner.nodes.fixed(inputs.heap.vector(doubtful, codes), "a cycle or chance", reads)
            node.doubts = frozenset({where})
        return node

    def count_matches(self, call: Call, side: Side) -> Plan:
        """The usual form, a job's test of each of a slot's devices, runs over a table of all the devices."""
        test, name = self._test(call.args[0], side), self._column_named(call.args[1], side)
        if name is not None and name not in self._members:
            self._members[name] = self._find_members(name)
        members = self._members[name] if name else None
        if test is None or members is None:
            return self.walk(call, side)
        pairing, table = members.ads.against({}), members.ads.table
        passed = to_mask(pairing.true_rows(test), len(table))
        if len(table) and (pairing.reads or not _needs_only(test, table)):
            return self.walk(call, side)
        counts = np.bincount(members.rows[passed[members.held]], minlength=len(self._planner.inputs.table))
        vector = Vector.of(np.full(len(counts), tags.INTEGER, np.uint8), counts.astype(np.int64))
        return self._planner.nodes.fixed(vector, f"count of {name} where {unparse(test)}", members.inputs)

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
            ad = Watched(inputs.table.row(row), set())
            found = _records(ad.get(name), ad.get)
            reads.update(ad.reads)
            return found, ad.reads

        groups = list(by_distinct_input(inputs.table, np.arange(len(inputs.table)), listed))
        fixed = inputs.fix(reads)
        for group, found in groups:
            if found is None:
                return None
            for record in found:
                rows.append(group)
                held.append(np.full(len(group), records.setdefault(record, len(records))))
        table = AdTable(dict(zip(record.names, record.values, strict=True)) for record in records)
        return _Members(inputs.evaluator_of(table), np.concatenate(rows), np.concatenate(held), fixed)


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
        if isinstance(node, Call) and node.name.lower() in ("time", "random", "eval"):
            return False
    return True
