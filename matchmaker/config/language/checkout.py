"""Finding a config's files in a site's repository, where they do not stand at the paths that name them."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.config.language.file_cache import FileCache
from matchmaker.config.language.template_tags import TEMPLATE_SUFFIXES
from matchmaker.config.language.text import HOLE

ROOT_FILE: Final = "condor_config"
CONFIG_FOLDER: Final = "config.d"
_STARTS_AS_CONFIG: Final = re.compile(
    r"(?:\s*+#.*+)*+\s*+(?:[\w.]+\s*[@+]?=|@?(?:use|include)\b.*:|if\s|\{[{%#]|<%|%\{)", re.IGNORECASE
)
_SCRIPT_OR_QUEUE: Final = re.compile(r"\A#!|^[ \t]*queue\b", re.IGNORECASE | re.MULTILINE)


def root_file_in(folder: str, files: FileCache) -> str | None:
    """Return a folder's `condor_config`, or the template for it."""
    names = files.listing(folder) or ()
    return next((str(Path(folder, name)) for name in _with_templates(ROOT_FILE) if name in names), None)


def is_root_file(path: str) -> bool:
    return Path(path).name in _with_templates(ROOT_FILE)


def is_named_as_config(name: str) -> bool:
    return name.startswith(ROOT_FILE) or not {".conf", ".config"}.isdisjoint(Path(name).suffixes)


def reads_as_config(path: str, files: FileCache) -> bool:
    """Whether a file that stands beside `config.d` is a config, and not a map file, a README or a submit file."""
    if is_named_as_config(Path(path).name):
        return True
    with suppress(InputError):  # it is binary
        text = files.text(path).removeprefix("\ufeff")
        return bool(_STARTS_AS_CONFIG.match(text)) and not _SCRIPT_OR_QUEUE.search(text)
    return False


def find_in_checkout(path: str, named_in: str, files: FileCache) -> str | None:
    """Find a file or folder as HTCondor would, or else by its last name beside the file that names it.

    The one beside it also wins if `path` belongs to an installed copy of that file, as on a host that runs HTCondor.
    """
    installed = files.find(path, named_in) if HOLE not in path else None
    naming_file, name = Path(named_in), Path(path).name
    if installed and not _is_other_file(Path(installed).parent / naming_file.name, naming_file, files):
        return installed
    if not name or HOLE in name:
        return installed
    folders = [naming_file.parent]
    if Path(path).parent.name == CONFIG_FOLDER:
        folders.append(naming_file.parent / CONFIG_FOLDER)
    candidates = (folder / each for folder in folders for each in _with_templates(name))
    return next((str(each) for each in candidates if files.find(str(each.absolute()), "")), installed)


def _is_other_file(twin: Path, file: Path, files: FileCache) -> bool:
    return twin.resolve() != file.resolve() and files.find(str(twin.absolute()), "") is not None


def _with_templates(name: str) -> list[str]:
    return [name, *(name + suffix for suffix in TEMPLATE_SUFFIXES)]
