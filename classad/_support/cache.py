"""The folder in which machine code, generated modules and the parser's tables are kept between runs."""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path


@functools.cache
def cache_folder() -> Path:
    """Return the lasting cache folder, or if there is none a temporary one that serves until the process ends."""
    if (folder := lasting_cache_folder()) is not None:
        return folder
    temporary = tempfile.mkdtemp(prefix="classad-matchmaker-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


def lasting_cache_folder() -> Path | None:
    """Return `$CLASSAD_CACHE_DIR`, or else this user's cache folder, and create it if need be.

    Return None if it cannot be written, or if others can write to it, since code is loaded from it.
    """
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.environ.get("CLASSAD_CACHE_DIR") or home / "classad-matchmaker")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder if _is_private(folder) else None
    except (OSError, RuntimeError):
        return None


def _is_private(folder: Path) -> bool:
    status = folder.stat()
    ours = os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    return ours and os.access(folder, os.W_OK)
