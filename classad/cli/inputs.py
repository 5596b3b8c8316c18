"""Reading the expressions and the ads that several subcommands take."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from classad.ads import ClassAd
from classad.errors import InputError, ParseError
from classad.formats import display_name
from classad.model import Expr, decode
from classad.syntax import parse, relocated

if TYPE_CHECKING:
    from classad.columnar import AdTable

EXPRESSIONS_MAY_START_WITH_A_DASH = {"ignore_unknown_options": True}


def read_expression(text: str, *, old: bool = False) -> Expr:
    """Parse an expression from an argument, or from standard input for `-`."""
    piped = text == "-"
    try:
        return parse(decode(sys.stdin.buffer.read()).removeprefix("\ufeff") if piped else text, old=old)
    except ParseError as error:
        raise relocated(error, "<stdin>" if piped else "<expression>", 1) from None


def read_my_and_target(
    my: str | None, target: str | None
) -> tuple[AdTable | ClassAd | None, AdTable | ClassAd | None]:
    """Read `--my` and `--target`, each as a table, or as an ad if its file has just one. Only one may be a table."""
    my_ads, target_ads = _read_side(my), _read_side(target)
    if all(side is not None and not isinstance(side, ClassAd) for side in (my_ads, target_ads)):
        raise click.UsageError("one of --my and --target must hold a single ad")
    return ClassAd() if my_ads is None else my_ads, target_ads


def _read_side(path: str | None) -> AdTable | ClassAd | None:
    if path is None:
        return None
    from classad.columnar import AdTable

    table = AdTable.read(path)
    if not len(table):
        raise InputError("the file holds no ad", display_name(path))
    return table[0] if len(table) == 1 else table
