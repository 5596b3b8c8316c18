"""The fast table evaluator. It joins the planner to the executor, and interprets the rows that no plan covers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Set
from typing import Any, TypeAlias, TypeVar

import numpy as np
import numpy.ma  # Numba needs this at a kernel's first call
import pcre2  # noqa: F401  (both are loaded with the machine code, and not in the middle of a cycle)

from classad import builtins, thresholds
from classad._support import with_stack_headroom
from classad.columnar.execute import Fusion, PlanExecutor, RowRanker
from classad.columnar.inputs import ALL_ATTRIBUTES, CLOCK, ENVIRONMENT, ROW_COUNT, Side
from classad.columnar.plan import (
    SCOPED,
    BoundAttributes,
    ConjunctPlanner,
    DeviceCatalog,
    IsStrictlyTrue,
    Node,
    NodeTable,
    Planner,
    Read,
    TableSchema,
    is_self_contained,
)
from classad.columnar.results import Values
from classad.columnar.row_interpreter import RowInterpreter
from classad.columnar.storage import ColumnTable, Indices, RowSet, to_indices, to_mask, to_row_set
from classad.columnar.tags import Numbers
from classad.model import DEFAULT_ENVIRONMENT, Attributes, Datum, Environment, Expr, as_number, is_true

Result = TypeVar("Result")
# Groups of fallback rows, each with the interpreter's value for them.
_Patches: TypeAlias = list[tuple[Indices, Datum]]


def _provisions_of(environment: Environment) -> Hashable:
    """Return which functions and maps exist. A plan that found one missing has no note of having looked."""
    return (
        builtins.embedders_functions(environment),
        frozenset(environment.user_maps),
        environment.allow_user_home,
    )


class CompiledEvaluator:
    """A `TableEvaluator` for one thread at a time. `fusion` says when a shape of plan gets a kernel of its own."""

    def __init__(
        self, table: ColumnTable, environment: Environment = DEFAULT_ENVIRONMENT, fusion: Fusion = "auto"
    ) -> None:
        self.table, self.environment = table, environment
        self.fallback_counts: Counter[Expr] = Counter()
        self.version = 0  # counts the updates
        self._now, self._fusion = environment.time(), fusion
        self._schema, self._ranker = TableSchema(table), RowRanker(len(table))
        self._start_afresh()

    def _start_afresh(self) -> None:
        """Drop every plan and every result."""
        self._provisions = _provisions_of(self.environment)
        self._devices = DeviceCatalog(self.table)
        self.planner = Planner(self._schema, self._devices, self.environment, NodeTable())
        self.conjuncts = ConjunctPlanner(self.planner)
        self.executor = PlanExecutor(
            self.table,
            self.environment,
            self._now,
            devices=self._devices,
            make_evaluator=CompiledEvaluator,
            fallback_counts=self.fallback_counts,
            fusion=self._fusion,
        )
        self.unions_of_reads: dict[frozenset[Read], frozenset[str]] = {}
        self.generation = object()  # a pairing's plans hold for as long as this is the same
        self._plans_at_last_tick = self._most_plans_in_a_tick = 0

    def against(self, other: Attributes | None = None) -> CompiledPairing:
        self.drop_excess_plans()
        return CompiledPairing(self, other)

    def drop_excess_plans(self) -> None:
        if self.planner.plans_cached > thresholds.MAX_CACHED_PLANS:
            self._start_afresh()

    def update(self, table: ColumnTable, environment: Environment | None = None) -> None:
        changed = self._changes_in(table)
        self.table, self.version = table, self.version + 1
        plans_hold = self._schema.advance(table, changed)
        if ROW_COUNT in changed:
            self._ranker = RowRanker(len(table))
        if environment is not None:
            plans_hold &= _provisions_of(environment) == self._provisions
            now = environment.time()
            changed |= {ENVIRONMENT} if now == self._now else {ENVIRONMENT, CLOCK}
            self.environment = self.planner.environment = environment
            self._now = now
        if CLOCK in changed:
            self._note_tick()
        if plans_hold and not self._is_cluttered(changed) and self._devices.advance(table, changed):
            self.executor.advance(table, self.environment, self._now, changed)
        else:
            self._start_afresh()

    def _changes_in(self, table: ColumnTable) -> set[str]:
        """Return the inputs that differ in a new table, of those that some plan or result depends on."""
        if table is self.table:
            return set()
        watched = {*self._schema, *self._devices.columns, *self.executor.fallback.inputs}
        changed = {ALL_ATTRIBUTES, *table.differences(self.table, watched)}
        return changed if len(table) == self.executor.row_count else changed | {ROW_COUNT}

    def _note_tick(self) -> None:
        """Keep track of how many plans are made at one reading of the clock, as in one negotiation cycle."""
        made = self.planner.plans_cached - self._plans_at_last_tick
        self._most_plans_in_a_tick = max(self._most_plans_in_a_tick, made)
        self._plans_at_last_tick = self.planner.plans_cached

    def _is_cluttered(self, changed: Set[str]) -> bool:
        """Return whether the plans for jobs that have left, or the strings of slots that have, have piled up."""
        spare_plans = self.planner.plans_cached - 4 * self._most_plans_in_a_tick
        if CLOCK in changed and spare_plans > thresholds.MAX_SPARE_PLANS:
            return True
        return (
            len(self.executor.interned.objects) - 8 * self.executor.row_count > thresholds.MAX_SPARE_STRINGS
        )

    def best(self, rows: RowSet, keys: tuple[Numbers, ...], count: int) -> list[int]:
        return self._ranker.best(rows, keys, count)


class CompiledPairing:
    """The compiled evaluator's `Pairing`. It holds the plans for its own other ad, so that each is sought once."""

    __slots__ = ("_evaluator", "_generation", "_other", "_patches", "_plans", "_version")

    def __init__(self, evaluator: CompiledEvaluator, other: Attributes | None) -> None:
        self._evaluator, self._other = evaluator, BoundAttributes(other)
        self._generation, self._version = evaluator.generation, evaluator.version
        # Keyed by an expression's id. Each value holds the expression too, so that its id is not reused.
        self._plans: dict[Hashable, tuple[Any, Expr]] = {}
        self._patches: dict[tuple[Expr, Side, RowSet], _Patches] | None = None

    @property
    def reads(self) -> Set[str]:
        return self._other.names_read(self._evaluator.unions_of_reads)

    def plan(self, expr: Expr, my: Side) -> Node:
        """Return the node that computes an expression's values."""
        key, evaluator = (id(expr), my), self._evaluator
        known = self._plans.get(key) if self._generation is evaluator.generation else None
        node: Node = known[0] if known else self._make_plan(key, expr, evaluator.planner.root, my)
        return node

    def _make_plan(self, key: Hashable, expr: Expr, make: Callable[..., Any], *arguments: Any) -> Any:
        evaluator = self._evaluator
        if self._generation is not evaluator.generation:
            self._generation, self._plans = evaluator.generation, {}
        evaluator.planner.other = self._other
        plan = with_stack_headroom(make, expr, *arguments)
        self._plans[key] = plan, expr
        return plan

    def execute(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Call one of the executor's methods, against this pairing's other ad."""
        self._evaluator.executor.other = self._other
        return with_stack_headroom(method, *arguments)

    def true_rows(self, expr: Expr, my: Side = Side.ROWS, *, strict: bool = False) -> RowSet:
        key, evaluator = (id(expr), my, strict), self._evaluator
        known = self._plans.get(key) if self._generation is evaluator.generation else None
        nodes = known[0] if known else self._make_plan(key, expr, evaluator.conjuncts.plan, my, strict)
        executor = evaluator.executor
        executor.other = self._other  # this is the hot path, so `execute` is written out
        rows, cached, may_fall_back = executor.all_rows, executor.cache.true_rows, False
        for node in nodes:
            rows &= cached[node] if node in cached else with_stack_headroom(executor.true_rows, node)
            if node.fallback_rows:
                may_fall_back = True
        if not may_fall_back or not (patches := self._interpret_fallback_rows(expr, my, nodes)):
            return rows
        mask = to_mask(rows, executor.row_count)
        for group, value in patches:
            mask[group] = value is True if strict else is_true(value)
        return to_row_set(mask)

    def planned_true_rows(self, expr: Expr, my: Side, *, strict: bool) -> RowSet | None:
        """Return `true_rows` for a part of a condition, or None if some row needs the interpreter for the whole."""
        node, evaluator = self.plan(expr, my), self._evaluator
        if node.fallback_rows and self.fallback_rows([node]):
            return None
        condition = evaluator.planner.node(IsStrictlyTrue, node) if strict else node
        return self.execute(evaluator.executor.true_rows, condition)

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Numbers:
        node, executor = self.plan(expr, my), self._evaluator.executor
        numbers = executor.cache.numbers.get((node, default, single))
        if numbers is None:
            numbers = self.execute(executor.numbers, node, default, single)
        if node.fallback_rows and (patches := self._interpret_fallback_rows(expr, my, [node])):
            numbers = numbers.copy()
            for group, value in patches:
                numbers[group] = as_number(value, default, single)
        return numbers

    def values(self, expr: Expr, my: Side = Side.ROWS) -> Values:
        node, evaluator = self.plan(expr, my), self._evaluator
        vector = self.execute(evaluator.executor.vector, node)
        codes = np.zeros(len(evaluator.table), np.int32) if len(vector.tags) == 1 else vector.codes
        planned = Values.of_vector(vector.with_codes(codes), evaluator.executor.interned)
        patches = self._interpret_fallback_rows(expr, my, [node]) if node.fallback_rows else []
        if not patches and not node.may_be_scoped:
            return planned
        values = planned.datums
        for group, value in patches:
            for row in group.tolist():
                values[row] = value if is_self_contained(value) else SCOPED
        # A list or an ad that depends on its row has to be made for each row.
        interpreter = RowInterpreter(evaluator.table, self._other.ad, evaluator.environment)
        values = [
            interpreter.evaluate_row(expr, my, row) if v is SCOPED else v for row, v in enumerate(values)
        ]
        self._record(expr, interpreter)
        return Values(values)

    def fallback_rows(self, nodes: Iterable[Node]) -> RowSet:
        """Return the rows in which the value of any of these nodes means nothing."""
        rows = 0
        for node in nodes:
            for condition in node.fallback_rows:
                rows |= self.execute(self._evaluator.executor.true_rows, condition)
        return rows

    def _interpret_fallback_rows(self, expr: Expr, my: Side, nodes: Iterable[Node]) -> _Patches:
        """Return the interpreter's values of a whole expression, for the rows that its nodes do not cover."""
        evaluator, rows = self._evaluator, self.fallback_rows(nodes)
        if not rows:
            return []
        if self._patches is None or self._version != evaluator.version:
            self._patches, self._version = {}, evaluator.version
        if (expr, my, rows) not in self._patches:
            interpreter = RowInterpreter(evaluator.table, self._other.ad, evaluator.environment)
            results = interpreter.evaluate_rows(expr, my, to_indices(rows))
            self._patches[expr, my, rows] = [(group, result.value) for group, result in results]
            self._record(expr, interpreter)
        return self._patches[expr, my, rows]

    def _record(self, expr: Expr, interpreter: RowInterpreter) -> None:
        """Add what the interpreter read to `reads`, and its work to the evaluator's `fallback_counts`."""
        for name in interpreter.other_reads:
            self._other[name]  # fetching an attribute is what puts it into `reads`
        if interpreter.evaluations:
            self._evaluator.fallback_counts[expr] += interpreter.evaluations
