"""Runs HTCondor's command-line tools against one pool, each within a time limit."""

from __future__ import annotations

import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from classad import ClassAdException
from classad.model import decode

DEFAULT_TIMEOUT: Final = 30
"""The seconds that a daemon has to give its knobs."""
_TIMEOUTS_FOR_ADS: Final = 20  # a long queue takes minutes, and the tools themselves give up on silence
_ADDRESS: Final = re.compile(r"<(?:(?:\d{1,3}\.){3}\d{1,3}|\[[\da-fA-F:]+\]):\d+(?:\?[^<>\s]*)?>")
# When one knob times out or is refused, condor_config_val says so, skips the knob, and exits with 0.
_SKIPPED_A_KNOB: Final = re.compile(r"^Can't .*", re.MULTILINE)


class CaptureError(ClassAdException):
    """One of HTCondor's tools failed."""


class NoAnswer(CaptureError):
    """A tool ran, and gave no whole answer. `cause` says why, in one line and without the command."""

    def __init__(self, command: str, outcome: str, message: str = "") -> None:
        super().__init__(f"`{command}` {outcome}" + (f": {message}" if message else ""))
        self.cause = message.partition("\n")[0].strip() or f"{command.split()[0]} {outcome}"


@dataclass(frozen=True)
class CondorTools:
    """The condor_* tools on the PATH. `pool` is a collector, or None for the one that their config names.

    `announce` is called with each command before it runs.
    """

    pool: str | None
    timeout: float
    announce: Callable[[str], None]

    def ads(self, tool: str, *arguments: str) -> Iterator[bytes]:
        """Yield the lines of the ads that a tool prints. If it fails, nothing is yielded."""
        command = [tool, *self._pool_option(), *arguments, "-long"]
        return self._run(command, shlex.join(command), self.timeout * _TIMEOUTS_FOR_ADS)

    def dump(self, daemon: Sequence[str], pattern: str) -> str:
        """Return the expanded knobs whose names match. `daemon` comes from `by_name` or `by_address`."""
        command = ["condor_config_val", *daemon, "-dump", "-expand"]
        shown = f"{shlex.join(command)} PATTERN"  # which would fill a screen
        return decode(b"".join(self._run([*command, pattern], shown, self.timeout)))

    def by_name(self, subsystem: str, name: str) -> list[str]:
        return [*self._pool_option(), f"-{subsystem.lower()}", "-name", daemon_name(name)]

    def by_address(self, address: object) -> list[str]:
        """Return the options for a daemon's `MyAddress`, which spares the collector and the DNS a query."""
        # The tool would look anything else up as a name, in its own pool and not in the one that was named.
        if not isinstance(address, str) or not _ADDRESS.fullmatch(address):
            raise NoAnswer("condor_config_val", "was not run", "its ad has no valid MyAddress")
        return ["-address", address]

    def _pool_option(self) -> list[str]:
        if self.pool and self.pool.startswith("-"):
            raise CaptureError(f"{self.pool!r} cannot be the name of a pool")
        return ["-pool", self.pool] if self.pool else []

    def _run(self, command: list[str], shown: str, seconds: float) -> Iterator[bytes]:
        self.announce(shown)
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                status = subprocess.call(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, timeout=seconds
                )
            except FileNotFoundError:
                raise CaptureError(
                    f"{command[0]} is not on the PATH; run this where HTCondor's tools are"
                ) from None
            except subprocess.TimeoutExpired:
                raise NoAnswer(shown, f"got no answer in {seconds:g} s") from None
            output.seek(0)
            errors.seek(0)
            message = decode(errors.read()).strip()
            if status:
                raise NoAnswer(
                    shown, f"failed with status {status}", message or decode(output.read(2000)).strip()
                )
            if skipped := _SKIPPED_A_KNOB.search(message):
                raise NoAnswer(shown, "left something out", skipped[0])
            yield from output


def daemon_name(name: str) -> str:
    """Return the name from a daemon's ad, unless a tool would take it for an option."""
    if name.startswith("-") or "\0" in name:
        raise NoAnswer("a tool", "was not run", "that cannot be the name of a daemon")
    return name
