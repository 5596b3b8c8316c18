"""A snapshot's folder: making one that is private and whole, and finding the files of one that exists."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from classad import InputError
from classad._support import nearest_name

CONFIG_FILE: Final = "condor_config"
WARNINGS_FILE: Final = "warnings.txt"
SCHEDD_CONFIGS: Final = "schedd-configs"
STARTD_CONFIGS: Final = "startd-configs"

_HIDDEN: Final = re.compile(r"\.\w")  # as .DS_Store and an editor's swap files are
# A file such as negotiator.conf or queue.log lies beside a snapshot, and is not meant to hold ads.
_NEVER_ADS: Final = frozenset(".conf .config .cfg .toml .swf .log .sub .sh .py .md .html .png".split())
# What people call a part after the tool that printed it, or for short.
_OTHER_NAMES: Final = {
    "config": CONFIG_FILE,
    "condor": CONFIG_FILE,
    "userprio": "priorities.ads",
    "priority": "priorities.ads",
    "prio": "priorities.ads",
    "machines": "slots.ads",
    "status": "slots.ads",
    "queue": "jobs.ads",
}


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder, which becomes `path` if the block succeeds. Nothing that is already there is replaced.

    Only its owner can read it, since it names users and their jobs.
    """
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError("this already exists; name a new folder", os.fspath(path))
    if path.exists() and path.samefile(os.curdir):  # the draft would take its place, under the user's feet
        raise InputError("this is the current folder; name a new one", os.fspath(path))
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".snapshot-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        for part in (draft, *draft.rglob("*")):
            part.chmod(0o700 if part.is_dir() else 0o600)
        draft.replace(path)


class Folder:
    """Finds files by name, in any letter case, and remembers what was sought and what was found.

    With no `path` it is an empty folder.
    """

    def __init__(self, path: Path | None, *, is_all_ours: bool = False) -> None:
        paths = sorted(path.iterdir()) if path else []
        self._unread = [each for each in paths if not _HIDDEN.match(each.name)]
        self._by_name = {each.name.lower(): each for each in paths}
        self._is_all_ours = is_all_ours
        self._found: dict[str, Path | None] = {}
        self._inner: list[Folder] = []

    def find(self, name: str) -> Path | None:
        """Return the file of this name. One of ads may be gzipped."""
        gzipped = self._by_name.get(f"{name.lower()}.gz") if name.endswith(".ads") else None
        path = self._found[name] = self._by_name.get(name.lower()) or gzipped
        if path in self._unread:
            self._unread.remove(path)
        return path

    def find_all(self, suffix: str) -> list[Path]:
        paths = [path for path in self._unread if path.suffix.lower() == suffix]
        self._unread = [path for path in self._unread if path.suffix.lower() != suffix]
        return paths

    def inner(self, name: str) -> Folder:
        """Return a folder in this one, all of whose files are meant to be read."""
        self._inner.append(Folder(self.find(name), is_all_ours=True))
        return self._inner[-1]

    def near_miss(self, name: str) -> Path | None:
        """Return a file that was not read, and was probably meant to have this name."""
        return next((path for path in self._unread if self._meant(path) == name), None)

    def passed_over(self) -> list[str]:
        """Return a warning for each file that was not read, although it looks like a part of the snapshot."""
        warnings = []
        for path in self._unread:
            if self._is_all_ours:
                warnings.append(f"{path} is not read: nothing in a snapshot has this name.")
            elif (meant := self._meant(path)) is None:
                continue
            elif (read := self._found[meant]) is None:
                step = "unpack" if path.suffix.lower() == ".gz" else "rename"
                warnings.append(f"{path} is not read. To use it, {step} it to {meant}.")
            elif path.name.lower().removesuffix(".gz") == meant:
                warnings.append(f"{path} is not read, since {read.name} is.")
        return warnings + [warning for inner in self._inner for warning in inner.passed_over()]

    def _meant(self, path: Path) -> str | None:
        """Return the name that was sought and that a file's name resembles."""
        names = {_stem(name): name for name in self._found}
        names |= {other: name for other, name in _OTHER_NAMES.items() if name in self._found}
        if path.suffix.lower() in _NEVER_ADS:
            names = {stem: name for stem, name in names.items() if not name.endswith(".ads")}
        stem = _stem(path.name)
        return (
            names.get(stem)
            or names.get(stem.removeprefix("condor"))
            or names.get(nearest_name(stem, names, cutoff=0.85) or "")
        )


def _stem(name: str) -> str:
    """Return the letters of a file's name, up to its first dot."""
    return re.sub(r"[^a-z]", "", name.lower().partition(".")[0])
