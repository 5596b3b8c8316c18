"""Finds a macro whose value an operator beside it tears apart, as in `$(START) && X` where START is `A || B`.

A macro is text, so HTCondor does the same, and so do we. It is seldom what a what-if means.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Final

from classad.model import Binary, Expr, Logical, Ref, Unary, walk
from classad.syntax import precedence

_MARK: Final = "_MacroValue_"
_REGROUPS_FREELY: Final = ("+", "*", "&", "|", "^")


def marker(macro: str) -> str:
    """Return a value for a macro that shows where it ends up in an expression."""
    return _MARK + macro


def torn_macro_notes(marked: Expr, values: Mapping[str, Expr]) -> Iterator[str]:
    """Yield a note for each of `values` that would not stay whole in its marker's place. {} stands for the slots."""
    for node in walk(marked):
        if not isinstance(node, Binary | Logical | Unary):
            continue
        for operand in node.children:
            macro = operand.name.removeprefix(_MARK) if isinstance(operand, Ref) else ""
            if operand == Ref(marker(macro)) and macro in values and _tears(node, operand, values[macro]):
                yield (
                    f"On {{}}, $({macro}) has an outermost {getattr(values[macro], 'op', '?:')}, so {node.op} takes "
                    f"only one part of it, as in HTCondor. Write ($({macro})) for the whole."
                )


def _tears(node: Binary | Logical | Unary, place: Expr, value: Expr) -> bool:
    if precedence(node) == precedence(value):  # as in 5 - $(RANK), where RANK is A + B
        return isinstance(node, Binary) and place is node.right and node.op not in _REGROUPS_FREELY
    return precedence(node) > precedence(value)
