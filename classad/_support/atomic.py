"""Writing a file so that a reader sees the old one or the new one, and never a part."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path, *, keep_owner: bool = False) -> Iterator[IO[bytes]]:
    """Open a temporary file that takes the place of `path` if the block ends without an error.

    A symbolic link is followed, and the old file's mode is kept. A device or a pipe is written directly.
    With `keep_owner`, so are its owner, group and ACL, or it is not replaced.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                if keep_owner:
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
                (shutil.copystat if keep_owner else shutil.copymode)(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):  # the user has never heard of the draft
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
