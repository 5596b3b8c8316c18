"""Running a plan's nodes, and keeping their results until an input changes or the room is needed."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Callable, Set
from typing import Final

import numpy as np
from cachetools import FIFOCache

from classad import builtins
from classad.columnar import tags
from classad.columnar.execute.column_reader import Inputs
from classad.columnar.execute.fusion import Fusion, fused
from classad.columnar.execute.operations import operate, per_distinct
from classad.columnar.execute.string_kernels import SHORTCUTS, shortcut
from classad.columnar.kernels import vectors as kernels
from classad.columnar.kernels.opcodes import OPCODES
from classad.columnar.plan.nodes import CHANCE, Node, Plan
from classad.columnar.protocol import EVERYTHING, Numbers, Rows
from classad.columnar.storage.column import Column, Dictionary
from classad.columnar.storage.row_sets import all_rows
from classad.columnar.storage.vector import Vector
from classad.errors import EvaluationError
from classad.interpreter import constant_item
from classad.model import ERROR, UNDEFINED, Datum, Expr, literal_value

_LEAST_ROOM: Final = 96 << 20
_ROOM_PER_ROW: Final = 2048
_FEW_VALUES: Final = 256
_MIRRORED: Final = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_NO_CODES: Final = np.empty(0, np.int32)


class _Results(FIFOCache[Node, int]):
    """The results themselves are on the nodes, where they are quickest to reach; this holds their sizes."""

    def popitem(self) -> tuple[Node, int]:
        node, size = super().popitem()
        node.forget()
        node.booked, node.by_value = 0, None
        return node, size


def _is_quick(node: Node) -> bool:
    return node.op in OPCODES or (node.op == "call" and node.detail in SHORTCUTS)


def _recoded(dictionary: Dictionary, size: int, vector: Vector, column: Column) -> Vector | None:
    """A result for each of a column's distinct values holds for as long as those are the same."""
    same = column.dictionary is dictionary and len(dictionary) == size
    return vector.with_codes(column.codes) if same else None


class Executor:
    def __init__(self, inputs: Inputs, fusion: Fusion) -> None:
        self._inputs, self._heap, self._fusion = inputs, inputs.heap, fusion
        self._results = _Results(max(_LEAST_ROOM, _ROOM_PER_ROW * len(inputs.table)), int)
        self._by_inputs: dict[frozenset[str], set[Node]] = defaultdict(set)
        self._measure()

    def _measure(self) -> None:
        self.count = len(self._inputs.table)
        self.everyone = all_rows(self.count)
        self._bytes = bytearray((self.count + 7) // 8)
        self._packing = np.frombuffer(self._bytes, np.uint8)

    def forget(self, changed: Set[str]) -> None:
        resized = EVERYTHING in changed
        for inputs in [inputs for inputs in self._by_inputs if resized or not changed.isdisjoint(inputs)]:
            for node in self._by_inputs.pop(inputs):
                node.forget()
        if resized:
            self._measure()

    def _keeps(self, node: Node, size: int) -> bool:
        if CHANCE in node.inputs:
            return False
        self._by_inputs[node.inputs].add(node)
        total = node.size + size + 200
        if total > node.booked:  # the room stays booked when a result is forgotten, for the next
            self._results[node] = min(total, int(self._results.maxsize))
            node.booked = total
        node.size = total
        return True

    def vector(self, plan: Plan, keep: bool = True) -> Vector:
        if not isinstance(plan, Node):
            return self._heap.constant(plan)
        if plan.vector is not None:
            return plan.vector
        column, size = self._inputs.sole_column(plan.inputs)
        vector = _recoded(*plan.by_value, column) if plan.by_value and column is not None else None
        vector = vector or self._compute(plan)
        # Most long results serve one clause only, and fresh memory costs more than making one again does.
        if vector.codes is None or len(vector.tags) > _FEW_VALUES:
            keep = keep and (plan.computed or len(vector.tags) == 1 or not _is_quick(plan))
        else:
            keep = keep or plan.computed
        plan.computed = True
        if keep and self._keeps(plan, 9 * (len(vector.tags) + (0 if vector.codes is None else self.count))):
            plan.vector = vector
            if column is not None and vector.codes is column.codes:
                plan.by_value = column.dictionary, size, vector
        return vector

    def _compute(self, node: Node) -> Vector:
        if node.op not in OPCODES:
            step: Callable[[Node], Vector] = getattr(self, f"_{node.op}")
            return step(node)
        vector = fused(node, self.vector, self.count, self._fusion) if node.weight > 2 else None
        return vector or operate(node.op, [self.vector(arg) for arg in node.args], self._heap)

    def true_rows(self, node: Node) -> Rows:
        rows = node.rows
        if rows is None:
            rows = self._find_true_rows(node)
            if self._keeps(node, self.count // 7):
                node.rows = rows
        return rows

    def _find_true_rows(self, node: Node) -> Rows:
        if node.op in ("&&", "truth", "all"):
            rows = self.everyone
            for arg in node.args:
                rows &= self._rows_of(arg)
            return rows
        if node.op == "any":
            rows = 0
            for arg in node.args:
                rows |= self._rows_of(arg)
            return rows
        if node.op == "only_in":
            return self._rows_of(node.args[1]) | (self.everyone ^ self._rows_of(node.args[0]))
        if node.op == "strictly":
            return self._packed(self.vector(node.args[0], keep=False), strict=True)
        if node.op in _MIRRORED and (rows_beyond := self._beyond_threshold(node)) is not None:
            return rows_beyond
        return self._packed(self.vector(node, keep=False))

    def _beyond_threshold(self, node: Node) -> Rows | None:
        """Jobs compare one quantity with many numbers, so it is kept as reals, with NaN for what is none."""
        left, right = node.args
        quantity, bound = (left, right) if isinstance(left, Node) else (right, left)
        if not (type(bound) is int or type(bound) is float) or not abs(bound) < 2**53:
            return None
        assert isinstance(quantity, Node)
        numbers = self.numbers(quantity, math.nan, False)
        code = OPCODES[node.op if quantity is left else _MIRRORED[node.op]].code
        kernels.pack_comparison(code, numbers, float(bound), self._packing)
        return int.from_bytes(self._bytes, "little")

    def _rows_of(self, plan: Plan) -> Rows:
        return self.true_rows(plan) if isinstance(plan, Node) else self._packed(self.vector(plan))

    def _packed(self, vector: Vector, strict: bool = False) -> Rows:
        if not self.count:
            return 0
        same = len(vector.tags) == 1
        codes = _NO_CODES if same or vector.codes is None else vector.codes
        kernels.pack_truth(vector.tags, vector.bits, codes, strict, self._packing)
        return self.everyone * self._bytes[0] if same else int.from_bytes(self._bytes, "little")

    def numbers(self, node: Node, default: float, single: bool) -> Numbers:
        numbers: Numbers | None = node.numbers and node.numbers.get((default, single))  # type: ignore[assignment]
        if numbers is None:
            vector = self.vector(node, keep=False)
            numbers = np.empty(len(vector.tags))
            kernels.to_numbers(vector.tags, vector.bits, default, single, numbers)
            if len(numbers) == 1:
                numbers = np.full(self.count, numbers[0])
            elif vector.codes is not None:
                numbers = numbers.take(vector.codes)
            if self._keeps(node, 8 * self.count):
                node.numbers = {**(node.numbers or {}), (default, single): numbers}
        return numbers

    def _constant(self, node: Node) -> Vector:
        return self.vector(node.args[0])

    def _column(self, node: Node) -> Vector:
        return self._inputs.plain_values(node.detail)

    def _types(self, node: Node) -> Vector:
        return self._inputs.plain_values(node.detail, with_strings=False)

    def _per_expression(self, name: str, value_of: Callable[[Expr], Datum]) -> Vector:
        column = self._inputs.column(name)
        vector = Vector.empty(len(column.dictionary), column.codes)
        vector.tags[:], vector.bits[:] = tags.BOOLEAN, 0
        for code in (column.dictionary.tags[: len(vector.tags)] == tags.TREE).nonzero()[0].tolist():
            tree = column.dictionary.objects[column.dictionary.bits[code]]
            vector.tags[code], vector.bits[code] = self._heap.encode(value_of(tree))
        return vector

    def _absent(self, node: Node) -> Vector:
        vector = self._per_expression(node.detail, lambda _: False)
        vector.bits[0] = 1
        return vector

    def _holds(self, node: Node) -> Vector:
        name, members = node.detail
        return self._per_expression(name, members.__contains__)

    def _lifted(self, node: Node) -> Vector:
        literals = node.detail.literals
        return self._per_expression(
            node.detail.column, lambda tree: literal_value(literals[tree]) if tree in literals else UNDEFINED
        )

    def _clock(self, _: Node) -> Vector:
        return self._heap.constant(self._inputs.now)

    def _fixed(self, node: Node) -> Vector:
        vector: Vector = node.detail[0]
        return vector

    def _unplanned(self, _: Node) -> Vector:
        return self._heap.constant(ERROR)

    def _random(self, node: Node) -> Vector:
        source = np.random.default_rng((self._inputs.environment.random or random).getrandbits(64))
        if type(node.detail) is int:
            return Vector(
                np.full(self.count, tags.INTEGER, np.uint8), source.integers(node.detail, size=self.count)
            )
        reals = source.random(self.count) * node.detail
        return Vector(np.full(self.count, tags.REAL, np.uint8), reals.view(np.int64))

    def _subscript(self, node: Node) -> Vector:
        return per_distinct(constant_item, [self.vector(arg) for arg in node.args], self._heap)

    def _call(self, node: Node) -> Vector:
        environment = self._inputs.environment
        function = builtins.lookup(node.detail, environment)

        def call(*values: Datum) -> Datum:
            try:
                return ERROR if function is None else function.apply(values, environment)
            except EvaluationError:
                return ERROR

        operands = [self.vector(arg) for arg in node.args]
        varying = [vector for arg, vector in zip(node.args, operands, strict=True) if isinstance(arg, Node)]
        quick = shortcut(node.detail, node.args, varying[0], self._heap, call) if len(varying) == 1 else None
        return quick or per_distinct(call, operands, self._heap)
