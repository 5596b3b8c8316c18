"""What commands of every kind use to declare their options. It imports nothing that is slow to load."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

format_option = click.option("--format", "format", type=click.Choice(["text", "json"]), default="text")


def option_group(*options: Decorator) -> Decorator:
    """Return one decorator that adds all these options, which `--help` lists in this order."""

    def add_all(command: Callable[..., Any]) -> Callable[..., Any]:
        for add in reversed(options):
            command = add(command)
        return command

    return add_all


def not_empty(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """Refuse an empty value. An unset shell variable would otherwise pass for an option that was not given."""
    if value == "":
        raise click.BadParameter("it is empty")
    return value
