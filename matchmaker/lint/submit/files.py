"""Telling submit files from configs, and reading each into a context of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from matchmaker.config import Config, is_knob
from matchmaker.lint.options import Options
from matchmaker.lint.submit.context import SubmitContext

MAX_FILE_BYTES: Final = 1 << 24

_QUEUE: Final = r"queue(?:[ \t]+[^\s=:@].*|[ \t\r]*)$"
_COMMAND: Final = r"""(?:\+|my\.)\w+ | executable | universe | arguments | requirements | output | error | initialdir
    | request_\w+ | transfer_\w+_files | should_transfer_files | periodic_\w+ | on_exit_\w+ | \w+_image"""
_FLAGS: Final = re.IGNORECASE | re.MULTILINE | re.VERBOSE | re.ASCII
_SIGN_OF_SUBMIT_FILE: Final = re.compile(rf"^[ \t]*(?:{_QUEUE} | (?:{_COMMAND})[ \t]*=)", _FLAGS)
_STATEMENT: Final = re.compile(
    rf"""^[ \t]*(?: (?P<queue>{_QUEUE})
        | (?P<name>(?P<command>{_COMMAND})|[\w.]+) [ \t]*
          (?: =(?:.*\\[ \t\r]*\n)*.* | @=(?P<tag>\w+)(?s:.*?)(?:^[ \t]*@(?P=tag)|\Z) )
        | (?P<template>use[ \t]+(?:role|policy|feature|security)\b) )""",
    _FLAGS,
)
_BOTH_KNOB_AND_COMMAND: Final = ("log", "rank")
_PART_OF_CONFIG: Final = re.compile(r"condor_config.*|.*\.(d|conf|config)")


def is_submit_file(text: str) -> bool:
    """Return whether a text is a submit file and not a config, by its statements.

    One with no `queue` statement, which DAGMan or the command line may add, must have more commands than knobs.
    """
    text = text.removeprefix("\ufeff")
    if not _SIGN_OF_SUBMIT_FILE.search(text):
        return False
    queues = commands = knobs = 0
    for statement in _STATEMENT.finditer(text):
        name = statement["name"] or ""
        if statement["queue"]:
            queues += 1
        elif statement["template"] or (is_knob(name) and name.lower() not in _BOTH_KNOB_AND_COMMAND):
            knobs += 1
        elif statement["command"]:
            commands += 1
    return bool(commands or not knobs) if queues else commands > knobs


def split_off_submit_files(
    paths: Sequence[str | os.PathLike[str]], options: Options
) -> tuple[list[str], dict[str, str]]:
    """Return the paths that are configs, and the text of each submit file among the others.

    A folder that has submit files and nothing that is named like a config stands for those files.
    """
    configs: list[str] = []
    texts: dict[str, str] = {}
    for path in (os.fspath(each) for each in paths):
        candidates = ((file, _text_of(file, options)) for file in _candidates(path))
        if found := {file: text for file, text in candidates if text and is_submit_file(text)}:
            texts |= found
        else:
            configs.append(path)
    return configs, texts


def _candidates(path: str) -> list[str]:
    if not Path(path).is_dir():
        return [path]
    entries = sorted(Path(path).iterdir())
    is_config = any(_PART_OF_CONFIG.fullmatch(each.name) for each in (Path(path), *entries))
    return [] if is_config else list(map(str, entries))


def _text_of(path: str, options: Options) -> str | None:
    """Return the text of a plain file. A pipe is left alone, as it could not be read again."""
    if path in options.drafts:
        return options.drafts[path]
    with suppress(OSError, ValueError):
        if Path(path).is_file() and Path(path).stat().st_size <= MAX_FILE_BYTES:
            data = Path(path).read_bytes()
            return None if b"\0" in data else data.decode("utf-8", "surrogateescape")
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
