"""The `Child*` lists, in which a partitionable slot advertises an attribute of each of its dynamic slots."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from classad.interpreter import evaluate
from classad.model import UNDEFINED, Attributes, Environment, Expr, ListExpr, Literal, tree_of
from matchmaker.config import Config

_ALWAYS_ROLLED_UP: Final = (
    *("Name", "DSlotId", "State", "Activity", "RemoteUser", "RemoteOwner", "AccountingGroup"),
    *("CurrentRank", "EnteredCurrentState", "RetirementTimeRemaining"),
)


def rolled_up_attributes(resources: Iterable[str], startd_config: Config) -> list[str]:
    """Return the attributes of which a partitionable slot with these resources has a list."""
    if not startd_config.boolean("ADVERTISE_PSLOT_ROLLUP_INFORMATION"):
        return []
    return [*_ALWAYS_ROLLED_UP, *resources, *startd_config.strings("STARTD_PARTITIONABLE_SLOT_ATTRS")]


def child_list(attribute: str, dslots: Iterable[Attributes], environment: Environment) -> ListExpr:
    """Return the attribute's value in each of the dynamic slots. A startd lists them by name."""
    key = attribute.lower()

    def value(dslot: Attributes) -> Expr:
        tree = dslot.get(key) or Literal(UNDEFINED)
        return tree if type(tree) is Literal else tree_of(evaluate(tree, dslot, None, environment))

    return ListExpr(tuple(map(value, dslots)))


def is_child_list(key: str, tree: Expr | None) -> bool:
    """Return whether a partitionable slot's attribute, named in lower case, is one of these lists."""
    return type(tree) is ListExpr and key.startswith("child")
