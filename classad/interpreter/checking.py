"""Finding the mistakes in an expression that need no ad to show."""

from __future__ import annotations

from collections.abc import Iterator

from classad import builtins
from classad._support import did_you_mean
from classad.errors import InputError
from classad.interpreter.attribute_refs import attr_refs
from classad.model import Call, Environment, Expr, Ref, Select, side_named, walk
from classad.syntax import excerpt, line_and_column, parse


def check_expression(text: str, names: list[str] | None, environment: Environment) -> None:
    """Raise `InputError` for the first call that must fail, or the first attribute that is not among `names`."""
    tree = parse(text)
    faults = [*_faulty_calls(tree, environment), *(() if names is None else _unknown_names(tree, names))]
    if faults:
        offset, cause = min(faults)
        raise InputError(cause, None, *line_and_column(text, offset))


def _faulty_calls(tree: Expr, environment: Environment) -> Iterator[tuple[int, str]]:
    for node in walk(tree):
        if type(node) is Call and node.span and (fault := builtins.call_fault(node, environment)):
            yield node.span.start, fault
            return


def _unknown_names(tree: Expr, names: list[str]) -> Iterator[tuple[int, str]]:
    own, target = attr_refs(tree)
    unknown, pending = (own | target) - {name.lower() for name in names}, [tree]
    while pending:
        node = pending.pop()
        is_attribute = type(node) is Ref or (type(node) is Select and side_named(node.base))
        if is_attribute and isinstance(node, Ref | Select) and node.span and node.name.lower() in unknown:
            yield (
                node.span.start,
                f"there is no attribute {excerpt(node.name)}{did_you_mean(node.name, names)}",
            )
            return
        function = builtins.BUILTINS.get(node.name.lower()) if type(node) is Call else None
        pending += reversed(node.children[1:] if function and function.reads_listed_ads else node.children)
