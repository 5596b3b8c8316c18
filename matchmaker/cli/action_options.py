"""What `hold`, `release`, `rm` and `vacate` share: choosing jobs or slots, acting on them, and reporting."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import click

from classad.cli import counted, printable
from matchmaker.cli.options import format_option, option_group
from matchmaker.cli.pool_options import (
    AnyPool,
    combine_constraints,
    open_pool,
    pool_options,
    targets_argument,
)
from matchmaker.scheduler import Outcome

_PoolMethod: TypeAlias = Callable[[AnyPool], Callable[..., Outcome]]

_MAX_REFUSALS_LISTED: Final = 20

reason_option = click.option("-reason", "--reason", default="", metavar="TEXT", help="Recorded in the job.")

action_options = option_group(
    targets_argument,
    click.option(
        "-constraint",
        "-const",
        "--constraint",
        multiple=True,
        metavar="EXPR",
        help="Jobs for which this is true.",
    ),
    click.option("-all", "--all", "every_job", is_flag=True, help="Every job that this can be done to."),
    format_option,
    pool_options,
)
"""Adds the fields of an `ActionOptions`."""


@dataclass(frozen=True, kw_only=True)
class ActionOptions:
    """Which jobs a command is to act on, in which pool, and in which format it is to report.

    Each `apply_*` method takes a function that picks the action from the pool, such as `lambda pool: pool.hold`,
    then the word for having done it, and then the action's own keyword arguments.
    """

    targets: tuple[str, ...]
    constraint: tuple[str, ...]
    every_job: bool
    format: str
    pool: str | None
    url: str | None
    token_file: str | None

    def apply_to_jobs(self, method: _PoolMethod, done: str, **arguments: Any) -> None:
        if self.every_job and self.targets:
            raise click.UsageError("-all takes every job, so name none")
        if not self._chooses_jobs():  # every job is never meant by accident
            raise click.UsageError("name the jobs, or give -constraint or -all")
        constraint = combine_constraints(self.constraint) or ("true" if self.every_job else None)
        outcome = method(self._open_pool())(*self.targets, constraint=constraint, **arguments)
        report_outcome(outcome, "job", done, named=self.targets, format=self.format)

    def apply_to_slots(
        self, slots: tuple[str, ...], method: _PoolMethod, done: str, **arguments: Any
    ) -> None:
        if self._chooses_jobs():
            raise click.UsageError(f"{click.get_current_context().command.name} either jobs or slots")
        outcome = method(self._open_pool())(*slots, **arguments)
        report_outcome(outcome, "slot", done, named=slots, format=self.format)

    def _chooses_jobs(self) -> bool:
        return bool(self.targets or self.constraint or self.every_job)

    def _open_pool(self) -> AnyPool:
        return open_pool(pool=self.pool, url=self.url, token_file=self.token_file)


def report_outcome(outcome: Outcome, noun: str, done: str, *, named: tuple[str, ...], format: str) -> None:
    """Print the outcome. Exit with status 1 if nothing was done, or if something that was named was refused."""
    refused = {name: why for name, why in outcome.refused.items() if name in named or not outcome.done}
    if format == "json":
        click.echo(json.dumps({"done": outcome.done, "refused": outcome.refused}))
    elif len(outcome.done) == 1:
        click.echo(printable(f"{noun.title()} {outcome.done[0]} {done}"))
    elif outcome.done:
        click.echo(f"{counted(len(outcome.done), noun)} {done}")
    for name, why in itertools.islice(refused.items(), _MAX_REFUSALS_LISTED):
        click.echo(printable(f"{noun.title()} {name} {why}"), err=True)
    if len(refused) > _MAX_REFUSALS_LISTED:
        click.echo(f"... and {len(refused) - _MAX_REFUSALS_LISTED:,} more", err=True)
    if not outcome.done and not refused:
        click.echo(f"No {noun} matches", err=True)
    if refused or not outcome.done:
        raise SystemExit(1)
