"""The attributes that lie under a slot's own: those that it was configured with, and those that are derived."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from classad.model import Expr, Literal
from matchmaker.machine import as_tree, is_child_list
from matchmaker.scheduler.model.ad import Entry, Layer

Source = TypeVar("Source")


class Derived(NamedTuple, Generic[Source]):
    """An attribute that follows from other slots, such as `ChildCpus`. It is worked out whenever it is read.

    Few policies read one, and keeping them all up to date would cost more than everything else that a slot does.
    `ages` says whether it may change with the clock alone, while no slot of the machine does.
    If it is the same in all of those, `with_others` returns it by name, with others that are worked out together.
    """

    name: str
    derive: Callable[[Source], Entry | None]
    ages: Callable[[Source], bool]
    with_others: Callable[[Source], Mapping[str, Entry]] | None = None


class SlotLayer(dict[str, Expr | None], Generic[Source]):
    """A slot's `fixed` attributes, with the `derived` ones in their place. Those are handed `source`.

    `unadvertised` is the policy, such as `PREEMPT`, that a startd keeps in its own copy of the ad. Expressions can
    refer to it there. Both mappings are by lower-case name. What is not derived is kept once it has been read.
    """

    __slots__ = ("_layer", "_source", "_unadvertised", "derived")

    def __init__(
        self,
        fixed: Layer,
        unadvertised: Mapping[str, Expr],
        derived: Mapping[str, Derived[Source]],
        source: Source,
    ) -> None:
        self._layer = fixed
        self._unadvertised, self.derived, self._source = unadvertised, derived, source

    def __missing__(self, key: str) -> Expr | None:
        if (derived := self.derived.get(key)) is not None:
            entry = derived.derive(self._source)
            return None if entry is None else as_tree(entry)
        if (tree := self._layer.get(key)) is None:
            tree = self._unadvertised.get(key)
        elif type(tree) is not Literal and is_child_list(key, tree):
            tree = None
        self[key] = tree
        return tree

    get = dict.__getitem__  # type: ignore[assignment]

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        for name, tree in self._layer.spelled_trees():
            if (key := name.lower()) not in self.derived and not is_child_list(key, tree):
                yield name, tree
        for key, derived in self.derived.items():
            if (value := self[key]) is not None:
                yield derived.name, value
