"""Finding what a column's programs need of each ad in a batch, so that they can run for all the ads at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

import numpy as np

from classad.columnar.batch.other_ads import Keys, OtherAds
from classad.columnar.compiled_evaluator import CompiledEvaluator, CompiledPairing
from classad.columnar.execute import Argument, BatchArguments, flattened
from classad.columnar.inputs import ALL_ATTRIBUTES, Side
from classad.columnar.plan import Programs
from classad.columnar.storage import Indices, Vector, group_rows
from classad.model import Expr


class ProgramInputs(NamedTuple):
    """The arguments of some programs."""

    arguments: BatchArguments
    groups: Indices  # equal only for ads that agree in all of them
    reads: Set[str]  # the ads' attributes that went into them


class _NeedsOwnPlans(Exception):
    """An argument means nothing outside its program, or the arguments would take too much memory."""


def program_inputs(
    programs: Programs, evaluator: CompiledEvaluator, ads: OtherAds, max_bytes: float
) -> ProgramInputs | None:
    """Return the programs' arguments, or None if they have to be planned ad by ad."""
    try:
        return _Collector(evaluator, ads, max_bytes).collect(programs)
    except _NeedsOwnPlans:
        return None


class _Collector:
    def __init__(self, evaluator: CompiledEvaluator, ads: OtherAds, max_bytes: float) -> None:
        self._evaluator, self._ads, self._bytes_left = evaluator, ads, max_bytes
        self._reads: set[str] = set()

    def collect(self, programs: Programs) -> ProgramInputs:
        ads, count = self._ads, len(self._ads.table)
        names = sorted(programs.other_names & ads.names)
        self._reads.update(names)
        arguments = [each for name in names for each in self._attribute(programs.other_cells[name], name)]
        arguments += [self._input(cell, tree) for cell, tree, _ in programs.inputs]
        groups, _ = group_rows([key for key in map(ads.values, self._reads) if key is not None], count)
        return ProgramInputs(BatchArguments(arguments, count, programs.cell_count), groups, self._reads)

    def _attribute(self, cell: int, name: str) -> Iterator[Argument]:
        """Yield an attribute for any ads in which it is an expression, then for those in which it is a literal."""
        column = self._ads.table.column(name)
        holders = column.codes.nonzero()[0]
        if trees := dict(column.expressions()):
            is_expression = column.is_expression().take(holders)
            holders, planned = holders[~is_expression], holders[is_expression]
            codes = column.codes.take(planned)
            yield self._planned(cell, planned, lambda place: trees[codes.item(place)], Side.OTHER, [codes])
        yield Argument.of_literals(cell, holders, self._ads.literals(name))

    def _input(self, cell: int, tree: Expr) -> Argument:
        return self._planned(cell, np.arange(len(self._ads.table)), lambda _: tree, Side.ROWS, [])

    def _planned(
        self, cell: int, holders: Indices, tree_of: Callable[[int], Expr], side: Side, keys: list[Keys]
    ) -> Argument:
        """Evaluate a tree once for each group of `holders` that agree in `keys`, and in what it reads."""
        evaluator, ads = self._evaluator, self._ads

        def visit(place: int) -> tuple[Vector, Set[str]]:
            pairing = CompiledPairing(evaluator, ads.table.row(holders.item(place)))
            node = pairing.plan(tree_of(place), side)
            if node.may_be_scoped or pairing.fallback_rows([node]):
                raise _NeedsOwnPlans
            vector = flattened(pairing.execute(evaluator.executor.vector, node))
            self._bytes_left -= vector.tags.nbytes + vector.bits.nbytes
            if self._bytes_left < 0 or ALL_ATTRIBUTES in pairing.reads:
                raise _NeedsOwnPlans
            return vector, pairing.reads

        groups, vectors, reads = ads.visit_distinct(holders, keys, ads.values, visit)
        self._reads |= reads
        return Argument.of_vectors(cell, holders, vectors, groups)
