"""The parts of an expression that look inside nested ads and lists. They are worked out while planning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

import numpy as np

from classad.columnar.plan.nodes import SCOPED, Plan, stands_alone
from classad.columnar.plan.schema import Lifted
from classad.columnar.protocol import Side
from classad.columnar.row_interpreter import Tracer
from classad.model import RESERVED_NAMES, Datum, Expr
from classad.syntax import unparse, walk

if TYPE_CHECKING:
    from classad.columnar.plan.planner import Planner

# These mean one ad or the other by where the whole evaluation began, which a part does not know.
_ORIENTED: Final = RESERVED_NAMES - {"my", "target", "self", "parent", "other", "ad", "currenttime"}


class Unplannable(Exception):
    """Only an evaluation of the whole expression will do. The message says why."""


class Walker:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner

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
