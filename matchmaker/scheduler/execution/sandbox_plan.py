"""What a job's ad says of file transfer, as the plan that the supervisor's `Sandbox` carries out."""

from __future__ import annotations

import os
import re
import secrets
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from classad import InputError
from matchmaker.scheduler.execution.launch import CommandLine, text_of
from matchmaker.scheduler.model import URL, Ad, parse_remaps

if TYPE_CHECKING:
    from matchmaker.scheduler.execution.supervisor import SandboxPlan

JOB_AD, MACHINE_AD = ".job.ad", ".machine.ad"
_STDOUT, _STDERR = "_condor_stdout", "_condor_stderr"


def needs_transfer(job: Ad, slot: Ad) -> bool:
    """Return whether the job works on copies of its files. By default it does so only if it must."""
    mode = job.text("ShouldTransferFiles", "NO").upper()
    if mode == "IF_NEEDED":
        # By default the domain is the submitting host's name. That is this machine, whatever it is called now.
        submit_host = job.text("GlobalJobId").partition("#")[0]
        return job.text("FileSystemDomain").lower() not in (
            slot.text("FileSystemDomain").lower(),
            submit_host.lower(),
        )
    return mode == "YES"


def plan_sandbox(
    job: Ad, in_place: CommandLine, node: int, scratch: Path, spool: Path
) -> tuple[CommandLine, SandboxPlan]:
    """Return how to start the job in `scratch`, and the plan of its transfers. `spool` keeps its checkpoints."""

    def files(attribute: str, separators: str = ",") -> list[str] | None:
        if (text := text_of(job, attribute, node)) is None:
            return None
        return [name for item in re.split(f"[{separators}]", text) if (name := item.strip(" \t\r\n"))]

    inputs, line = files("TransferInput") or [], replace(in_place, cwd=str(scratch))
    executable = PurePath(in_place.argv[0]).name if job.number("TransferExecutable", 1) else ""
    if executable:
        inputs.append(in_place.argv[0])
    program = scratch / (executable or text_of(job, "Cmd", node) or "")
    line = replace(line, argv=[str(program), *in_place.argv[1:]])
    if _is_transferred(job, "In", in_place.stdin):
        inputs.append(in_place.stdin)
        line = replace(line, stdin=str(scratch / PurePath(in_place.stdin).name))
    streams: dict[str, str] = {}
    if _is_transferred(job, "Out", in_place.stdout):
        streams[_STDOUT] = text_of(job, "Out", node) or ""
        line = replace(line, stdout=str(scratch / _STDOUT))
    if streams and in_place.stderr == in_place.stdout:
        line = replace(line, stderr=line.stdout)
    elif _is_transferred(job, "Err", in_place.stderr):
        streams[_STDERR] = text_of(job, "Err", node) or ""
        line = replace(line, stderr=str(scratch / _STDERR))
    remaps = streams | parse_remaps(text_of(job, "TransferOutputRemaps", node) or "")
    if url := next(filter(URL.match, (*inputs, *remaps.values())), None):
        raise InputError(f"{url} is a URL, and only files are transferred")
    return line, {
        "iwd": in_place.cwd,
        "inputs": inputs,
        "executable": executable,
        "outputs": files("TransferOutput"),
        "never_outputs": [JOB_AD, MACHINE_AD],
        "streams": list(streams),
        "remaps": remaps,
        "preserve": bool(job.number("PreserveRelativePaths")),
        "success_code": job.integer("JobSuccessExitCode") if "JobSuccessExitCode" in job else None,
        "checkpoint_files": files("TransferCheckpoint", ", \t"),
        "saves_on_eviction": job.text("WhenToTransferOutput").upper() == "ON_EXIT_OR_EVICT",
        "spool": str(spool),
        "max_input_mb": job.integer("MaxTransferInputMB", -1),
        "max_output_mb": job.integer("MaxTransferOutputMB", -1),
        "draft_name": f".matchmaker-{secrets.token_hex(6)}",
    }


def _is_transferred(job: Ad, stream: str, path: str) -> bool:
    """A stream that is not transferred is read or written where it is, as the job runs."""
    return path != os.devnull and not job.number(f"Stream{stream}")
