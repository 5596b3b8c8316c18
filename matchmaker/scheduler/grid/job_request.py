"""Turning a job ad into the `Request` that a batch system is given."""

from __future__ import annotations

import math
import os
from pathlib import Path

from classad import ClassAdException, InputError
from matchmaker.scheduler.execution import command_line, expand_match_macros
from matchmaker.scheduler.grid.backend import Request
from matchmaker.scheduler.model import Ad, HoldCode, Job


class CannotStart(ClassAdException):
    """The job could not start on any host, and is to be held with this reason and `code`."""

    def __init__(self, reason: str, code: HoldCode) -> None:
        super().__init__(reason)
        self.code = code


def batch_request(job: Job) -> Request:
    """Return the request for a job, or raise `CannotStart`.

    The remote hosts share this machine's files, so they are checked here, where the error can name the file.
    """
    try:
        command = command_line(expand_match_macros(job, Ad()).job)
    except InputError as error:
        raise CannotStart(str(error), HoldCode.FailedToCreateProcess) from None
    _check_can_open("working directory", command.cwd, os.O_DIRECTORY, HoldCode.IwdError)
    if not (os.access(command.argv[0], os.X_OK) and Path(command.argv[0]).is_file()):
        raise CannotStart(f"{command.argv[0]} is not an executable file", HoldCode.FailedToCreateProcess)
    _check_can_open("input", command.stdin, os.O_RDONLY, HoldCode.UnableToOpenInput)
    for path in command.stdout, command.stderr:
        _check_can_open("output", path, os.O_WRONLY | os.O_CREAT, HoldCode.UnableToOpenOutput)
    for name in "BatchQueue", "BatchProject":
        if not job.text(name).isprintable():
            raise CannotStart(f"{name} holds a control character: {job.text(name)!r}", HoldCode.Unspecified)
    return Request(
        command,
        cpus=max(1, math.ceil(job.number("RequestCpus", 1))),
        memory_mib=math.ceil(job.number("RequestMemory")),
        gpus=math.ceil(job.number("RequestGpus")),
        runtime=math.ceil(job.number("BatchRuntime")),
        queue=job.text("BatchQueue"),
        project=job.text("BatchProject"),
    )


def _check_can_open(role: str, path: str, flags: int, code: HoldCode) -> None:
    """Open and close the file, without waiting for the other end of a FIFO."""
    try:
        os.close(os.open(path, flags | os.O_NONBLOCK, 0o666))
    except OSError as error:
        raise CannotStart(f"cannot open the {role} {path}: {error.strerror}", code) from None
