"""The table evaluator that plans, runs kernels, and remembers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from typing import Any, Final

import numpy as np
import numpy.ma  # Numba asks for this at a kernel's first call
import pcre2  # noqa: F401  (both are loaded with the machine code, not in the middle of a cycle)

from classad._support import with_stack_headroom
from classad.columnar.execute.column_reader import Inputs
from classad.columnar.execute.executor import Executor
from classad.columnar.execute.fusion import Fusion
from classad.columnar.kernels import vectors as kernels
from classad.columnar.plan.cache import Fingerprints
from classad.columnar.plan.conjuncts import Conditions
from classad.columnar.plan.nodes import SCOPED, Node, stands_alone
from classad.columnar.plan.planner import Planner
from classad.columnar.protocol import CLOCK, EVERYTHING, Numbers, Rows, Side
from classad.columnar.reference_evaluator import as_number, best_by_sorting
from classad.columnar.results import Values
from classad.columnar.row_interpreter import Tracer
from classad.columnar.storage.grouping import Indices
from classad.columnar.storage.row_sets import to_indices, to_mask, to_rows
from classad.columnar.storage.vector import Heap
from classad.columnar.table import AdTable
from classad.model import DEFAULT_ENVIRONMENT, Attributes, Datum, Environment, Expr, is_true

# Past these, everything is planned afresh, so that an evaluator that lives for weeks does not grow.
_MOST_PLANS: Final = 300_000
_SPARE_PLANS: Final = 10_000  # over four times what one moment has needed
_SPARE_STRINGS: Final = 100_000
_MOST_BY_INSERTION: Final = 128


class CompiledEvaluator:
    """A `TableEvaluator` for one thread at a time. `fusion` says when a shape gets a kernel of its own."""

    def __init__(
        self, table: AdTable, environment: Environment = DEFAULT_ENVIRONMENT, fusion: Fusion = "auto"
    ) -> None:
        self.inputs, self._fusion = Inputs(table, environment, CompiledEvaluator), fusion
        self._top = np.empty(_MOST_BY_INSERTION, np.int64)
        self._size_words()
        self._start_afresh()

    def _size_words(self) -> None:
        self._bytes = bytearray((len(self.table) + 63) // 64 * 8)
        self._words = np.frombuffer(self._bytes, np.int64)

    def _start_afresh(self) -> None:
        self.inputs.heap, self.inputs.fixed = Heap(), set()
        self.planner, self.executor = Planner(self.inputs), Executor(self.inputs, self._fusion)
        self.conditions = Conditions(self.planner)
        self.version = self.generation = object()
        self._planned_before = self._most_planned_at_once = 0

    @property
    def table(self) -> AdTable:
        return self.inputs.table

    @property
    def fallback_counts(self) -> Mapping[Expr, int]:
        return self.inputs.fallback_counts

    def against(self, other: Attributes | None = None) -> CompiledPairing:
        if self.planner.remembered > _MOST_PLANS:
            self._start_afresh()
        return CompiledPairing(self, other)

    def update(self, table: AdTable, environment: Environment | None = None) -> None:
        changed, plans_hold = self.inputs.update(table, environment)
        self.version = object()
        if EVERYTHING in changed:
            self._size_words()
        if plans_hold and not self._is_cluttered(changed) and self.planner.counts.count_again(changed):
            self.executor.forget(changed)
        else:
            self._start_afresh()

    def _is_cluttered(self, changed: Set[str]) -> bool:
        """Plans for yesterday's jobs and priorities pile up, and so do the strings of slots that have gone."""
        planned = self.planner.remembered
        if CLOCK in changed:
            self._most_planned_at_once = max(self._most_planned_at_once, planned - self._planned_before)
            self._planned_before = planned
            if planned > _SPARE_PLANS + 4 * self._most_planned_at_once:
                return True
        return len(self.inputs.heap.objects) > _SPARE_STRINGS + 8 * len(self.table)

    def best(self, rows: Rows, keys: tuple[Numbers, ...], count: int) -> list[int]:
        if count > _MOST_BY_INSERTION or not 0 < len(keys) <= kernels.MOST_KEYS or not count:
            return best_by_sorting(rows, keys, count)
        self._bytes[:] = rows.to_bytes(len(self._bytes), "little")
        found = kernels.best(
            self._words, self._top, count, *keys, *keys[-1:] * (kernels.MOST_KEYS - len(keys))
        )
        best: list[int] = self._top[:found].tolist()
        return best


class CompiledPairing:
    """Its plans are kept under the identity of their expressions, which they hold on to."""

    __slots__ = ("_evaluator", "_generation", "_other", "_patches", "_plans", "_version")

    def __init__(self, evaluator: CompiledEvaluator, other: Attributes | None) -> None:
        self._evaluator, self._generation, self._other = evaluator, evaluator.generation, Fingerprints(other)
        self._plans: dict[Hashable, tuple[Any, Expr]] = {}
        self._version: object = None

    @property
    def reads(self) -> Set[str]:
        return self._other.keys()

    def _planned(self, key: Hashable, expr: Expr, make: Callable[..., Any], *arguments: Any) -> Any:
        evaluator = self._evaluator
        if self._generation is not evaluator.generation:
            self._generation, self._plans = evaluator.generation, {}
        evaluator.planner.other = self._other
        plan = with_stack_headroom(make, expr, *arguments)
        self._plans[key] = plan, expr
        return plan

    def plan(self, expr: Expr, my: Side) -> Node:
        key, evaluator = (id(expr), my), self._evaluator
        known = self._plans.get(key) if self._generation is evaluator.generation else None
        node: Node = known[0] if known else self._planned(key, expr, evaluator.planner.node_of, my)
        return node

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> Rows:
        key, evaluator = (id(expr), my, strict), self._evaluator
        known = self._plans.get(key) if self._generation is evaluator.generation else None
        nodes = known[0] if known else self._planned(key, expr, evaluator.conditions.nodes, my, strict)
        executor = evaluator.executor
        rows, doubtful = executor.everyone, False
        for node in nodes:
            rows &= with_stack_headroom(executor.true_rows, node) if node.rows is None else node.rows
            if node.doubts:
                doubtful = True
        if not doubtful:
            return rows
        mask = to_mask(rows, executor.count)
        for group, value in self._patched(expr, my, nodes):
            mask[group] = value is True if strict else is_true(value)
        return to_rows(mask)

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        node = self.plan(expr, my)
        numbers: Numbers | None = node.numbers.get((default, single)) if node.numbers else None
        if numbers is None:
            numbers = with_stack_headroom(self._evaluator.executor.numbers, node, default, single)
        if node.doubts:
            numbers = numbers.copy()
            for group, value in self._patched(expr, my, [node]):
                numbers[group] = as_number(value, default, single)
        return numbers

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        node, evaluator = self.plan(expr, my), self._evaluator
        vector, heap = with_stack_headroom(evaluator.executor.vector, node), evaluator.inputs.heap
        codes = np.zeros(len(evaluator.table), np.int32) if len(vector.tags) == 1 else vector.codes
        planned = Values.of_arrays(vector.tags, vector.bits, codes, heap)
        scoped = node.scoped or (node.op == "constant" and node.args[0] is SCOPED)
        if not node.doubts and not scoped:
            return planned
        values = planned.datums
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
        for name in tracer.other_reads:
            self._other[name]
        if tracer.evaluations:
            self._evaluator.inputs.note_walk(expr, tracer.evaluations)
