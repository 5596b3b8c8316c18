"""Slips of the hand in names and strings, as opposed to other things that are spelt much alike."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

from classad.model import Expr, Ref, Select, rewritten

_WORD: Final = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_SEPARATORS: Final = re.compile(r"[\s_-]")
_SHORTEST_WORD: Final = 5  # a letter makes another word of a shorter one: AMS and CMS, GPUs and Cpus


def probably_meant(name: str, known: Iterable[str]) -> str | None:
    """Return the known name of which this one is a slip, if there is one."""
    return next((other for other in sorted(known) if _is_slip(name, other)), None)


def _is_slip(typed: str, meant: str) -> bool:
    """A slip is a separator, a letter doubled, two swapped, or one wrong, lost or added in a word of some length."""
    ours, theirs = typed.lower(), meant.lower()
    if _SEPARATORS.sub("", ours) == _SEPARATORS.sub("", theirs):
        return typed != meant
    at = _alike_at_start(ours, theirs)
    alike_at_end = _alike_at_start(ours[at:][::-1], theirs[at:][::-1])
    wrong, right = ours[at : len(ours) - alike_at_end], theirs[at : len(theirs) - alike_at_end]
    if not (wrong + right).isalpha():
        return False
    is_swap, odd_letter = len(wrong) == 2 and wrong == right[::-1], not (wrong and right) and wrong + right
    if is_swap or odd_letter == ours[at - 1 : at]:
        return True
    words = (word[0] for word in _WORD.finditer(meant) if word.start() <= at < word.end() + (not right))
    return max(len(wrong), len(right)) == 1 and len(next(words, "")) >= _SHORTEST_WORD


def _alike_at_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))


def renamed(tree: Expr, wrong: str, right: str) -> Expr:
    """Return an expression with a name spelt otherwise."""

    def rename_node(node: Expr) -> Expr:
        if not isinstance(node, Ref | Select) or node.name.lower() != wrong.lower():
            return node
        return Select(node.base, right) if isinstance(node, Select) else Ref(right)

    return rewritten(tree, rename_node)
