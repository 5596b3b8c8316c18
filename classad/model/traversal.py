"""Walking, splitting and rewriting trees. Nothing here recurses, so a tree may have any depth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from classad.model.tree import Expr, Logical, Paren, Ref, Select, walk

Part = TypeVar("Part")
Result = TypeVar("Result")


def fold(
    root: Part, parts: Callable[[Part], Sequence[Part]], join: Callable[[Part, list[Result]], Result]
) -> Result:
    """Compute a result for anything nested, from the leaves up.

    `parts` lists what a part holds, and `join` makes a part's result from the results of what it holds.
    """
    pending: list[tuple[Part, int | None]] = [(root, None)]
    results: list[Result] = []
    while pending:
        part, first_result = pending.pop()
        if first_result is None:
            pending.append((part, len(results)))
            pending += [(child, None) for child in reversed(parts(part))]
        else:
            results[first_result:] = [join(part, results[first_result:])]
    return results[0]


def rewritten(tree: Expr, replace: Callable[[Expr], Expr]) -> Expr:
    """Return the tree with every node passed through `replace`, from the leaves up."""
    return fold(
        tree, lambda node: node.children, lambda node, parts: replace(node.with_children(tuple(parts)))
    )


def substituted(tree: Expr, replacement: Callable[[Expr], Expr | None]) -> Expr:
    """Return the tree with each outermost node for which `replacement` returns a tree replaced by it.

    A replacement is not searched in its turn. Subtrees in which nothing is replaced stay the same objects.
    """
    replacements: dict[int, Expr | None] = {}

    def parts(node: Expr) -> tuple[Expr, ...]:
        replacements[id(node)] = replacement(node)
        return () if replacements[id(node)] else node.children

    def join(node: Expr, children: list[Expr]) -> Expr:
        unchanged = all(new is old for new, old in zip(children, node.children, strict=False))
        return replacements[id(node)] or (node if unchanged else node.with_children(tuple(children)))

    return fold(tree, parts, join)


def without_parens(tree: Expr) -> Expr:
    """Return what is inside any parentheses around the whole tree."""
    while type(tree) is Paren:
        tree = tree.inner
    return tree


def and_operands(tree: Expr) -> tuple[Expr, ...]:
    """Return the operands of a run of `&&`, which may be in parentheses. Any other tree has none."""
    while type(tree) is Paren:
        tree = tree.inner
    return tree.operands if type(tree) is Logical and tree.op == "&&" else ()


def conjuncts(tree: Expr) -> list[Expr]:
    """Split a tree at `&&`, through parentheses and nested runs, into its clauses from left to right.

    The clauses lose their outer parentheses. A tree that is no run of `&&` is its own only clause.
    """
    clauses, pending = [], [tree]
    while pending:
        node = pending.pop()
        if operands := and_operands(node):
            pending += reversed(operands)
        else:
            clauses.append(without_parens(node))
    return clauses


def names_in(tree: Expr) -> frozenset[str]:
    """Return every name that is written in a tree, in lower case: `my` and `cpus` for `MY.Cpus`."""
    return frozenset(node.name.lower() for node in walk(tree) if isinstance(node, Ref | Select))


def dotted_names(tree: Expr) -> tuple[str, ...]:
    """Return the lower-case names of a tree that is only names and dots, such as `a.b.c`. Any other has none."""
    names = []
    while type(tree) is Select:
        names.append(tree.name.lower())
        tree = tree.base
    return (tree.name.lower(), *reversed(names)) if type(tree) is Ref else ()


def side_named(tree: Expr) -> str | None:
    """Return `"my"` or `"target"` if the tree is just that name, in any case."""
    name = tree.name.lower() if type(tree) is Ref and not tree.absolute else None
    return name if name in ("my", "target") else None


def own_attribute(tree: Expr) -> str | None:
    """Return the lower-case name if the tree is just `Name` or `MY.Name`, and so looks in its own ad first."""
    if type(tree) is Ref:
        return None if tree.absolute else tree.name.lower()
    return tree.name.lower() if type(tree) is Select and side_named(tree.base) == "my" else None
