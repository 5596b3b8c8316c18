"""The job event log, in the text format that HTCondor's own readers take."""

from __future__ import annotations

import enum
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

_Details: TypeAlias = Mapping[str, object]


class EventNumber(enum.IntEnum):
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


class LogEntry(NamedTuple):
    """An event that is to be written to a log. Details that the format has no place for are left out."""

    kind: EventNumber
    cluster: int
    proc: int
    time: float
    details: _Details


def is_eviction(kind: EventNumber, details: _Details) -> bool:
    """Return whether an event is written as an eviction. A reader takes a terminated job to have left the queue."""
    return kind is EventNumber.EVICTED or (kind is EventNumber.TERMINATED and bool(details.get("requeued")))


def format_event(event: LogEntry) -> str:
    """Return an event's lines, with the `...` that ends it."""
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.time))
    kind = EventNumber.EVICTED if is_eviction(event.kind, event.details) else event.kind
    body = "\n".join(_BODIES[kind](event.details))
    return f"{kind:03d} ({event.cluster:03d}.{event.proc:03d}.000) {stamp} {body}\n...\n"


def _text(details: _Details, name: str, default: str = "") -> str:
    # On one line, so that no reason can end its event and forge the next.
    return " ".join(str(details.get(name) or default).splitlines())


def _number(details: _Details, name: str) -> int:
    value = details.get(name)
    return int(value) if isinstance(value, int | float) else 0


def _duration(seconds: int) -> str:
    return f"{seconds // 86400} {time.strftime('%H:%M:%S', time.gmtime(seconds))}"


def _usage_lines(details: _Details, *spans: str) -> list[str]:
    """Return the lines on CPU time and bytes moved, for each span: `Run`, `Total`, or both."""
    remote = _number(details, "user_cpu"), _number(details, "system_cpu")
    times = [
        f"\t\tUsr {_duration(user)}, Sys {_duration(system)}  -  {span} {side} Usage"
        for span in spans
        for side, (user, system) in (("Remote", remote), ("Local", (0, 0)))
    ]
    moved = [(way, _number(details, f"bytes_{way.lower()}")) for way in ("Sent", "Received")]
    return times + [f"\t{count}  -  {span} Bytes {way} By Job" for span in spans for way, count in moved]


def _address(details: _Details) -> str:
    """Return the host as a daemon's address, which is what readers parse. Nothing listens, so the port is 0."""
    return f"<127.0.0.1:0?alias={quote(_text(details, 'host', 'localhost'), safe='', errors='replace')}>"


def _execute_lines(details: _Details) -> list[str]:
    slot, title = _text(details, "slot"), f"Job executing on host: {_address(details)}"
    return [title, f"\tSlotName: {slot}"] if slot else [title]


def _exit_lines(details: _Details) -> list[str]:
    if signal := _number(details, "signal"):
        return [f"\t(0) Abnormal termination (signal {signal})", "\t(0) No core file"]
    return [f"\t(1) Normal termination (return value {_number(details, 'exit_code')})"]


def _codes(details: _Details) -> str:
    return f"Code {_number(details, 'code')} Subcode {_number(details, 'subcode')}"


def _reason_lines(details: _Details, label: str = "") -> list[str]:
    return [f"\t{label}{_text(details, 'reason')}"] if details.get("reason") else []


def _evicted_lines(details: _Details) -> list[str]:
    if details.get("requeued"):
        usage = _usage_lines(details, "Run")
        return ["Job was evicted.", "\t(0) Job terminated and was requeued", *usage, *_exit_lines(details)]
    title = f"Job was evicted. {_codes(details)}" if details.get("code") else "Job was evicted."
    return [title, "\t(0) CPU times", *_usage_lines(details, "Run"), *_reason_lines(details, "Reason: ")]


def _resource_line(details: _Details) -> str:
    return f"    GridResource: {_text(details, 'resource', 'UNKNOWN')}"


_BODIES: dict[EventNumber, Callable[[_Details], list[str]]] = {
    EventNumber.SUBMIT: lambda d: [f"Job submitted from host: {_address(d)}"],
    EventNumber.EXECUTE: _execute_lines,
    EventNumber.EVICTED: _evicted_lines,
    EventNumber.TERMINATED: lambda d: ["Job terminated.", *_exit_lines(d), *_usage_lines(d, "Run", "Total")],
    EventNumber.ABORTED: lambda d: ["Job was aborted.", *_reason_lines(d)],
    EventNumber.SUSPENDED: lambda d: [
        "Job was suspended.",
        f"\tNumber of processes actually suspended: {_number(d, 'processes')}",
    ],
    EventNumber.UNSUSPENDED: lambda d: ["Job was unsuspended."],
    EventNumber.HELD: lambda d: [
        "Job was held.",
        f"\t{_text(d, 'reason', 'Reason unspecified')}",
        f"\t{_codes(d)}",
    ],
    EventNumber.RELEASED: lambda d: ["Job was released.", *_reason_lines(d)],
    EventNumber.GRID_RESOURCE_UP: lambda d: ["Grid Resource Back Up", _resource_line(d)],
    EventNumber.GRID_RESOURCE_DOWN: lambda d: ["Detected Down Grid Resource", _resource_line(d)],
    EventNumber.GRID_SUBMIT: lambda d: [
        "Job submitted to grid resource",
        _resource_line(d),
        f"    GridJobId: {_text(d, 'job_id', 'UNKNOWN')}",
    ],
}
