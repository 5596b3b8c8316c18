"""Formulas: expressions whose every reference is a variable that names its ad, such as `slot.memory`.

The ads are `slot`, `job`, `old` (a running job) and `idle` (a second slot). `now` is the clock, and
`unknown.*` stands for what cannot be known.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Final

from classad.model import UNDEFINED, Binary, Expr, Literal, Logical, Paren, Ref, Select, fold
from classad.syntax import parse_shared, walk
from matchmaker.lint.analysis.attributes import SLOT

TRUE: Final = Literal(True)
ABSENT: Final = Literal(UNDEFINED)
EQUALITIES: Final = ("==", "!=", "=?=", "=!=")
ORDERINGS: Final = ("<", "<=", ">", ">=")
COMPARISONS: Final = EQUALITIES + ORDERINGS
ARITHMETIC: Final = ("+", "-", "*", "/", "%")


def rewritten(tree: Expr, replacement: Callable[[Expr], Expr | None]) -> Expr:
    """With each outermost node that has a replacement replaced."""
    found: dict[int, Expr | None] = {}

    def parts(node: Expr) -> tuple[Expr, ...]:
        found[id(node)] = replacement(node)
        return () if found[id(node)] else node.children

    def join(node: Expr, children: list[Expr]) -> Expr:
        same = all(new is old for new, old in zip(children, node.children, strict=False))
        return found[id(node)] or (node if same else node.with_children(tuple(children)))

    return fold(tree, parts, join)


def given(tree: Expr, values: Mapping[str, Any]) -> Expr:
    """With some variables replaced by values or formulas."""
    trees = {name: value if isinstance(value, Expr) else Literal(value) for name, value in values.items()}
    return rewritten(tree, lambda node: trees.get(node.name) if type(node) is Ref else None)


def moved(tree: Expr, ad: str, to: str) -> Expr:
    """Asked of another ad."""
    names = (name for name in variables(tree) if name.startswith(f"{ad}."))
    return given(tree, {name: Ref(to + name.removeprefix(ad)) for name in names})


def variables(tree: Expr) -> list[str]:
    return list(dict.fromkeys(node.name for node in walk(tree) if type(node) is Ref))


def formula(text: str, **parts: Expr | float) -> Expr:
    """From text such as `slot.cpus > limit`, whose bare names are given as keywords."""

    def variable(node: Expr) -> Expr | None:
        if type(node) is Select and type(node.base) is Ref:
            return Ref(f"{node.base.name}.{node.name}")
        return rewritten(node.inner, variable) if type(node) is Paren else None

    return given(rewritten(parse_shared(text), variable), parts)


def holds(tree: Expr) -> Expr:
    """True where HTCondor takes the value for true, and false everywhere else."""
    return Binary("=?=", Logical("&&", (tree, TRUE)), TRUE)


def fails(tree: Expr) -> Expr:
    return Binary("=!=", Logical("&&", (tree, TRUE)), TRUE)


def every(*parts: Expr) -> Expr:
    return Logical("&&", (*parts, TRUE))


def while_busy(tree: Expr) -> Expr:
    return given(tree, {"slot.state": "Claimed", "slot.activity": "Busy"})


def while_idle(tree: Expr, ad: str = "slot") -> Expr:
    absent = {f"{ad}.{name}": ABSENT for name, attribute in SLOT.items() if attribute.claimed_only}
    return given(tree, absent | {f"{ad}.state": Literal("Unclaimed"), f"{ad}.activity": Literal("Idle")})


def bare(tree: Expr) -> Expr:
    while type(tree) is Paren:
        tree = tree.inner
    return tree
