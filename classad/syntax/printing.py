"""Values as text."""

from __future__ import annotations

from classad.model import Datum, tree_of
from classad.syntax import unparse


def show(value: Datum, *, old: bool = False) -> str:
    """`value` as HTCondor writes it in the new syntax, or with `old` as in a `-long` file."""
    return unparse(tree_of(value), old=old)
