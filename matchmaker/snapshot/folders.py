"""Makes a folder that appears whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from classad import InputError


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder, which becomes `path` if the block succeeds. Nothing that is already there is replaced."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError("this already exists; name a new folder", os.fspath(path))
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".snapshot-", dir=path.absolute().parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        draft.replace(path)
