"""Runs a batch system's own commands. No shell reads their words."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import Final

from matchmaker.scheduler.grid.backend import Rejected, Unreachable

_MAX_MESSAGE_LENGTH: Final = 1000


class CommandFailed(Rejected):
    """A command has refused, with this exit `status`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def run_command(
    argv: Sequence[str],
    script: str,
    environment: Mapping[str, str],
    timeout: float,
    no_answer: re.Pattern[str],
) -> str:
    """Run a command with `script` as its input, and return its output.

    Raises `Unreachable` if it could not do its work or its message matches `no_answer`, and else `CommandFailed`.
    """
    try:
        process = subprocess.run(
            argv,
            input=script,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            cwd="/",  # where no file of default options lies
            env={**environment, "LC_ALL": "C", "TZ": "UTC"},
        )
    except subprocess.TimeoutExpired as error:
        said = one_line((error.stderr or b"").decode(errors="replace"))
        raise Unreachable(f"{argv[0]} gave no answer in {timeout:g} s" + (said and f": {said}")) from None
    except OSError as error:
        raise Unreachable(f"{argv[0]} cannot be run: {error.strerror}") from None
    if process.returncode == 0:
        return process.stdout
    message = one_line(process.stderr + process.stdout) or f"{argv[0]} ended with status {process.returncode}"
    if process.returncode < 0 or no_answer.search(message):
        raise Unreachable(message)
    raise CommandFailed(message, process.returncode)


def one_line(output: str) -> str:
    """Join a command's output into a message of bounded length."""
    lines = (line.strip() for line in output.splitlines())
    return "; ".join(line for line in lines if line not in ("", "Exiting."))[:_MAX_MESSAGE_LENGTH]
