"""`classad fmt`, which breaks an expression into lines."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from classad.cli.inputs import EXPRESSIONS_MAY_START_WITH_A_DASH, read_expression
from classad.cli.terminal import escaping
from classad.errors import InputError
from classad.formats import display_name, read_file
from classad.model import encode
from classad.syntax import break_lines

_MAX_FILE_NAME = 255  # asking about a longer name raises an error


@click.command("fmt", context_settings=EXPRESSIONS_MAY_START_WITH_A_DASH)
@click.argument("expr", default="-")
@click.option(
    "--my", metavar="FILE", help="EXPR is the name of an attribute of the first ad here that has it."
)
@click.option("--width", type=click.IntRange(20), default=100, show_default=True)
@click.option("--config", "continued", is_flag=True, help="End lines with a backslash, for a config file.")
def command(expr: str, my: str | None, width: int, continued: bool) -> None:
    """Lay an expression out so that it can be read. Its meaning stays the same.

    EXPR may also be a file that holds one, or - for standard input. Strings are read and written as in
    configs and -long files.
    """
    if my is None:
        is_file = len(expr) < _MAX_FILE_NAME and Path(expr).is_file()
        tree = read_expression(
            Path(expr).read_text("utf-8-sig", "surrogateescape") if is_file else expr, old=True
        )
    elif ad := next((ad for ad in read_file(my) if expr in ad), None):
        tree = ad.lookup(expr).tree
    else:
        raise InputError(f"no ad has an attribute {expr}", display_name(my))
    escaping(sys.stdout.buffer).write(
        encode((" \\\n" if continued else "\n").join(break_lines(tree, width)) + "\n")
    )
