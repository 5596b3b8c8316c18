"""Prints warnings on standard error."""

from __future__ import annotations

from collections.abc import Sequence

import click

from classad.cli import printable


def print_warnings(warnings: Sequence[str], limit: int | None = None) -> None:
    """Print each warning. Any past the `limit` are only counted."""
    for warning in warnings[:limit]:
        click.echo(f"warning: {printable(warning)}", err=True)
    if limit is not None and len(warnings) > limit:
        click.echo(f"warning: and {len(warnings) - limit:,} more like these", err=True)
