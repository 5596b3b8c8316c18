"""`Snapshot`: all that a negotiation cycle reads."""

from __future__ import annotations

import os
import time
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
from matchmaker.config import DEFAULT_DIALECT, Config, dialect_for, dialect_named
from matchmaker.snapshot.folders import new_folder
from matchmaker.snapshot.job_ids import JobIds, job_ids, literal_numbers

Ads: TypeAlias = AdTable | Iterable[Mapping[str, Any]]
FileProgress: TypeAlias = Callable[[str, int, int | None], None]

CONFIG_FILE: Final = "condor_config"
SCHEDD_CONFIGS: Final = "schedd-configs"
TABLES: Final = ("slots", "jobs", "priorities", "schedds", "negotiator")


@dataclass(frozen=True, init=False, eq=False)
class Snapshot:
    """Slot ads, job ads, priorities and a config. `dataclasses.replace` gives a changed copy.

    The clock is `now`, else the slots' newest `MyCurrentTime`, else the wall clock. The dialect is the
    config's version. A captured pool also has its `schedds`' and its `negotiator`'s own ads, and each
    schedd's knobs.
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

    def __init__(
        self,
        slots: Ads,
        jobs: Ads,
        priorities: Ads = (),
        config: Config | str | None = None,
        now: int | None = None,
        schedds: Ads = (),
        negotiator: Ads = (),
        schedd_configs: Mapping[str, Config] | None = None,
        load_seconds: float = 0.0,
    ) -> None:
        """`config` may be the text of one."""
        assign = partial(object.__setattr__, self)
        for name, ads in zip(TABLES, (slots, jobs, priorities, schedds, negotiator), strict=True):
            assign(name, ads if isinstance(ads, AdTable) else AdTable(ads))
        assign("config", config if isinstance(config, Config) else Config.parse(config or ""))
        if now is None:
            clocks = literal_numbers(self.slots, "MyCurrentTime")
            clocks = clocks[~np.isnan(clocks)]
            now = int(clocks.max()) if len(clocks) else int(time.time())
        assign("now", now)
        assign("schedd_configs", schedd_configs or {})
        assign("load_seconds", load_seconds)

    @property
    def dialect(self) -> str:
        return self.config.version

    @cached_property
    def job_ids(self) -> JobIds:
        """Raises `InputError`, with the job's place, if one lacks its ids or has another's."""
        return job_ids(self.jobs)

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
        started, home = time.perf_counter(), None if folder is None else Path(folder)
        if home is not None and not home.is_dir():
            raise InputError("expected a folder that holds slots.ads and jobs.ads", os.fspath(home))
        given = {"slots": slots, "jobs": jobs, "priorities": priorities}
        paths = {name: given.get(name) or _find(home, f"{name}.ads") for name in TABLES}
        if missing := [name for name in TABLES[:2] if paths[name] is None]:
            raise InputError(
                f"there is no {missing[0]}.ads, and no --{missing[0]}", str(home) if home else None
            )
        tables = {
            name: AdTable.read(path, progress=progress and partial(progress, name)) if path else AdTable()
            for name, path in paths.items()
        }
        version = dialect_named(htcondor or _captured_dialect(tables["negotiator"]) or DEFAULT_DIALECT).name
        config = config or _find(home, CONFIG_FILE)
        own_knobs = sorted((home / SCHEDD_CONFIGS).glob("*.conf")) if home else []
        snapshot = cls(
            tables["slots"],
            tables["jobs"],
            tables["priorities"],
            schedds=tables["schedds"],
            negotiator=tables["negotiator"],
            config=Config.read(config, version) if config else Config(version),
            now=now,
            schedd_configs={unquote(path.stem): Config.read(path, version) for path in own_knobs},
        )
        snapshot.job_ids  # noqa: B018  (a file with a broken job is refused as it is read)
        object.__setattr__(snapshot, "load_seconds", time.perf_counter() - started)
        return snapshot

    def write(self, folder: FilePath) -> None:
        """Write a new folder, whole or not at all. The config is written with its macros expanded."""
        with new_folder(Path(folder)) as draft:
            for name in TABLES:
                if len(table := getattr(self, name)) or name in TABLES[:2]:
                    table.write(draft / f"{name}.ads")
            _write_config(draft / CONFIG_FILE, self.config)
            for schedd, config in self.schedd_configs.items():
                (draft / SCHEDD_CONFIGS).mkdir(exist_ok=True)
                _write_config(draft / SCHEDD_CONFIGS / f"{quote(schedd, safe='@')}.conf", config)


def _find(folder: Path | None, name: str) -> Path | None:
    """The file under its name or gzipped, in any case."""
    files = {path.name.lower(): path for path in sorted(folder.iterdir())} if folder else {}
    return files.get(name) or files.get(f"{name}.gz")


def _captured_dialect(negotiator: AdTable) -> str | None:
    return dialect_for(str(negotiator[0].get("CondorVersion", ""))) if len(negotiator) else None


def config_text(values: Mapping[str, str]) -> str:
    """Assignments that read back as just these values."""
    literal = {name: value.replace("$(", "$(DOLLAR)(") for name, value in values.items()}
    return "".join(
        f"{name} @=end\n{value}\n@end\n" if "\n" in value or value.endswith("\\") else f"{name} = {value}\n"
        for name, value in literal.items()
    )


def _write_config(path: Path, config: Config) -> None:
    values = {name: config.get(name) or "" for name in config.explicit_names()}
    path.write_text(config_text(values), "utf-8", "surrogateescape")
