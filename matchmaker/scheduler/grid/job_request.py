"""From a job ad to what a back end is asked to create."""

from __future__ import annotations

import math
import os
from pathlib import Path

from classad import ClassAdException, InputError
from matchmaker.scheduler.grid.backend import Request
from matchmaker.scheduler.jobs import HoldCode, Job
from matchmaker.scheduler.submit import command_line


class Unfit(ClassAdException):
    """The job could not start anywhere."""

    def __init__(self, reason: str, code: HoldCode) -> None:
        super().__init__(reason)
        self.code = code


def request_for(job: Job) -> Request:
    """The remote shares this machine's files, so what is wrong with them is found here, and by name."""
    try:
        command = command_line(job)
    except InputError as error:
        raise Unfit(str(error), HoldCode.FailedToCreateProcess) from None
    _check("working directory", command.cwd, os.O_DIRECTORY, HoldCode.IwdError)
    if not (os.access(command.argv[0], os.X_OK) and Path(command.argv[0]).is_file()):
        raise Unfit(f"{command.argv[0]} is not an executable file", HoldCode.FailedToCreateProcess)
    _check("input", command.stdin, os.O_RDONLY, HoldCode.UnableToOpenInput)
    for path in command.stdout, command.stderr:
        _check("output", path, os.O_WRONLY | os.O_CREAT, HoldCode.UnableToOpenOutput)
    return Request(
        command,
        cpus=max(1, math.ceil(job.number("RequestCpus", 1))),
        memory_mib=math.ceil(job.number("RequestMemory")),
        gpus=math.ceil(job.number("RequestGpus")),
        runtime=math.ceil(job.number("BatchRuntime")),
        queue=job.text("BatchQueue"),
        project=job.text("BatchProject"),
    )


def _check(role: str, path: str, flags: int, code: HoldCode) -> None:
    try:
        os.close(os.open(path, flags | os.O_NONBLOCK, 0o666))
    except OSError as error:
        raise Unfit(f"cannot open the {role} {path}: {error.strerror}", code) from None
