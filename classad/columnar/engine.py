"""The table evaluator that plans, runs kernels, and remembers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Final

import numpy as np
import pcre2  # noqa: F401  (loaded with the rest of the machine code, not in the middle of a cycle)

from classad import limits
from classad.columnar.clauses import Conditions
from classad.columnar.executor import Executor
from classad.columnar.fusion import Fusion
from classad.columnar.inputs import Inputs
from classad.columnar.kernels import vectors as kernels
from classad.columnar.nodes import SCOPED, Node, stands_alone
from classad.columnar.planner import UNKNOWN, Planner
from classad.columnar.protocol import EVERYTHING, Numbers, Rows, Side
from classad.columnar.reference import as_number, best_by_sorting, is_true
from classad.columnar.results import Values
from classad.columnar.rows import to_indices, to_mask, to_rows
from classad.columnar.sites import Fingerprints
from classad.columnar.table import AdTable
from classad.columnar.tracing import Indices, Tracer
from classad.columnar.vector import Heap
from classad.environment import DEFAULT_ENVIRONMENT, Environment
from classad.syntax.tree import Expr
from classad.values import Attributes, Datum

# Past these, everything is planned afresh, so that an evaluator that lives for weeks does not grow.
_MOST_PLANS: Final = 300_000
_MOST_STRINGS: Final = 1_000_000
_MOST_BY_INSERTION: Final = 128


class CompiledEvaluator:
    """A `TableEvaluator` for one thread at a time. `fusion` says when a shape gets a kernel of its own."""

    def __init__(
        self, table: AdTable, environment: Environment = DEFAULT_ENVIRONMENT, fusion: Fusion = "auto"
    ) -> None:
        self.inputs, self._fusion = Inputs(table, environment, CompiledEvaluator), fusion
        self._top = np.empty(_MOST_BY_INSERTION, np.int64)
        self._column_reads: set[str] = set()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._column_reads |= self.inputs.fixed
        self.inputs.heap, self.inputs.fixed = Heap(), set()
        self.planner, self.executor = Planner(self.inputs), Executor(self.inputs, self._fusion)
        self.conditions = Conditions(self.planner)
        self.version = object()

    @property
    def table(self) -> AdTable:
        return self.inputs.table

    @property
    def walked(self) -> Mapping[Expr, int]:
        return self.inputs.walked

    def against(self, other: Attributes | None = None) -> CompiledPairing:
        planner = self.planner
        if planner.remembered > _MOST_PLANS or len(self.inputs.heap.objects) > _MOST_STRINGS + 8 * len(
            self.table
        ):
            self._start_afresh()
        return CompiledPairing(self, other)

    def update(self, table: AdTable, environment: Environment | None = None) -> None:
        changed, plans_hold = self.inputs.update(table, environment)
        self.version = object()
        if not plans_hold:
            self._start_afresh()
        elif EVERYTHING in changed:
            self.executor.resize()
        else:
            self.executor.forget(changed)

    def column_reads(self) -> Set[str]:
        return self._column_reads.union(self.inputs.layouts, self.inputs.fixed, self.planner.functions)

    def best(self, rows: Rows, keys: tuple[Numbers, ...], count: int) -> list[int]:
        if count > _MOST_BY_INSERTION or not 0 < len(keys) <= kernels.MOST_KEYS or not count:
            return best_by_sorting(rows, keys, count)
        words = np.frombuffer(rows.to_bytes((rows.bit_length() + 63) // 64 * 8, "little"), np.int64)
        found = kernels.best(words, keys + keys[-1:] * (kernels.MOST_KEYS - len(keys)), self._top, count)
        best: list[int] = self._top[:found].tolist()
        return best


class CompiledPairing:
    __slots__ = ("_clauses", "_evaluator", "_other", "_patches", "_planner", "_plans", "_reads", "_version")

    def __init__(self, evaluator: CompiledEvaluator, other: Attributes | None) -> None:
        self._evaluator, self._reads = evaluator, set[str]()
        self._version: object = None
        self._attach(other)

    def _attach(self, other: Attributes | None) -> None:
        self._planner = self._evaluator.planner
        self._other = Fingerprints(other, self._planner.numbers)
        self._clauses: dict[tuple[int, Side, bool], tuple[list[Node], Expr]] = {}
        self._plans: dict[tuple[Expr, Side], Node] = {}

    @property
    def reads(self) -> Set[str]:
        return self._reads.union(self._other) if self._reads else self._other.keys()

    def _ready(self) -> Planner:
        if self._planner is not self._evaluator.planner:
            self._reads.update(self._other)
            self._attach(self._other.ad)
        self._planner.other, self._planner.reads = self._other, set()
        return self._planner

    def clauses(self, expr: Expr, my: Side, strict: bool = False) -> list[Node]:
        key = id(expr), my, strict
        known = self._clauses.get(key) if self._planner is self._evaluator.planner else None
        if known is None:
            self._ready()
            known = self._clauses[key] = (
                limits.deeply(self._evaluator.conditions.nodes, expr, my, strict),
                expr,
            )
        return known[0]

    def plan(self, expr: Expr, my: Side) -> Node:
        node = self._plans.get((expr, my)) if self._planner is self._evaluator.planner else None
        if node is None:
            planner = self._ready()
            site = planner.sites[my][expr]
            plan = site.plans.get(site.key(self._other), UNKNOWN)
            if plan is UNKNOWN:
                plan = limits.deeply(planner.whole, expr, my)
            node = self._plans[expr, my] = plan if isinstance(plan, Node) else planner.node("constant", plan)
        return node

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> Rows:
        nodes, executor = self.clauses(expr, my, strict), self._evaluator.executor
        rows, doubtful = executor.everyone, False
        for node in nodes:
            rows &= limits.deeply(executor.true_rows, node) if node.rows is None else node.rows
            if node.doubts:
                doubtful = True
        if not doubtful:
            return rows
        mask = to_mask(rows, executor.count)
        for group, value in self._patched(expr, my, nodes):
            mask[group] = is_true(value, strict=strict)
        return to_rows(mask)

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        node = self.plan(expr, my)
        numbers: Numbers | None = node.numbers.get((default, single)) if node.numbers else None
        if numbers is None:
            numbers = limits.deeply(self._evaluator.executor.numbers, node, default, single)
        if node.doubts:
            numbers = numbers.copy()
            for group, value in self._patched(expr, my, [node]):
                numbers[group] = as_number(value, default, single)
        return numbers

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        node, evaluator = self.plan(expr, my), self._evaluator
        vector, heap = limits.deeply(evaluator.executor.per_row, node), evaluator.inputs.heap
        scoped = node.scoped or (node.op == "constant" and node.args[0] is SCOPED)
        if not node.doubts and not scoped:
            return Values.of_arrays(vector.tags, vector.bits, heap)
        values = heap.values(vector.tags, vector.bits)
        for group, value in self._patched(expr, my, [node]):
            for row in group.tolist():
                values[row] = value if stands_alone(value) else SCOPED
        tracer = Tracer(evaluator.table, self._other.ad, evaluator.inputs.environment)
        values = [tracer.row(expr, my, row)[0].value if v is SCOPED else v for row, v in enumerate(values)]
        self._note(expr, tracer)
        return Values(values)

    def _patched(self, expr: Expr, my: Side, nodes: Iterable[Node]) -> Iterator[tuple[Indices, Datum]]:
        """The reference evaluator's answers for the rows that the plan does not cover."""
        evaluator = self._evaluator
        if self._version is not evaluator.version:
            self._version = evaluator.version
            self._patches: dict[tuple[Expr, Side, Rows], list[tuple[Indices, Datum]]] = {}
        rows = 0
        for node in nodes:
            for doubt in node.doubts:
                rows |= evaluator.executor.true_rows(doubt)
        if (expr, my, rows) not in self._patches:
            tracer = Tracer(evaluator.table, self._other.ad, evaluator.inputs.environment)
            groups = tracer.distinct(expr, my, to_indices(rows))
            self._patches[expr, my, rows] = [(group, traced.value) for group, traced in groups]
            self._note(expr, tracer)
        return iter(self._patches[expr, my, rows])

    def _note(self, expr: Expr, tracer: Tracer) -> None:
        self._reads |= tracer.other_reads
        self._evaluator._column_reads |= tracer.column_reads
        if tracer.evaluations:
            self._evaluator.inputs.note_walk(expr, tracer.evaluations)
