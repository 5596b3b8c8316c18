"""The ads that slots would have if dynamic slots were carved or returned. The slots themselves do not change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from classad.model import Attributes, Environment, Expr, ListExpr, Literal
from matchmaker.machine.allocation import (
    PARTITIONABLE_ONLY,
    Allocation,
    after_carving,
    after_return,
    allocation_of,
    dynamic_slot_names,
    name_attributes,
    origin_attributes,
    size_attributes,
)
from matchmaker.machine.overlay import Changes, Overlay, as_tree
from matchmaker.machine.resources import own_amount
from matchmaker.machine.rollup import child_list, is_child_list


class _HypotheticalSlot(Overlay):
    __slots__ = ()

    def _forget_what_follows(self, *more: str) -> None:
        """Drop from what was copied of the real slot the attributes that follow from its dynamic slots."""
        for name in ("totalslots", *more, *[name for name in self._trees if "child" in name]):
            self._trees.pop(name, None)


class HypotheticalDslot(_HypotheticalSlot):
    """The dynamic slot that would be carved from a partitionable one. `claim` has what its claim would add."""

    __slots__ = ()

    def __init__(self, pslot: Attributes, allocation: Allocation, claim: Changes | None = None) -> None:
        super().__init__(pslot, {})
        self._forget_what_follows("name", "dslotid")
        trees = _trees_for_size(**allocation.amounts)
        self._values.update(trees)
        self._trees.update(trees)
        self.update(origin_attributes(pslot, allocation) | (claim or {}))

    def _read(self, name: str) -> Expr | None:
        if name in ("name", "dslotid") and name not in self._values:  # seldom read, and not quick to find
            self.update(name_attributes(next(_free_names(self._ad))))
        if name == "totalslots" and type(tree := self._ad.get(name)) is Literal and type(tree.value) is int:
            return Literal(tree.value + 1)  # the machine counts the new slot too
        return None if "child" in name and is_child_list(name, self._ad.get(name)) else super()._read(name)


@lru_cache(maxsize=1024, typed=True)
def _trees_for_size(**amounts: float) -> Mapping[str, Expr | None]:
    """Return what dynamic slots of one size have in common. As keywords, 1 and 1.0 are cached apart."""
    changes = dict.fromkeys(PARTITIONABLE_ONLY) | size_attributes(amounts)
    return {name.lower(): None if value is None else as_tree(value) for name, value in changes.items()}


@dataclass(slots=True)
class HypotheticalMachine:
    """What the slots of one machine share: how many more it has than its `TotalSlots` said."""

    added_slots: int = 0


class HypotheticalPslot(_HypotheticalSlot):
    """A partitionable slot from which more can be carved, or to which its dynamic slots can be returned."""

    __slots__ = ("_carved", "_environment", "_machine", "_returned")

    def __init__(
        self,
        pslot: Attributes,
        environment: Environment,
        without: Iterable[Attributes] = (),
        machine: HypotheticalMachine | None = None,
    ) -> None:
        """`without` are dynamic slots that have gone. With all of them, this is the machine as if it were empty."""
        super().__init__(pslot, {})
        self._forget_what_follows()
        self._environment = environment
        self._machine = machine or HypotheticalMachine()
        self._carved: list[tuple[Allocation, Changes | None]] = []
        self._returned: list[Expr | None] = []  # their names
        for dslot in without:
            self.take_back(dslot)

    def take_back(self, dslot: Attributes) -> None:
        """Return one of the dynamic slots that the slot advertises."""
        environment = self._environment
        self.update(after_return(self, allocation_of(dslot, self._ad, environment), environment))
        self._returned.append(dslot.get("name"))
        self._machine.added_slots -= 1

    def carve(self, allocation: Allocation, claim: Changes | None = None) -> None:
        self.update(after_carving(self, allocation, self._environment))
        self._carved.append((allocation, claim))
        self._machine.added_slots += 1

    def _read(self, name: str) -> Expr | None:
        """What follows from the dynamic slots is worked out at each reading."""
        if name == "totalslots" and self._ad.get(name) is not None:
            advertised = own_amount(self._ad, name, self._environment)
            return Literal(advertised + self._machine.added_slots)
        if "child" in name and is_child_list(name, tree := self._ad.get(name)):
            return self._child_list(name, tree)
        return super()._read(name)

    def _child_list(self, name: str, advertised: Expr | None) -> ListExpr:
        names = self._ad.get("childname")
        gone = {
            index for index, child in enumerate(names.children if names else ()) if child in self._returned
        }
        kept = (
            item for index, item in enumerate(advertised.children if advertised else ()) if index not in gone
        )
        carved = (
            HypotheticalDslot(self._ad, allocation, name_attributes(own_name) | (claim or {}))
            for (allocation, claim), own_name in zip(self._carved, _free_names(self._ad), strict=False)
        )
        return ListExpr((*kept, *child_list(name.removeprefix("child"), carved, self._environment).items))


def _free_names(pslot: Attributes) -> Iterator[str]:
    """Yield the names that a partitionable slot would give its next dynamic slots."""
    own, children = pslot.get("name"), pslot.get("childname")
    taken = {str(child.value) for child in (children.children if children else ()) if type(child) is Literal}
    return dynamic_slot_names(str(own.value) if type(own) is Literal else "", taken)
