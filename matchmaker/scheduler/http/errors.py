"""Which exception each HTTP status stands for. The server reads the table one way, and the client the other."""

from classad import ClassAdException, InputError
from matchmaker.scheduler.model import NoSuchJob, Refused, StorageError

ERRORS_BY_STATUS: dict[int, type[ClassAdException]] = {
    404: NoSuchJob,
    409: Refused,
    503: StorageError,
    422: InputError,
}

OUTCOME_UNKNOWN = 504
"""The status of a write that was stopped, perhaps after its commit. A proxy that gives up means the same by it."""


def status_of(error: Exception) -> int:
    """Return the status of the first row that fits. An error that is in no row counts as bad input."""
    return next((status for status, kind in ERRORS_BY_STATUS.items() if isinstance(error, kind)), 422)
