"""The `matchmaker` command.

Each subcommand is a module in `commands`, which is imported only when it runs. What several of them share is
beside this file: options in the `*_options` modules, and printing in the `*_report` modules.
"""

import click

from classad.cli import LazyGroup

__all__ = ["main"]


@click.group("matchmaker", cls=LazyGroup, package="matchmaker.cli.commands")
@click.version_option(package_name="classad-matchmaker")
def main() -> None:
    """Negotiate, explain, lint, run and simulate HTCondor pools."""
