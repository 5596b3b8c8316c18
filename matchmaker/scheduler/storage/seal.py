"""A mark that a sound queue has since been changed only by our own commits, so that it need not be checked again.

The mark is the fraction of a second in the file's modification time, which any other write replaces. It takes no
room, and depends on the file's inode and size, so a copy does not have it. Where times are too coarse to hold it,
the queue is checked every time.
"""

from __future__ import annotations

import os
import zlib
from contextlib import suppress
from pathlib import Path

_SECOND = 10**9


def _nanoseconds_past_the_mark(status: os.stat_result) -> int:
    microseconds = zlib.crc32(b"%d %d" % (status.st_ino, status.st_size)) % 999_999 + 1
    return (status.st_mtime_ns - microseconds * 1000) % _SECOND


def is_sealed(path: Path) -> bool:
    with suppress(OSError):
        return _nanoseconds_past_the_mark(path.stat()) == 0
    return False


def seal(path: Path) -> None:
    with suppress(OSError):
        status = path.stat()
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - _nanoseconds_past_the_mark(status)))


def break_seal(path: Path) -> None:
    if is_sealed(path):
        with suppress(OSError):
            os.utime(path)
