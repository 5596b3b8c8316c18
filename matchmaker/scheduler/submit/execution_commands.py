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
from matchmaker.scheduler.model import (
    GRID,
    GRID_RESOURCES,
    PARALLEL,
    VANILLA,
    is_new_syntax,
    join_new_arguments,
    parse_new_environment,
    parse_old_environment,
    resource_named,
    split_new_arguments,
    split_old_arguments,
    strip_double_quotes,
    unescape_old_arguments,
)
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.macros import INITIAL_DIRECTORY

SCHEDULER, JAVA, LOCAL, VM = 7, 10, 12, 13  # the values of JobUniverse that only a trial has

_UNIVERSES: Final = {"vanilla": VANILLA, "parallel": PARALLEL, "grid": GRID}
_TRIAL_UNIVERSES: Final = _UNIVERSES | {
    "docker": VANILLA,
    "container": VANILLA,
    "scheduler": SCHEDULER,
    "java": JAVA,
    "local": LOCAL,
    "vm": VM,
}


def universe_name(commands: Commands) -> str:
    name = commands.text("universe") or commands.submitter.trial_knob("DEFAULT_UNIVERSE") or "vanilla"
    return name.lower()


def universe_of(commands: Commands) -> int:
    name, is_trial = universe_name(commands), commands.submitter.is_trial
    universes = _TRIAL_UNIVERSES if is_trial else _UNIVERSES
    if name in universes:
        return universes[name]
    if is_trial and name in map(str, universes.values()):
        return int(name)
    raise commands.error("universe", f"= {name} is not supported; there are {', '.join(universes)}")


def universe_attrs(commands: Commands) -> JobAttrs:
    universe, count_command = universe_of(commands), commands.spelling("machine_count", "node_count")
    is_trial = commands.submitter.is_trial
    count = commands.integer(count_command, minimum=1)
    if is_trial and universe != PARALLEL and count is not None:
        commands.warn(count_command, "does nothing without universe = parallel")
        count = None
    if (universe == PARALLEL) != (count is not None):
        raise commands.error(
            count_command, "and universe = parallel go together; for cores on one machine, use request_cpus"
        )
    attrs: JobAttrs = {"JobUniverse": universe, "MinHosts": count or 1, "MaxHosts": count or 1}
    if universe == GRID:
        resource = commands.text("grid_resource") or ""
        if is_trial and not resource:
            raise commands.error("universe", "= grid needs a grid_resource")
        if not is_trial and resource_named(resource) is None:
            raise commands.error(
                "grid_resource", "must be " + " or ".join(f"`{name}`" for name in GRID_RESOURCES)
            )
        attrs["GridResource"] = resource
    if universe == VM:
        commands.warn("universe", "= vm is not modelled: we do not know all that such a job requires")
    return attrs


def _initial_directory(commands: Commands) -> str:
    """Return the absolute path. As in HTCondor, it ends in a slash if the command does."""
    name = commands.text(commands.spelling(*INITIAL_DIRECTORY))
    if name is None:
        return commands.submitter.directory
    path = os.path.normpath(Path(commands.submitter.directory, name)).rstrip("/")
    return f"{path}/" if name.endswith("/") else path


def directory_attrs(commands: Commands) -> JobAttrs:
    path = _initial_directory(commands)
    if commands.submitter.checks_files and not os.access(path + "/.", os.X_OK):
        raise commands.error(commands.spelling(*INITIAL_DIRECTORY), f"names no directory: {path}")
    return {"Iwd": path}


def executable_attrs(commands: Commands) -> JobAttrs:
    name = "/bin/sh" if commands.trial_text("shell") else commands.text("executable")
    if name is None:
        if commands.trial_text("docker_image") or commands.trial_text("container_image"):
            return {"Cmd": "", "ExecutableSize": 0, "ImageSize": 0, "DiskUsage": 0}  # the image has its own
        raise InputError("there is no `executable` for this queue statement", *commands.origin)
    path, kib = Path(commands.submitter.directory, name), 1
    if commands.boolean("transfer_executable", default=True) and commands.submitter.checks_files:
        if not os.access(path, os.F_OK) or path.is_dir():
            raise commands.error("executable", f"names no file: {path}")
        kib = (path.stat().st_size + 1023) // 1024
    return {"Cmd": str(path), "ExecutableSize": kib, "ImageSize": kib, "DiskUsage": max(1, kib)}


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
    patterns = re.findall(r"[^\s,;]+", (commands.text("getenv") or "false").lower())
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


def stream_attrs(attribute: str, synonyms: tuple[str, str], commands: Commands) -> JobAttrs:
    """Read the command for one of the three standard streams."""
    return {attribute: commands.text(commands.spelling(*synonyms)) or os.devnull}


def event_log_attrs(commands: Commands) -> JobAttrs:
    if (name := commands.text("log")) is None:
        return {}
    path = Path(_initial_directory(commands), name)
    if commands.submitter.checks_files and not _can_write(path):
        raise commands.error("log", f"cannot be written: {path}")
    return {"UserLog": str(path)}


def _can_write(path: Path) -> bool:
    return os.access(path if os.access(path, os.F_OK) else path.parent, os.W_OK)


def signal_attrs(commands: Commands) -> JobAttrs:
    is_vanilla, text = universe_of(commands) == VANILLA, commands.text("kill_sig")
    if text is None:
        return {} if is_vanilla else {"KillSig": "SIGTERM"}
    try:
        if text.isdecimal():
            return {"KillSig": signal.Signals(int(text)).name}
        return {"KillSig": signal.Signals["SIG" + text.upper().removeprefix("SIG")].name}
    except (KeyError, ValueError):
        raise commands.error("kill_sig", f"names no signal: {text}") from None
