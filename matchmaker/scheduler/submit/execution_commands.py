"""The submit commands that say what is run, where, and with which files.

Each `*_attrs` function reads a few commands that belong together, and returns the attributes that they make.
"""

from __future__ import annotations

import fnmatch
import os
import re
import signal
from pathlib import Path
from typing import Final

from classad import InputError
from matchmaker.config import is_digits
from matchmaker.scheduler.model import (
    GRID,
    PARALLEL,
    VANILLA,
    is_new_syntax,
    join_new_arguments,
    parse_new_environment,
    parse_old_environment,
    split_new_arguments,
    split_old_arguments,
    strip_double_quotes,
    unescape_old_arguments,
)
from matchmaker.scheduler.submit.commands import Commands, JobAttrs, MissingCommand
from matchmaker.scheduler.submit.macros import INITIAL_DIRECTORY

SCHEDULER, JAVA, LOCAL, VM = 7, 10, 12, 13  # the values of JobUniverse that only a trial accepts

_UNIVERSES: Final = {
    "vanilla": VANILLA,
    "parallel": PARALLEL,
    "mpi": PARALLEL,
    "grid": GRID,
    "docker": VANILLA,
    "container": VANILLA,
    "scheduler": SCHEDULER,
    "java": JAVA,
    "local": LOCAL,
    "vm": VM,
}


def universe_name(commands: Commands) -> str:
    name = commands.text("universe") or commands.submitter.knob("DEFAULT_UNIVERSE") or "vanilla"
    return name.lower()


def universe_of(commands: Commands) -> int:
    name = universe_name(commands)
    if name in _UNIVERSES:
        return _UNIVERSES[name]
    if name in map(str, _UNIVERSES.values()):
        return int(name)
    raise commands.error("universe", f"= {name} is no universe; most jobs want vanilla")


def universe_attrs(commands: Commands) -> JobAttrs:
    universe, count_command = universe_of(commands), commands.spelling("machine_count", "node_count")
    count = commands.integer(count_command, minimum=1) if universe == PARALLEL else None
    if universe != PARALLEL and commands.text(count_command):
        commands.warn(count_command, "does nothing without universe = parallel", "needs another command")
    if universe == PARALLEL and count is None:
        raise commands.lack("universe", "= parallel needs a machine_count", wanted="machine_count")
    attrs: JobAttrs = {"JobUniverse": universe, "MinHosts": count or 1, "MaxHosts": count or 1}
    if universe == GRID:
        if (resource := commands.text("grid_resource")) is None:
            raise commands.lack("universe", "= grid needs a grid_resource", wanted="grid_resource")
        attrs["GridResource"] = resource
    if universe == VM:
        commands.doubt("universe", "= vm is not modelled: we do not know all that such a job requires")
    return attrs


def runs_in_a_cloud(commands: Commands) -> bool:
    """Whether the job is a virtual machine, whose `executable` is only a name."""
    kind = (commands.text("grid_resource") or "").lower().split()[:1] if commands.has("grid_resource") else []
    return kind in (["ec2"], ["gce"], ["azure"]) and universe_name(commands) in ("grid", str(GRID))


def _initial_directory(commands: Commands) -> str:
    """Return the absolute path. As in HTCondor, it ends in a slash if the command does."""
    name = commands.text(commands.spelling(*INITIAL_DIRECTORY))
    if name is None:
        return commands.submitter.directory
    path = os.path.normpath(Path(commands.submitter.directory, name)).rstrip("/")
    return f"{path}/" if name.endswith("/") else path


def job_path(commands: Commands, name: str) -> str:
    """Return the absolute path of a file that is named relative to the initial directory."""
    return name if name.startswith("/") else f"{_initial_directory(commands)}/{name}"


def directory_attrs(commands: Commands) -> JobAttrs:
    path = _initial_directory(commands)
    if not commands.files.is_folder(path):
        raise commands.error(commands.spelling(*INITIAL_DIRECTORY), f"names no directory: {path}")
    return {"Iwd": path}


def _executable(commands: Commands) -> tuple[str, bool]:
    """Return the job's `Cmd`, and whether it is transferred. If not, its name stays as it was written."""
    if commands.text("shell"):
        return "/bin/sh", False
    name, wish = commands.text("executable"), commands.text("transfer_executable") or "true"
    if name is None:
        if commands.text("docker_image") or commands.text("container_image"):
            return "", False  # the image has its own
        refusal = InputError("there is no `executable` for this queue statement", *commands.origin)
        raise MissingCommand.of("executable", refusal)
    if wish[0] in "fF" or runs_in_a_cloud(commands):
        return name, False
    if wish.lower() in ("no", "0"):
        commands.warn("transfer_executable", f"= {wish} counts as true, as in HTCondor; write false")
    return str(Path(commands.submitter.directory, name)), True


def executable_attrs(commands: Commands) -> JobAttrs:
    path, is_transferred = _executable(commands)
    only_warns = _only_warns_of_files(commands)
    if is_transferred and (fault := commands.files.fault_of_executable(path)):
        if not only_warns:
            raise commands.error("executable", fault)
        commands.warn("executable", fault)
    kib = executable_kib(commands)
    attrs: JobAttrs = {"Cmd": path, "ExecutableSize": kib, "ImageSize": kib}
    return attrs if is_transferred else attrs | {"TransferExecutable": False}


def executable_kib(commands: Commands) -> int:
    files = commands.files
    if files.executable_kib is None:
        name, _ = _executable(commands)
        files.executable_kib = files.size_kib(job_path(commands, name), if_blind=1) if name else 0
    return files.executable_kib


def _only_warns_of_files(commands: Commands) -> bool:
    return (commands.text("skip_filechecks") or "").lower() == "warn"


def skips_file_checks(commands: Commands) -> bool:
    """Whether `skip_filechecks` spares the inputs and outputs. It never spares the executable."""
    return not _only_warns_of_files(commands) and commands.boolean("skip_filechecks")


def argument_attrs(commands: Commands) -> JobAttrs:
    """The new syntax goes into `Arguments`, and the old one into `Args`."""
    name = commands.spelling("arguments", "args")
    text = commands.text(name)
    if text is None:
        return {"Arguments": ""}
    try:
        if is_new_syntax(text):
            return {"Arguments": join_new_arguments(split_new_arguments(strip_double_quotes(text)))}
        return {"Args": " ".join(split_old_arguments(unescape_old_arguments(text)))}
    except ValueError as problem:
        raise commands.error(name, f"cannot be read: {problem}") from None


def environment_attrs(commands: Commands) -> JobAttrs:
    name = commands.spelling("environment", "env")
    text = commands.text(name) or ""
    try:
        own = (
            parse_new_environment(strip_double_quotes(text))
            if is_new_syntax(text)
            else parse_old_environment(text)
        )
    except ValueError as problem:
        raise commands.error(name, f"cannot be read: {problem}") from None
    variables = sorted((_inherited_variables(commands) | own).items())
    return {"Environment": join_new_arguments(f"{name}={value}" for name, value in variables)}


def _inherited_variables(commands: Commands) -> dict[str, str]:
    """Return what `getenv` asks for. It is true, or a list of patterns, in which `!` leaves names out."""
    # A trial copies nothing: this machine's variables are not the access point's, and may hold secrets.
    patterns = re.findall(r"[^\s,;]+", (commands.text("getenv") or "false").lower(), re.ASCII)
    if patterns in (["false"], ["no"], ["0"]) or commands.submitter.is_trial:
        return {}
    if commands.submitter.environment is None:
        raise commands.error("getenv", "is not allowed in a submission from another machine")
    excluded = [pattern[1:] for pattern in patterns if pattern[0] == "!"]
    wanted = ["*" if p in ("true", "yes", "1") else p for p in patterns if p[0] != "!"] or ["*"]

    def matches(name: str, choices: list[str]) -> bool:
        return any(fnmatch.fnmatchcase(name.lower(), choice) for choice in choices)

    variables = commands.submitter.environment.items()
    return {name: value for name, value in variables if matches(name, wanted) and not matches(name, excluded)}


def event_log_attrs(commands: Commands) -> JobAttrs:
    if (name := commands.text("log")) is None:
        return {}
    path = str(Path(_initial_directory(commands), name))
    if not commands.files.can_write(path):
        raise commands.error("log", f"cannot be written: {path}")
    return {"UserLog": path}


def signal_attrs(commands: Commands) -> JobAttrs:
    is_vanilla, text = universe_of(commands) == VANILLA, commands.text("kill_sig")
    if text is None:
        return {} if is_vanilla else {"KillSig": "SIGTERM"}
    try:
        if is_digits(text):
            return {"KillSig": signal.Signals(int(text)).name}
        return {"KillSig": signal.Signals["SIG" + text.upper().removeprefix("SIG")].name}
    except (KeyError, ValueError):
        raise commands.error("kill_sig", f"names no signal: {text}") from None
