"""Reading a submit file, or a file of items, however an editor has saved it."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Final

from classad import InputError

MAX_CHARACTERS: Final = 1 << 26


def read_text(path: Path) -> str:
    """Return a file's text. It is UTF-8, unless a byte order mark says UTF-16."""
    with path.open("rb") as file:
        data = file.read(MAX_CHARACTERS + 1)
    if len(data) > MAX_CHARACTERS:
        raise InputError(f"the file is longer than {MAX_CHARACTERS:,} bytes", str(path))
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig", "surrogateescape")
