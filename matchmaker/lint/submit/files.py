"""Sorting the paths into configs and submit files, and reading each submit file into a context of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.config import (
    CONFIG_FOLDER,
    MAX_FILE_BYTES,
    Config,
    decode_config,
    is_named_as_config,
    is_root_file,
    knob_defaults,
)
from matchmaker.lint.findings import Finding, Place
from matchmaker.lint.messages import some_of
from matchmaker.lint.options import Options
from matchmaker.lint.submit.context import SubmitContext
from matchmaker.lint.submit.file_kinds import is_config, is_submit_file

_SUBMIT_SUFFIXES: Final = (".sub", ".submit", ".jdl", ".condor")


@dataclass
class SortedPaths:
    """What the paths that were given stand for."""

    configs: list[str] = field(default_factory=list)
    submit_files: dict[str, str] = field(default_factory=dict)
    """The text of each."""
    skipped: list[Path] = field(default_factory=list)
    """What is taken for neither."""

    def notes(self, read: Collection[str]) -> Iterator[Finding]:
        """Yield a note for each folder, on what was skipped there and was not `read` through an `include`."""
        by_folder: dict[Path, list[Path]] = {}
        included = set(map(Path, read))
        for path in (each for each in self.skipped if each not in included):
            by_folder.setdefault(path.parent, []).append(path)
        for paths in by_folder.values():
            names = some_of([each.name for each in paths])
            message = f"taken neither for a submit file nor for part of a config, and so not checked: {names}"
            yield Finding(Place(str(paths[0]), 1, 1), message, severity="note")


def sort_paths(paths: Sequence[str | os.PathLike[str]], options: Options) -> SortedPaths:
    """Tell configs from submit files by their content. A `*.d` folder, or one with a root file, is one config."""
    found = SortedPaths()
    for path in (os.fspath(each) for each in paths):
        if Path(path).is_dir():
            _sort_folder(path, options, found)
        else:
            _sort_file(path, options, found)
    return found


def _sort_file(file: str, options: Options, found: SortedPaths) -> None:
    path, text = Path(file), _text_of(file, options)
    is_part_of_config = path.parent.name.endswith(".d") or is_named_as_config(path.name)
    if text is None:
        found.configs.append(file)
    elif is_submit_file(text, needs_queue=is_part_of_config):
        found.submit_files[file] = text
    elif path.suffix in _SUBMIT_SUFFIXES and not is_part_of_config and not is_config(text):
        found.skipped.append(path)
    else:
        found.configs.append(file)


def _sort_folder(folder: str, options: Options, found: SortedPaths) -> None:
    """A folder with no sign of jobs is one config. In any other, each file counts for itself."""
    entries = sorted(each for each in Path(folder).iterdir() if not each.name.startswith("."))
    if Path(folder).resolve().name.endswith(".d") or any(is_root_file(each.name) for each in entries):
        found.configs.append(folder)
        found.skipped += (each for each in entries if each.suffix in _SUBMIT_SUFFIXES)
        return
    texts = {each: _text_of(str(each), options) for each in entries}
    jobs = {
        str(each): text
        for each, text in texts.items()
        if text and is_submit_file(text, needs_queue=is_named_as_config(each.name))
    }
    found.submit_files |= jobs
    has_jobs = jobs or any(
        each.suffix in _SUBMIT_SUFFIXES and not is_config(texts[each] or "") for each in entries
    )
    if not has_jobs or Path(folder, CONFIG_FOLDER).is_dir():
        found.configs.append(folder)
        return
    named_by_jobs = {word for text in jobs.values() for word in re.findall(r"[\w.-]+", text)}
    excluded = knob_defaults(options.version)["local_config_dir_exclude_regexp"]
    for path, text in texts.items():
        if str(path) in jobs:
            continue
        may_be_config = path.name not in named_by_jobs and not re.search(excluded, path.name)
        if text and may_be_config and is_config(text, needs_knob=not is_named_as_config(path.name)):
            found.configs.append(str(path))
        else:
            found.skipped.append(path)


def _text_of(path: str, options: Options) -> str | None:
    """Return the text of a plain file. A pipe is left alone, as it could not be read again."""
    if path in options.drafts:
        return options.drafts[path]
    with suppress(OSError, ValueError, InputError):
        if Path(path).is_file() and Path(path).stat().st_size <= MAX_FILE_BYTES:
            data = Path(path).read_bytes()
            return decode_config(data, path)
    return None


def submit_contexts(
    texts: Mapping[str, str], machines: Sequence[Config], options: Options, *, reads_files: bool
) -> Iterator[SubmitContext]:
    """Yield a context for each submit file, as submitted on the first of the `machines` that has a schedd.

    With `reads_files`, what a file includes is looked for in that file's folder.
    """
    if not texts:
        return
    from matchmaker.lint.submit.pool import SubmitPool  # loads the scheduler

    pool = SubmitPool(machines, options)
    for file, text in texts.items():
        inspection = pool.inspect(text, file, lambda path: _text_of(path, options) if reads_files else None)
        yield SubmitContext(inspection, pool, options)
