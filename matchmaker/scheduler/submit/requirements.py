"""A job's `Requirements`: the user's own, and what HTCondor adds for each thing that they leave unsaid."""

from __future__ import annotations

from collections.abc import Iterator, Set
from contextlib import suppress
from typing import Final

from classad import InputError
from classad.model import UNDEFINED, names_in
from matchmaker.scheduler.model import GRID, VANILLA, Ad, Entry, as_tree
from matchmaker.scheduler.submit.commands import Commands
from matchmaker.scheduler.submit.container_commands import container_kind
from matchmaker.scheduler.submit.execution_commands import JAVA, LOCAL, SCHEDULER
from matchmaker.scheduler.submit.feature_clauses import (
    FEATURE_PREFIXES,
    container_clauses,
    sandbox_clauses,
    starter_clauses,
    transfer_clauses,
)

_DECIDING_PREFIXES: Final = ("requ", "should", "jobuniverse")
_OPSYS_NAMES: Final = {"opsys", "opsysandver", "opsysname", "opsyslongname", "opsysshortname", "opsyslegacy"}
_SHARES_FILES: Final = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_HAS_DISK: Final = "(TARGET.Disk >= RequestDisk)"
# From 25.12 a startd checks the disk itself, as it may count files that jobs have in common.
_HAS_DISK_OR_CHECKS_IT: Final = f'(versionGE(split(TARGET.CondorVersion)[1], "25.12.0") || {_HAS_DISK})'


def deciding_prefixes(shared: Ad) -> tuple[str, ...]:
    """Return the lower-case starts of the names of all that `requirements_of` reads in jobs that lie over `shared`."""
    requests = (as_tree(entry) for _, entry in _custom_requests(shared, mentioned=set()))
    return *_DECIDING_PREFIXES, *FEATURE_PREFIXES, *(name for tree in requests for name in names_in(tree))


def requirements_of(job: Ad, commands: Commands) -> Entry:
    """Return the `Requirements` of a job that has all its other attributes."""
    submitter, own = commands.submitter, _own_requirements(commands)
    universe = job.integer("JobUniverse")
    appended = submitter.knob("APPEND_REQ_VANILLA") if universe == VANILLA else ""
    texts = commands.text("requirements"), appended or submitter.knob("APPEND_REQUIREMENTS")
    clauses = [f"({text})" for text in texts if text]
    if universe != GRID:
        if own is not None:
            _check_own(own, commands)
        mentioned = names_in(as_tree(commands.parse("requirements", " && ".join(clauses) or "true")))
        clauses += _platform_clauses(job, mentioned, commands)
        clauses += resource_clauses(
            job,
            mentioned,
            # Our own jobs keep the plain clause, and so match in a what-if on slots with no CondorVersion.
            slot_checks_disk=submitter.is_trial and submitter.is_since(25, 12) and universe == VANILLA,
            only_gpus=not submitter.is_on("SUBMIT_GENERATE_CUSTOM_RESOURCE_REQUIREMENTS"),
        )
        clauses += sandbox_clauses(job, mentioned)
        if universe not in (SCHEDULER, LOCAL):
            clauses += _file_clauses(job, mentioned)
        clauses += starter_clauses(job, mentioned, asks_for_cuda=commands.has("cuda_version"))
    return commands.parse("requirements", " && ".join(clauses) or "true")


def _own_requirements(commands: Commands) -> Entry | None:
    """condor_submit parses them inside parentheses, so it takes even `a) || (b`. So does a trial."""
    try:
        return commands.entry("requirements")
    except InputError as refusal:
        if not commands.submitter.is_trial:
            raise
        with suppress(InputError):
            own = commands.parse("requirements", f"({commands.text('requirements')})")
            commands.warn(
                "requirements", "has a `)` that closes only the `(` that condor_submit puts before it"
            )
            return own
        raise refusal


def _check_own(own: Entry, commands: Commands) -> None:
    mentioned = names_in(as_tree(own))
    if "requirements" in mentioned:
        cause = "refers to itself; $(requirements) is its earlier value"
        if not commands.submitter.is_trial or commands.submitter.is_since(24, 12):  # 24.0 lets it pass
            raise commands.error("requirements", cause)
        commands.warn("requirements", cause)
    for resource in ("Disk", "Memory"):
        if resource.lower() in mentioned and commands.submitter.is_on("ENABLE_DEPRECATION_WARNINGS"):
            cause = (
                f"tests the slot's {resource}, which reserves none; set request_{resource.lower()} instead"
            )
            commands.warn("requirements", cause, "tests what is not requested")


def _platform_clauses(job: Ad, mentioned: Set[str], commands: Commands) -> Iterator[str]:
    if job.integer("JobUniverse") == JAVA:
        yield "TARGET.HasJava"
        return
    platform = commands.submitter.platform
    if "arch" not in mentioned:
        yield f'(TARGET.Arch == "{platform.arch}")'
    if kind := container_kind(commands):
        yield from container_clauses(job, kind)
    elif mentioned.isdisjoint(_OPSYS_NAMES):
        yield f'(TARGET.OpSys == "{platform.opsys}")'


def resource_clauses(
    job: Ad, mentioned: Set[str], *, slot_checks_disk: bool = False, only_gpus: bool = False
) -> Iterator[str]:
    """Yield a clause for each resource that the job requests, unless its own `Requirements` have `mentioned` it.

    With `only_gpus`, no other custom resource gets one.
    """

    def may_exceed(key: str, amount: int) -> bool:
        entry = job.entry(key)
        return entry is not None and not (isinstance(entry, int | float) and entry <= amount)

    if may_exceed("requestdisk", 0):
        yield _HAS_DISK_OR_CHECKS_IT if slot_checks_disk and "disk" not in mentioned else _HAS_DISK
    if "RequestDisk" not in job and "disk" not in mentioned:
        yield "(TARGET.Disk >= DiskUsage)"
    if may_exceed("requestmemory", 1):
        yield "(TARGET.Memory >= RequestMemory)"
    if "cpus" not in mentioned and may_exceed("requestcpus", 1):
        yield "(TARGET.Cpus >= RequestCpus)"
    for request, _ in _custom_requests(job, mentioned):
        resource = request[len("Request") :]
        if (only_gpus and resource.lower() != "gpus") or not _gets_clause(job, resource):
            continue
        if type(job[request]) is str:
            yield f"regexp({request}, TARGET.{resource})"
        elif f"Require{resource}" in job:
            yield f"(countMatches(MY.Require{resource}, TARGET.Available{resource}) >= {request})"
        else:
            yield f"(TARGET.{resource} >= {request})"


def _custom_requests(job: Ad, mentioned: Set[str]) -> list[tuple[str, Entry]]:
    """Return the name and entry of each request but those for cores, memory, disk and what is `mentioned`."""
    covered = {"", "cpus", "memory", "disk", *mentioned}
    requests = {key: item for key, item in job.entries().items() if key.startswith("request")}
    return [requests[key] for key in sorted(requests) if key[len("request") :] not in covered]


def _gets_clause(job: Ad, resource: str) -> bool:
    """Whether condor_submit adds a clause for a custom request. It goes by the value that this has with no slot."""
    if len(resource) < 2 or resource.startswith("_"):
        return False
    value = job[f"Request{resource}"]
    if type(value) is int or type(value) is float:
        return value > 0
    return value is UNDEFINED or (type(value) is str and value != "")


def _file_clauses(job: Ad, mentioned: Set[str]) -> list[str]:
    """Return the clause, if any, by which the slot must be able to reach the job's files."""
    should_transfer = job.text("ShouldTransferFiles")
    if should_transfer == "NO":
        return [] if "filesystemdomain" in mentioned else [_SHARES_FILES]
    if "hasfiletransfer" in mentioned or "hasjobtransferplugins" in mentioned:
        return []
    transfers = " && ".join(transfer_clauses(job, mentioned))
    if should_transfer == "YES" or "filesystemdomain" in mentioned:
        return [f"({transfers})"]
    return [f"({_SHARES_FILES} || ({transfers}))"]
