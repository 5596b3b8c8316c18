"""A plan: operations over whole columns. Equal work is one node, so its result is worked out once."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Final, TypeAlias

from classad.columnar.protocol import Rows
from classad.columnar.storage.column import Dictionary
from classad.columnar.storage.vector import Vector
from classad.model import AbsTime, AdValue, Datum, ListValue, Ref, RelTime

CHANCE: Final = "<chance>"
"""An input that is new each time, so that what depends on it is never kept."""

SCOPED: Final = ListValue((Ref(""),))
"""Stands for a list or an ad whose meaning depends on the row. Only the reference evaluator looks inside."""

_NOTHING: Final[frozenset[Any]] = frozenset()


class Node:
    """`op` is a key of `OPCODES`, or a step that `Executor` has a method for; `detail` is for that step.

    `inputs` are the columns and the like that its value depends on. In the rows where one of `doubts` is
    true its value means nothing, and the whole expression goes to the reference evaluator.
    """

    __slots__ = (
        *("args", "detail", "doubts", "draws", "inputs", "op", "scoped", "weight"),
        *("booked", "by_value", "computed", "numbers", "rows", "size", "vector"),  # the executor's
    )

    def __init__(
        self, op: str, args: tuple[Plan, ...] = (), detail: Any = None, inputs: frozenset[str] = _NOTHING
    ):
        self.op, self.args, self.detail = op, args, detail
        self.doubts: frozenset[Node] = _NOTHING
        self.scoped, self.computed, self.weight = False, False, 1
        self.draws: int = int(op == "random")  # in one evaluation: what holds a draw is never shared
        for arg in args:
            if type(arg) is Node:
                self.draws += arg.draws
                inputs = inputs | arg.inputs if inputs else arg.inputs
                self.weight = max(self.weight, arg.weight + 1)
                if arg.doubts:
                    self.doubts |= arg.doubts
        self.inputs: frozenset[str] = inputs
        self.booked = 0
        self.by_value: tuple[Dictionary, int, Vector] | None = None
        self.forget()

    def forget(self) -> None:
        self.vector: Vector | None = None
        self.rows: Rows | None = None
        self.numbers: dict[Hashable, Any] | None = None
        self.size = 0


Plan: TypeAlias = Node | Datum


def is_scoped(plan: Plan) -> bool:
    return plan is SCOPED or (type(plan) is Node and plan.scoped)


def stands_alone(value: Datum) -> bool:
    """Whether a value means the same in any row."""
    if isinstance(value, ListValue):
        return value.scope is None and all(
            item.depth == 1 and not isinstance(item, Ref) for item in value.items
        )
    return not isinstance(value, AdValue)


def _key(plan: Plan) -> object:
    kind = type(plan)
    if kind is Node or kind is str or kind is int:
        return plan
    # Python holds 1 == 1.0 == True and 0.0 == -0.0.
    return kind, repr(plan) if kind in (float, RelTime, AbsTime) else plan


class Nodes:
    """Makes each distinct node once."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Node] = {}

    def __len__(self) -> int:
        return len(self._made)

    def node(self, op: str, *args: Plan, detail: Hashable = None, reads: tuple[str, ...] = ()) -> Node:
        key = op, detail, *map(_key, args)
        node = self._made.get(key)
        if node is None:
            node = self._made[key] = Node(op, args, detail, frozenset(reads) if reads else _NOTHING)
            node.scoped = op in ("choose", "?:") and any(map(is_scoped, args))
        return node

    def fixed(self, vector: Vector, description: str, inputs: frozenset[str]) -> Node:
        """Values that were worked out while planning. Whoever did that looks after them."""
        node = Node("fixed", (), (vector, description), inputs)
        self._made[node] = node
        return node

    def unplanned(self, where: Plan, reason: str) -> Node:
        """What has no plan, in the rows where `where` is true."""
        node = self.node("unplanned", where, detail=reason)
        node.doubts = frozenset({where if isinstance(where, Node) else self.node("truth", where)})
        return node
