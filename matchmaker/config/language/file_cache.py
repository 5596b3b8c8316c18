"""A config's files and folders, each read once, so that every daemon's view of it sees the same ones."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.config.language.lines import LogicalLine, config_lines

MAX_FILE_BYTES: Final = 1 << 24


class FileCache:
    """Remembers every answer that the file system gave, and the logical lines of every text."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._lines: dict[tuple[str, str, re.Pattern[str] | None], list[LogicalLine]] = {}
        self._listings: dict[str, list[str] | None] = {}
        self._found: dict[tuple[str, str], str | None] = {}

    def copy(self, drafts: Mapping[str, str] | None = None) -> FileCache:
        """Return a copy, in which the paths in `drafts` hold those texts."""
        other = FileCache()
        other._texts = {**self._texts, **(drafts or {})}
        other._lines = dict(self._lines)
        other._listings = dict(self._listings)
        other._found = dict(self._found)
        return other

    def merged(self, other: FileCache) -> FileCache:
        """Return a cache that remembers the answers of both."""
        both = self.copy(other._texts)
        both._lines |= other._lines
        both._listings |= other._listings
        both._found |= other._found
        return both

    def lines(self, text: str, file: str, tags: re.Pattern[str] | None) -> list[LogicalLine]:
        if (key := (text, file, tags)) not in self._lines:
            self._lines[key] = config_lines(*key)
        return self._lines[key]

    def text(self, path: str) -> str:
        if path not in self._texts:
            with Path(path).open("rb") as file:
                self._texts[path] = decode_config(file.read(MAX_FILE_BYTES + 1), path)
        return self._texts[path]

    def listing(self, path: str) -> list[str] | None:
        """Return the names of a folder's files, in the order in which HTCondor reads them; None for no folder."""
        if path not in self._listings:
            self._listings[path] = None
            if Path(path).is_dir():
                names = (entry.name for entry in Path(path).iterdir() if entry.is_file())
                self._listings[path] = sorted(names, key=os.fsencode)
        return self._listings[path]

    def find(self, path: str, beside: str) -> str | None:
        """Find a file or folder that the config `beside` names. A relative path is tried next to that first."""
        if (path, beside) not in self._found:
            candidates = (str(Path(beside).parent / path), path)
            self._found[path, beside] = next(filter(_is_readable, candidates), None)
        return self._found[path, beside]


def _is_readable(path: str) -> bool:
    return os.access(path, os.R_OK) and (Path(path).is_file() or Path(path).is_dir() or path == os.devnull)


def decode_config(data: bytes, file: str) -> str:
    """Return a file's text, or refuse a file that HTCondor would misread."""
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"a config file may have at most {MAX_FILE_BYTES:,} bytes", file)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("this file is UTF-16, which HTCondor cannot read; save it as UTF-8", file)
    if b"\0" in data:
        raise InputError("this is a binary file, not a config", file)
    if b"\r" in data.rstrip() and b"\n" not in data:
        raise InputError("the lines end in a bare CR, so HTCondor reads them as one; save it with LF", file)
    return data.decode("utf-8", "surrogateescape")
