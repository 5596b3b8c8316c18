"""Taking the ads, expressions and values of HTCondor's own `classad2`, which is never imported here.

They come across as text, which is the only way to their expressions and also the quickest. But that has only 16
digits of a real, so the reals that need a 17th are fetched by name.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from classad._support import is_instance_from
from classad.ads import conversion
from classad.model import Expr, ListExpr, Literal, Record, Value
from classad.syntax import parse_record, parse_shared, spell_name, unparse


def is_their_ad(value: object) -> bool:
    return is_instance_from("classad2", "ClassAd", value)


def tree_of_theirs(value: Any) -> Expr | None:
    """Return the tree of an ad, an expression or a `Value` of `classad2`, and None for anything else."""
    if is_instance_from("classad2", "Value", value):
        return Literal(Value[value.name])
    if is_instance_from("classad2", "ExprTree", value):
        return _expression_tree(value)
    return record_of_theirs(value) if is_their_ad(value) else None


def record_of_theirs(ad: Any) -> Record:
    return parse_record(text_of_theirs(ad))


def text_of_theirs(ad: Any) -> str:
    """Return an ad in new syntax, on one line. An attribute that lost a digit is given again, as the last one wins."""
    text = repr(ad)
    again = "".join(
        f"; {spell_name(name)} = {unparse(conversion.to_tree(ad[name]), exact=True)}"
        for name in _names_losing_digits(ad)
    )
    return f"{text.removesuffix(' ]')}{again} ]" if again else text


def _expression_tree(expression: Any) -> Expr:
    tree = parse_shared(repr(expression))
    if isinstance(tree, ListExpr | Record) or (isinstance(tree, Literal) and type(tree.value) is float):
        with suppress(UnicodeDecodeError):
            if _loses_digits(value := expression.eval()):
                return conversion.to_tree(value)
    return tree


def _names_losing_digits(ad: Any) -> Iterator[str]:
    for name in ad:
        try:
            value = ad[name]
        except UnicodeDecodeError:  # a string that only the text can bring
            continue
        if type(value) is not str and type(value) is not int and _loses_digits(value):
            yield name


def _loses_digits(value: Any) -> bool:
    if type(value) is float:
        return float(f"{value:.15E}") != value
    if type(value) is list:
        return any(map(_loses_digits, value))
    return type(value) is not bool and is_their_ad(value) and any(_names_losing_digits(value))


class TheirAttributes:
    """An ad of `classad2` as the evaluators see it. Only the attributes that are read come across."""

    __slots__ = ("_ad", "_trees")

    def __init__(self, ad: Any) -> None:
        self._ad = ad
        self._trees: dict[str, Expr | None] = {}

    def get(self, name: str, /) -> Expr | None:
        if name not in self._trees:
            try:
                self._trees[name] = _expression_tree(self._ad.lookup(name))
            except KeyError:
                self._trees[name] = None
        return self._trees[name]

    def spelled_trees(self) -> Iterator[tuple[str, Expr]]:
        record = record_of_theirs(self._ad)
        return zip(record.names, record.values, strict=True)
