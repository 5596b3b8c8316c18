"""Keeps finished runs on disk, each under a digest of everything that decided it."""

from __future__ import annotations

import functools
import hashlib
import json
from importlib import resources
from pathlib import Path

import numpy as np

from classad._support import replacing
from classad.columnar import Column
from classad.syntax import unparse
from matchmaker.config import Config
from matchmaker.simulator.outcome import Outcome
from matchmaker.snapshot import TABLES, Snapshot


def digest(*parts: object) -> str:
    """Hash the reprs of the parts."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@functools.cache
def code_digest() -> str:
    """Hash the package's source, since its version number does not change with every edit.

    The command line is left out, as it cannot change an outcome.
    """
    folders = [Path(str(resources.files(package))) for package in ("classad", "matchmaker")]
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return digest(
        *(hashlib.sha256(path.read_bytes()).hexdigest() for path in files if "cli" not in path.parts[-3:])
    )


def config_digest(config: Config) -> str:
    return digest(config.version, [(name, config.text(name).string) for name in config.explicit_names()])


def _column_text(column: Column) -> str:
    """Return a text that stands for all of a column's values. Each distinct one is printed only once."""
    _, first_rows, value_of_row = np.unique(column.value_ids(), return_index=True, return_inverse=True)
    texts = [tree and unparse(tree) for tree in column.take(first_rows).trees()]
    return ascii([texts[value] for value in value_of_row.tolist()])


def snapshot_digest(snapshot: Snapshot) -> str:
    whole = hashlib.sha256()
    for table in (getattr(snapshot, name) for name in TABLES):
        for name in sorted(table.names):
            whole.update(f"{name!a}{_column_text(table.column(name))}".encode())
        whole.update(b"\n")
    schedds = {name: config_digest(config) for name, config in snapshot.schedd_configs.items()}
    by_config = {config: config_digest(config) for config in set(snapshot.startd_configs.values())}
    startds = sorted((name, by_config[config]) for name, config in snapshot.startd_configs.items())
    caveats = snapshot.warnings, sorted(snapshot.unasked_startds)
    return digest(whole.hexdigest(), snapshot.now, config_digest(snapshot.config), schedds, startds, caveats)


class SavedRuns:
    """A folder with one JSON file for each finished run."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def _path(self, key: str) -> Path:
        return self.folder / f"{key[:32]}.json"

    def get(self, key: str) -> Outcome | None:
        """Return the saved outcome, or None. A damaged file counts as absent, so that its run is made again."""
        try:
            return Outcome.from_saved(json.loads(self._path(key).read_bytes()))
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def put(self, key: str, outcome: Outcome) -> None:
        with replacing(self._path(key)) as file:
            file.write(json.dumps(outcome.to_saved()).encode())

    def discard(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)
