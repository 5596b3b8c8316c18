"""The submit commands that request resources, and the sizes such as `1.5GB` that they take.

Each `*_attrs` function reads a few commands that belong together, and returns the attributes that they make.
"""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from classad.model import names_in
from matchmaker.config import lacks_unit, size_in
from matchmaker.scheduler.model import GRID, Entry, as_tree
from matchmaker.scheduler.submit.commands import Commands, JobAttrs, operand
from matchmaker.scheduler.submit.execution_commands import universe_of

_CUDA_RUNTIME: Final = re.compile(r"(\d{1,9})(?:\.(\d{1,2}))?", re.ASCII)
# condor_submit takes these for slips of the pen, and makes no request of them.
_NO_REQUEST: Final = re.compile(r"request_(.?|_.*)")
_SLIPS: Final = {
    "request_cpu": "request_cpus",
    "request_gpu": "request_gpus",
    "request_gpu_memory": "gpus_minimum_memory",
    "request_gpus_memory": "gpus_minimum_memory",
}


class Resource(NamedTuple):
    """A resource that a job may request. `unit` is `K` or `M` for a size, and empty for a count."""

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
    "cpus": Resource("Cpus"),
    "memory": Resource("Memory", "M"),
    "disk": Resource("Disk", "K"),
    "gpus": Resource("GPUs"),
}
_GPU_BOUNDS: Final = (
    _GpuBound("gpus_minimum_capability", "GPUsMinCapability", "Capability", ">="),
    _GpuBound("gpus_maximum_capability", "GPUsMaxCapability", "Capability", "<="),
    _GpuBound("gpus_minimum_memory", "GPUsMinMemory", "GlobalMemoryMb", ">=", "M"),
    _GpuBound("gpus_minimum_runtime", "GPUsMinRuntime", "MaxSupportedVersion", ">="),
)


def requested_resources(commands: Commands) -> list[Resource]:
    """Return the standard resources, and any other for which there is a `request_<resource>`."""
    resources = dict(_STANDARD_RESOURCES)
    for key, name in commands.names().items():
        if key in _SLIPS:
            commands.macros.used.add(key)
            commands.warn(key, f"is no command, and is never used; did you mean {_SLIPS[key]}?")
        elif key.startswith("request_") and not _NO_REQUEST.fullmatch(key):
            resources.setdefault(key.removeprefix("request_"), Resource(name[len("request_") :]))
    return list(resources.values())


def request_text(commands: Commands, key: str) -> tuple[str, str | None]:
    """Return the command that requests a resource, and its value or else the config's default."""
    command = commands.spelling(f"request_{key}", f"request{key}")
    text = commands.text(command)
    if text is None and universe_of(commands) != GRID:
        text = commands.submitter.knob(f"JOB_DEFAULT_REQUEST{key}")
    return command, text if text and text.lower() != "undefined" else None


def request_attrs(resource: Resource, commands: Commands) -> JobAttrs:
    command, text = request_text(commands, resource.name.lower())
    if text is None:
        return {}
    # Any further sizes are for retries.
    if resource.unit and "," in text and size_in(resource.unit, first := text.partition(",")[0]) is not None:
        text = first
    return {f"Request{resource.name}": _amount(commands, command, text, resource.unit)}


def image_size_attrs(commands: Commands) -> JobAttrs:
    if (text := commands.text("image_size")) is None:
        return {}
    size = size_in("K", text)
    return {"ImageSize": commands.parse("image_size", text) if size is None else size}


def gpu_attrs(commands: Commands) -> JobAttrs:
    """A bound adds a clause to `require_gpus`, unless that already mentions the property."""
    given = list(filter(commands.text, ("require_gpus", *(bound.command for bound in _GPU_BOUNDS))))
    if not given or request_text(commands, "gpus")[1] is None:
        for command in given:
            commands.warn(command, "does nothing without request_gpus", "needs another command")
        return {}
    attrs: JobAttrs = {}
    own = commands.entry("require_gpus")
    clauses = [] if own is None else [operand(own, of="&&")]
    for bound in _GPU_BOUNDS:
        if text := commands.text(bound.command):
            text = _runtime_number(text) if bound.attribute == "GPUsMinRuntime" else text
            attrs[bound.attribute] = _amount(commands, bound.command, text, bound.unit)
            if own is None or bound.gpu_property.lower() not in names_in(as_tree(own)):
                clauses.append(f"{bound.gpu_property} {bound.comparison} {bound.attribute}")
    return attrs | {"RequireGPUs": commands.parse("require_gpus", " && ".join(clauses))}


def _runtime_number(text: str) -> str:
    """Write a version such as `12.1` as a GPU advertises it, 12010. Anything else stays as it is."""
    version = _CUDA_RUNTIME.fullmatch(text)
    if version is None or (version[2] is None and int(text) > 1000):
        return text
    return str(int(version[1]) * 1000 + int(version[2] or 0) * 10)


def check_unit(commands: Commands, command: str, size: str, unit: str) -> None:
    """Warn of a size that has no unit, or refuse it, if the config asks for that."""
    policy = commands.submitter.knob("SUBMIT_REQUEST_MISSING_UNITS")
    if policy and commands.has(command) and lacks_unit(size):
        cause = f"has a size with no unit, which means {unit}iB; write K, M, G or T after it"
        if policy.lower() == "error":
            raise commands.error(command, cause)
        commands.warn(command, cause)


def _amount(commands: Commands, command: str, text: str, unit: str) -> Entry:
    """Return a size in `unit`s. Anything else, and anything with no `unit`, is an expression."""
    if not unit or (size := size_in(unit, text)) is None:
        return commands.parse(command, text)
    if commands.submitter.is_trial and text.lower().endswith("ib"):
        raise commands.error(
            command, f"takes K, M, G or T for a unit, with or without B, and not {text[-3:]}"
        )
    check_unit(commands, command, text, unit)
    return size
