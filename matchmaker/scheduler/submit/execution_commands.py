"""The submit commands that say what is run, where, and with which files."""

from __future__ import annotations

import fnmatch
import os
import re
import signal
from pathlib import Path

from classad import InputError
from matchmaker.config import platform_of
from matchmaker.scheduler.ad import Entry
from matchmaker.scheduler.jobs import GRID, PARALLEL, VANILLA
from matchmaker.scheduler.submit import unsupported as vocabulary
from matchmaker.scheduler.submit import quoting as words
from matchmaker.scheduler.submit.macros import Macros

Attributes = dict[str, Entry]
_UNIVERSES = {"vanilla": VANILLA, "parallel": PARALLEL, "grid": GRID}


def universe_of(macros: Macros) -> int:
    name = (macros.text("universe") or "vanilla").lower()
    if name not in _UNIVERSES:
        raise macros.error("universe", f"= {name} is not supported; there are {', '.join(_UNIVERSES)}")
    return _UNIVERSES[name]


def universe(macros: Macros) -> Attributes:
    number, nodes = universe_of(macros), macros.spelling("machine_count", "node_count")
    count = macros.integer(nodes, 1)
    if (number == PARALLEL) != (count is not None):
        raise macros.error(
            nodes, "and universe = parallel go together; for cores on one machine, use request_cpus"
        )
    found: Attributes = {"JobUniverse": number, "MinHosts": count or 1, "MaxHosts": count or 1}
    if number == GRID:
        from matchmaker.scheduler.grid import BACKENDS, resource_named

        if resource_named(resource := macros.text("grid_resource") or "") is None:
            raise macros.error("grid_resource", "must be " + " or ".join(f"`{name}`" for name in BACKENDS))
        found["GridResource"] = resource
    return found


def _initial_directory(macros: Macros) -> str:
    name = macros.text(macros.spelling("initialdir", "initial_dir", "iwd"))
    home = macros.submitter.directory
    return home if name is None else os.path.normpath(Path(home, name)).rstrip("/") + "/" * name.endswith("/")


def directory(macros: Macros) -> Attributes:
    path = _initial_directory(macros)
    if not macros.submitter.is_isolated and not os.access(path + "/.", os.X_OK):
        raise macros.error(macros.spelling("initialdir", "initial_dir", "iwd"), f"names no directory: {path}")
    return {"Iwd": path}


def executable(macros: Macros) -> Attributes:
    name = macros.text("executable")
    if name is None:
        raise InputError("there is no `executable` for this queue statement", *macros.place)
    path, kib = Path(macros.submitter.directory, name), 1
    if macros.boolean("transfer_executable", True) and not macros.submitter.is_isolated:
        if not os.access(path, os.F_OK) or path.is_dir():
            raise macros.error("executable", f"names no file: {path}")
        kib = -(-path.stat().st_size // 1024)
    return {"Cmd": str(path), "ExecutableSize": kib, "ImageSize": kib, "DiskUsage": max(1, kib)}


def arguments(macros: Macros) -> Attributes:
    name = macros.spelling("arguments", "args")
    text = macros.text(name)
    try:
        if text is None or words.is_new_syntax(text):
            return {"Arguments": words.join_new(words.split_new(words.unwrap(text))) if text else ""}
        return {"Args": " ".join(words.split_old(words.unescape_old(text)))}
    except ValueError as problem:
        raise macros.error(name, f"cannot be read: {problem}") from None


def environment(macros: Macros) -> Attributes:
    name = macros.spelling("environment", "env")
    text = macros.text(name) or ""
    try:
        own = (
            words.new_variables(words.unwrap(text))
            if words.is_new_syntax(text)
            else words.old_variables(text)
        )
    except ValueError as problem:
        raise macros.error(name, f"cannot be read: {problem}") from None
    variables = sorted((_inherited(macros) | own).items())
    return {"Environment": words.join_new(f"{name}={value}" for name, value in variables)}


def _inherited(macros: Macros) -> dict[str, str]:
    """`getenv` is true, or a list of patterns; one that starts with `!` leaves names out."""
    patterns = re.findall(r"[^\s,;]+", (macros.text("getenv") or "false").lower())
    if patterns in (["false"], ["no"], ["0"]):
        return {}
    if macros.submitter.environment is None:
        raise macros.error("getenv", "is not allowed in a submission from another machine")
    barred = [pattern[1:] for pattern in patterns if pattern[0] == "!"]
    wanted = ["*" if p in ("true", "yes", "1") else p for p in patterns if p[0] != "!"] or ["*"]

    def among(name: str, choices: list[str]) -> bool:
        return any(fnmatch.fnmatchcase(name.lower(), choice) for choice in choices)

    variables = macros.submitter.environment.items()
    return {name: value for name, value in variables if among(name, wanted) and not among(name, barred)}


def stream(attribute: str, spellings: tuple[str, str], macros: Macros) -> Attributes:
    return {attribute: macros.text(macros.spelling(*spellings)) or os.devnull}


def event_log(macros: Macros) -> Attributes:
    if (name := macros.text("log")) is None:
        return {}
    path = Path(_initial_directory(macros), name)
    if not macros.submitter.is_isolated and not os.access(
        path if os.access(path, os.F_OK) else path.parent, os.W_OK
    ):
        raise macros.error("log", f"cannot be written: {path}")
    return {"UserLog": str(path)}


def transfers(macros: Macros) -> Attributes:
    """Jobs run in their initial directory, so a list of files that lie there has nothing left to do."""
    mode = (macros.text("should_transfer_files") or "IF_NEEDED").upper()
    mode = {"TRUE": "YES", "FALSE": "NO"}.get(mode, mode)
    if mode not in ("YES", "NO", "IF_NEEDED"):
        raise macros.error("should_transfer_files", "must be YES, NO or IF_NEEDED")
    found: Attributes = {"ShouldTransferFiles": mode}
    if mode != "YES":
        found["FileSystemDomain"] = platform_of(macros.submitter.settings).filesystem_domain
    if mode != "NO":
        found["WhenToTransferOutput"] = (macros.text("when_to_transfer_output") or "ON_EXIT").upper()
    for command, attribute in (
        ("transfer_input_files", "TransferInput"),
        ("transfer_output_files", "TransferOutput"),
    ):
        entries = [
            entry.strip() for entry in (macros.text(command) or "").strip('"').split(",") if entry.strip()
        ]
        for entry in entries:
            if "/" in entry.removeprefix("./"):
                raise macros.error(command, vocabulary.in_place(entry))
        if entries:
            found[attribute] = ",".join(entries)
    return found


def signals(macros: Macros) -> Attributes:
    found: Attributes = {} if universe_of(macros) == VANILLA else {"KillSig": "SIGTERM"}
    if (text := macros.text("kill_sig")) is not None:
        try:
            known = (
                signal.Signals(int(text))
                if text.isdecimal()
                else signal.Signals["SIG" + text.upper().removeprefix("SIG")]
            )
        except (KeyError, ValueError):
            raise macros.error("kill_sig", f"names no signal: {text}") from None
        found["KillSig"] = known.name
    return found
