"""The `classad` command."""

import click

from classad.cli.frame import LazyGroup

__all__ = ["main"]


@click.group("classad", cls=LazyGroup, package="classad.cli.commands")
@click.version_option(package_name="classad-matchmaker")
def main() -> None:
    """Evaluate, query, format and convert HTCondor ClassAds."""
