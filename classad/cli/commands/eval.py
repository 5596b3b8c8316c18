"""`classad eval`, which prints the value of an expression."""

from __future__ import annotations

import sys

import click

from classad.cli.inputs import EXPRESSIONS_MAY_START_WITH_A_DASH, read_expression, read_my_and_target
from classad.cli.terminal import escaping
from classad.columnar import compile
from classad.model import Environment, encode
from classad.syntax import show


@click.command("eval", context_settings=EXPRESSIONS_MAY_START_WITH_A_DASH)
@click.argument("expr")
@click.option("--my", metavar="FILE", help="The ad that is MY.")
@click.option("--target", metavar="FILE", help="The ad that is TARGET.")
@click.option("--now", type=int, metavar="SECONDS", help="What time() gives.")
def command(expr: str, my: str | None, target: str | None, now: int | None) -> None:
    """Print the value of an expression, as a literal.

    If one of the files holds several ads, there is a line for each.
    """
    tree, sides = read_expression(expr), read_my_and_target(my, target)
    values = compile(tree).evaluate(*sides, environment=Environment(now=now)).datums
    # Old syntax prints a real as `0.5`, and new syntax as `5.000000000000000E-01`.
    escaping(sys.stdout.buffer).writelines(
        encode(show(value, old=type(value) is float) + "\n") for value in values
    )
