"""All that a supervisor is told of its task: the process, its environment, the ads that it can read, and its files."""

from __future__ import annotations

import os
import pwd
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from classad.formats import long_text
from matchmaker.config import Config
from matchmaker.scheduler.execution.executor import Task
from matchmaker.scheduler.execution.launch import command_line
from matchmaker.scheduler.execution.match_macros import expand_match_macros
from matchmaker.scheduler.execution.sandbox_plan import JOB_AD, MACHINE_AD, needs_transfer, plan_sandbox
from matchmaker.scheduler.execution.supervisor import boot_id
from matchmaker.scheduler.model import Ad, Entry

if TYPE_CHECKING:
    from matchmaker.scheduler.execution.supervisor import TaskRecord

TASK_VARIABLE = "_MATCHMAKER_TASK"
_PATH = "/usr/local/bin:/usr/bin:/bin"
_NO_GPU = "10000"  # HTCondor's ordinal that no GPU has. With the variables unset, a job would see them all.


class Places(NamedTuple):
    """A task's own folder, its scratch folder, its job's folder in the spool, and the daemon's lease file."""

    home: Path
    scratch: Path
    spool: Path
    lease: Path


class Description(NamedTuple):
    """The supervisor's record of a task, and what its job's ad gains by the match."""

    record: TaskRecord
    match_attributes: dict[str, Entry]


def describe(task: Task, places: Places, config: Config) -> Description:
    """Describe a task, or raise `InputError` if its job's ad makes no sense."""
    slot = Ad({"CondorScratchDir": str(places.scratch)}, task.slot)
    job, match_attributes = expand_match_macros(task.job, slot)
    line = in_place = command_line(job, node=task.node)
    plan = None
    if needs_transfer(job, slot):
        line, plan = plan_sandbox(job, in_place, task.node, places.scratch, places.spool)
    has_checkpoints = bool(job.number("WantFTOnCheckpoint"))
    record: TaskRecord = {
        "argv": line.argv,
        "cwd": line.cwd,
        "stdin": line.stdin,
        "stdout": line.stdout,
        "stderr": line.stderr,
        "executable": in_place.argv[0] if plan and plan["executable"] else line.argv[0],
        "env": _default_variables(task, config) | line.env | _fixed_variables(task, places, line.cwd, config),
        "appends": has_checkpoints or not job.number("EraseOutputAndErrorOnRestart", 1),
        "checkpoint_code": job.integer("SuccessCheckpointExitCode") if has_checkpoints else None,
        "last_checkpoint": job.integer("CheckpointNumber", -1),
        "kill_signal": signal.Signals.__members__.get(job.text("KillSig"), signal.SIGTERM),
        "scratch": str(places.scratch),
        "ads": {JOB_AD: long_text(job.spelled_trees()), MACHINE_AD: long_text(slot.spelled_trees())},
        "sandbox": plan,
        "lease": job.number("JobLeaseDuration"),
        "lease_file": str(places.lease),
        "host": socket.gethostname(),
        "boot": boot_id(),
    }
    return Description(record, match_attributes)


def _default_variables(task: Task, config: Config) -> dict[str, str]:
    """Return the variables that a job may set for itself."""
    threads = dict.fromkeys(config.strings("STARTER_NUM_THREADS_ENV_VARS"), str(max(1, int(task.cpus))))
    return {"PATH": _PATH, **threads}


def _fixed_variables(task: Task, places: Places, cwd: str, config: Config) -> dict[str, str]:
    """Return the variables that HTCondor's starter sets whatever the job says."""
    variables = {
        **dict.fromkeys(("_CONDOR_SCRATCH_DIR", "TMPDIR", "TMP", "TEMP"), str(places.scratch)),
        "_CONDOR_JOB_AD": str(places.scratch / JOB_AD),
        "_CONDOR_MACHINE_AD": str(places.scratch / MACHINE_AD),
        "_CONDOR_JOB_IWD": cwd,
        "_CONDOR_SLOT": task.slot.text("Name").partition("@")[0],
        "_CONDOR_PROCNO": str(task.node),
        "_CONDOR_NPROCS": str(task.nodes),
        "BATCH_SYSTEM": "HTCondor",
        TASK_VARIABLE: str(places.home),
    }
    if config.boolean("STARTER_SETS_HOME_ENV"):
        with suppress(KeyError):  # a container's user may have no account
            variables["HOME"] = pwd.getpwuid(os.geteuid()).pw_dir
    return variables | _device_variables(task.devices)


def _device_variables(devices: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return the environment that tells a job which devices are its own, as under HTCondor's defaults."""
    variables = {f"_CONDOR_Assigned{name}": ",".join(ids) for name, ids in devices.items() if ids}
    if "GPUs" in devices:
        gpus = variables.setdefault("_CONDOR_AssignedGPUs", _NO_GPU)
        variables["CUDA_VISIBLE_DEVICES"] = gpus.replace("CUDA", "")
        variables["GPU_DEVICE_ORDINAL"] = gpus.replace("CUDA", "").replace("OCL", "")
    return variables
