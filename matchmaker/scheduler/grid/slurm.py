"""Slurm as a back end, through `sbatch`, `scontrol`, `squeue`, `scancel`, and `sacct` where the site has it."""

from __future__ import annotations

import math
import os
import pwd
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final, Self

from classad._support import replacing
from matchmaker.config import Config
from matchmaker.scheduler.grid import slurm_output, slurm_script
from matchmaker.scheduler.grid.backend import (
    Full,
    Outcome,
    Rejected,
    RemoteError,
    Request,
    Sighting,
    Unreachable,
)
from matchmaker.scheduler.grid.commands import one_line, run_command
from matchmaker.scheduler.grid.slurm_output import Ending

_NO_ECHO: Final = r"^(?!.*invalid partition specified).*"  # that message repeats the user's text
_NO_ANSWER: Final = re.compile(
    rf"{_NO_ECHO}(Unable to contact slurm|Socket timed out|Zero Bytes were transmitted|Connection (refused|reset)"
    r"|Communication (connection|shutdown) failure|Message (send|receive) failure|Unexpected message received"
    r"|in standby mode|Protocol authentication error|Munge|Invalid authentication credential"
    r"|configuration (source|file))"
)
_NOT_NOW: Final = re.compile(
    rf"{_NO_ECHO}(MaxSubmitJob|GrpSubmitJobs|temporarily un(able|available)|submissions disabled)"
)
# Other such variables act as options: they could hide jobs from a survey, or make an array of one.
_OPTION_VARIABLE: Final = re.compile(
    r"(SQUEUE|SCANCEL|SCONTROL|SACCT)_|SLURM_(HINT|CLUSTERS)$|SBATCH_(?!(ACCOUNT|PARTITION|QOS)$)"
)
_MAX_IDS_PER_CALL: Final = 1000

_SBATCH_OPTIONS: Final = (
    "--parsable",
    "--hold",  # until it is launched
    "--no-requeue",  # after a node's failure or a preemption, the job's own policy decides
    "--ignore-pbs",
    "--mail-type=NONE",
    "--nodes=1",
    "--ntasks=1",
    "--chdir=/",  # the script goes to the job's folder
)


class Slurm:
    """The `Backend` for the cluster that the commands on `PATH` speak to.

    Slurm forgets a job some minutes after it ends. So each one leaves its result in the folder `results`, which the
    nodes must share with this host.
    """

    def __init__(self, results: Path, timeout: float) -> None:
        self._results, self._timeout = results, timeout
        self._endings: dict[tuple[str, str], Ending] = {}  # by name and id, as of the last survey
        self._accounting_error = ""  # of the last survey

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(
            Path(config.string("SLURM_RESULT_DIR")).expanduser().absolute(),
            config.number("GRID_CALL_TIMEOUT"),
        )

    def survey(self, names: Mapping[str, str]) -> list[Sighting]:
        listing = self._run(
            "squeue", f"--user={os.getuid()}", "--all", "--states=all", slurm_output.QUEUE_FORMAT
        )
        jobs, endings = slurm_output.parse_queue(listing)
        listed = endings.keys() | {(job.name, job.id) for job in jobs}
        forgotten = [
            remote_id for name, remote_id in names.items() if remote_id and (name, remote_id) not in listed
        ]
        self._endings = self._accounted(forgotten) | endings
        return jobs

    def _accounted(self, ids: list[str]) -> dict[tuple[str, str], Ending]:
        self._accounting_error = ""
        if not ids or not shutil.which("sacct"):
            return {}
        endings: dict[tuple[str, str], Ending] = {}
        try:
            for first in range(0, len(ids), _MAX_IDS_PER_CALL):
                jobs = ",".join(ids[first : first + _MAX_IDS_PER_CALL])
                endings |= slurm_output.parse_accounts(
                    self._run("sacct", f"--jobs={jobs}", *slurm_output.ACCOUNT_OPTIONS)
                )
        except RemoteError as error:
            if "accounting storage is disabled" not in str(error):
                self._accounting_error = str(error)
        return endings

    def create(self, name: str, request: Request) -> str:
        script = slurm_script.script_for(request.command)
        output = str(self._results / name).replace("%", "%%")
        options = [f"--job-name={name}", f"--output={output}", f"--export-file={self._environment_file()}"]
        try:
            answer = self._run(
                "sbatch", *_SBATCH_OPTIONS, *options, *_resource_options(request), script=script
            )
        except Rejected as error:
            if _NOT_NOW.search(str(error)):
                raise Full(str(error)) from None
            raise
        if not (ids := re.findall(r"^(\d+)(?:;.*)?$", answer, re.MULTILINE)):
            raise Unreachable(f"sbatch gave no job id: {one_line(answer)}")
        return str(ids[-1])

    def _environment_file(self) -> Path:
        """Write the variables that every job begins with. Slurm would else pass on ours, or run a login shell."""
        user, path = pwd.getpwuid(os.getuid()), self._results / "environment"
        slurm_bin = Path(shutil.which("sbatch") or "/usr/bin/sbatch").parent  # for the job's own `srun`
        variables = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name}
        variables["PATH"] = f"/usr/local/bin:/usr/bin:/bin:{slurm_bin}"
        try:
            self._results.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(os.fsencode("".join(f"{name}={value}\0" for name, value in variables.items())))
        except OSError as error:
            raise Rejected(f"cannot write to SLURM_RESULT_DIR, {self._results}: {error.strerror}") from None
        return path

    def launch(self, remote_id: str) -> None:
        self._run("scontrol", "release", remote_id)

    def cancel(self, remote_id: str) -> None:
        try:
            self._run("scancel", remote_id)
        except Rejected as error:
            if not re.search("Invalid job id|already complet", str(error)):
                raise

    def outcome(self, name: str, remote_id: str) -> Outcome | None:
        """Only Slurm knows all its reasons to end a job, and only the script tells a signal from an exit code."""
        ending, own = self._endings.get((name, remote_id)), slurm_script.read_result(self._results / name)
        if ending is not None:
            return ending.outcome(own)
        if own is None and self._accounting_error:  # this is no sign that the job has vanished
            raise Rejected(self._accounting_error)
        return own

    def discard(self, name: str) -> None:
        with suppress(OSError):
            (self._results / name).unlink()

    def _run(self, *argv: str, script: str = "") -> str:
        environment = {name: value for name, value in os.environ.items() if not _OPTION_VARIABLE.match(name)}
        return run_command(argv, script, environment | {"SLURM_TIME_FORMAT": "%s"}, self._timeout, _NO_ANSWER)


def _resource_options(request: Request) -> Iterator[str]:
    """Each value is joined to its option, so that none can be read as another."""
    yield f"--cpus-per-task={request.cpus}"
    if request.memory_mib > 0:
        yield f"--mem={request.memory_mib}M"
    if request.gpus > 0:
        yield f"--gres=gpu:{request.gpus}"
    if request.runtime > 0:
        yield f"--time={math.ceil(request.runtime / 60)}"
    if request.queue:
        yield f"--partition={request.queue}"
    if request.project:
        yield f"--account={request.project}"
