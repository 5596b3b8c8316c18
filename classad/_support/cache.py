"""The folder in which machine code and the parser's tables are kept between runs.

Many processes may share it, and a damaged file would crash them or give wrong answers. So each file is replaced
whole and begins with a checksum. No fault in the folder is an error: it costs only the time to make the data again.
"""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from classad._support.atomic import replacing


def read_cached(name: str, made_from: str = "") -> bytes | None:
    """Return what `write_cached` kept under this name, if it is intact and was made from the same."""
    with suppress(OSError):
        if (folder := lasting_cache_folder()) is not None and (folder / name).is_file():
            checksum, _, data = (folder / name).read_bytes().partition(b"\n")
            if checksum == _checksum(name, made_from, data) and _is_private((folder / name).parent):
                return data
    return None


def write_cached(name: str, data: bytes, made_from: str = "") -> None:
    """Keep data if that can be done, in place of whatever is in the way. The name may include one subfolder."""
    if (folder := _writable_cache_folder()) is None:
        return
    path = folder / name
    with suppress(OSError):
        if path.parent != folder:
            _make_private_folder(path.parent)
        _remove(path)  # or `replacing` would follow a link, and keep a mode that forbids reading
        with replacing(path) as file:
            file.write(_checksum(name, made_from, data) + b"\n" + data)


@functools.cache
def cache_folder() -> Path:
    """Return the lasting cache folder, or if that cannot be written a temporary one that ends with the process."""
    if (folder := _writable_cache_folder()) is not None:
        return folder
    temporary, owner = tempfile.mkdtemp(prefix="classad-matchmaker-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # a forked child runs this too
            shutil.rmtree(temporary, ignore_errors=True)

    return Path(temporary)


def lasting_cache_folder() -> Path | None:
    """Return `$CLASSAD_CACHE_DIR`, or else this user's cache folder, and create it if need be.

    Return None if there can be none, or if others can write to it, since code is loaded from it.
    """
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.environ.get("CLASSAD_CACHE_DIR") or home / "classad-matchmaker")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder if _is_private(folder) else None
    except (OSError, RuntimeError):
        return None


def _writable_cache_folder() -> Path | None:
    folder = lasting_cache_folder()
    return folder if folder is not None and os.access(folder, os.W_OK) else None


def _is_private(folder: Path) -> bool:
    status = folder.stat()
    return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _make_private_folder(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_dir() and _is_private(path)):
        _remove(path)
    path.mkdir(mode=0o700, exist_ok=True)
    path.chmod(0o700)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _checksum(name: str, made_from: str, data: bytes) -> bytes:
    return hashlib.sha256(f"{name} {made_from} ".encode() + data).hexdigest().encode()
