"""What the grid universe asks of a remote system. Supporting another one means implementing `Backend`."""

from __future__ import annotations

import enum
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from classad import ClassAdException
from matchmaker.scheduler.jobs import Exit
from matchmaker.scheduler.submit import CommandLine


class RemoteError(ClassAdException):
    """A remote call failed. The message is the remote's own."""


class Rejected(RemoteError):
    """The remote answered, and said no."""


class Full(RemoteError):
    """The remote takes no more jobs for now."""


class Unreachable(RemoteError):
    """There was no usable answer, so the call may or may not have had its effect."""


class RemoteState(enum.Enum):
    """`GridJobStatus`."""

    HELD = "HELD"
    QUEUED = "IDLE"
    RUNNING = "RUNNING"
    SUSPENDED = "SUSPENDED"
    FAILED = "FAILED"  # the remote keeps the job, and will not try it again
    ENDING = "ENDING"


@dataclass(frozen=True)
class Request:
    """A job to create. `memory_mib` is for the whole job, and `runtime` is in seconds."""

    command: CommandLine
    cpus: int = 1
    memory_mib: int = 0
    gpus: int = 0
    runtime: int = 0
    queue: str = ""
    project: str = ""


@dataclass(frozen=True)
class Sighting:
    """A job that the remote has. `error` is the latest of the `errors` reasons why it has not started."""

    id: str
    name: str
    state: RemoteState
    host: str = ""
    error: str = ""
    errors: int = 0


@dataclass(frozen=True)
class Outcome:
    """How a job ended. With no `exit`, the remote lost it or could not run it, and `reason` says why."""

    exit: Exit | None
    host: str = ""
    started: float | None = None
    ended: float | None = None
    reason: str = ""


class Backend(Protocol):
    """Any method may raise `Unreachable`, and any call may be repeated after a crash."""

    def survey(self, names: Collection[str]) -> list[Sighting]:
        """Every unfinished job of this user, or an error: never a part. Only `names` need their reasons."""

    def create(self, name: str, request: Request) -> str:
        """Create a job that stays `HELD` until it is launched, and return its id."""

    def launch(self, remote_id: str) -> None:
        """Let a created job run."""

    def cancel(self, remote_id: str) -> None:
        """Ask for a job to be deleted. It is no error if there is none."""

    def outcome(self, name: str, remote_id: str) -> Outcome | None:
        """How a job that `survey` no longer lists ended, or None if there is no record of it yet."""
