"""Running the plan of a template over every pair of a set of parameters and a row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Final

import numpy as np

from classad import thresholds
from classad.columnar import tags
from classad.columnar.execute.executor import PlanExecutor, as_comparison
from classad.columnar.execute.fusion import run_fused
from classad.columnar.execute.operations import apply_kernel, flattened
from classad.columnar.execute.program_arguments import BatchArguments
from classad.columnar.inputs import CLOCK, PARAMETERS
from classad.columnar.kernels import pack_comparisons, pack_truths, to_numbers
from classad.columnar.plan import BinaryOp, KernelNode, Node, Plan, RunProgramsForEach
from classad.columnar.storage import Indices, Vector, Words, group_rows, to_words, word_count
from classad.columnar.tags import Codes, Numbers

_NO_CODES: Final = np.empty(0, np.int32)
_SAME_IN_EVERY_ROW: Final = frozenset({PARAMETERS, CLOCK})


class PairExecutor:
    """Runs a plan for `ads`, each with its own set of `parameters`, and its own `arguments` for any programs.

    Each part of the plan runs on as little as it depends on. What reads only the rows is left to `executor`,
    and what reads only parameters is done once for each set. The rest is done for each pair of a set and a
    distinct row, as if the pairs were the rows of a table: a block at a time, and fused where that pays.
    """

    def __init__(
        self,
        executor: PlanExecutor,
        ads: Indices,
        parameters: Mapping[Node, Vector],
        arguments: Mapping[RunProgramsForEach, BatchArguments],
    ) -> None:
        self._executor, self._ads, self._count = executor, ads, len(ads)
        self._by_set, self._arguments = dict(parameters), arguments

    def true_rows(self, node: Node, *, strict: bool) -> tuple[Words, Indices]:
        """Return the distinct sets of rows in which a node is true, and which of them each set of parameters has."""
        executor, row_count = self._executor, self._executor.row_count
        if node.inputs <= _SAME_IN_EVERY_ROW:
            vector, holds = self._of_parameters(node), np.empty((self._count, 1), np.uint8)
            pack_truths(vector.tags, vector.bits, _NO_CODES, strict, holds)
            return to_words([0, executor.all_rows], row_count), holds[:, 0].astype(np.intp)
        words = self._compared(node)
        if words is None:
            words = self._empty_sets()
            for sets, vector, codes in self._blocks(node):
                pack_truths(vector.tags, vector.bits, codes, strict, words[sets].view(np.uint8))
        return words, np.arange(self._count)

    def numbers(self, node: Node, default: float, *, single: bool) -> Numbers:
        """Return a node's values as reals, in a line for each set of parameters."""
        numbers = np.empty((self._count, self._executor.row_count))
        for sets, vector, codes in self._blocks(node):
            block = _as_reals(vector, default, single=single).reshape(sets.stop - sets.start, -1)
            numbers[sets] = block.take(codes, axis=1) if len(codes) else block
        return numbers

    def _empty_sets(self) -> Words:
        return np.empty((self._count, word_count(self._executor.row_count)), np.int64)

    def _compared(self, node: Plan, *, never_error: bool = False) -> Words | None:
        """Return where a node is true, if it only compares quantities of the rows with numbers from the parameters.

        Comparisons may be joined by `&&` and `||`. With `never_error` it must be sure to be no `error` in any row,
        as `a || b` is true where either is only if `a` is none.
        """
        if type(node) is BinaryOp and node.op in ("&&", "||"):
            left = self._compared(node.args[0], never_error=never_error or node.op == "||")
            if left is None or (right := self._compared(node.args[1], never_error=never_error)) is None:
                return None
            return left & right if node.op == "&&" else left | right
        comparison = as_comparison(node, _reads_only_rows) if isinstance(node, Node) else None
        if comparison is None:
            return None
        code, quantity, bound = comparison
        if isinstance(bound, Node) and not bound.inputs <= _SAME_IN_EVERY_ROW:
            return None
        vector = self._of_parameters(bound)
        bounds = _as_reals(vector, math.nan, single=False).repeat(self._count // len(vector.tags))
        if not _are_numbers_or_undefined(vector) or np.count_nonzero(np.abs(bounds) >= 2**53):
            return None
        if never_error and not _are_numbers_or_undefined(self._executor.vector(quantity)):
            return None
        words = self._empty_sets()
        pack_comparisons(
            code, self._executor.numbers(quantity, math.nan, single=False), bounds, words.view(np.uint8)
        )
        return words

    def _of_parameters(self, plan: Plan) -> Vector:
        """Return the values of what reads no row."""
        if not isinstance(plan, Node) or PARAMETERS not in plan.inputs:
            return self._executor.vector(plan)
        if plan not in self._by_set:
            assert isinstance(plan, KernelNode)
            operands = [self._of_parameters(arg) for arg in plan.args]
            self._by_set[plan] = apply_kernel(plan, operands, self._executor.interned)
        return self._by_set[plan]

    def _blocks(self, node: Node) -> Iterator[tuple[slice, Vector, Codes]]:
        """Yield some sets of parameters at a time, with the node's value for each of them and each distinct row.

        The codes give each row's place among the distinct ones. If there are none, every row is distinct.
        """
        executor = self._executor
        of_rows, of_sets = _operands(node)
        vectors = [executor.vector(each) for each in of_rows]
        by_row, codes, width = _distinct_rows(vectors, executor.row_count, all_differ=bool(self._arguments))
        by_set = [self._of_parameters(each) for each in of_sets]
        least = thresholds.MIN_ADS_PER_PROGRAM_RUN if self._arguments else 1
        step = min(self._count, max(least, thresholds.MAX_PAIRS_PER_BLOCK // width))
        tiled = [_tiled(each, step) for each in by_row]
        for start in range(0, self._count, step):
            sets = slice(start, min(start + step, self._count))
            size = (sets.stop - start) * width
            operands = [Vector(each.tags[:size], each.bits[:size]) for each in tiled]
            operands += [_repeated(each, width, sets) for each in by_set]
            known = dict(zip([*of_rows, *of_sets], operands, strict=True))
            for each, arguments in self._arguments.items():
                known[each] = executor.runner(each.programs).run_for_each(arguments.of(self._ads[sets]))
            yield sets, self._of_pairs(node, known, size), codes

    def _of_pairs(self, plan: Plan, known: dict[Node, Vector], size: int) -> Vector:
        executor = self._executor
        if not isinstance(plan, Node):
            return executor.vector(plan)
        if plan not in known:
            assert isinstance(plan, KernelNode)

            def vector_of(operand: Plan) -> Vector:
                return self._of_pairs(operand, known, size)

            fused = run_fused(plan, vector_of, known, size, executor.fusion)
            known[plan] = fused or apply_kernel(plan, [*map(vector_of, plan.args)], executor.interned)
        return known[plan]


def _reads_only_rows(plan: Plan) -> bool:
    return isinstance(plan, Node) and PARAMETERS not in plan.inputs


def _are_numbers_or_undefined(vector: Vector) -> bool:
    return not np.count_nonzero((vector.tags > tags.REAL) | (vector.tags == tags.ERROR))


def _operands(root: Node) -> tuple[list[Node], list[Node]]:
    """Return the largest parts of a plan that read no parameter, and those that read no row."""
    of_rows, of_sets, seen, pending = [], [], set(), [root]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if node.inputs <= _SAME_IN_EVERY_ROW and PARAMETERS in node.inputs:
                of_sets.append(node)
            elif _reads_only_rows(node):
                of_rows.append(node)
            else:
                pending += (arg for arg in node.args if isinstance(arg, Node))
    return of_rows, of_sets


def _distinct_rows(
    vectors: list[Vector], row_count: int, *, all_differ: bool
) -> tuple[list[Vector], Codes, int]:
    """Return the vectors' values in the distinct rows, each row's place among those, and their number."""
    varying = [vector for vector in vectors if len(vector.tags) != 1]
    all_codes = {(id(each.codes), len(each.tags)): each.codes for each in varying if each.codes is not None}
    if all_differ or any(vector.codes is None for vector in varying):
        vectors, codes, count = [flattened(vector) for vector in vectors], _NO_CODES, row_count
    elif len(all_codes) == 1:  # one column, whose dictionary has the distinct values
        (((_, count), codes),) = all_codes.items()
    else:
        groups, firsts = group_rows(list(all_codes.values()), row_count)
        vectors, codes, count = (
            [_in_rows(vector, firsts) for vector in vectors],
            groups.astype(np.int32),
            len(firsts),
        )
    return [each if len(each.tags) == count else _repeated(each, count) for each in vectors], codes, count


def _in_rows(vector: Vector, rows: Indices) -> Vector:
    if len(vector.tags) == 1 or vector.codes is None:
        return vector
    places = vector.codes.take(rows)
    return Vector(vector.tags.take(places), vector.bits.take(places))


def _repeated(vector: Vector, times: int, part: slice = slice(None)) -> Vector:
    """Return each value in a part of a vector so many times in a row."""
    return Vector(vector.tags[part].repeat(times), vector.bits[part].repeat(times))


def _tiled(vector: Vector, times: int) -> Vector:
    """Return a whole vector so many times over."""
    return Vector(vector.tags[None].repeat(times, 0).ravel(), vector.bits[None].repeat(times, 0).ravel())


def _as_reals(vector: Vector, default: float, *, single: bool) -> Numbers:
    numbers = np.empty(len(vector.tags))
    to_numbers(vector.tags, vector.bits, default, single, numbers)
    return numbers
