"""The interface to a remote batch system or cloud. To support another one, implement `Backend`."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar, runtime_checkable

from classad import ClassAdException
from matchmaker.scheduler.execution import CommandLine
from matchmaker.scheduler.model import Exit


class RemoteError(ClassAdException):
    """A remote call failed. The message is the remote system's own."""


class Rejected(RemoteError):
    """The remote system answered, and refused."""


class Denied(Rejected):
    """The remote system does not accept the job's credentials, or they cannot be read."""


class Full(RemoteError):
    """The remote system takes no more jobs for now."""


class Unreachable(RemoteError):
    """There was no usable answer, so the call may or may not have had its effect."""


class RemoteState(enum.Enum):
    """The state of a job on the remote system. Its value is stored as `GridJobStatus`."""

    HELD = "HELD"
    QUEUED = "IDLE"
    RUNNING = "RUNNING"
    SUSPENDED = "SUSPENDED"
    FAILED = "FAILED"  # the remote system keeps the job, and will not try it again
    ENDING = "ENDING"  # it is on its way out of the remote queue
    STOPPED = "STOPPED"  # it has run, and the remote system keeps it until it is cancelled
    ENDED = "ENDED"  # nothing is left but its record. Only a job that starts unlaunched must be listed so
    UNLISTED = "UNLISTED"  # it may be so new that the remote system does not list it yet. It has no id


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
    """A job as a survey of the remote system lists it.

    `errors` counts its failed attempts to start, and `error` is the reason for the latest. `reason` is the remote
    system's word on why it is in this state, and the `attributes` go into the job's ad. One that `is_billed` for as
    long as it exists is cancelled if no job owns it.
    """

    id: str
    name: str
    state: RemoteState
    host: str = ""
    error: str = ""
    errors: int = 0
    reason: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    is_billed: bool = False


@dataclass(frozen=True)
class Outcome:
    """How a remote job ended. `started` and `ended` are in seconds since the epoch.

    If there is no `exit`, the remote system lost the job or could not run it, and `reason` says why.
    """

    exit: Exit | None
    host: str = ""
    started: float | None = None
    ended: float | None = None
    reason: str = ""


_Request_contra = TypeVar("_Request_contra", contravariant=True)


class Backend(Protocol[_Request_contra]):
    """A remote system that grid jobs can run on. A batch system is given a `Request`.

    Any method may raise `Unreachable`, and any call may be repeated after a crash.
    """

    def survey(self, names: Mapping[str, str]) -> list[Sighting]:
        """List every unfinished job of this user, or raise: a job that is left out counts as ended.

        `names` has the queue's own jobs, each with its id if that is known. Only they need `error` and `errors`.
        """

    def create(self, name: str, request: _Request_contra) -> str:
        """Create a job that stays `HELD` until it is launched, and return its id.

        Where jobs cannot be held, a second call with the same name must create nothing.
        """

    def launch(self, remote_id: str) -> None:
        """Let a created job run."""

    def cancel(self, remote_id: str) -> None:
        """Ask for a job to be deleted. It is no error if there is none."""

    def outcome(self, name: str, remote_id: str) -> Outcome | None:
        """Return how a job ended that `survey` left out or gave as `ENDED`, or None if there is no record yet."""


@runtime_checkable
class KeepsResults(Protocol):
    """A back end that keeps a record of its own for each job."""

    def discard(self, name: str) -> None:
        """Delete a job's record, now that the queue has no more need of it."""
