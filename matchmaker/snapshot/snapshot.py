"""A snapshot holds all that a negotiation cycle reads. This module reads and writes it as a folder of files."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Final, Self, TypeAlias
from urllib.parse import quote, unquote

import numpy as np

from classad import InputError
from classad.columnar import AdTable
from classad.formats import FilePath
from matchmaker.config import DEFAULT_DIALECT, Config, config_text, dialect_for, dialect_named
from matchmaker.snapshot.ad_checks import JobIds, read_job_ids
from matchmaker.snapshot.folders import new_folder

AdSource: TypeAlias = AdTable | Iterable[Mapping[str, Any]]
FileProgress: TypeAlias = Callable[[str, int, int | None], None]
"""Is called while a table is read, with its name, the bytes read so far, and their total if that is known."""

CONFIG_FILE: Final = "condor_config"
SCHEDD_CONFIGS: Final = "schedd-configs"
TABLES: Final = ("slots", "jobs", "priorities", "schedds", "negotiator")
"""The fields of a snapshot that are tables of ads. Each is stored as NAME.ads."""
_REQUIRED_TABLES: Final = ("slots", "jobs")


@dataclass(frozen=True, init=False, eq=False)
class Snapshot:
    """A pool at one moment: slot ads, job ads, priorities and a config. `dataclasses.replace` gives a changed copy.

    The clock is `now`, else the slots' newest `MyCurrentTime`, else the wall clock. The dialect is the
    config's version. A captured pool also has the ads of its `schedds` and its `negotiator`, and each
    schedd's and each startd's own knobs in `schedd_configs` and `startd_configs`, by the daemon's name. Startds of
    one kind share one `Config`, and a daemon that has none is under `config`. `warnings` say what the snapshot
    lacks, such as a daemon that did not answer.
    """

    slots: AdTable
    jobs: AdTable
    priorities: AdTable
    config: Config
    now: int
    schedds: AdTable
    negotiator: AdTable
    schedd_configs: Mapping[str, Config]
    load_seconds: float = field(default=0.0, repr=False)
    startd_configs: Mapping[str, Config] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def __init__(
        self,
        slots: AdSource,
        jobs: AdSource,
        priorities: AdSource = (),
        config: Config | str | None = None,
        now: int | None = None,
        schedds: AdSource = (),
        negotiator: AdSource = (),
        schedd_configs: Mapping[str, Config] | None = None,
        load_seconds: float = 0.0,
        startd_configs: Mapping[str, Config] | None = None,
        warnings: Iterable[str] = (),
    ) -> None:
        """Each table may be given as mappings, and `config` as text."""
        assign = partial(object.__setattr__, self)
        for name, ads in zip(TABLES, (slots, jobs, priorities, schedds, negotiator), strict=True):
            assign(name, ads if isinstance(ads, AdTable) else AdTable(ads))
        assign("config", config if isinstance(config, Config) else Config.parse(config or ""))
        assign("now", _clock_of(self.slots) if now is None else now)
        assign("schedd_configs", schedd_configs or {})
        assign("startd_configs", startd_configs or {})
        assign("warnings", tuple(warnings))
        assign("load_seconds", load_seconds)

    @property
    def dialect(self) -> str:
        """The version of HTCondor that is followed, such as `25.14`."""
        return self.config.version

    @cached_property
    def commonest_domain(self) -> str:
        """The domain of most of the pool's users. It stands in where neither the config nor a job gives one."""
        sources = (self.priorities, "Name"), (self.slots, "RemoteUser"), (self.jobs, "User")
        names = (name for table, attribute in sources for name in table.column(attribute).strings())
        domains = Counter(name.rpartition("@")[2] for name in names if name and "@" in name)
        return max(domains, key=domains.__getitem__, default="localhost")

    @cached_property
    def job_ids(self) -> JobIds:
        """The jobs' ids. Raises `InputError`, with the job's place, if one lacks its ids or has another's."""
        return read_job_ids(self.jobs)

    @classmethod
    def read(
        cls,
        folder: FilePath | None = None,
        *,
        slots: FilePath | None = None,
        jobs: FilePath | None = None,
        priorities: FilePath | None = None,
        config: FilePath | None = None,
        htcondor: str | None = None,
        now: int | None = None,
        progress: FileProgress | None = None,
    ) -> Self:
        """Read a snapshot folder. The other paths name or replace its parts, and `htcondor` the dialect."""
        started = time.perf_counter()
        home = None if folder is None else Path(folder)
        if home is not None and not home.is_dir():
            raise InputError("expected a folder that holds slots.ads and jobs.ads", os.fspath(home))
        given = {"slots": slots, "jobs": jobs, "priorities": priorities}
        paths = {name: given.get(name) or _find_file(home, f"{name}.ads") for name in TABLES}
        if missing := [name for name in _REQUIRED_TABLES if paths[name] is None]:
            raise InputError(
                f"there is no {missing[0]}.ads, and no --{missing[0]}", str(home) if home else None
            )
        tables = {
            name: AdTable.read(path, progress=progress and partial(progress, name)) if path else AdTable()
            for name, path in paths.items()
        }
        version = dialect_named(htcondor or _captured_dialect(tables["negotiator"]) or DEFAULT_DIALECT).name
        config = config or _find_file(home, CONFIG_FILE)
        schedd_files = sorted((home / SCHEDD_CONFIGS).glob("*.conf")) if home else []
        snapshot = cls(
            tables["slots"],
            tables["jobs"],
            tables["priorities"],
            schedds=tables["schedds"],
            negotiator=tables["negotiator"],
            config=Config.read(config, version) if config else Config(version),
            now=now,
            schedd_configs={unquote(path.stem): Config.read(path, version) for path in schedd_files},
        )
        snapshot.job_ids  # noqa: B018  (a file with a broken job is refused as it is read)
        object.__setattr__(snapshot, "load_seconds", time.perf_counter() - started)
        return snapshot

    def write(self, folder: FilePath) -> None:
        """Write a new folder, whole or not at all. The config is written with its macros expanded."""
        with new_folder(Path(folder)) as draft:
            for name in TABLES:
                if len(table := getattr(self, name)) or name in _REQUIRED_TABLES:
                    table.write(draft / f"{name}.ads")
            _write_config(draft / CONFIG_FILE, self.config)
            for schedd, config in self.schedd_configs.items():
                (draft / SCHEDD_CONFIGS).mkdir(exist_ok=True)
                _write_config(schedd_config_path(draft, schedd), config)


def schedd_config_path(folder: Path, schedd: str) -> Path:
    """Return where a snapshot's folder keeps a schedd's knobs. The name is quoted, since it may hold a slash."""
    return folder / SCHEDD_CONFIGS / f"{quote(schedd, safe='@')}.conf"


def _clock_of(slots: AdTable) -> int:
    """Return the slots' newest MyCurrentTime, or the wall clock if they have none."""
    clocks = slots.column("MyCurrentTime").finite_numbers()
    clocks = clocks[~np.isnan(clocks)]
    return int(clocks.max()) if len(clocks) else int(time.time())


def _find_file(folder: Path | None, name: str) -> Path | None:
    """Return the folder's file of this name, or its gzipped form, in any letter case."""
    files = {path.name.lower(): path for path in sorted(folder.iterdir())} if folder else {}
    return files.get(name) or files.get(f"{name}.gz")


def _captured_dialect(negotiator: AdTable) -> str | None:
    return dialect_for(str(negotiator[0].get("CondorVersion", ""))) if len(negotiator) else None


def _write_config(path: Path, config: Config) -> None:
    values = {name: config.get(name) or "" for name in config.explicit_names()}
    path.write_text(config_text(values), "utf-8", "surrogateescape")
