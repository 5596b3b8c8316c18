"""A snapshot holds all that a negotiation cycle reads. This module reads and writes it as a folder of files."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Self, TypeAlias

from classad import InputError
from classad.columnar import AdTable
from classad.formats import FilePath
from classad.model import encode
from matchmaker.config import DEFAULT_DIALECT, Config, release_for
from matchmaker.machine import StartdConfigs
from matchmaker.snapshot.ad_checks import JobIds, check_kind, read_job_ids
from matchmaker.snapshot.clock import pool_clock
from matchmaker.snapshot.daemon_configs import (
    ConfigWriter,
    overruled_knobs,
    read_schedd_configs,
    read_startd_configs,
)
from matchmaker.snapshot.folders import CONFIG_FILE, WARNINGS_FILE, Folder, new_folder
from matchmaker.snapshot.long_form import write_long

if TYPE_CHECKING:
    from matchmaker.snapshot.redaction import Redactor

AdSource: TypeAlias = AdTable | Iterable[Mapping[str, Any]]
FileProgress: TypeAlias = Callable[[str, int, int | None], None]
"""Is called while a table is read, with its name, the bytes read so far, and their total if that is known."""

TABLES: Final = ("slots", "jobs", "priorities", "schedds", "negotiator", "submitters")
"""The fields of a snapshot that are tables of ads. Each is stored as NAME.ads."""
_REQUIRED_TABLES: Final = ("slots", "jobs")


@dataclass(frozen=True, init=False, eq=False)
class Snapshot:
    """A pool at one moment: slot ads, job ads, priorities and a config. `dataclasses.replace` gives a changed copy.

    The clock is `now`, else the newest `MyCurrentTime` of the machines whose clocks are right, else the wall
    clock. The dialect is the config's version.

    A captured pool also has the ads of its `schedds`, `negotiator` and `submitters`, and each schedd's and each
    startd's own knobs and version in `schedd_configs` and `startd_configs`, by the daemon's name. A daemon that has
    none is under `config`. Startds of one kind share one `Config`, and the `unasked_startds` are only taken to
    have it. The `added_startds` exist only in a what-if. `warnings` say what the snapshot lacks, such as a
    daemon that did not answer.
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
    submitters: AdTable = field(default_factory=AdTable)
    unasked_startds: frozenset[str] = frozenset()
    added_startds: frozenset[str] = frozenset()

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
        submitters: AdSource = (),
        unasked_startds: Iterable[str] = (),
        added_startds: Iterable[str] = (),
    ) -> None:
        """Each table may be given as mappings, and `config` as text."""
        assign = partial(object.__setattr__, self)
        for name, ads in zip(TABLES, (slots, jobs, priorities, schedds, negotiator, submitters), strict=True):
            assign(name, ads if isinstance(ads, AdTable) else AdTable(ads))
        assign("config", config if isinstance(config, Config) else Config.parse(config or ""))
        assign("now", pool_clock(self.slots, self.jobs) if now is None else now)
        assign("schedd_configs", schedd_configs or {})
        assign("startd_configs", startd_configs or {})
        assign("unasked_startds", frozenset(unasked_startds))
        assign("added_startds", frozenset(added_startds))
        assign("warnings", tuple(warnings))
        assign("load_seconds", load_seconds)

    @property
    def dialect(self) -> str:
        """The version of HTCondor that is followed, such as `25.14`."""
        return self.config.version

    @property
    def startds(self) -> StartdConfigs:
        """Tells which config each slot is under."""
        return StartdConfigs(self.config, self.startd_configs)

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
        may_be_empty: bool = False,
    ) -> Self:
        """Read a snapshot folder. The other paths name or replace its parts, and `htcondor` the dialect.

        A pool to which machines will be added `may_be_empty`: it needs no slots and no jobs.
        """
        started = time.perf_counter()
        if folder is not None and not Path(folder).is_dir():
            raise InputError("expected a folder that holds slots.ads and jobs.ads", os.fspath(folder))
        home = Folder(None if folder is None else Path(folder))
        given = {"slots": slots, "jobs": jobs, "priorities": priorities}
        paths = {name: given.get(name) or home.find(f"{name}.ads") for name in TABLES}
        config_path = config or home.find(CONFIG_FILE)
        # A folder with no part at all is the wrong one.
        required = (
            ()
            if may_be_empty and (folder is None or config_path or any(paths.values()))
            else _REQUIRED_TABLES
        )
        if missing := next((name for name in required if paths[name] is None), None):
            meant = home.near_miss(f"{missing}.ads")
            hint = f"; rename {meant.name} if that is it" if meant else ""
            place = None if folder is None else os.fspath(folder)
            raise InputError(f"there is no {missing}.ads, and no --{missing}{hint}", place)
        tables = {
            name: AdTable.read(path, progress=progress and partial(progress, name)) if path else AdTable()
            for name, path in paths.items()
        }
        for name, table in tables.items():
            check_kind(table, name)
        version = htcondor or _captured_release(tables["negotiator"]) or DEFAULT_DIALECT
        pool_config = Config.read(config_path, version) if config_path else Config(version)
        schedd_configs = read_schedd_configs(home, tables["schedds"], pool_config, own_versions=not htcondor)
        startd_configs, unasked = read_startd_configs(home, version, own_versions=not htcondor)
        overruled = overruled_knobs(pool_config, startd_configs, "STARTD")
        # A capture with no submitter ads took these knobs from the negotiator, whose values mean nothing.
        if config or paths["submitters"]:
            overruled += overruled_knobs(pool_config, schedd_configs, "SCHEDD")
        warnings = [*_read_warnings(home), *home.passed_over()]
        if overruled:
            warnings.append(
                f"The config sets {', '.join(overruled)} in vain for daemons that have their own in the snapshot. "
                "To change a knob on all of them, use --set."
            )
        snapshot = cls(
            tables["slots"],
            tables["jobs"],
            tables["priorities"],
            schedds=tables["schedds"],
            negotiator=tables["negotiator"],
            submitters=tables["submitters"],
            config=pool_config,
            now=now,
            schedd_configs=schedd_configs,
            startd_configs=startd_configs,
            unasked_startds=unasked,
            warnings=dict.fromkeys(warnings),
        )
        snapshot.job_ids  # noqa: B018  (a file with a broken job is refused as it is read)
        object.__setattr__(snapshot, "load_seconds", time.perf_counter() - started)
        return snapshot

    def write(self, folder: FilePath) -> None:
        """Write a new folder, whole or not at all, that only its owner can read.

        Secrets are left out, as in a capture. Configs are written with their macros expanded.
        """
        from matchmaker.snapshot.redaction import Redactor  # reading need not wait for its patterns

        redactor = Redactor()
        with new_folder(Path(folder)) as draft:
            whole = draft / "whole.ads"
            for name in dict.fromkeys(("jobs", *TABLES)):
                if len(table := getattr(self, name)) or name in _REQUIRED_TABLES:
                    write_long(table, whole)
                    with whole.open("rb") as lines, (draft / f"{name}.ads").open("wb") as file:
                        file.writelines(redactor.ads(lines, are_jobs=name == "jobs"))
            whole.unlink()
            write_all_but_ads(draft, self, redactor)


def write_all_but_ads(folder: Path, snapshot: Snapshot, redactor: Redactor) -> None:
    """Write a snapshot's configs and warnings. The `redactor` has been over its ads."""
    writer = ConfigWriter(folder, redactor.knob)
    writer.write_pool_config(snapshot.config)
    writer.write_schedd_configs(snapshot.schedd_configs)
    writer.write_startd_configs(snapshot.startd_configs, snapshot.unasked_startds)
    warnings = list(map(redactor.text, snapshot.warnings))
    configs = {snapshot.config, *snapshot.schedd_configs.values(), *snapshot.startd_configs.values()}
    if read := redactor.changed_and_read((snapshot.slots, snapshot.jobs), configs):
        warnings.append(
            f"Secrets were taken out of {', '.join(read)}. Expressions that read these may now give other answers."
        )
    if warnings:
        lines = (" ".join(warning.split()) + "\n" for warning in warnings)
        (folder / WARNINGS_FILE).write_bytes(encode("".join(lines)))


def _read_warnings(folder: Folder) -> list[str]:
    path = folder.find(WARNINGS_FILE)
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path else []
    return [line.strip() for line in lines if line.strip()]


def _captured_release(negotiator: AdTable) -> str | None:
    return release_for(str(negotiator[0].get("CondorVersion", ""))) if len(negotiator) else None
