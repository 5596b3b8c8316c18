"""Writes a snapshot's tables in the `-long` form, which cannot hold every string."""

from __future__ import annotations

from pathlib import Path

from classad import InputError
from classad.columnar import MISSING, AdTable
from classad.model import Expr, Literal, rewritten


def write_long(table: AdTable, path: Path) -> None:
    """Write a table. One job's odd string must not cost the whole snapshot, so such a string is changed to fit."""
    try:
        table.write(path, "long")
    except InputError:
        columns = {name: [*map(_fitted, table.column(name).trees())] for name in table.names}
        table.with_columns(columns).write(path, "long")


def _fitted(tree: Expr | None) -> object:
    if tree is None:
        return MISSING
    tree = rewritten(tree, _on_one_line)
    return tree if isinstance(tree, Literal) else rewritten(tree, _without_last_backslash)


def _on_one_line(node: Expr) -> Expr:
    match node:
        case Literal(str(text)) if "\n" in text:
            return Literal(text.replace("\n", r"\n"))  # as condor_q prints it
    return node


def _without_last_backslash(node: Expr) -> Expr:
    """A backslash hides the closing quote, except at the end of a line."""
    match node:
        case Literal(str(text)) if text.endswith("\\"):
            return Literal(f"{text} ")
    return node
