"""Who is to blame for an error: the job, which is then held, or a machine that is short of something."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

# These repeat `HoldCode`, which the supervisor cannot import.
FAILED_TO_CREATE_PROCESS, UNABLE_TO_OPEN_OUTPUT, UNABLE_TO_OPEN_INPUT = 6, 7, 8
TRANSFER_OUTPUT_ERROR, TRANSFER_INPUT_ERROR, IWD_ERROR = 12, 13, 14
MAX_INPUT_EXCEEDED, MAX_OUTPUT_EXCEEDED, FAILED_TO_CHECKPOINT = 32, 33, 36

DISK_ERRORS = frozenset((errno.ENOSPC, errno.EDQUOT))
SHORTAGES = DISK_ERRORS | {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN}


class JobFault(Exception):
    """The job cannot go on, and would fare no better on another try."""

    def __init__(self, reason: str, hold_code: int, subcode: int | None = 0) -> None:
        super().__init__(reason)
        self.hold_code, self.subcode = hold_code, subcode


@contextmanager
def blaming_the_job(attempt: str, hold_code: int) -> Iterator[None]:
    """Turn the block's errors into a `JobFault`, other than the machine's shortages."""
    try:
        yield
    except OSError as error:
        if error.errno in SHORTAGES:
            raise
        raise JobFault(f"Cannot {attempt}: {error.strerror}", hold_code, error.errno) from None
    except ValueError as error:  # a name with a NUL in it
        raise JobFault(f"Cannot {attempt}: {error}", hold_code) from None


def full_disk(error: OSError, place: object) -> str:
    """Say what has no room. `place` stands in for the file, if the error names none."""
    what = "the quota for" if error.errno == errno.EDQUOT else "the disk that holds"
    return f"{what} {error.filename or place} is full"
