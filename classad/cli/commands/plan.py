from __future__ import annotations

import json

import click

from classad.ads import ClassAd
from classad.cli.inputs import EXPRESSIONS_MAY_START_WITH_A_DASH, ads_in, expression
from classad.cli.terminal import print_table
from classad.columnar import AdTable, Side
from classad.model import Expr


@click.command("plan", context_settings=EXPRESSIONS_MAY_START_WITH_A_DASH)
@click.argument("expr")
@click.option("--my", metavar="FILE", help="The ads that are MY.")
@click.option("--target", metavar="FILE", help="The ads that are TARGET.")
@click.option("--format", "format", type=click.Choice(["text", "json"]), default="text")
def command(expr: str, my: str | None, target: str | None, format: str) -> None:
    """Show how an expression is evaluated over a file of ads, step by step.

    The file with several ads is the table; the other's ad is folded into the plan. With no file, every
    name is taken for a column of numbers.
    """
    from classad.columnar import CompiledEvaluator, plan_steps

    tree = expression(expr)
    rows, other = ads_in(my, target) if my or target else _invented(tree)
    side = Side.OTHER if isinstance(other, AdTable) or (not my and target) else Side.ROWS
    rows, other = (other, rows) if side is Side.OTHER else (rows, other)
    table = rows if isinstance(rows, AdTable) else AdTable([rows or {}])
    steps = list(
        plan_steps(CompiledEvaluator(table), tree, other.trees if isinstance(other, ClassAd) else None, side)
    )
    if format == "json":
        click.echo(
            json.dumps([dict(zip(("step", "work", "method"), step, strict=True)) for step in steps], indent=1)
        )
    else:
        print_table(["Step", "Work", "How"], steps)


def _invented(tree: Expr) -> tuple[AdTable, ClassAd]:
    from classad.interpreter import references

    names = [name.split(".") for name in references(tree, {}).external.values()]
    targeted = {path[-1]: 1 for path in names if len(path) > 1}
    return AdTable.from_columns(
        {path[0]: [1, 2] for path in names if len(path) == 1} or {"": [1, 2]}
    ), ClassAd(targeted)
