"""The submit commands that matching and policy read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial

from classad.model import Ref, Select
from classad.syntax import unparse, walk
from matchmaker.config import platform_of
from matchmaker.scheduler.ad import Ad, Entry, as_tree
from matchmaker.scheduler.jobs import GRID, PARALLEL, HoldCode
from matchmaker.scheduler.submit.macros import Macros
from matchmaker.scheduler.submit.execution_commands import Attributes, universe_of

_KIB, _MIB = 1024, 1024**2
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{0,15})?)\s*(?:([KMGT])i?B?|(B))?", re.IGNORECASE)
_STANDARD = {"cpus": ("Cpus", 0), "memory": ("Memory", _MIB), "disk": ("Disk", _KIB), "gpus": ("GPUs", 0)}
_USUAL = {"cpus": "1", "memory": "128", "disk": "MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024"}
_OPSYS_NAMES = {"opsys", "opsysandver", "opsysname", "opsyslongname", "opsysshortname", "opsyslegacy"}
_GPU_BOUNDS = (
    ("gpus_minimum_capability", "GPUsMinCapability", "Capability >="),
    ("gpus_maximum_capability", "GPUsMaxCapability", "Capability <="),
    ("gpus_minimum_memory", "GPUsMinMemory", "GlobalMemoryMb >="),
)
# Each is written in a submit file as it is here, or with underscores between its words.
_EXPRESSIONS = """PeriodicHold PeriodicHoldReason PeriodicHoldSubCode PeriodicRelease PeriodicRemove PeriodicVacate
    OnExitHold OnExitHoldReason OnExitHoldSubCode JobMaxVacateTime MaxJobRetirementTime KillSigTimeout
    AllowedJobDuration AllowedExecuteDuration KeepClaimIdle BatchRuntime""".split()
_COMMANDS = {re.sub(r"(?<!^)(?<!Sub)(?=[A-Z])", "_", name).lower(): name for name in _EXPRESSIONS}
_COMMANDS |= {name.lower(): name for name in _EXPRESSIONS} | {"leave_in_queue": "LeaveJobInQueue"}
_TEXTS = {
    "batch_name": "JobBatchName",
    "description": "JobDescription",
    "batch_queue": "BatchQueue",
    "batch_project": "BatchProject",
}


def _amount(macros: Macros, command: str, text: str, unit: int) -> Entry:
    """A size, with or without its unit and rounded up; or else an expression."""
    if unit and (size := _SIZE.fullmatch(text)):
        scale = 1 if size[3] else 1024 ** ("KMGT".index(size[2].upper()) + 1) if size[2] else unit
        return min(2**62, math.ceil(float(size[1]) * scale / unit))
    return macros.parsed(command, text)


def requests(macros: Macros) -> Attributes:
    written = {key: statement.name for key, statement in macros.defined.items()}
    names = {
        key[8:]: name[8:]
        for key, name in ({k: k for k in macros.of_job} | written).items()
        if key[:8] == "request_"
    }
    found: Attributes = {}
    is_local = universe_of(macros) != GRID
    for key in {**_STANDARD, **names}:
        name, unit = _STANDARD.get(key) or (names[key], 0)
        command = macros.spelling("request_" + key, "request" + key)
        usual = macros.submitter.knob(f"JOB_DEFAULT_REQUEST{key}", _USUAL.get(key, "")) if is_local else ""
        text = macros.text(command) or usual
        if text and text.lower() != "undefined":
            found["Request" + name] = _amount(macros, command, text, unit)
    if text := macros.text("image_size") or "":
        found["ImageSize"] = _amount(macros, "image_size", text, _KIB)
    clauses = [_operand(own)] if (own := macros.entry("require_gpus")) is not None else []
    for command, attribute, test in _GPU_BOUNDS:
        if text := macros.text(command) or "":
            found[attribute] = _amount(macros, command, text, _MIB if "memory" in command else 0)
            clauses += [f"{test} {attribute}"] * (test.split()[0].lower() not in _mentioned(own))
    if clauses and "RequestGPUs" in found:
        found["RequireGPUs"] = macros.parsed("require_gpus", " && ".join(clauses))
    return found


def _mentioned(entry: Entry | None) -> set[str]:
    nodes = walk(as_tree(entry)) if entry is not None else ()
    return {node.name.lower() for node in nodes if isinstance(node, Ref | Select)}


def _operand(entry: Entry, looser: tuple[str, ...] = ("||", " ? ")) -> str:
    """In parentheses if it holds an operator that binds less tightly than the one it will stand beside."""
    text = unparse(as_tree(entry), old=True)
    return f"({text})" if any(operator in text for operator in looser) else text


def plain(macros: Macros) -> Attributes:
    found: Attributes = {
        name: e for command, name in _COMMANDS.items() if (e := macros.entry(command)) is not None
    }
    found |= {name: text.strip('"') for command, name in _TEXTS.items() if (text := macros.text(command))}
    found["JobPrio"] = macros.integer(macros.spelling("priority", "prio")) or 0
    lease = macros.integer("job_lease_duration", 0)
    if lease or (lease is None and universe_of(macros) != GRID):
        found["JobLeaseDuration"] = 2400 if lease is None else max(20, lease)
    if macros.boolean("hold"):
        found |= {"JobStatus": 5, "HoldReason": "submitted on hold at user's request"}
        found["HoldReasonCode"] = int(HoldCode.SubmittedOnHold)
    if (macros.text("notification") or "never").lower() != "never":
        raise macros.error("notification", "is not supported: no mail is sent")
    return found


def rank(macros: Macros) -> Attributes:
    knob = macros.submitter.knob
    parts = [part for part in (macros.text("rank") or knob("DEFAULT_RANK"), knob("APPEND_RANK")) if part]
    return {
        "Rank": macros.parsed("rank", "({}) + ({})".format(*parts) if parts[1:] else parts[0])
        if parts
        else 0.0
    }


def retries(macros: Macros) -> Attributes:
    most, success = macros.integer("max_retries", 0), macros.integer("success_exit_code")
    until, own = macros.entry("retry_until"), macros.entry("on_exit_remove")
    if most is None and success is None and until is None:
        return {} if own is None else {"OnExitRemove": own}
    found: Attributes = {"JobMaxRetries": 2 if most is None else most}
    if success is not None:
        found["JobSuccessExitCode"] = success
    clauses = [
        "NumJobCompletions > JobMaxRetries",
        f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}",
    ]
    if until is not None:
        clauses.append(f"ExitCode =?= {until}" if type(until) is int else _operand(until, (" ? ",)))
    if own is not None:
        clauses.append(_operand(own, (" ? ",)))
    return found | {"OnExitRemove": macros.parsed("retry_until", " || ".join(clauses))}


def accounting(macros: Macros) -> Attributes:
    group, user = macros.text("accounting_group"), macros.text("accounting_group_user")
    found: Attributes = {}
    if macros.boolean("nice_user") and group is None:
        group = "nice-user"
        if macros.text("max_job_retirement_time") is None:
            found["MaxJobRetirementTime"] = 0
    for command, name in (("accounting_group", group), ("accounting_group_user", user)):
        if name is not None and re.search(r"[\s\"]", name):
            raise macros.error(command, "may hold no blank and no quote")
    if group is not None or user is not None:
        user = user or macros.submitter.owner
        found |= {"AcctGroupUser": user, "AccountingGroup": f"{group}.{user}" if group else user}
    return found if group is None else found | {"AcctGroup": group}


def limits(macros: Macros) -> Attributes:
    text, entry = macros.text("concurrency_limits"), macros.entry("concurrency_limits_expr")
    if (text or entry) and universe_of(macros) in (PARALLEL, GRID):
        raise macros.error("concurrency_limits", "is supported in the vanilla universe only")
    if text is None:
        return {} if entry is None else {"ConcurrencyLimits": entry}
    names = sorted(re.findall(r"[^\s,]+", text.lower()))
    if entry is not None or not all(
        re.fullmatch(r"[a-z_]\w*(\.[a-z_]\w*)?(:[\d.]+)?", name) for name in names
    ):
        raise macros.error(
            "concurrency_limits", "must be a list such as `license, db:2`, with no _expr beside it"
        )
    return {"ConcurrencyLimits": ",".join(names)}


def _custom(key: str, macros: Macros) -> Attributes:
    entry = macros.entry(key)
    return {macros.defined[key].name[3:]: macros.parsed(key, "undefined") if entry is None else entry}


def custom_attributes(macros: Macros) -> list[Callable[[Macros], Attributes]]:
    return [partial(_custom, key) for key in macros.defined if key.startswith("my.")]


def requirements(macros: Macros, job: Ad) -> Entry:
    """The user's own, and what HTCondor adds for each thing that they leave unsaid."""
    knob = macros.submitter.knob
    if (own := macros.text("requirements")) is not None:
        macros.parsed("requirements", own)
    appended = knob("APPEND_REQ_VANILLA") or knob("APPEND_REQUIREMENTS")
    clauses = [f"({text})" for text in (own, appended) if text]
    if job.integer("JobUniverse") != GRID:
        said = _mentioned(macros.parsed("requirements", " && ".join(clauses) or "true"))
        platform = platform_of(macros.submitter.settings)
        clauses += [f'(TARGET.Arch == "{platform.arch}")'] * ("arch" not in said)
        clauses += [f'(TARGET.OpSys == "{platform.opsys}")'] * said.isdisjoint(_OPSYS_NAMES)
        clauses += _resource_clauses(job, said) + _file_clauses(job.text("ShouldTransferFiles"), said)
    return macros.parsed("requirements", " && ".join(clauses) or "true")


def _resource_clauses(job: Ad, said: set[str]) -> list[str]:
    def exceeds(key: str, floor: int) -> bool:
        entry = job.entry(key)
        return entry is not None and not (isinstance(entry, int | float) and entry <= floor)

    clauses = ["(TARGET.Disk >= RequestDisk)"] * exceeds("requestdisk", 0)
    clauses += ["(TARGET.Disk >= DiskUsage)"] * ("RequestDisk" not in job and "disk" not in said)
    clauses += ["(TARGET.Memory >= RequestMemory)"] * exceeds("requestmemory", 1)
    clauses += ["(TARGET.Cpus >= RequestCpus)"] * ("cpus" not in said and exceeds("requestcpus", 1))
    for key, (spelled, entry) in sorted(job.entries().items()):
        name = spelled[7:]
        if key[:7] != "request" or not name or key[7:] in {*_USUAL, *said} or not exceeds(key, 0):
            continue
        if type(entry) is str:
            clauses.append(f"regexp({spelled}, TARGET.{name})")
        elif "Require" + name in job:
            clauses.append(f"(countMatches(MY.Require{name}, TARGET.Available{name}) >= {spelled})")
        else:
            clauses.append(f"(TARGET.{name} >= {spelled})")
    return clauses


def _file_clauses(mode: str, said: set[str]) -> list[str]:
    shared, sent = "(TARGET.FileSystemDomain == MY.FileSystemDomain)", "(TARGET.HasFileTransfer)"
    if mode == "YES":
        return [sent] * ("hasfiletransfer" not in said)
    if mode == "NO":
        return [shared] * ("filesystemdomain" not in said)
    either = sent if "filesystemdomain" in said else f"({shared} || {sent})"
    return [either] * ("hasfiletransfer" not in said)
