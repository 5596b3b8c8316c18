"""The exceptions that the scheduler raises on purpose."""

from __future__ import annotations

from classad import ClassAdException


class Refused(ClassAdException):
    """The state of a job, a slot or the pool does not allow the action."""


class NoSuchJob(Refused):
    """The job is not in the queue."""


class StorageError(ClassAdException):
    """The queue could not be read or written. The action that raised this has had no effect."""


class QueueLocked(StorageError):
    """Another process kept the queue locked. The action never began, so it is safe to try again."""


class CommitBlocked(StorageError):
    """Another process kept a read lock on the queue, so the action was undone at its very end."""


class DiskFull(StorageError):
    """A disk or a quota has no room for the action, which may succeed later. The message names the file."""
