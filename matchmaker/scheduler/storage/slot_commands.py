"""Users' commands on slots and machines. Only the daemon can change a slot, so they wait for it in the store."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from classad.syntax import parse, unparse
from matchmaker.machine import DrainRequest
from matchmaker.scheduler.storage.store import QueueStore, RecordKind

_DRAIN_ACTION = "drain"


class SlotAction(enum.Enum):
    """What a user can have done to a slot. The values are stored."""

    VACATE = "vacate"
    CLEAR_FAULT = "mend"


class SlotCommand(NamedTuple):
    """One command. `claim` is the id of the claim that the slot had when it was given, and `fast` is for a vacate."""

    action: SlotAction
    slot: str
    claim: str
    fast: bool = False


class DrainCommand(NamedTuple):
    """A command to drain a machine, or with no `request` to cancel its drain."""

    machine: str
    request: DrainRequest | None


def add_slot_command(store: QueueStore, command: SlotCommand | DrainCommand) -> None:
    key = f"{store.next_id(RecordKind.SLOT_COMMAND):012}"  # padded, so that keys sort as numbers do
    store.put(RecordKind.SLOT_COMMAND, key, _command_record(command))


def waiting_slot_commands(store: QueueStore) -> dict[str, SlotCommand | DrainCommand]:
    """Return the commands that the daemon has yet to see by their keys, the oldest first."""
    return {key: _command_from(record) for key, record in store.records(RecordKind.SLOT_COMMAND).items()}


def pop_slot_commands(store: QueueStore) -> list[SlotCommand | DrainCommand]:
    """Remove the waiting commands from the store, and return them, the oldest first."""
    commands = waiting_slot_commands(store)
    for key in commands:
        store.put(RecordKind.SLOT_COMMAND, key, None)
    return list(commands.values())


def drain_request_record(request: DrainRequest | None) -> dict[str, Any] | None:
    if request is None:
        return None
    return {
        "schedule": request.schedule,
        "reason": request.reason,
        "start": request.start and unparse(request.start),
        "resume": request.resume_on_completion,
    }


def drain_request_from(record: dict[str, Any] | None) -> DrainRequest | None:
    if record is None:
        return None
    start = record["start"] and parse(record["start"])
    return DrainRequest(record["schedule"], record["reason"], start, record["resume"])


def _command_record(command: SlotCommand | DrainCommand) -> dict[str, object]:
    if isinstance(command, DrainCommand):
        request = drain_request_record(command.request)
        return {"action": _DRAIN_ACTION, "machine": command.machine, "request": request}
    fast = {"fast": command.fast} if command.action is SlotAction.VACATE else {}
    return {"action": command.action.value, **fast, "slot": command.slot, "claim": command.claim}


def _command_from(record: dict[str, Any]) -> SlotCommand | DrainCommand:
    if record["action"] == _DRAIN_ACTION:
        return DrainCommand(record["machine"], drain_request_from(record["request"]))
    return SlotCommand(
        SlotAction(record["action"]), record["slot"], record["claim"], record.get("fast", False)
    )
