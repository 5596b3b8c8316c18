"""How the queue commands find their pool, choose jobs, and report on an action."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from classad.cli import counted, printable
from matchmaker.scheduler import Outcome, Pool

if TYPE_CHECKING:
    from matchmaker.scheduler.http import RemotePool

Command = TypeVar("Command", bound=Callable[..., Any])

_MOST_REFUSALS = 20
_TOKEN_VARIABLE = "MATCHMAKER_TOKEN"

pool_option = click.option("--pool", metavar="DIR", help="The pool's folder. [default: $MATCHMAKER_POOL]")


def pool_options(command: Command) -> Command:
    """Adds the keyword arguments of `open_pool`."""
    url = click.option("--url", metavar="URL", help="Ask a `matchmaker run --listen`, and not a folder.")
    token = click.option("--token-file", metavar="FILE", help=f"With --url. [default: ${_TOKEN_VARIABLE}]")
    return pool_option(url(token(command)))


def open_pool(
    *, pool: str | None, url: str | None = None, token_file: str | None = None, create: bool = False
) -> Pool | RemotePool:
    """It is closed when the command ends."""
    if url is None and token_file is None:
        return click.get_current_context().with_resource(Pool(pool, create=create))
    if pool is not None or url is None:
        raise click.UsageError("give --pool for a folder, or --url and its token for a server")
    from matchmaker.scheduler.http import RemotePool, tokens

    if token_file is not None:
        return RemotePool(url, tokens.read_token(Path(token_file)))
    if not os.environ.get(_TOKEN_VARIABLE):
        raise click.UsageError(f"--url needs the pool's token, from --token-file or ${_TOKEN_VARIABLE}")
    return RemotePool(url, tokens.checked(os.environ[_TOKEN_VARIABLE], f"${_TOKEN_VARIABLE}"))


def action_options(command: Command) -> Command:
    """Adds `targets`, `constraint`, `everything` and `format`, and the pool's options."""
    for add in (
        pool_options,
        click.option("--format", "format", type=click.Choice(["text", "json"]), default="text"),
        click.option("-all", "--all", "everything", is_flag=True, help="Every job that this can be done to."),
        click.option(
            "-constraint",
            "-const",
            "--constraint",
            multiple=True,
            metavar="EXPR",
            help="Jobs for which this is true.",
        ),
        click.argument("targets", nargs=-1, metavar="[JOB|CLUSTER|OWNER]..."),
    ):
        command = add(command)
    return command


def conjunction(constraints: tuple[str, ...]) -> str | None:
    from classad.cli import argument

    for text in constraints:
        argument(text, "-constraint")
    return " && ".join(f"({text}\n)" for text in constraints) or None


def chosen(targets: tuple[str, ...], constraints: tuple[str, ...], everything: bool) -> str | None:
    """The constraint of an action, which is never left to mean every job by accident."""
    if everything and targets:
        raise click.UsageError("-all takes every job, so name none")
    if not (targets or constraints or everything):
        raise click.UsageError("name the jobs, or give -constraint or -all")
    return conjunction(constraints) if constraints else "true" if everything else None


def report(outcome: Outcome, verb: str, format: str, named: tuple[str, ...], noun: str = "job") -> None:
    """Status 1 if nothing was done, or if something that was named was refused."""
    refused = {name: why for name, why in outcome.refused.items() if name in named or not outcome.done}
    if format == "json":
        click.echo(json.dumps({"done": outcome.done, "refused": outcome.refused}))
    elif len(outcome.done) == 1:
        click.echo(printable(f"{noun.title()} {outcome.done[0]} {verb}"))
    elif outcome.done:
        click.echo(f"{counted(len(outcome.done), noun)} {verb}")
    for name, why in itertools.islice(refused.items(), _MOST_REFUSALS):
        click.echo(printable(f"{noun.title()} {name} {why}"), err=True)
    if len(refused) > _MOST_REFUSALS:
        click.echo(f"... and {len(refused) - _MOST_REFUSALS:,} more", err=True)
    if not outcome.done and not refused:
        click.echo(f"No {noun} matches", err=True)
    if refused or not outcome.done:
        raise SystemExit(1)
