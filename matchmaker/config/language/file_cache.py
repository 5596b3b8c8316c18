"""A config's files, each read once, so that every subsystem sees the same ones."""

from __future__ import annotations

import codecs
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.config.language.lines import Line, logical_lines

MAX_FILE_BYTES: Final = 1 << 24


def decoded(data: bytes, file: str) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"a config file may have at most {MAX_FILE_BYTES:,} bytes", file)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("this file is UTF-16, which HTCondor cannot read; save it as UTF-8", file)
    if b"\0" in data:
        raise InputError("this is a binary file, not a config", file)
    if b"\r" in data.rstrip() and b"\n" not in data:
        raise InputError("the lines end in a bare CR, so HTCondor reads them as one; save it with LF", file)
    return data.decode("utf-8", "surrogateescape")


class Disk:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._lines: dict[tuple[str, str], list[Line]] = {}
        self._listings: dict[str, list[str] | None] = {}
        self._found: dict[tuple[str, str], str | None] = {}

    def copy(self, drafts: Mapping[str, str] | None = None) -> Disk:
        disk = Disk()
        disk._texts, disk._listings, disk._found = dict(self._texts), dict(self._listings), dict(self._found)
        disk._texts |= drafts or {}
        disk._lines = dict(self._lines)
        return disk

    def lines(self, text: str, file: str) -> list[Line]:
        if (text, file) not in self._lines:
            self._lines[text, file] = logical_lines(text, file)
        return self._lines[text, file]

    def text(self, path: str) -> str:
        if path not in self._texts:
            with Path(path).open("rb") as file:
                self._texts[path] = decoded(file.read(MAX_FILE_BYTES + 1), path)
        return self._texts[path]

    def listing(self, path: str) -> list[str] | None:
        """The names of a folder's files, in the order in which HTCondor reads them; None for no folder."""
        if path not in self._listings:
            self._listings[path] = None
            if Path(path).is_dir():
                names = (entry.name for entry in Path(path).iterdir() if entry.is_file())
                self._listings[path] = sorted(names, key=os.fsencode)
        return self._listings[path]

    def find(self, path: str, beside: str) -> str | None:
        """A file or folder that a config names. A relative path is looked for beside that config first."""
        if (path, beside) not in self._found:
            places = (str(Path(beside).parent / path), path)
            self._found[path, beside] = next(filter(_readable, places), None)
        return self._found[path, beside]


def _readable(path: str) -> bool:
    return os.access(path, os.R_OK) and (Path(path).is_file() or Path(path).is_dir() or path == os.devnull)
