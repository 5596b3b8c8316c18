"""Writes each device's ad into the lists that name it, as in `AvailableGPUs = { [Id = "GPU-2b"; ...] }`.

A startd gives each device an attribute of its own. In a table that is a column for every device of the pool, so
keeping those up to date would grow as the square of the pool's size.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from classad.columnar import AdTable
from classad.model import Attributes, Expr, ListExpr, Literal, Record, Ref

DEVICE_LIST_PREFIX: Final = "available"


class InlinedDevices(NamedTuple):
    """Slot ads whose lists hold their devices' ads, and the lower-case attributes that the lists used to name."""

    ads: AdTable
    attributes: set[str]


def inline_devices(ads: AdTable) -> InlinedDevices:
    columns, attributes = {}, set[str]()
    for name in ads.names:
        if name.lower().startswith(DEVICE_LIST_PREFIX):
            column = ads.column(name)
            lists = {row: tree for row, tree in enumerate(column.trees()) if tree and tree.children}
            inlined = [inlined_list(tree, ads.row(row)) for row, tree in lists.items()]
            columns[name] = column.changed(list(lists), inlined)
            for before, after in zip(lists.values(), inlined, strict=True):
                gone = set(before.children) - set(after.children)
                attributes.update(item.name.lower() for item in gone if type(item) is Ref)
    return InlinedDevices(ads.with_columns(columns), attributes)


def inlined_list(tree: Expr, slot: Attributes) -> Expr:
    """Return a slot's list with each name of an ad of literals replaced by that ad. Anything else stays as it is."""
    if type(tree) is not ListExpr or not tree.items:
        return tree

    def inlined(item: Expr) -> Expr:
        named = slot.get(item.name.lower()) if type(item) is Ref and not item.absolute else None
        is_device = type(named) is Record and all(type(value) is Literal for value in named.values)
        return named if named and is_device else item

    return ListExpr(tuple(map(inlined, tree.items)))
