"""Finished runs on disk, each under a digest of everything that decided it."""

from __future__ import annotations

import functools
import hashlib
import json
from pathlib import Path

import classad
import matchmaker
from classad._support import replacing
from classad.syntax import unparse
from matchmaker.config import Config
from matchmaker.simulator.outcome import Outcome
from matchmaker.snapshot import TABLES, Snapshot


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@functools.cache
def code_digest() -> str:
    """Of the source, since a version number does not change with every edit."""
    folders = [Path(package.__file__ or "").parent for package in (classad, matchmaker)]
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return digest(
        *(hashlib.sha256(path.read_bytes()).hexdigest() for path in files if "cli" not in path.parts[-3:])
    )


def config_digest(config: Config) -> str:
    return digest(config.version, [(name, config.text(name).string) for name in config.explicit_names()])


def snapshot_digest(snapshot: Snapshot) -> str:
    whole = hashlib.sha256()
    for table in (getattr(snapshot, name) for name in TABLES):
        for name in sorted(table.names):
            column = table.column(name)
            codes = column.codes.tolist()
            texts = {code: tree and unparse(tree) for code in set(codes) for tree in [column.tree(code)]}
            whole.update(ascii((name, [texts[code] for code in codes])).encode())
        whole.update(b"\n")
    schedds = {name: config_digest(config) for name, config in snapshot.schedd_configs.items()}
    return digest(whole.hexdigest(), snapshot.now, config_digest(snapshot.config), schedds)


class Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def _path(self, key: str) -> Path:
        return self.folder / f"{key[:32]}.json"

    def get(self, key: str) -> Outcome | None:
        """A file that is damaged counts as absent, and its run is made again."""
        try:
            return Outcome.restored(json.loads(self._path(key).read_bytes()))
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def put(self, key: str, outcome: Outcome) -> None:
        with replacing(self._path(key)) as file:
            file.write(json.dumps(outcome.stored()).encode())

    def discard(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)
