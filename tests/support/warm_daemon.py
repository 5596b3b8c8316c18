"""A module for a fork server to load once, so that a test can start a hundred daemons cheaply."""

from matchmaker.cli.commands.run import command
from tests.support.pools import advance, memory_scheduler

advance(memory_scheduler(""), 1)  # reads the grammar and HTCondor's defaults


def run(*arguments):
    """Run `matchmaker run` in this process."""
    command([*map(str, arguments)])
