"""Keeping the results of a plan's nodes until an input changes or the memory is needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Set
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

from classad.columnar.execute.fallback import Interpretation
from classad.columnar.inputs import ROW_COUNT, VOLATILE
from classad.columnar.plan import Node
from classad.columnar.storage import Dictionary, RowSet, Vector
from classad.columnar.tags import Numbers

EntryKey = TypeVar("EntryKey", bound=Hashable)
Result = TypeVar("Result")

_BYTES_PER_ENTRY: Final = 200


class BoundNode(NamedTuple):
    """A node that has fragments, together with what they gave against one other ad."""

    node: Node
    interpretations: tuple[Interpretation, ...]

    @property
    def inputs(self) -> frozenset[str]:
        return self.node.inputs.union(*(each.inputs for each in self.interpretations))


ResultKey: TypeAlias = Node | BoundNode
"""All that decides a result, given the table. For a node without fragments, that is the node alone."""

PerValueResult: TypeAlias = tuple[Dictionary, int, Vector]
"""A dictionary, how many values it had, and a node's result for each of those, whichever rows hold them."""


class ResultCache:
    """Results in each of the forms in which they are asked for, of at most `capacity` bytes in all.

    Read the four dictionaries directly, as that is the hot path, but write to them only through `add`.
    Results that have the same inputs go stale together, so they are also evicted together, oldest group first.
    """

    def __init__(self, capacity: int) -> None:
        self.vectors: dict[ResultKey, Vector] = {}
        self.true_rows: dict[ResultKey, RowSet] = {}
        self.numbers: dict[tuple[ResultKey, float, bool], Numbers] = {}  # with the default and the precision
        self.per_value: dict[Node, PerValueResult] = {}
        self._capacity, self._size = capacity, 0
        # By inputs: the dictionary, the key and the size of each result.
        self._groups: dict[frozenset[str] | None, list[tuple[dict[Any, Any], Any, int]]] = defaultdict(list)

    def add(
        self,
        form: dict[EntryKey, Result],
        key: EntryKey,
        result: Result,
        size: int,
        inputs: frozenset[str] | None,
    ) -> None:
        """Put a result into one of the dictionaries, unless it is volatile. With no `inputs` it is never stale."""
        if inputs is not None and VOLATILE in inputs:
            return
        size += _BYTES_PER_ENTRY
        self._size += size
        while self._size > self._capacity and self._groups:
            self._drop([next(iter(self._groups))])
        form[key] = result
        self._groups[inputs].append((form, key, size))

    def forget(self, changed: Set[str]) -> None:
        """Drop the results that depend on any of these inputs."""
        resized, groups = ROW_COUNT in changed, self._groups
        self._drop([inputs for inputs in groups if inputs is not None and (resized or inputs & changed)])

    def _drop(self, groups: list[frozenset[str] | None]) -> None:
        for inputs in groups:
            for form, key, size in self._groups.pop(inputs):
                self._size -= size
                if key in form:  # one that was replaced is listed twice
                    del form[key]
