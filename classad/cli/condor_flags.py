"""The flags by which the `condor_*` tools choose ads and say how to print them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Final, TypeVar

import click

from classad.cli.listing import Listing
from classad.errors import ParseError
from classad.formats import Format
from classad.model import Expr, Logical
from classad.syntax import parse, relocated

Command = TypeVar("Command", bound=Callable[..., Any])

_AUTOFORMAT: Final = re.compile(r"--?(?:af|autoformat)(?::(.*))?")
_MODIFIERS: Final = "jlhVr,tng"


def parse_flag_expression(text: str, flag: str) -> Expr:
    """Parse the expression given to a flag. It is in old syntax, as it is for the tools."""
    try:
        return parse(text, old=True)
    except ParseError as error:
        raise relocated(error, flag, 1) from None


class CondorCommand(click.Command):
    """A command in which `-af[:MODIFIERS]` takes all the words up to the next flag, which click cannot do."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words, in_columns = [], False
        for word in args:
            if flag := _AUTOFORMAT.fullmatch(word):
                words.append(f"--af-modifiers={flag[1] or ''}")
                in_columns = True
            elif in_columns and not word.startswith("-"):
                words.append(f"--autoformat={word}")
            else:
                words.append(word)
                in_columns = False
        return super().parse_args(ctx, words)


_LISTING_OPTIONS: Final = (
    click.option(
        "-constraint",
        "-const",
        "--constraint",
        multiple=True,
        metavar="EXPR",
        help="Only the ads for which this is true.",
    ),
    click.option(
        "-af",
        "--autoformat",
        "columns",
        multiple=True,
        metavar="EXPR...",
        help="Print these values, an ad to a line. After -af: come modifiers: h headings, l labels, r "
        "unevaluated, V quoted strings, j job ids, `,` t n to part by comma, tab or line, "
        "g a line between ads.",
    ),
    click.option("--af-modifiers", "modifiers", multiple=True, hidden=True),
    click.option(
        "-long", "-l", "--long", "long", is_flag=True, help="Print whole ads, an attribute to a line."
    ),
    click.option("-json", "--json", "json", is_flag=True, help="Print whole ads as JSON."),
    click.option("-xml", "--xml", "xml", is_flag=True, help="Print whole ads as XML."),
    click.option(
        "--format",
        "format",
        type=click.Choice([format.value for format in Format]),
        help="Print in this format.",
    ),
    click.option("-attributes", "--attributes", metavar="A,B", help="Of whole ads, only these attributes."),
    click.option(
        "-limit", "--limit", type=click.IntRange(0), help="Only the first so many ads that are found."
    ),
    click.option(
        "-sort", "--sort", multiple=True, metavar="EXPR", help="Sort by this; the last one given counts most."
    ),
    click.option(
        "-count",
        "--count",
        is_flag=True,
        help="Print how many ads there are, or how many for each row of -af.",
    ),
)


def listing_options(command: Command) -> Command:
    """Give a command the tools' flags. It receives `constraint`, and the keyword arguments of `listing_from`."""
    for add_option in reversed(_LISTING_OPTIONS):
        command = add_option(command)
    return command


def constraint_from(texts: tuple[str, ...]) -> Expr | None:
    """Return all the `-constraint` flags as one expression, or None if there are none."""
    trees = tuple(parse_flag_expression(text, "-constraint") for text in texts)
    return Logical("&&", trees) if len(trees) > 1 else next(iter(trees), None)


def listing_from(
    *,
    columns: tuple[str, ...],
    modifiers: tuple[str, ...],
    long: bool,
    json: bool,
    xml: bool,
    format: str | None,
    attributes: str | None,
    limit: int | None,
    sort: tuple[str, ...],
    count: bool,
) -> Listing:
    """Check the flags that `listing_options` adds, and return the listing that they ask for."""
    letters = "".join(modifiers)
    if unknown := [letter for letter in letters if letter not in _MODIFIERS]:
        raise click.UsageError(f"-af has no modifier {unknown[0]!r}; it has {' '.join(_MODIFIERS)}")
    if modifiers and not columns and "j" not in letters:
        raise click.UsageError("-af needs at least one attribute or expression")
    chosen = {
        name for name, given in (("long", long), ("json", json), ("xml", xml), (format, format)) if given
    }
    if len(chosen) > 1:
        raise click.UsageError("choose one of -long, -json, -xml and --format")
    return Listing(
        columns=[(text, parse_flag_expression(text, "-af")) for text in columns],
        modifiers=letters,
        format=Format(str(chosen.pop())) if chosen else None,
        attributes=re.findall(r"[^\s,]+", attributes) if attributes else None,
        limit=limit,
        order=[parse_flag_expression(text, "-sort") for text in reversed(sort)],
        counts=count,
    )
