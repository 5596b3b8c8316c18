"""What plans read: the table, the environment, and what is known of each column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from classad.columnar import tags
from classad.columnar.plan.schema import Layout, is_constant
from classad.columnar.protocol import CLOCK, ENVIRONMENT, EVERYTHING, EvaluatorFactory, TableEvaluator
from classad.columnar.storage.column import Column
from classad.columnar.storage.vector import Heap, Vector
from classad.columnar.table import AdTable
from classad.model import UNDEFINED, Environment, Expr, constant_value


class Inputs:
    def __init__(self, table: AdTable, environment: Environment, factory: EvaluatorFactory) -> None:
        self.table, self.environment, self._factory = table, environment, factory
        self.now = environment.time()
        self.heap = Heap()
        self.fallback_counts: Counter[Expr] = Counter()
        self.layouts: dict[str, Layout] = {}
        self.fixed: set[str] = set()
        self._columns: dict[str, Column] = {}
        self._sizes: dict[str, int] = {}

    def evaluator_of(self, table: AdTable) -> TableEvaluator:
        return self._factory(table, self.environment)

    def note_walk(self, tree: Expr, evaluations: int) -> None:
        self.fallback_counts[tree] += evaluations

    def fix(self, names: Iterable[str]) -> frozenset[str]:
        """Note that a plan holds values that came from these inputs."""
        self.fixed.update(names, [""])
        return frozenset(names)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._hold(name, self.table.column(name))
        return self._columns[name]

    def _hold(self, name: str, column: Column) -> None:
        column = self._columns[name] = column.trimmed()
        self._sizes[name] = len(column.dictionary)

    def sole_column(self, inputs: frozenset[str]) -> tuple[Column | None, int]:
        """With its count of values when it was taken: other tables and threads may have added to those since."""
        name = min(inputs) if len(inputs) == 1 else ""
        return self._columns.get(name), self._sizes.get(name, 0)

    def layout(self, name: str) -> Layout:
        if name not in self.layouts:
            self.layouts[name] = self._layout_now(name)
        return self.layouts[name]

    def _layout_now(self, name: str) -> Layout:
        return Layout.of(name, self.column(name)) if name in self.table else Layout(name)

    def plain_values(self, name: str, with_strings: bool = True) -> Vector:
        """A column's literals. Its other rows are `undefined`. Without strings, all those are empty."""
        column = self.column(name)
        dictionary = column.dictionary
        kinds = dictionary.tags.copy()
        bits = dictionary.bits[: len(kinds)].copy()
        if dictionary.objects:
            strings = (kinds == tags.STRING).nonzero()[0]
            texts = (
                list(map(dictionary.objects.__getitem__, bits[strings].tolist())) if with_strings else [""]
            )
            bits[strings] = self.heap.strings(texts)
            for code in (kinds == tags.TREE).nonzero()[0].tolist():
                tree = dictionary.objects[bits[code]]
                kinds[code], bits[code] = self.heap.encode(
                    constant_value(tree) if is_constant(tree) else UNDEFINED
                )
        kinds[0] = tags.UNDEFINED
        return Vector(kinds, bits, column.codes)

    def update(self, table: AdTable, environment: Environment | None) -> tuple[set[str], bool]:
        """Returns the inputs that changed, and whether the plans still hold."""
        resized = len(table) != len(self.table)
        changed = set(table.differences(self.table, {*self.layouts, *self._columns, *self.fixed}))
        replaced = table is not self.table
        self.table, holds = table, True
        for name in changed:
            before = self._columns.pop(name, None)
            if before is not None:  # so that what was worked out for each distinct value still holds
                self._hold(name, self.column(name).in_codes_of(before.dictionary))
            if name in self.layouts and not self.layouts[name].covers(self.column(name)):
                self.layouts[name], holds = self.layouts[name].widened(self._layout_now(name)), False
        if environment is not None:
            holds &= environment.functions.keys() == self.environment.functions.keys()
            self.environment, earlier, self.now = environment, self.now, environment.time()
            changed |= {ENVIRONMENT, CLOCK} if self.now != earlier else {ENVIRONMENT}
        stale = bool(self.fixed) and (
            resized or bool(changed & self.fixed) or (replaced and EVERYTHING in self.fixed)
        )
        return changed | {EVERYTHING} if resized else changed, holds and not stale
