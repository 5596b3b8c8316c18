"""`classad plan`: the steps by which the compiled engine evaluates an expression."""

from __future__ import annotations

import json

import click

from classad.ads import ClassAd
from classad.cli.inputs import EXPRESSIONS_MAY_START_WITH_A_DASH, read_expression, read_my_and_target
from classad.cli.terminal import print_table
from classad.columnar import AdTable, Side
from classad.interpreter import references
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
    from classad.columnar import CompiledEvaluator, plan_steps  # this loads Numba

    tree = read_expression(expr)
    my_ads, target_ads = read_my_and_target(my, target) if my or target else _stand_in_ads(tree)
    if isinstance(target_ads, AdTable) or (target and not my):
        side, rows, other = Side.OTHER, target_ads, my_ads
    else:
        side, rows, other = Side.ROWS, my_ads, target_ads
    evaluator = CompiledEvaluator(rows if isinstance(rows, AdTable) else AdTable([rows or {}]))
    steps = list(plan_steps(evaluator, tree, other.trees if isinstance(other, ClassAd) else None, side))
    if format == "json":
        click.echo(json.dumps([step._asdict() for step in steps], indent=1))
    else:
        print_table(["Step", "Work", "How"], steps)


def _stand_in_ads(tree: Expr) -> tuple[AdTable, ClassAd]:
    """Return a table with a column for each bare name in the tree, and an ad with a number for each other one."""
    paths = [name.split(".") for name in references(tree, {}).external.values()]
    columns = {path[0]: [1, 2] for path in paths if len(path) == 1}
    target = ClassAd({path[-1]: 1 for path in paths if len(path) > 1})
    return AdTable.from_columns(columns or {"": [1, 2]}), target
