"""The options with which a command finds a live pool, and chooses among its jobs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Final, TypeAlias

import click

from matchmaker.cli.options import option_group
from matchmaker.scheduler import Pool

if TYPE_CHECKING:
    from matchmaker.scheduler.http import RemotePool

AnyPool: TypeAlias = "Pool | RemotePool"

_TOKEN_VARIABLE: Final = "MATCHMAKER_TOKEN"

targets_argument = click.argument("targets", nargs=-1, metavar="[JOB|CLUSTER|OWNER]...")

pool_option = click.option("--pool", metavar="DIR", help="The pool's folder. [default: $MATCHMAKER_POOL]")

pool_options = option_group(
    pool_option,
    click.option("--url", metavar="URL", help="Ask a `matchmaker run --listen`, and not a folder."),
    click.option("--token-file", metavar="FILE", help=f"With --url. [default: ${_TOKEN_VARIABLE}]"),
)
"""Adds the keyword arguments of `open_pool`."""


def open_pool(
    *, pool: str | None, url: str | None = None, token_file: str | None = None, create: bool = False
) -> AnyPool:
    """Open a pool's folder, which is closed when the command ends, or make a client of its HTTP API."""
    if url is None and token_file is None:
        return click.get_current_context().with_resource(Pool(pool, create=create))
    if pool is not None or url is None:
        raise click.UsageError("give --pool for a folder, or --url and its token for a server")
    from matchmaker.scheduler.http import RemotePool, parse_token, read_token

    if token_file is not None:
        return RemotePool(url, read_token(Path(token_file)))
    if not os.environ.get(_TOKEN_VARIABLE):
        raise click.UsageError(f"--url needs the pool's token, from --token-file or ${_TOKEN_VARIABLE}")
    return RemotePool(url, parse_token(os.environ[_TOKEN_VARIABLE], f"${_TOKEN_VARIABLE}"))


def combine_constraints(constraints: tuple[str, ...]) -> str | None:
    """Check that each `-constraint` parses, and join them with `&&`. Return None if there is none."""
    from classad.cli import parse_flag_expression  # it loads the columnar code, which `submit` does without

    for text in constraints:
        parse_flag_expression(text, "-constraint")
    return " && ".join(f"({text}\n)" for text in constraints) or None  # the line break ends a // comment
