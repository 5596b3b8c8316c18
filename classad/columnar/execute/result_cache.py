"""Keeping the results of a plan's nodes until an input changes or the memory is needed."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Set
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

from classad.columnar.execute.fallback import Interpretation
from classad.columnar.inputs import ROW_COUNT, VOLATILE
from classad.columnar.plan import Node
from classad.columnar.storage import Dictionary, Rows, Vector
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


class PerValueResult(NamedTuple):
    """A node's value for each of the first `value_count` codes of a dictionary, whichever rows hold them."""

    dictionary: Dictionary
    value_count: int
    vector: Vector


# Which of the cache's dictionaries holds an entry, by its id, and under what key.
_Address: TypeAlias = tuple[int, Hashable]


class ResultCache:
    """Results in each of the forms in which they are asked for, of at most `capacity` bytes in all.

    Read the four dictionaries directly, as that is the hot path, but write to them only through `add`.
    When the cache is full, the oldest entries go first.
    """

    def __init__(self, capacity: int) -> None:
        self.vectors: dict[ResultKey, Vector] = {}
        self.true_rows: dict[ResultKey, Rows] = {}
        self.numbers: dict[tuple[ResultKey, float, bool], Numbers] = {}  # with the default and the precision
        self.per_value: dict[Node, PerValueResult] = {}
        self._capacity, self._size = capacity, 0
        # Each entry's dictionary, size and inputs.
        self._entries: OrderedDict[_Address, tuple[dict[Any, Any], int, frozenset[str] | None]] = (
            OrderedDict()
        )
        self._by_inputs: dict[frozenset[str] | None, set[_Address]] = defaultdict(set)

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
        address = id(form), key
        if key in form:
            self._remove(address)
        size += _BYTES_PER_ENTRY
        self._size += size
        while self._size > self._capacity and self._entries:
            self._remove(next(iter(self._entries)))
        form[key] = result
        self._entries[address] = form, size, inputs
        self._by_inputs[inputs].add(address)

    def forget(self, changed: Set[str]) -> None:
        """Drop the results that depend on any of these inputs."""
        resized = ROW_COUNT in changed
        for inputs in list(self._by_inputs):
            if inputs is not None and (resized or not changed.isdisjoint(inputs)):
                for address in self._by_inputs.pop(inputs):
                    form, size, _ = self._entries.pop(address)
                    del form[address[1]]
                    self._size -= size

    def _remove(self, address: _Address) -> None:
        form, size, inputs = self._entries.pop(address)
        del form[address[1]]
        self._size -= size
        self._by_inputs[inputs].remove(address)
