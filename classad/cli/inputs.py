"""What several subcommands read."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from classad.ads import ClassAd
from classad.errors import InputError, ParseError
from classad.formats import display_name
from classad.model import Expr, decode
from classad.syntax import moved, parse

if TYPE_CHECKING:
    from classad.columnar import AdTable

EXPRESSIONS_MAY_START_WITH_A_DASH = {"ignore_unknown_options": True}


def expression(text: str, *, old: bool = False) -> Expr:
    """From an argument, or from standard input for `-`."""
    piped = text == "-"
    try:
        return parse(decode(sys.stdin.buffer.read()).removeprefix("\ufeff") if piped else text, old=old)
    except ParseError as error:
        raise moved(error, "<stdin>" if piped else "<expression>", 1) from None


def ads_in(my: str | None, target: str | None) -> tuple[AdTable | ClassAd | None, AdTable | ClassAd | None]:
    """Each side as a table, or as an ad if its file has just one. Only one side may be a table."""
    sides = _side(my), _side(target)
    if all(side is not None and not isinstance(side, ClassAd) for side in sides):
        raise click.UsageError("one of --my and --target must hold a single ad")
    return ClassAd() if sides[0] is None else sides[0], sides[1]


def _side(path: str | None) -> AdTable | ClassAd | None:
    if path is None:
        return None
    from classad.columnar import AdTable

    table = AdTable.read(path)
    if not len(table):
        raise InputError("the file holds no ad", display_name(path))
    return table[0] if len(table) == 1 else table
