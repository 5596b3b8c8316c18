"""The trees that other ads hold, each numbered once, and split into its shape and its literals."""

from __future__ import annotations

from array import array
from collections.abc import Hashable

import numpy as np

from classad.columnar.plan import shape_of, template_of
from classad.columnar.storage import Indices, InternTable, Vector
from classad.model import Expr, and_operands, constant_value


class TreeCatalog:
    """Numbers trees by their identity, which is far quicker to look up than their value.

    That is enough, as the parser reads a text once: jobs that differ in one clause share the trees of the others.
    The catalog lasts from batch to batch, and holds each tree, so that its id is not reused.
    """

    def __init__(self, interned: InternTable) -> None:
        self._interned = interned
        self.trees: list[Expr] = []
        self._numbers: dict[int, int] = {}
        self._clauses: dict[int, tuple[list[int], Expr]] = {}
        self._shapes: dict[Hashable, int] = {}
        self._templates: dict[tuple[str, int], Expr] = {}
        # By a tree's number: its shape, and where its literals begin in `_tags` and `_bits`.
        self._shape_of, self._first_literal = array("q"), array("q")
        self._tags, self._bits = array("B"), array("q")

    def __len__(self) -> int:
        return len(self._numbers) + len(self._clauses)

    def number(self, tree: Expr) -> int:
        number = self._numbers.get(id(tree))
        if number is None:
            literals: list[Expr] = []
            shape = self._shapes.setdefault(shape_of(tree, literals), len(self._shapes))
            number = self._numbers[id(tree)] = len(self.trees)
            self.trees.append(tree)
            self._shape_of.append(shape)
            self._first_literal.append(len(self._tags))
            for literal in literals:
                tag, bits = self._interned.encode(constant_value(literal))
                self._tags.append(tag)
                self._bits.append(bits)
        return number

    def clauses(self, condition: Expr) -> list[int]:
        """Return the numbers of the trees that a condition joins by `&&`."""
        known = self._clauses.get(id(condition))
        if known is None:
            numbers, pending = [], [condition]
            for tree in pending:
                if (number := self._numbers.get(id(tree))) is not None:
                    numbers.append(number)
                elif operands := and_operands(tree):
                    pending += operands
                else:
                    numbers.append(self.number(tree))
            known = self._clauses[id(condition)] = numbers, condition
        return known[0]

    def shapes(self, numbers: Indices) -> Indices:
        """Return numbers that are equal for those of the trees that differ only in literals."""
        return np.frombuffer(self._shape_of, np.int64).take(numbers)

    def template(self, number: int, source: str) -> Expr:
        """Return a tree with parameters for its literals. `source` names the attribute that holds it."""
        key = source, self._shape_of[number]
        if key not in self._templates:
            self._templates[key] = template_of(self.trees[number], source)
        return self._templates[key]

    def literals(self, numbers: Indices, index: int) -> Vector:
        """Return the literal that each of the trees has at one place in the shape that they share."""
        places = np.frombuffer(self._first_literal, np.int64).take(numbers) + index
        tags, bits = np.frombuffer(self._tags, np.uint8), np.frombuffer(self._bits, np.int64)
        return Vector(tags.take(places), bits.take(places))
