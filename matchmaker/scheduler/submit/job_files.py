"""What this machine says of the files that a submission names. Each is looked at once, however many jobs name it."""

from __future__ import annotations

import os
import stat
from functools import cache
from pathlib import Path
from typing import Final

from matchmaker.scheduler.model import NODE_PLACEHOLDER

_LONGEST_SHEBANG: Final = 127


class JobFiles:
    """Answers for one submission. All paths are absolute.

    If it `is_blind`, the files are on another machine or none of the submitter's business. All then seem sound.
    """

    def __init__(self, *, is_blind: bool) -> None:
        self._is_blind = is_blind
        self._status, self._access = cache(_status), cache(os.access)
        self._folder_size, self._is_dos_script = cache(_folder_size), cache(_is_dos_script)
        self.executable_kib: int | None = None
        """The size of the first job's executable, which condor_submit gives to every job of the cluster."""

    def size_kib(self, path: str, *, if_blind: int = 0) -> int:
        """Return the size of a file, or of all in a folder, rounded up. One that is missing has none."""
        if self._is_blind:
            return if_blind
        if (status := self._status(path)) is None:
            return 0
        size = self._folder_size(path) if stat.S_ISDIR(status.st_mode) else status.st_size
        return (size + 1023) // 1024

    def is_folder(self, path: str) -> bool:
        return self._is_blind or self._access(path + "/.", os.X_OK)

    def can_read(self, path: str) -> bool:
        return self._is_unseen(path) or self._access(path.replace(NODE_PLACEHOLDER, "0"), os.R_OK)

    def is_readable_file(self, path: str) -> bool:
        """For a file that is read without a match, so that `$$(...)` means nothing in its name."""
        if self._is_blind:
            return True
        status = self._status(path)
        return status is not None and stat.S_ISREG(status.st_mode) and self._access(path, os.R_OK)

    def can_write(self, path: str) -> bool:
        if self._is_unseen(path):
            return True
        exists = self._access(path, os.F_OK)
        return self._access(path if exists else path.rstrip("/").rpartition("/")[0] + "/", os.W_OK)

    def fault_of_executable(self, path: str) -> str | None:
        """Say why a file cannot be run, in words that follow `executable`."""
        if self._is_unseen(path):
            return None
        status = self._status(path)
        if status is None or stat.S_ISDIR(status.st_mode):
            return f"names no file: {path}"
        if not status.st_size:
            return f"names an empty file: {path}"
        if self._is_dos_script(path):
            return f"names a script whose #! line ends in CRLF, so it cannot start; run dos2unix {path}"
        return None

    def _is_unseen(self, path: str) -> bool:
        """A name with `$$(...)` is known only after the match."""
        return self._is_blind or "$$(" in path


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 - a Path for each job is slow
    except OSError:
        return None


def _folder_size(path: str) -> int:
    """Add up the files at any depth. As in HTCondor, a link counts for nothing."""
    size, folders = 0, [path]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif not entry.is_symlink():
                        size += entry.stat().st_size
        except OSError:
            continue
    return size


def _is_dos_script(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            line = file.readline(_LONGEST_SHEBANG)
    except OSError:
        return False
    return line.startswith(b"#!") and line.endswith(b"\r\n")
