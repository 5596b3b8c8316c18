"""Prints warnings and notes on standard error."""

from __future__ import annotations

from collections.abc import Sequence

from classad.cli import print_paragraph


def print_warnings(warnings: Sequence[str], limit: int | None = None) -> None:
    """Print each warning. Any past the `limit` are only counted."""
    for warning in warnings[:limit]:
        print_paragraph(warning, "warning: ", err=True)
    if limit is not None and len(warnings) > limit:
        print_paragraph(f"and {len(warnings) - limit:,} more like these", "warning: ", err=True)


def print_note(note: str) -> None:
    print_paragraph(note, "note: ", err=True)
