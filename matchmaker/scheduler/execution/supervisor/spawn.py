"""Starting the job's first process."""

from __future__ import annotations

import os
import subprocess
from contextlib import ExitStack

from .faults import (
    FAILED_TO_CREATE_PROCESS,
    IWD_ERROR,
    UNABLE_TO_OPEN_INPUT,
    UNABLE_TO_OPEN_OUTPUT,
    JobFault,
    blaming_the_job,
)

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from .shapes import TaskRecord

_LONGEST_INTERPRETER_LINE = 256  # the kernel's


def spawn(task: TaskRecord) -> subprocess.Popen[bytes]:
    """Start the job in a session of its own."""
    with blaming_the_job(f"enter the directory {task['cwd']}", IWD_ERROR):
        os.chdir(task["cwd"])
    write = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if task["appends"] else os.O_TRUNC)
    with ExitStack() as stack:
        stdin = _open(stack, task["stdin"], os.O_RDONLY, UNABLE_TO_OPEN_INPUT)
        stdout = _open(stack, task["stdout"], write, UNABLE_TO_OPEN_OUTPUT)
        stderr = _open(stack, task["stderr"], write, UNABLE_TO_OPEN_OUTPUT)
        with blaming_the_job(f"run {task['executable']}", FAILED_TO_CREATE_PROCESS):
            try:
                return subprocess.Popen(
                    task["argv"],
                    env=task["env"],
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except FileNotFoundError as error:
                cause = _why_not_found(task["argv"][0])
                raise JobFault(
                    f"Cannot run {task['executable']}: {cause}", FAILED_TO_CREATE_PROCESS, error.errno
                ) from None


def _open(stack: ExitStack, path: str, flags: int, hold_code: int) -> int:
    with blaming_the_job(f"open {path}", hold_code):
        descriptor = os.open(path, flags | os.O_NONBLOCK, 0o666)  # a pipe with no other end must not stall us
    stack.callback(os.close, descriptor)
    os.set_blocking(descriptor, True)
    return descriptor


def _why_not_found(program: str) -> str:
    """The kernel gives one error whether the program is missing, or what it needs in order to start."""
    with open(program, "rb") as file:
        line = file.readline(_LONGEST_INTERPRETER_LINE)
    if not line.startswith(b"#!"):
        return "the loader that it was built for is not on this machine"
    if line.endswith(b"\r\n"):
        return "its #! line has a Windows (CRLF) ending; convert the script, as with dos2unix"
    return f"there is no interpreter for its line {os.fsdecode(line.strip())}"
