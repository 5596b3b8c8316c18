"""The option `--htcondor`, which names the version to follow."""

from __future__ import annotations

import click

from classad import InputError
from classad.cli import printable
from matchmaker.cli.options import Decorator
from matchmaker.config import DEFAULT_DIALECT, DIALECTS, dialect_named


def version_option(*, as_captured: bool = False) -> Decorator:
    """Return the option. With `as_captured` its default is None, which leaves the version to a snapshot."""
    default = f"as captured, else {DEFAULT_DIALECT}" if as_captured else DEFAULT_DIALECT
    return click.option(
        "--htcondor",
        metavar="VERSION",
        default=None if as_captured else DEFAULT_DIALECT,
        callback=_check,
        help=f"{', '.join(DIALECTS)}, or a release such as 24.0.12. [default: {default}]",
    )


def _check(context: click.Context, parameter: click.Parameter, version: str | None) -> str | None:
    if version is None:
        return None
    try:
        dialect = dialect_named(version).name
    except InputError as error:
        raise click.BadParameter(str(error)) from None
    if not f"{version}.".startswith(f"{dialect}."):
        click.echo(
            f"note: HTCondor {printable(version)} is followed as {dialect}, the nearest dialect", err=True
        )
    return version
