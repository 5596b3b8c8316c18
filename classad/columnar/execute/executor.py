"""Computing the nodes of a plan: as a vector of values, as the set of rows that are true, or as numbers."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Set
from typing import Any, Final

import numpy as np

from classad import builtins, thresholds
from classad.columnar import tags
from classad.columnar.execute.column_reader import ColumnReader
from classad.columnar.execute.fallback import Interpretation, InterpreterFallback
from classad.columnar.execute.fusion import Fusion, run_fused
from classad.columnar.execute.operations import apply_kernel, apply_per_distinct
from classad.columnar.execute.program_runner import ProgramRunner
from classad.columnar.execute.result_cache import BoundNode, ResultCache
from classad.columnar.execute.string_kernels import apply_string_kernel
from classad.columnar.inputs import ROW_COUNT
from classad.columnar.kernels import BINARY_OPCODES, pack_comparison, pack_truth, to_numbers
from classad.columnar.plan import (
    AllOf,
    AnyOf,
    BinaryOp,
    BoundAttributes,
    Constant,
    CountDevices,
    DeviceCatalog,
    Draw,
    EnvironmentCall,
    Fragment,
    FunctionCall,
    HoldsExpression,
    Implies,
    Index,
    InexactRows,
    Interpret,
    IsAbsent,
    IsStrictlyTrue,
    KernelNode,
    NeededOnlyIn,
    Node,
    Plan,
    Programs,
    ReadClock,
    ReadColumn,
    ReadLifted,
    ReadTypes,
    RunPrograms,
    Truth,
    Unplanned,
)
from classad.columnar.protocol import TableEvaluator
from classad.columnar.storage import Column, ColumnTable, InternTable, RowSet, Vector, all_rows, to_mask
from classad.columnar.tags import Numbers
from classad.errors import EvaluationError
from classad.interpreter import constant_item
from classad.model import ERROR, Datum, Environment, Expr, constant_value

_MIRRORED: Final = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_NO_CODES: Final = np.empty(0, np.int32)
_BYTES_PER_VALUE: Final = 9  # a tag and its bits


class PlanExecutor:
    """Runs plans over one table after another, and caches their results.

    Its owner sets `other` before each call, for the fragments that are left to the interpreter.
    `make_evaluator` gives it an evaluator for a table of devices.
    """

    def __init__(
        self,
        table: ColumnTable,
        environment: Environment,
        now: int,
        *,
        devices: DeviceCatalog,
        make_evaluator: Callable[[ColumnTable, Environment], TableEvaluator],
        fallback_counts: Counter[Expr],
        fusion: Fusion,
    ) -> None:
        self._table, self._environment, self._now = table, environment, now
        self._devices, self._make_evaluator, self.fusion = devices, make_evaluator, fusion
        self.other = BoundAttributes(None)
        self.interned = InternTable()
        self.fallback = InterpreterFallback(self.interned, fallback_counts)
        self.cache = ResultCache(
            max(thresholds.MIN_RESULT_CACHE_BYTES, thresholds.RESULT_CACHE_BYTES_PER_ROW * len(table))
        )
        self._columns = ColumnReader(table, self.interned)
        self._device_evaluators: dict[str, TableEvaluator] = {}
        self._runners: dict[Programs, ProgramRunner] = {}
        self._computed_before: set[Node] = set()
        self._resize(len(table))

    def _resize(self, row_count: int) -> None:
        self.row_count, self.all_rows = row_count, all_rows(row_count)
        self._packed_bytes = bytearray((row_count + 7) // 8)  # where the kernels write a set of rows
        self._packed = np.frombuffer(self._packed_bytes, np.uint8)

    def advance(self, table: ColumnTable, environment: Environment, now: int, changed: Set[str]) -> None:
        """Move on to another table or time, and drop the results that depend on the inputs in `changed`."""
        self._table, self._environment, self._now = table, environment, now
        self._columns.advance(table, changed)
        self.fallback.forget(changed)
        self.cache.forget(changed)
        for programs in [*self._runners]:
            if ROW_COUNT in changed or not programs.columns.isdisjoint(changed):
                del self._runners[programs]
        if ROW_COUNT in changed:
            self._resize(len(table))

    def _interpretation(self, fragment: Fragment) -> Interpretation:
        return self.fallback.interpret(fragment, self._table, self.other, self._environment)

    def _bind(self, node: Node) -> BoundNode:
        return BoundNode(node, tuple([self._interpretation(fragment) for fragment in node.fragments]))

    # Sets of rows.

    def true_rows(self, node: Node) -> RowSet:
        """Return the rows in which a node is `true` or a number other than 0."""
        key, cached = self._bind(node) if node.fragments else node, self.cache.true_rows
        if key in cached:
            return cached[key]
        rows = self._compute_true_rows(node)
        self.cache.add(cached, key, rows, self.row_count // 7, key.inputs)  # Python keeps 30 bits in 4 bytes
        return rows

    def _compute_true_rows(self, node: Node) -> RowSet:
        args, kind = node.args, type(node)
        op = node.op if type(node) is BinaryOp else None
        if op == "&&" or kind is AllOf or kind is Truth:
            rows = self.all_rows
            for arg in args:
                rows &= self._rows_of(arg)
            return rows
        if kind is AnyOf:
            rows = 0
            for arg in args:
                rows |= self._rows_of(arg)
            return rows
        if kind is Implies:
            guard, condition = args
            return self._rows_of(condition) | (self.all_rows ^ self._rows_of(guard))
        if kind is IsStrictlyTrue:
            return self._pack(self.vector(args[0], keep=False), strict=True)
        if type(node) is InexactRows:
            return self._interpretation(node.fragment).inexact_rows
        if (compared := self._compare_with_number(node)) is not None:
            return compared
        return self._pack(self.vector(node, keep=False))

    def _compare_with_number(self, node: Node) -> RowSet | None:
        """Return the rows where a comparison of a node with a number is true, or None if it is no such one.

        Jobs compare one quantity with many different numbers, so the quantity is cached as reals, with NaN
        where it is no number. A real holds an integer exactly up to 2**53.
        """
        comparison = as_comparison(node, lambda plan: isinstance(plan, Node))
        if comparison is None:
            return None
        code, quantity, bound = comparison
        if not (type(bound) is int or type(bound) is float) or not abs(bound) < 2**53:
            return None
        pack_comparison(code, self.numbers(quantity, math.nan, single=False), float(bound), self._packed)
        return int.from_bytes(self._packed_bytes, "little")

    def _rows_of(self, plan: Plan) -> RowSet:
        return self.true_rows(plan) if isinstance(plan, Node) else self._pack(self.vector(plan))

    def _pack(self, vector: Vector, strict: bool = False) -> RowSet:
        if not self.row_count:
            return 0
        is_constant = len(vector.tags) == 1
        codes = _NO_CODES if is_constant or vector.codes is None else vector.codes
        pack_truth(vector.tags, vector.bits, codes, strict, self._packed)
        if is_constant:
            return self.all_rows if self._packed_bytes[0] else 0
        return int.from_bytes(self._packed_bytes, "little")

    # Numbers.

    def numbers(self, node: Node, default: float, single: bool) -> Numbers:
        """Return a node's value in each row as a real, with `default` where it is no number."""
        key = self._bind(node) if node.fragments else node
        numbers = self.cache.numbers.get((key, default, single))
        if numbers is None:
            vector = self.vector(node, keep=False)
            numbers = np.empty(len(vector.tags))
            to_numbers(vector.tags, vector.bits, default, single, numbers)
            if len(numbers) == 1:
                numbers = np.full(self.row_count, numbers[0])
            elif vector.codes is not None:
                numbers = numbers.take(vector.codes)
            self.cache.add(self.cache.numbers, (key, default, single), numbers, numbers.nbytes, key.inputs)
        return numbers

    # Vectors.

    def vector(self, plan: Plan, keep: bool = True) -> Vector:
        """Return a plan's values. A caller that caches them in another form passes `keep=False`."""
        if not isinstance(plan, Node):
            return self.interned.constant(plan)
        key, cache = self._bind(plan) if plan.fragments else plan, self.cache
        if key in cache.vectors:
            return cache.vectors[key]
        held = self._columns.sole_column(plan.inputs)
        reused = self._reuse_per_value(plan, held.column) if held and plan in cache.per_value else None
        vector = reused or _COMPUTE[type(plan)](self, plan)
        length, is_repeat = len(vector.tags), plan in self._computed_before
        if not is_repeat:
            self._computed_before.add(plan)
        # Most long vectors serve one conjunct only, and fresh memory costs more than a kernel's second run.
        if vector.codes is not None and length <= thresholds.MAX_EAGERLY_CACHED_VALUES:
            keep = keep or is_repeat
        else:
            keep = keep and (is_repeat or length == 1 or not _is_cheap(plan))
        if keep:
            flat_length = 0 if vector.codes is None else self.row_count
            cache.add(cache.vectors, key, vector, _BYTES_PER_VALUE * (length + flat_length), key.inputs)
            if held and not reused and vector.codes is held.column.codes:
                per_value = held.column.dictionary, held.value_count, vector.with_codes(None)
                cache.add(cache.per_value, plan, per_value, _BYTES_PER_VALUE * length, None)
        return vector

    def _reuse_per_value(self, node: Node, column: Column) -> Vector | None:
        """Return a node's earlier results for a column's new rows, if the column has gained no value since."""
        dictionary, value_count, vector = self.cache.per_value[node]
        is_valid = dictionary is column.dictionary and len(dictionary) == value_count
        return vector.with_codes(column.codes) if is_valid else None

    def _run_kernel(self, node: KernelNode) -> Vector:
        if node.height > 2:
            fused = run_fused(node, self.vector, self.cache.vectors.keys(), self.row_count, self.fusion)
            if fused is not None:
                return fused
        return apply_kernel(node, [self.vector(arg) for arg in node.args], self.interned)

    def _run_programs(self, node: RunPrograms) -> Vector:
        return self.runner(node.programs).run(node, self.vector)

    def runner(self, programs: Programs) -> ProgramRunner:
        if programs not in self._runners:
            self._runners[programs] = ProgramRunner(programs, self._columns, self.interned)
        return self._runners[programs]

    def _constant(self, node: Constant) -> Vector:
        return self.interned.constant(node.value)

    def _read_column(self, node: ReadColumn) -> Vector:
        return self._columns.literals(node.name)

    def _read_types(self, node: ReadTypes) -> Vector:
        return self._columns.literals(node.name, empty_strings=True)

    def _is_absent(self, node: IsAbsent) -> Vector:
        return self._columns.is_absent(node.name)

    def _holds_expression(self, node: HoldsExpression) -> Vector:
        return self._columns.per_expression(node.name, dict.fromkeys(node.expressions, True))

    def _read_lifted(self, node: ReadLifted) -> Vector:
        values = {tree: constant_value(literal) for tree, literal in node.literals.items()}
        return self._columns.per_expression(node.name, values)

    def _read_clock(self, _: ReadClock) -> Vector:
        return self.interned.constant(self._now)

    def _draw(self, node: Draw) -> Vector:
        count, generator = (
            self.row_count,
            np.random.default_rng((self._environment.random or random).getrandbits(64)),
        )
        if type(node.bound) is int:
            return Vector(np.full(count, tags.INTEGER, np.uint8), generator.integers(node.bound, size=count))
        reals = generator.random(count) * node.bound
        return Vector(np.full(count, tags.REAL, np.uint8), reals.view(np.int64))

    def _count_devices(self, node: CountDevices) -> Vector:
        lists = self._devices.lists(node.name)
        assert lists is not None  # or the catalog would have said that this plan no longer holds
        evaluator = self._device_evaluators.get(node.name)
        if evaluator is None or evaluator.table is not lists.devices:
            evaluator = self._make_evaluator(lists.devices, self._environment)
            self._device_evaluators[node.name] = evaluator
        passed = to_mask(evaluator.against({}).true_rows(node.test), len(lists.devices))
        counts = np.bincount(lists.owners[passed[lists.items]], minlength=self.row_count)
        return Vector(np.full(len(counts), tags.INTEGER, np.uint8), counts.astype(np.int64))

    def _index(self, node: Index) -> Vector:
        return apply_per_distinct(constant_item, [self.vector(arg) for arg in node.args], self.interned)

    def _call(self, node: FunctionCall) -> Vector:
        call, operands = self._function(node.name), [self.vector(arg) for arg in node.args]
        by_kernel = apply_string_kernel(node, call, operands, self.interned)
        return by_kernel or apply_per_distinct(call, operands, self.interned)

    def uses_string_kernel(self, node: FunctionCall) -> bool:
        """Return whether a call's string kernel takes these arguments. Finding out runs it."""
        operands = [self.vector(arg) for arg in node.args]
        return apply_string_kernel(node, self._function(node.name), operands, self.interned) is not None

    def _function(self, name: str) -> Callable[..., Datum]:
        environment = self._environment
        function = builtins.lookup(name, environment)

        def call(*values: Datum) -> Datum:
            try:
                return ERROR if function is None else function.apply(values, environment)
            except EvaluationError:
                return ERROR

        return call

    def _interpret(self, node: Interpret) -> Vector:
        return self._interpretation(node.fragment).vector

    def _operand(self, node: NeededOnlyIn) -> Vector:
        return self.vector(node.args[0])

    def _unplanned(self, _: Unplanned) -> Vector:
        return self.interned.constant(ERROR)  # any value would do: its rows are fallback rows


def as_comparison(node: Node, is_quantity: Callable[[Plan], bool]) -> tuple[int, Node, Plan] | None:
    """If a node compares a quantity with a bound, return the kernels' code for that with the quantity first."""
    if type(node) is not BinaryOp or node.op not in _MIRRORED:
        return None
    for op, (quantity, bound) in ((node.op, node.args), (_MIRRORED[node.op], node.args[::-1])):
        if is_quantity(quantity):
            assert isinstance(quantity, Node)
            return BINARY_OPCODES[op].code, quantity, bound
    return None


def _is_cheap(node: Node) -> bool:
    if type(node) is FunctionCall and node.string_kernel is not None:
        return [type(arg) for arg in node.args if isinstance(arg, Node)] == [ReadColumn]
    return isinstance(node, KernelNode)


# How to compute each kind of node that has values.
_COMPUTE: Final[dict[type[Node], Callable[[PlanExecutor, Any], Vector]]] = {
    **dict.fromkeys(KernelNode.__subclasses__(), PlanExecutor._run_kernel),
    RunPrograms: PlanExecutor._run_programs,
    Constant: PlanExecutor._constant,
    ReadColumn: PlanExecutor._read_column,
    ReadTypes: PlanExecutor._read_types,
    IsAbsent: PlanExecutor._is_absent,
    HoldsExpression: PlanExecutor._holds_expression,
    ReadLifted: PlanExecutor._read_lifted,
    ReadClock: PlanExecutor._read_clock,
    Draw: PlanExecutor._draw,
    CountDevices: PlanExecutor._count_devices,
    Index: PlanExecutor._index,
    FunctionCall: PlanExecutor._call,
    EnvironmentCall: PlanExecutor._call,
    Interpret: PlanExecutor._interpret,
    NeededOnlyIn: PlanExecutor._operand,
    Unplanned: PlanExecutor._unplanned,
}
