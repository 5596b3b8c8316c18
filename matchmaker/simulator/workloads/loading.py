"""Reads a workload from a file or a pipe, whichever kind it is."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Final

from classad import InputError
from classad.formats import FilePath, detect_format, display_name, open_ads
from matchmaker.simulator.workloads.history import read_history
from matchmaker.simulator.workloads.swf import read_swf
from matchmaker.simulator.workloads.synthetic import read_synthetic
from matchmaker.simulator.workloads.workload import Workload

_LOOKS_LIKE_SWF: Final = re.compile(r"\s*(;|[0-9]+[ \t]+-?[0-9])")
_LOOKS_LIKE_TOML: Final = re.compile(
    r"^[ \t]*(\[\[ *jobs *\]\]|\[ *snapshot *\])[ \t]*(#.*)?\r?$", re.MULTILINE | re.IGNORECASE
)


def read_workload(path: FilePath) -> Workload:
    """Read the output of `condor_history`, an SWF trace or a TOML description. The file may be gzipped.

    The kind is told from the name (`.toml`, `.swf`), or else from the content.
    """
    if Path(path).is_file() or (os.fspath(path) != "-" and not Path(path).exists()):
        return _read_file(path, display_name(path))
    # A pipe can be read only once.
    with open_ads(path) as source, tempfile.TemporaryDirectory() as folder:
        with (copy := Path(folder, "workload")).open("wb") as target:
            shutil.copyfileobj(source, target)
        try:
            return _read_file(copy, display_name(path))
        except InputError as error:
            raise InputError(error.cause, display_name(path), error.line, error.column) from None


def _read_file(path: FilePath, name: str) -> Workload:
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    workload: Workload
    with open_ads(path) as stream:
        detect_format(stream.peek(), name)  # refuses UTF-16 and archives, by name
        head = stream.peek().decode("utf-8-sig", "replace")
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace")
        if suffix == ".toml" or _LOOKS_LIKE_TOML.search(head):
            workload = read_synthetic(text, name)
        elif suffix == ".swf" or _LOOKS_LIKE_SWF.match(head):
            workload = read_swf(text, name)
        else:
            workload = read_history(path, name)
    with Path(path).open("rb") as file:
        return dataclasses.replace(workload, digest=hashlib.file_digest(file, "sha256").hexdigest())
