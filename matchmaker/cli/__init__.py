"""The `matchmaker` command."""

import click

from classad.cli import LazyGroup

__all__ = ["main"]


@click.group("matchmaker", cls=LazyGroup, package="matchmaker.cli.commands")
@click.version_option(package_name="classad-matchmaker")
def main() -> None:
    """Negotiate, explain, lint, run and simulate HTCondor pools."""
