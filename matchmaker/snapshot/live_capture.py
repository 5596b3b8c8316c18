"""Captures a running HTCondor pool through its own command-line tools."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from classad.ads import ClassAd
from classad.formats import FilePath, read_file
from classad.model import Literal
from classad.syntax import unparse
from matchmaker.config import Config, dialect_for, is_captured
from matchmaker.snapshot.condor_tools import (
    DEFAULT_TIMEOUT,
    CaptureError,
    CondorTools,
    NoAnswer,
    daemon_name,
)
from matchmaker.snapshot.daemon_knobs import ask_for_knobs
from matchmaker.snapshot.folders import new_folder
from matchmaker.snapshot.redaction import Redactor
from matchmaker.snapshot.snapshot import Snapshot, write_all_but_ads
from matchmaker.snapshot.startd_survey import survey_startds

_IS_DEFRAG: Final = 'MyType == "Defrag"'


def capture(
    folder: FilePath,
    pool: str | None = None,
    announce: Callable[[str], None] = lambda _: None,
    *,
    negotiator: str | None = None,
    sample: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Snapshot:
    """Write a new snapshot folder, whole or not at all. `announce` is called with each command before it runs.

    `negotiator` is the name of the one to follow, in a pool that has several. `sample` is how many machines of
    each kind are asked for their policy, and `timeout` the seconds that one daemon has to answer. The collector
    must answer. Any other daemon that does not is named in the snapshot's `warnings`.
    """
    with new_folder(Path(folder)) as draft:
        _Capture(CondorTools(pool, timeout, announce), draft).run(negotiator, sample)
    return Snapshot.read(os.fspath(folder))


class _Capture:
    """One capture, which fills a draft folder."""

    def __init__(self, tools: CondorTools, draft: Path) -> None:
        self._tools, self._draft = tools, draft
        self._redactor = Redactor()
        self._warnings: list[str] = []

    def run(self, wanted_negotiator: str | None, sample: int | None) -> None:
        # The ads come first and close together, since they change from second to second and knobs do not.
        negotiator = self._find_negotiator(wanted_negotiator)
        if negotiator:
            self._save_priorities(negotiator)
        schedds = self._save_queues()
        self._save("slots", "condor_status")
        self._save("submitters", "condor_status", "-submitters")
        snapshot = Snapshot.read(self._draft)  # a folder that cannot be read is not kept

        version = snapshot.dialect
        central_knobs = self._negotiator_knobs(negotiator, version) if negotiator else {}
        central_knobs |= self._defrag_knobs(version)
        versions = {_name(schedd): _dialect(schedd) or version for schedd in schedds}
        schedd_knobs = {name: self._schedd_knobs(name, own) for name, own in versions.items()}
        # A simulation has one value of some of a schedd's knobs, such as its timers, and takes it from here.
        config = Config(version).with_values(_of_busiest(schedd_knobs, snapshot) | central_knobs)
        survey = survey_startds(self._tools, snapshot.slots, version, sample)
        snapshot = dataclasses.replace(
            snapshot,
            config=config,
            schedd_configs={
                name: Config(versions[name]).with_values(knobs) for name, knobs in schedd_knobs.items()
            },
            startd_configs=survey.configs,
            unasked_startds=survey.unasked,
            warnings=(*self._warnings, *survey.warnings),
        )
        write_all_but_ads(self._draft, snapshot, self._redactor)

    def _save(self, table: str, tool: str, *arguments: str) -> Path:
        """Add the ads that a tool prints to a table's file."""
        path = self._draft / f"{table}.ads"
        with path.open("ab") as file:
            file.writelines(self._redactor.ads(self._tools.ads(tool, *arguments), are_jobs=table == "jobs"))
            file.write(b"\n")
        return path

    @contextmanager
    def _unless_silent(self, what: str, consequence: str) -> Iterator[None]:
        """Turn a daemon's failure to answer into a warning."""
        try:
            yield
        except NoAnswer as error:
            self._warnings.append(f"{what} could not be read ({error.cause}). {consequence}")

    def _find_negotiator(self, name: str | None) -> str | None:
        constraint = ["-constraint", f"Name == {unparse(Literal(name))}"] if name else []
        path = self._save("negotiator", "condor_status", "-negotiator", *constraint)
        names = sorted(map(_name, read_file(path)))
        if name and not names:
            raise CaptureError("condor_status found no such negotiator; is it running?")
        if not names:
            self._warnings.append(
                "The collector knows of no negotiator, and without one no job is matched. HTCondor's defaults stand "
                "in for its policy and the priorities; give its version with --htcondor."
            )
            return None
        if len(names) > 1:
            raise CaptureError(f"the pool has {len(names)} negotiators; name one of {', '.join(names)}")
        return names[0]

    def _save_priorities(self, negotiator: str) -> None:
        with self._unless_silent(f"The priorities at {negotiator}", "Every submitter counts as new."):
            options = "-name", daemon_name(negotiator), "-negotiator", "-allusers", "-modular"
            self._save("priorities", "condor_userprio", *options)

    def _save_queues(self) -> list[ClassAd]:
        """Save the jobs of every schedd that answers, and return the ads of those schedds."""
        (self._draft / "jobs.ads").touch()
        answered = []
        for schedd in read_file(self._save("schedds", "condor_status", "-schedd")):
            with self._unless_silent(f"The queue of {_name(schedd)}", "Its jobs are left out."):
                self._save("jobs", "condor_q", "-name", daemon_name(_name(schedd)), "-allusers")
                answered.append(schedd)
        return answered

    def _knobs(self, subsystem: str, name: str, version: str) -> dict[str, str]:
        """Ask a negotiator or a schedd, which may be too busy to answer the first time."""
        daemon = self._tools.by_name(subsystem, name)
        try:
            return ask_for_knobs(self._tools, daemon, subsystem, version)
        except NoAnswer:
            return ask_for_knobs(self._tools, daemon, subsystem, version)

    def _negotiator_knobs(self, name: str, version: str) -> dict[str, str]:
        consequence = "HTCondor's defaults stand in for its policy, groups and limits."
        with self._unless_silent(f"The config of the negotiator {name}", consequence):
            return self._knobs("NEGOTIATOR", name, version)
        return {}

    def _schedd_knobs(self, name: str, version: str) -> dict[str, str]:
        consequence = "HTCondor's defaults stand in for its limits and periodic rules."
        with self._unless_silent(f"The config of the schedd {name}", consequence):
            return self._knobs("SCHEDD", name, version)
        return {}

    def _defrag_knobs(self, version: str) -> dict[str, str]:
        """Return the knobs of the pool's condor_defrag, if it has one, with a DAEMON_LIST that says so."""
        path = self._save("defrag", "condor_status", "-any", "-constraint", _IS_DEFRAG)
        ads = sorted(read_file(path), key=_name)
        path.unlink()
        if not ads:
            return {}
        first, *others = ads
        if others:
            self._warnings.append(
                f"Of the pool's {len(ads)} condor_defrag daemons only {_name(first)} is kept. What "
                f"{', '.join(map(_name, others))} would drain is not known."
            )
        with self._unless_silent(f"The config of {_name(first)}", "What it would drain is not known."):
            daemon = self._tools.by_address(first.get("MyAddress"))
            return ask_for_knobs(self._tools, daemon, "DEFRAG", version) | {"DAEMON_LIST": "DEFRAG"}
        return {}


def _of_busiest(schedd_knobs: dict[str, dict[str, str]], snapshot: Snapshot) -> dict[str, str]:
    """Return the knobs of the schedd with the most jobs, but for those that the negotiator has its own of."""
    names = [*snapshot.job_ids.busiest_first(), *sorted(schedd_knobs)]
    knobs = next(filter(None, map(schedd_knobs.get, names)), {})
    return {name: value for name, value in knobs.items() if not is_captured(name, "NEGOTIATOR")}


def _name(daemon: ClassAd) -> str:
    return str(daemon.get("Name"))


def _dialect(daemon: ClassAd) -> str | None:
    return dialect_for(str(daemon.get("CondorVersion", "")))
