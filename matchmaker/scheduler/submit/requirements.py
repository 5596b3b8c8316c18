"""A job's `Requirements`: the user's own, and what HTCondor adds for each thing that they leave unsaid."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Final

from classad.model import names_in
from matchmaker.scheduler.model import GRID, Ad, Entry, as_tree
from matchmaker.scheduler.submit.commands import Commands

DECIDING_PREFIXES: Final = ("requ", "should", "jobuniverse")
"""The lower-case starts of the names of all the job's attributes that `requirements_of` reads."""

_OPSYS_NAMES: Final = {"opsys", "opsysandver", "opsysname", "opsyslongname", "opsysshortname", "opsyslegacy"}
_SHARES_FILES: Final = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_TRANSFERS_FILES: Final = "(TARGET.HasFileTransfer)"


def requirements_of(job: Ad, commands: Commands) -> Entry:
    """Return the `Requirements` of a job that has all its other attributes."""
    knob, own = commands.submitter.knob, commands.text("requirements")
    if own is not None:
        commands.parse("requirements", own)  # by itself, as `a) || (b` would parse once in parentheses
    appended = knob("APPEND_REQ_VANILLA") or knob("APPEND_REQUIREMENTS")
    clauses = [f"({text})" for text in (own, appended) if text]
    if job.integer("JobUniverse") != GRID:
        mentioned = names_in(as_tree(commands.parse("requirements", " && ".join(clauses) or "true")))
        platform = commands.submitter.platform
        if "arch" not in mentioned:
            clauses.append(f'(TARGET.Arch == "{platform.arch}")')
        if mentioned.isdisjoint(_OPSYS_NAMES):
            clauses.append(f'(TARGET.OpSys == "{platform.opsys}")')
        clauses += resource_clauses(job, mentioned)
        clauses += _file_clauses(job.text("ShouldTransferFiles"), mentioned)
    return commands.parse("requirements", " && ".join(clauses) or "true")


def resource_clauses(job: Ad, mentioned: Set[str]) -> Iterator[str]:
    """Yield a clause for each resource that the job requests, unless its own `Requirements` have `mentioned` it."""

    def may_exceed(key: str, amount: int) -> bool:
        entry = job.entry(key)
        return entry is not None and not (isinstance(entry, int | float) and entry <= amount)

    if may_exceed("requestdisk", 0):
        yield "(TARGET.Disk >= RequestDisk)"
    if "RequestDisk" not in job and "disk" not in mentioned:
        yield "(TARGET.Disk >= DiskUsage)"
    if may_exceed("requestmemory", 1):
        yield "(TARGET.Memory >= RequestMemory)"
    if "cpus" not in mentioned and may_exceed("requestcpus", 1):
        yield "(TARGET.Cpus >= RequestCpus)"
    covered = {"", "cpus", "memory", "disk", *mentioned}
    for key, (request, entry) in sorted(job.entries().items()):
        resource = request[len("Request") :]
        if not key.startswith("request") or resource.lower() in covered or not may_exceed(key, 0):
            continue
        if type(entry) is str:
            yield f"regexp({request}, TARGET.{resource})"
        elif f"Require{resource}" in job:
            yield f"(countMatches(MY.Require{resource}, TARGET.Available{resource}) >= {request})"
        else:
            yield f"(TARGET.{resource} >= {request})"


def _file_clauses(should_transfer: str, mentioned: Set[str]) -> list[str]:
    """Return the clause, if any, by which the slot must be able to reach the job's files."""
    if should_transfer == "NO":
        return [] if "filesystemdomain" in mentioned else [_SHARES_FILES]
    if "hasfiletransfer" in mentioned:
        return []
    if should_transfer == "YES" or "filesystemdomain" in mentioned:
        return [_TRANSFERS_FILES]
    return [f"({_SHARES_FILES} || {_TRANSFERS_FILES})"]
