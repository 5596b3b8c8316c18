"""How a snapshot's folder keeps the configs of the pool, its schedds and its startds."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import quote, unquote

from classad import InputError
from classad.columnar import AdTable
from matchmaker.config import Config, Knob, config_text, dialect_for, find_knob, release_for
from matchmaker.snapshot.folders import CONFIG_FILE, SCHEDD_CONFIGS, STARTD_CONFIGS, Folder

_INDEX: Final = "machines.json"
_INDEX_FORM: Final = (
    '[{"config": "1.conf", "htcondor": "23.9", "asked": [NAME, ...], "alike": [NAME, ...]}, ...]'
)


class _IndexEntry(NamedTuple):
    """A file of startd knobs, their version, the startds that gave them, and those that are taken to have them."""

    config: str
    htcondor: str = ""
    asked: Sequence[str] = ()
    alike: Sequence[str] = ()

    def is_well_formed(self) -> bool:
        are_lists = isinstance(self.asked, list | tuple) and isinstance(self.alike, list | tuple)
        texts = (self.config, self.htcondor, *self.asked, *self.alike)
        return are_lists and all(isinstance(text, str) for text in texts)


class ConfigWriter:
    """Writes the knobs that configs set, with their macros expanded and each value passed through `redact`."""

    def __init__(self, folder: Path, redact: Callable[[str, str], str]) -> None:
        self._folder, self._redact = folder, redact

    def write_pool_config(self, config: Config) -> None:
        self._write(self._folder / CONFIG_FILE, config)

    def write_schedd_configs(self, configs: Mapping[str, Config]) -> None:
        for schedd, config in configs.items():
            # The name is quoted, since it may hold a slash.
            self._write(self._folder / SCHEDD_CONFIGS / f"{quote(schedd, safe='@')}.conf", config)

    def write_startd_configs(self, configs: Mapping[str, Config], unasked: Set[str]) -> None:
        """Write each distinct config once, and an index of the machines that have it."""
        startds_by_config: dict[Config, list[str]] = defaultdict(list)
        for name, config in configs.items():
            startds_by_config[config].append(name)
        index = []
        for number, (config, names) in enumerate(startds_by_config.items(), 1):
            file = f"{number}.conf"
            self._write(self._folder / STARTD_CONFIGS / file, config)
            asked = [name for name in names if name not in unasked]
            alike = [name for name in names if name in unasked]
            index.append(_IndexEntry(file, config.release, asked, alike)._asdict())
        if index:
            (self._folder / STARTD_CONFIGS / _INDEX).write_text(json.dumps(index, indent=1) + "\n")

    def _write(self, path: Path, config: Config) -> None:
        values = {name: self._redact(name, config.get(name) or "") for name in config.explicit_names()}
        path.parent.mkdir(exist_ok=True)
        path.write_text(config_text(values), "utf-8", "surrogateescape")


def read_schedd_configs(
    folder: Folder, schedds: AdTable, pool_config: Config, *, own_versions: bool
) -> dict[str, Config]:
    """Return the config of each schedd that has a file or, with `own_versions`, a version of its own."""
    versions = {}
    if own_versions and len(schedds):
        ads = zip(schedds.column("Name").strings(), schedds.column("CondorVersion").strings(), strict=True)
        versions = {
            name: release for name, version in ads if name and (release := release_for(version or ""))
        }
    configs = {
        name: pool_config.for_version(version)
        for name, version in versions.items()
        if dialect_for(version) != pool_config.version
    }
    for path in folder.inner(SCHEDD_CONFIGS).find_all(".conf"):
        name = unquote(path.stem)
        configs[name] = Config.read(path, versions.get(name, pool_config.release))
    return configs


def read_startd_configs(
    folder: Folder, version: str, *, own_versions: bool
) -> tuple[dict[str, Config], frozenset[str]]:
    """Return each startd's config, and the names of those that were only taken to be like the asked ones."""
    inner = folder.inner(STARTD_CONFIGS)
    if (index := inner.find(_INDEX)) is None:
        return {}, frozenset()
    configs: dict[str, Config] = {}
    unasked: set[str] = set()
    for entry in _read_index(index):
        if (path := inner.find(entry.config)) is None:
            raise InputError(f"there is no {entry.config} beside this file", str(index))
        config = Config.read(path, (own_versions and release_for(entry.htcondor)) or version)
        configs |= dict.fromkeys([*entry.asked, *entry.alike], config)
        unasked.update(entry.alike)
    return configs, frozenset(unasked)


def _read_index(path: Path) -> list[_IndexEntry]:
    try:
        entries = [_IndexEntry(**entry) for entry in json.loads(path.read_bytes())]
        if all(entry.is_well_formed() for entry in entries):
            return entries
    except json.JSONDecodeError as error:
        raise InputError(error.msg, str(path), error.lineno, error.colno) from None
    except (TypeError, ValueError, RecursionError):
        pass
    raise InputError(f"expected {_INDEX_FORM}", str(path))


def knobs_for_every_schedd(pool_config: Config, own: Mapping[str, Config]) -> dict[str, str]:
    """Return the schedds' knobs that only the pool's config sets, and that no cycle reads.

    A schedd's own config may be from a capture that kept no periodic rules, and then does not mean that it has none.
    """
    config = pool_config.for_subsystem("SCHEDD")
    set_by_some = {name for each in own.values() for name in each.explicit_names()}
    return {
        name: config.get(name) or ""
        for name, knob in _knobs_of(config, "SCHEDD")
        if name not in set_by_some and "negotiator" not in knob.honoured_by
    }


def overruled_knobs(pool_config: Config, own: Mapping[str, Config], subsystem: str) -> list[str]:
    """Return the knobs of one kind of daemon to which the pool's config gives a value that none of them has."""
    if not own:
        return []
    configs = [config.for_subsystem(subsystem) for config in set(own.values())]
    pool = pool_config.for_subsystem(subsystem)
    shared = knobs_for_every_schedd(pool_config, own)
    return [
        name
        for name, knob in _knobs_of(pool, subsystem)
        if knob.captured
        and not knob.also_read_by
        and name not in shared
        and all(config.text(name).string != pool.text(name).string for config in configs)
    ]


def _knobs_of(config: Config, subsystem: str) -> list[tuple[str, Knob]]:
    rows = ((name, find_knob(name)) for name in config.explicit_names())
    return [(name, knob) for name, knob in rows if knob and knob.daemon == subsystem]
