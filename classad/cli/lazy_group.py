"""The click group of both commands: it imports subcommands on demand, and prints errors without tracebacks."""

from __future__ import annotations

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from classad._support import gc_paused
from classad.cli.terminal import log_to_stderr, printable_lines
from classad.errors import ClassAdException

HELP_FLAGS = {"help_option_names": ["--help", "-help"]}


class BadInput(click.ClickException):
    """An error for unreadable input or bad usage. It prints its message alone, and exits with status 2."""

    exit_code = 2

    def show(self, file: Any = None) -> None:
        click.echo(printable_lines(self.message), err=True)


class LazyGroup(click.Group):
    """A group whose subcommands are the modules of one package, each with a `command`.

    Only the module that is asked for is imported, so no command pays for another's imports.
    """

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, context_settings=HELP_FLAGS, **kwargs)
        self.package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        folders = importlib.import_module(self.package).__path__
        return sorted(module.name for module in pkgutil.iter_modules(folders))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        with gc_paused(then_freeze=True):
            command: click.Command = importlib.import_module(f"{self.package}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        log_to_stderr()
        atexit.register(gc.freeze)  # or Python spends a tenth of a second at exit looking for garbage
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # it may quote an argument, such as a file's name from a glob
            # Click declares `message` final, but a new error would lose the hints that its subclasses add.
            vars(error)["message"] = printable_lines(error.message)
            raise
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise BadInput(place + (error.strerror or str(error))) from error
        except ClassAdException as error:
            raise BadInput(str(error)) from error
