"""Slips of the hand in names and strings, as opposed to other things that are spelt much alike."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

from classad._support import nearest_name
from classad.model import Expr, Ref, Select, rewritten

_NUMBER: Final = re.compile(r"\d+")
_OPPOSITES: Final = ("cpu", "gpu"), ("min", "max")


def probably_meant(name: str, known: Iterable[str]) -> str | None:
    """Return the known name of which this one is a slip, if there is one."""
    key = name.lower()

    def could_be(other: str) -> bool:
        """RHEL8 is no slip for RHEL9, nor TotalGPUs for TotalCpus, nor HasDocker for HasDockerURL."""
        return (
            abs(len(other.replace("_", "")) - len(key.replace("_", ""))) <= 1
            and _NUMBER.findall(other) == _NUMBER.findall(key)
            and all(other.replace(*pair) != key.replace(*pair) for pair in _OPPOSITES)
        )

    return nearest_name(name, (other for other in known if could_be(other.lower())))


def renamed(tree: Expr, wrong: str, right: str) -> Expr:
    """Return an expression with a name spelt otherwise."""

    def rename_node(node: Expr) -> Expr:
        if not isinstance(node, Ref | Select) or node.name.lower() != wrong.lower():
            return node
        return Select(node.base, right) if isinstance(node, Select) else Ref(right)

    return rewritten(tree, rename_node)
