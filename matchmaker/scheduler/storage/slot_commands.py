"""Users' commands on slots. Only the daemon can change a slot, so they wait for it in the store."""

from __future__ import annotations

import enum
from typing import NamedTuple

from matchmaker.scheduler.storage.store import QueueStore, RecordKind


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


def add_slot_command(store: QueueStore, command: SlotCommand) -> None:
    record: dict[str, object] = {"action": command.action.value}
    if command.action is SlotAction.VACATE:
        record["fast"] = command.fast
    record |= {"slot": command.slot, "claim": command.claim}
    key = f"{store.next_id(RecordKind.SLOT_COMMAND):012}"  # padded, so that keys sort as numbers do
    store.put(RecordKind.SLOT_COMMAND, key, record)


def pop_slot_commands(store: QueueStore) -> list[SlotCommand]:
    """Remove the waiting commands from the store, and return them, the oldest first."""
    commands = []
    for key, record in store.records(RecordKind.SLOT_COMMAND).items():
        store.put(RecordKind.SLOT_COMMAND, key, None)
        action = SlotAction(record["action"])
        commands.append(SlotCommand(action, record["slot"], record["claim"], record.get("fast", False)))
    return commands
