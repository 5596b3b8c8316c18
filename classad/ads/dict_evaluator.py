"""The quick way to evaluate one expression on many plain dicts.

Each name in the expression, with any dots, becomes an argument, which is fetched from the dicts and is never made
a tree. That holds while the values are constants. For anything else there is `attributes_of`.
"""

from __future__ import annotations

from typing import Any, Final, NamedTuple

from classad.ads.attributes import keys_by_lower_case
from classad.ads.conversion import to_tree
from classad.interpreter import Argument, Unsupported, call_with_arguments
from classad.model import (
    MAX_INTEGER,
    MIN_INTEGER,
    RESERVED_NAMES,
    UNDEFINED,
    Datum,
    Environment,
    Expr,
    ListExpr,
    ListValue,
    Literal,
    Ref,
    constant_value,
    dotted_names,
    is_constant_list,
    substituted,
    walk,
)

_NO_KEYS: Final[dict[str, str]] = {}


class _Path(NamedTuple):
    """A name such as `TARGET.user.role`, in lower case: `"target"`, `"user"` and `("role",)`."""

    side: str | None
    name: str
    below: tuple[str, ...]


def _path_of(tree: Expr) -> _Path | None:
    names = dotted_names(tree)
    side = names[0] if names and names[0] in ("my", "target") else None
    names = names[1:] if side else names
    return _Path(side, names[0], names[1:]) if names and RESERVED_NAMES.isdisjoint(names) else None


def _needs_its_names(node: Expr) -> bool:
    """A list keeps its items as they are written, and a function may print them."""
    return node.absolute if type(node) is Ref else type(node) is ListExpr and not is_constant_list(node)


class DictEvaluator:
    """One expression, as a function of the values that it names."""

    __slots__ = ("_paths", "_tree")

    def __init__(self, tree: Expr) -> None:
        places: dict[_Path, int] = {}

        def argument(node: Expr) -> Expr | None:
            path = _path_of(node)
            return path and Argument(places.setdefault(path, len(places)))

        function = substituted(tree, argument)
        is_complete = not any(type(node) is Ref for node in walk(function))
        self._tree = function if is_complete and not any(map(_needs_its_names, walk(tree))) else None
        self._paths = list(places)

    def evaluate(self, my: dict[str, Any], target: Any, environment: Environment) -> Datum:
        """Return the value for a dict, and another or None. Raises `Unsupported` if that takes the full rules."""
        if self._tree is None:
            raise Unsupported
        my_keys = keys_by_lower_case(tuple(my))
        target_keys = _NO_KEYS if target is None else keys_by_lower_case(tuple(target))
        arguments: list[Datum] = []
        for side, name, below in self._paths:
            if side and side in my_keys:  # an attribute has taken the name MY or TARGET
                raise Unsupported
            if side != "target" and name in my_keys:
                value = my[my_keys[name]]
            elif side != "my" and name in target_keys:
                value = target[target_keys[name]]
            else:
                arguments.append(UNDEFINED)
                continue
            for step in below:
                if type(value) is not dict or step not in (keys := keys_by_lower_case(tuple(value))):
                    raise Unsupported  # the name is then sought in the ads around this one
                value = value[keys[step]]
            kind = type(value)
            if kind is int:
                is_plain = MIN_INTEGER <= value <= MAX_INTEGER
            else:
                is_plain = value.isascii() if kind is str else kind is bool or kind is float
            arguments.append(value if is_plain else _constant(value))
        return call_with_arguments(self._tree, arguments, environment)


def _constant(value: object) -> Datum:
    if type(value) is list and {str}.issuperset(map(type, value)) and "".join(value).isascii():
        return ListValue(tuple(map(Literal, value)))  # roles, groups and tags are spared the general case
    if type(value) is not dict and (
        type(tree := to_tree(value, defer=True)) is Literal or is_constant_list(tree)
    ):
        return constant_value(tree)
    raise Unsupported
