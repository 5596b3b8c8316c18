"""Grid Engine as a back end, through `qsub`, `qrls`, `qstat`, `qdel` and `qacct`."""

from __future__ import annotations

import math
import os
import pwd
import re
import subprocess
from collections.abc import Collection
from dataclasses import dataclass, replace

from matchmaker.config import Config
from matchmaker.scheduler.grid import sge_launcher, sge_output
from matchmaker.scheduler.grid.backend import (
    Full,
    Outcome,
    Rejected,
    RemoteState,
    Request,
    Sighting,
    Unreachable,
)

_NO_ANSWER = re.compile(
    "commlib error|unable to (send message to|contact) qmaster|failed receiving gdi|Unable to initialize env"
)
_NO_RECORD = re.compile("job name .* not found|no jobs running since startup")
_TOO_MANY_JOBS = 25  # qsub's exit status at max_jobs or max_u_jobs
_IDS_PER_CALL = 200
_PLAIN_PATH = re.compile(r"[\w./+=@ -]+", re.ASCII)


@dataclass(frozen=True)
class GridEngine:
    """The cell that `SGE_ROOT` and `SGE_CELL` name, through the commands on `PATH`."""

    parallel_environment: str = "smp"
    memory_resource: str = "mem_free"
    timeout: float = 60

    @classmethod
    def configured(cls, config: Config) -> GridEngine:
        return cls(
            config.get("SGE_PARALLEL_ENVIRONMENT") or cls.parallel_environment,
            config.get("SGE_MEMORY_RESOURCE") or cls.memory_resource,
            config.number("GRID_CALL_TIMEOUT", cls.timeout),
        )

    def survey(self, names: Collection[str]) -> list[Sighting]:
        user = pwd.getpwuid(os.getuid()).pw_name
        # Each choice is spelled out, or a site's sge_qstat file could hide jobs.
        jobs = sge_output.sightings(self._call("qstat", "-xml", "-u", user, "-s", "prs"))
        for job in jobs:
            if job.name in names and job.state is RemoteState.ENDING and not job.host:
                self.cancel(job.id)  # it waits to be started again, which the launcher would refuse
        troubled = (RemoteState.QUEUED, RemoteState.FAILED)
        waiting = [job.id for job in jobs if job.name in names and job.state in troubled]
        reasons: dict[str, list[str]] = {}
        for first in range(0, len(waiting), _IDS_PER_CALL):
            ids = ",".join(waiting[first : first + _IDS_PER_CALL])
            reasons |= sge_output.error_reasons(self._call("qstat", "-xml", "-j", ids))
        return [self._explained(job, reasons.get(job.id, [])) for job in jobs]

    def _explained(self, job: Sighting, reasons: list[str]) -> Sighting:
        if not reasons:
            return job
        if job.state is RemoteState.FAILED and sge_output.EXITED_WITH_100 in reasons[-1]:
            # Grid Engine parks a job that exits with 100. It has run, and its record has the code.
            self.cancel(job.id)
            return replace(job, state=RemoteState.ENDING)
        return replace(job, error=reasons[-1], errors=len(reasons))

    def create(self, name: str, request: Request) -> str:
        options = ["-terse", "-h", "-N", name, "-r", "n", "-m", "n", "-b", "n", "-C", "", "-S", "/bin/sh"]
        options += ["-o", os.devnull, "-e", os.devnull, *self._requests(request)]
        words = sge_launcher.words(request.command)
        answer = self._call("qsub", *options, "--", *words, script=sge_launcher.SCRIPT)
        ids: list[str] = re.findall(r"^\d+$", answer, re.MULTILINE)
        if not ids:
            raise Unreachable(f"qsub gave no job id: {_one_line(answer)}")
        return ids[-1]

    def _requests(self, request: Request) -> list[str]:
        options = []
        for flag, command, value in (
            ("-q", "batch_queue", request.queue),
            ("-A", "batch_project", request.project),
        ):
            if not value.isprintable():
                raise Rejected(f"{command} holds a control character: {value!r}")
            options += [flag, value] if value else []
        if request.cpus > 1:
            options += ["-pe", self.parallel_environment, str(request.cpus)]
        if request.memory_mib > 0:
            options += ["-l", f"{self.memory_resource}={math.ceil(request.memory_mib / request.cpus)}M"]
        if request.gpus > 0:
            options += ["-l", f"gpu={request.gpus}"]
        if request.runtime > 0:
            options += ["-l", f"h_rt={request.runtime}"]
        # Grid Engine expands variables in -wd. Where that is harmless, it reports a host that lacks the folder.
        return [*options, "-wd", request.command.cwd if _PLAIN_PATH.fullmatch(request.command.cwd) else "/"]

    def launch(self, remote_id: str) -> None:
        self._call("qrls", "-h", "u", remote_id)

    def cancel(self, remote_id: str) -> None:
        try:
            self._call("qdel", remote_id)
        except Rejected as error:
            if not re.search("does not exist|already in deletion", str(error)):
                raise

    def outcome(self, name: str, remote_id: str) -> Outcome | None:
        try:
            return sge_output.outcome(self._call("qacct", "-j", name), remote_id)
        except Rejected as error:
            if _NO_RECORD.search(str(error)):
                return None
            raise

    def _call(self, *argv: str, script: str = "") -> str:
        try:
            done = subprocess.run(
                argv,
                input=script,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.timeout,
                cwd="/",  # where no .sge_request lies
                env={**os.environ, "LC_ALL": "C", "TZ": "UTC"},
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"{argv[0]} gave no answer in {self.timeout:g} s") from None
        except OSError as error:
            raise Unreachable(f"{argv[0]} cannot be run: {error.strerror}") from None
        if done.returncode == 0:
            return done.stdout
        message = _one_line(done.stderr + done.stdout) or f"{argv[0]} ended with status {done.returncode}"
        if done.returncode < 0 or _NO_ANSWER.search(message):
            raise Unreachable(message)
        raise Full(message) if done.returncode == _TOO_MANY_JOBS else Rejected(message)


def _one_line(output: str) -> str:
    return "; ".join(line.strip() for line in output.splitlines() if line.strip() not in ("", "Exiting."))[
        :1000
    ]
