"""What the scheduler raises on purpose."""

from __future__ import annotations

from classad import ClassAdException


class Refused(ClassAdException):
    """An action that the state of a job, a slot or the pool does not allow."""


class NoSuchJob(Refused):
    """The job is not in the queue."""


class StorageError(ClassAdException):
    """The queue could not be read or written. The action that raised this has had no effect."""


class Busy(StorageError):
    """Another process kept the queue locked. Nothing was begun, so it is safe to try again."""
