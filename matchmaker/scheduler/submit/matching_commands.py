"""The submit commands that matching, accounting and a job's own policy read.

Each `*_attrs` function reads a few commands that belong together, and returns the attributes that they make.
"""

from __future__ import annotations

import math
import re
from typing import Final, NamedTuple

from classad.model import names_in
from classad.syntax import unparse
from matchmaker.scheduler.model import GRID, PARALLEL, VANILLA, Entry, HoldCode, Status, as_tree
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.execution_commands import LOCAL, SCHEDULER, universe_of
from matchmaker.scheduler.submit.unsupported import FIRST_REQUEST_ONLY

MAX_SIZE: Final = 2**62
MIN_LEASE_SECONDS: Final = 20
_DEFAULT_LEASE_SECONDS: Final = 2400
_DEFAULT_MAX_RETRIES: Final = 2

_UNITS: Final = {"B": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_SIZE: Final = re.compile(r"(?P<number>\d{1,15}(?:\.\d{0,15})?)\s*(?P<unit>[KMGT]i?B?|B)?", re.IGNORECASE)
_CUDA_RUNTIME: Final = re.compile(r"(\d{1,9})(?:\.(\d{1,2}))?")
# condor_submit takes these for slips of the pen, and makes no request of them.
_NO_REQUEST: Final = re.compile(r"request_(.?|_.*|cpu|gpu|gpus?_memory)")
_CONCURRENCY_LIMIT: Final = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)?(:[\d.]+)?")


class _Resource(NamedTuple):
    """A resource that a job may request. `unit` is a key of `_UNITS` for a size, and empty for a count."""

    name: str
    unit: str = ""


class _GpuBound(NamedTuple):
    """A command that bounds a property of the GPUs, with the attribute that holds the bound."""

    command: str
    attribute: str
    gpu_property: str
    comparison: str
    unit: str = ""


_STANDARD_RESOURCES: Final = {
    "cpus": _Resource("Cpus"),
    "memory": _Resource("Memory", "M"),
    "disk": _Resource("Disk", "K"),
    "gpus": _Resource("GPUs"),
}
_GPU_BOUNDS: Final = (
    _GpuBound("gpus_minimum_capability", "GPUsMinCapability", "Capability", ">="),
    _GpuBound("gpus_maximum_capability", "GPUsMaxCapability", "Capability", "<="),
    _GpuBound("gpus_minimum_memory", "GPUsMinMemory", "GlobalMemoryMb", ">=", "M"),
)
_GPU_RUNTIME: Final = _GpuBound("gpus_minimum_runtime", "GPUsMinRuntime", "MaxSupportedVersion", ">=")

_COPIED_EXPRESSIONS: Final = {
    "periodic_hold": "PeriodicHold",
    "periodic_hold_reason": "PeriodicHoldReason",
    "periodic_hold_subcode": "PeriodicHoldSubCode",
    "periodic_release": "PeriodicRelease",
    "periodic_remove": "PeriodicRemove",
    "periodic_vacate": "PeriodicVacate",
    "on_exit_hold": "OnExitHold",
    "on_exit_hold_reason": "OnExitHoldReason",
    "on_exit_hold_subcode": "OnExitHoldSubCode",
    "job_max_vacate_time": "JobMaxVacateTime",
    "max_job_retirement_time": "MaxJobRetirementTime",
    "kill_sig_timeout": "KillSigTimeout",
    "allowed_job_duration": "AllowedJobDuration",
    "allowed_execute_duration": "AllowedExecuteDuration",
    "keep_claim_idle": "KeepClaimIdle",
    "batch_runtime": "BatchRuntime",
}
_EXPRESSION_COMMANDS: Final = {
    **_COPIED_EXPRESSIONS,
    # Each of those may also be written as its attribute is.
    **{attribute.lower(): attribute for attribute in _COPIED_EXPRESSIONS.values()},
    "leave_in_queue": "LeaveJobInQueue",
}
_STRING_COMMANDS: Final = {
    "batch_name": "JobBatchName",
    "description": "JobDescription",
    "batch_queue": "BatchQueue",
    "batch_project": "BatchProject",
}


def request_attrs(commands: Commands) -> JobAttrs:
    """Read `request_<resource>` for the standard resources and any other, and what is asked of the GPUs."""
    resources, is_trial = dict(_STANDARD_RESOURCES), commands.submitter.is_trial
    for key, name in commands.names().items():
        if key.startswith("request_") and not (is_trial and _NO_REQUEST.fullmatch(key)):
            resources.setdefault(key.removeprefix("request_"), _Resource(name[len("request_") :]))
    attrs: JobAttrs = {}
    has_defaults = universe_of(commands) != GRID
    for key, resource in resources.items():
        command = commands.spelling(f"request_{key}", f"request{key}")
        text = commands.text(command)
        if text is None and has_defaults:
            text = commands.submitter.knob(f"JOB_DEFAULT_REQUEST{key}")
        if is_trial and text and "," in text and _SIZE.fullmatch(first := text.partition(",")[0].strip()):
            commands.warn(command, FIRST_REQUEST_ONLY)
            text = first
        if text and text.lower() != "undefined":
            attrs[f"Request{resource.name}"] = amount(commands, command, text, resource.unit)
    if text := commands.text("image_size"):
        attrs["ImageSize"] = amount(commands, "image_size", text, "K")
    return attrs | _gpu_attrs(commands, has_gpus="RequestGPUs" in attrs)


def _gpu_attrs(commands: Commands, *, has_gpus: bool) -> JobAttrs:
    """A bound adds a clause to `require_gpus`, unless that already mentions the property."""
    attrs: JobAttrs = {}
    own = commands.entry("require_gpus")
    clauses = [] if own is None else [_operand(own, of="&&")]
    for bound in (*_GPU_BOUNDS, _GPU_RUNTIME) if commands.submitter.is_trial else _GPU_BOUNDS:
        if text := commands.text(bound.command):
            text = _runtime_number(text) if bound is _GPU_RUNTIME else text
            attrs[bound.attribute] = amount(commands, bound.command, text, bound.unit)
            if own is None or bound.gpu_property.lower() not in names_in(as_tree(own)):
                clauses.append(f"{bound.gpu_property} {bound.comparison} {bound.attribute}")
    if clauses and has_gpus:
        attrs["RequireGPUs"] = commands.parse("require_gpus", " && ".join(clauses))
    return attrs


def _runtime_number(text: str) -> str:
    """Write a version such as `12.1` as a GPU advertises it, 12010. Anything else stays as it is."""
    version = _CUDA_RUNTIME.fullmatch(text)
    if version is None or (version[2] is None and int(text) > 1000):
        return text
    return str(int(version[1]) * 1000 + int(version[2] or 0) * 10)


def amount(commands: Commands, command: str, text: str, unit: str) -> Entry:
    """Return a size such as `1.5GB` in `unit`s, rounded up. Anything else is an expression."""
    if unit and (size := _SIZE.fullmatch(text)):
        scale = _UNITS[(size["unit"] or unit)[0].upper()]
        return min(MAX_SIZE, math.ceil(float(size["number"]) * scale / _UNITS[unit]))
    return commands.parse(command, text)


def _operand(entry: Entry, of: str) -> str:
    """Write an operand of `&&` or `||`, in parentheses if it holds an operator that binds less tightly."""
    text = unparse(as_tree(entry), old=True)
    return f"({text})" if " ? " in text or (of == "&&" and "||" in text) else text


def simple_attrs(commands: Commands) -> JobAttrs:
    """Read the commands that each stand alone, most of which are copied to an attribute as they are."""
    attrs: JobAttrs = {}
    for command, attribute in _EXPRESSION_COMMANDS.items():
        if (entry := commands.entry(command)) is not None:
            attrs[attribute] = entry
    for command, attribute in _STRING_COMMANDS.items():
        if text := commands.text(command):
            attrs[attribute] = text.strip('"')
    attrs["JobPrio"] = commands.integer(commands.spelling("priority", "prio")) or 0
    if (text := commands.trial_text("job_lease_duration")) and not text.isdecimal():
        attrs["JobLeaseDuration"] = commands.parse("job_lease_duration", text)
    elif lease := commands.integer("job_lease_duration", minimum=0):
        attrs["JobLeaseDuration"] = max(MIN_LEASE_SECONDS, lease)
    elif lease is None and universe_of(commands) not in (GRID, SCHEDULER, LOCAL):
        attrs["JobLeaseDuration"] = _DEFAULT_LEASE_SECONDS
    if commands.boolean("hold"):
        attrs["JobStatus"] = int(Status.HELD)
        attrs["HoldReason"] = "submitted on hold at user's request"
        attrs["HoldReasonCode"] = int(HoldCode.SubmittedOnHold)
    if (commands.text("notification") or "never").lower() != "never" and not commands.submitter.is_trial:
        raise commands.error("notification", "is not supported: no mail is sent")
    return attrs


def rank_attrs(commands: Commands) -> JobAttrs:
    def knob(name: str) -> str:
        for_vanilla = commands.submitter.trial_knob(f"{name}_VANILLA")
        if for_vanilla and universe_of(commands) == VANILLA:
            return for_vanilla
        return commands.submitter.knob(name)

    own, appended = commands.text("rank") or knob("DEFAULT_RANK"), knob("APPEND_RANK")
    text = f"({own}) + ({appended})" if own and appended else own or appended
    return {"Rank": commands.parse("rank", text) if text else 0.0}


def retry_attrs(commands: Commands) -> JobAttrs:
    """Combine `max_retries`, `success_exit_code`, `retry_until` and `on_exit_remove` into `OnExitRemove`."""
    max_retries, success = commands.integer("max_retries", minimum=0), commands.integer("success_exit_code")
    until, own = commands.entry("retry_until"), commands.entry("on_exit_remove")
    if max_retries is None and success is None and until is None:
        return {} if own is None else {"OnExitRemove": own}
    attrs: JobAttrs = {"JobMaxRetries": _DEFAULT_MAX_RETRIES if max_retries is None else max_retries}
    if success is not None:
        attrs["JobSuccessExitCode"] = success
    clauses = [
        "NumJobCompletions > JobMaxRetries",
        f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}",
    ]
    if until is not None:
        clauses.append(f"ExitCode =?= {until}" if type(until) is int else _operand(until, of="||"))
    if own is not None:
        clauses.append(_operand(own, of="||"))
    return attrs | {"OnExitRemove": commands.parse("retry_until", " || ".join(clauses))}


def accounting_attrs(commands: Commands) -> JobAttrs:
    group, user = commands.text("accounting_group"), commands.text("accounting_group_user")
    attrs: JobAttrs = {}
    if commands.boolean("nice_user") and group is None:
        group = "nice-user"
        if commands.text("max_job_retirement_time") is None:
            attrs["MaxJobRetirementTime"] = 0
    for command, name in (("accounting_group", group), ("accounting_group_user", user)):
        if name is not None and re.search(r"[\s\"]", name):
            raise commands.error(command, "may hold no blank and no quote")
    if group is not None or user is not None:
        user = user or commands.submitter.owner
        attrs |= {"AcctGroupUser": user, "AccountingGroup": f"{group}.{user}" if group else user}
    return attrs if group is None else attrs | {"AcctGroup": group}


def concurrency_limit_attrs(commands: Commands) -> JobAttrs:
    listed, computed = commands.text("concurrency_limits"), commands.entry("concurrency_limits_expr")
    if (listed or computed) and not commands.submitter.is_trial and universe_of(commands) in (PARALLEL, GRID):
        raise commands.error("concurrency_limits", "is supported in the vanilla universe only")
    if listed is None:
        return {} if computed is None else {"ConcurrencyLimits": computed}
    limits = sorted(re.findall(r"[^\s,]+", listed.lower()))
    if computed is not None or not all(map(_CONCURRENCY_LIMIT.fullmatch, limits)):
        raise commands.error(
            "concurrency_limits", "must be a list such as `license, db:2`, with no _expr beside it"
        )
    return {"ConcurrencyLimits": ",".join(limits)}


def custom_attrs(command: str, commands: Commands) -> JobAttrs:
    """Read one `MY.Attr` command. An empty value is `undefined`."""
    attribute = commands.definitions[command].name[len("MY.") :]
    return {attribute: commands.parse(command, commands.text(command) or "undefined")}
