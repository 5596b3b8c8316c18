"""The `classad` command, and the parts of it that the `matchmaker` command uses too.

Each subcommand is a module in `commands`. `condor_flags` and `listing` print ads as the `condor_*` tools do.
"""

from typing import TYPE_CHECKING

import click

from classad._support import counted, lazy_exports
from classad.cli.lazy_group import BadInput, LazyGroup
from classad.cli.terminal import (
    escaping,
    print_json,
    print_list,
    print_paragraph,
    print_table,
    print_titled_table,
    printable,
    progress,
    terminal_width,
)

if TYPE_CHECKING:
    from classad.cli.condor_flags import (
        CondorCommand,
        constraint_from,
        listing_from,
        listing_options,
        parse_flag_expression,
    )
    from classad.cli.listing import Listing, sort_key
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "condor_flags": "CondorCommand parse_flag_expression constraint_from listing_from listing_options",
            "listing": "Listing sort_key",
        },
    )

__all__ = [
    "BadInput",
    "CondorCommand",
    "LazyGroup",
    "Listing",
    "constraint_from",
    "counted",
    "escaping",
    "listing_from",
    "listing_options",
    "main",
    "parse_flag_expression",
    "print_json",
    "print_list",
    "print_paragraph",
    "print_table",
    "print_titled_table",
    "printable",
    "progress",
    "sort_key",
    "terminal_width",
]


@click.group("classad", cls=LazyGroup, package="classad.cli.commands")
@click.version_option(package_name="classad-matchmaker")
def main() -> None:
    """Evaluate, query, format and convert HTCondor ClassAds."""
