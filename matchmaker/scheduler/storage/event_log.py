"""The job event log, in the text format that HTCondor's own readers take."""

from __future__ import annotations

import enum
import fcntl
import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

Details: TypeAlias = Mapping[str, object]


class Kind(enum.IntEnum):
    """The events that we write, under HTCondor's numbers."""

    SUBMIT = 0
    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    ABORTED = 9
    SUSPENDED = 10
    UNSUSPENDED = 11
    HELD = 12
    RELEASED = 13
    GRID_RESOURCE_UP = 25
    GRID_RESOURCE_DOWN = 26
    GRID_SUBMIT = 27


class Entry(NamedTuple):
    """Something that happened to a job. Details that the log has no place for are left out."""

    kind: Kind
    cluster: int
    proc: int
    time: float
    details: Details


def format_event(event: Entry) -> str:
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.time))
    kind, details = event.kind, event.details
    if kind is Kind.TERMINATED and details.get("requeued"):
        kind = Kind.EVICTED  # a reader takes a terminated job to have left the queue
    body = "\n".join(_BODIES[kind](details))
    return f"{kind:03d} ({event.cluster:03d}.{event.proc:03d}.000) {stamp} {body}\n...\n"


def append_events(path: str | os.PathLike[str], events: Iterable[Entry]) -> None:
    """Add events to a log that other writers may share."""
    text = "".join(map(format_event, events))
    with open(path, "a", encoding="utf-8", errors="replace", opener=_open_at_once) as log:
        fcntl.lockf(log, fcntl.LOCK_EX)
        log.write(text)


def _open_at_once(path: str, flags: int) -> int:
    # A log that names a pipe with no reader must fail, not stall the queue.
    return os.open(path, flags | os.O_NONBLOCK, 0o666)


def _text(details: Details, name: str, default: str = "") -> str:
    # On one line, so that no reason can end its event and forge the next.
    return " ".join(str(details.get(name) or default).splitlines())


def _number(details: Details, name: str) -> int:
    value = details.get(name)
    return int(value) if isinstance(value, int | float) else 0


def _duration(seconds: int) -> str:
    return f"{seconds // 86400} {time.strftime('%H:%M:%S', time.gmtime(seconds))}"


def _usage(details: Details, *spans: str) -> list[str]:
    remote = _number(details, "user_cpu"), _number(details, "system_cpu")
    times = [
        f"\t\tUsr {_duration(user)}, Sys {_duration(system)}  -  {span} {side} Usage"
        for span in spans
        for side, (user, system) in (("Remote", remote), ("Local", (0, 0)))
    ]
    return times + [f"\t0  -  {span} Bytes {way} By Job" for span in spans for way in ("Sent", "Received")]


def _started(details: Details) -> list[str]:
    slot = _text(details, "slot")
    title = f"Job executing on host: {_text(details, 'host', slot or 'localhost')}"
    return [title, f"\tSlotName: {slot}"] if slot else [title]


def _how(details: Details) -> list[str]:
    if signal := _number(details, "signal"):
        return [f"\t(0) Abnormal termination (signal {signal})", "\t(0) No core file"]
    return [f"\t(1) Normal termination (return value {_number(details, 'exit_code')})"]


def _codes(details: Details) -> str:
    return f"Code {_number(details, 'code')} Subcode {_number(details, 'subcode')}"


def _reason(details: Details, label: str = "") -> list[str]:
    return [f"\t{label}{_text(details, 'reason')}"] if details.get("reason") else []


def _evicted(details: Details) -> list[str]:
    if details.get("requeued"):
        usage = _usage(details, "Run")
        return ["Job was evicted.", "\t(0) Job terminated and was requeued", *usage, *_how(details)]
    title = f"Job was evicted. {_codes(details)}" if details.get("code") else "Job was evicted."
    return [title, "\t(0) CPU times", *_usage(details, "Run"), *_reason(details, "Reason: ")]


def _resource(details: Details) -> str:
    return f"    GridResource: {_text(details, 'resource', 'UNKNOWN')}"


_BODIES: dict[Kind, Callable[[Details], list[str]]] = {
    Kind.SUBMIT: lambda d: [f"Job submitted from host: {_text(d, 'host', 'localhost')}"],
    Kind.EXECUTE: _started,
    Kind.EVICTED: _evicted,
    Kind.TERMINATED: lambda d: ["Job terminated.", *_how(d), *_usage(d, "Run", "Total")],
    Kind.ABORTED: lambda d: ["Job was aborted.", *_reason(d)],
    Kind.SUSPENDED: lambda d: [
        "Job was suspended.",
        f"\tNumber of processes actually suspended: {_number(d, 'processes')}",
    ],
    Kind.UNSUSPENDED: lambda d: ["Job was unsuspended."],
    Kind.HELD: lambda d: ["Job was held.", f"\t{_text(d, 'reason', 'Reason unspecified')}", f"\t{_codes(d)}"],
    Kind.RELEASED: lambda d: ["Job was released.", *_reason(d)],
    Kind.GRID_RESOURCE_UP: lambda d: ["Grid Resource Back Up", _resource(d)],
    Kind.GRID_RESOURCE_DOWN: lambda d: ["Detected Down Grid Resource", _resource(d)],
    Kind.GRID_SUBMIT: lambda d: [
        "Job submitted to grid resource",
        _resource(d),
        f"    GridJobId: {_text(d, 'job_id', 'UNKNOWN')}",
    ],
}
