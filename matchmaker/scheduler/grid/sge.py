"""Grid Engine as a back end, through `qsub`, `qrls`, `qstat`, `qdel` and `qacct`."""

from __future__ import annotations

import math
import os
import pwd
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from matchmaker.config import Config
from matchmaker.scheduler.grid import sge_output
from matchmaker.scheduler.grid.backend import (
    Full,
    Outcome,
    Rejected,
    RemoteState,
    Request,
    Sighting,
    Unreachable,
)
from matchmaker.scheduler.grid.commands import CommandFailed, one_line, run_command
from matchmaker.scheduler.grid.launcher import PREPARE_JOB, START_JOB, encode_command

# What the commands print when they cannot reach the qmaster, and when qacct has no record.
_NO_ANSWER = re.compile(
    "commlib error|unable to (send message to|contact) qmaster|failed receiving gdi|Unable to initialize env"
)
_NO_RECORD = re.compile("job name .* not found|no jobs running since startup")
_TOO_MANY_JOBS = 25  # qsub's exit status at max_jobs or max_u_jobs
_MAX_IDS_PER_CALL = 200
_PLAIN_PATH = re.compile(r"[\w./+=@ -]+", re.ASCII)

# RESTARTED is 1 when Grid Engine starts a job again because it exited with 99. Here that is an exit code like any
# other, so the second start does nothing.
_SCRIPT = '#!/bin/sh\n[ "${RESTARTED:-0}" = 1 ] && exit 0' + PREPARE_JOB + START_JOB + "\n"

_QSUB_OPTIONS = (
    "-terse",  # print only the id
    "-h",  # on hold, until it is launched
    *("-r", "n"),  # not rerun after a host's crash
    *("-m", "n"),  # no mail
    *("-b", "n", "-C", "", "-S", "/bin/sh"),  # a shell script, with no directives in it
    *("-o", os.devnull, "-e", os.devnull),  # the script opens the job's own files
)


@dataclass(frozen=True)
class GridEngine:
    """The `Backend` for the cell that `SGE_ROOT` and `SGE_CELL` name. It runs the commands on `PATH`."""

    parallel_environment: str
    memory_resource: str
    timeout: float  # seconds for one command

    @classmethod
    def from_config(cls, config: Config) -> GridEngine:
        return cls(
            parallel_environment=config.string("SGE_PARALLEL_ENVIRONMENT"),
            memory_resource=config.string("SGE_MEMORY_RESOURCE"),
            timeout=config.number("GRID_CALL_TIMEOUT"),
        )

    def survey(self, names: Mapping[str, str]) -> list[Sighting]:
        user = pwd.getpwuid(os.getuid()).pw_name
        # Each choice is spelled out, or a site's sge_qstat file could hide jobs.
        jobs = sge_output.parse_jobs(self._run("qstat", "-xml", "-u", user, "-s", "prs"))
        not_started = (RemoteState.QUEUED, RemoteState.FAILED)
        waiting = [job.id for job in jobs if job.name in names and job.state in not_started]
        reasons: dict[str, list[str]] = {}
        for first in range(0, len(waiting), _MAX_IDS_PER_CALL):
            ids = ",".join(waiting[first : first + _MAX_IDS_PER_CALL])
            reasons |= sge_output.parse_error_reasons(self._run("qstat", "-xml", "-j", ids))
        return [self._with_errors(job, reasons.get(job.id, [])) for job in jobs]

    def _with_errors(self, job: Sighting, reasons: list[str]) -> Sighting:
        """Return the job with its failures to start filled in. `reasons` has one for each, oldest first."""
        if not reasons:
            return job
        if job.state is RemoteState.FAILED and sge_output.EXITED_WITH_100 in reasons[-1]:
            # Grid Engine parks a job that exits with 100. It has run, and its record has the code.
            return replace(job, state=RemoteState.STOPPED)
        return replace(job, error=reasons[-1], errors=len(reasons))

    def create(self, name: str, request: Request) -> str:
        options = [*_QSUB_OPTIONS, "-N", name, *self._resource_options(request)]
        arguments = encode_command(request.command)
        answer = self._run("qsub", *options, "--", *arguments, script=_SCRIPT)
        ids: list[str] = re.findall(r"^\d+$", answer, re.MULTILINE)
        if not ids:
            raise Unreachable(f"qsub gave no job id: {one_line(answer)}")
        return ids[-1]

    def _resource_options(self, request: Request) -> list[str]:
        """Return the options of `qsub` for the job's queue, project, resources and working directory."""
        options = []
        for flag, value in ("-q", request.queue), ("-A", request.project):
            if value:
                options += [flag, value]
        if request.cpus > 1:
            options += ["-pe", self.parallel_environment, str(request.cpus)]
        if request.memory_mib > 0:
            options += ["-l", f"{self.memory_resource}={math.ceil(request.memory_mib / request.cpus)}M"]
        if request.gpus > 0:
            options += ["-l", f"gpu={request.gpus}"]
        if request.runtime > 0:
            options += ["-l", f"h_rt={request.runtime}"]
        # Grid Engine expands variables in -wd. Where that is harmless, it reports a host that lacks the folder.
        cwd = request.command.cwd
        return [*options, "-wd", cwd if _PLAIN_PATH.fullmatch(cwd) else "/"]

    def launch(self, remote_id: str) -> None:
        self._run("qrls", "-h", "u", remote_id)

    def cancel(self, remote_id: str) -> None:
        try:
            self._run("qdel", remote_id)
        except Rejected as error:
            if not re.search("does not exist|already in deletion", str(error)):
                raise

    def outcome(self, name: str, remote_id: str) -> Outcome | None:
        try:
            return sge_output.parse_result(self._run("qacct", "-j", name), remote_id)
        except Rejected as error:
            if _NO_RECORD.search(str(error)):
                return None
            raise

    def _run(self, *argv: str, script: str = "") -> str:
        try:
            return run_command(argv, script, os.environ, self.timeout, _NO_ANSWER)
        except CommandFailed as error:
            if error.status == _TOO_MANY_JOBS:
                raise Full(str(error)) from None
            raise
