"""The states of a slot, and the table of the changes between them."""

from __future__ import annotations

import enum


class SlotState(enum.Enum):
    """A slot's `State` together with its `Activity`."""

    OWNER = "Owner", "Idle"
    UNCLAIMED = "Unclaimed", "Idle"
    CLAIMED_IDLE = "Claimed", "Idle"
    BUSY = "Claimed", "Busy"
    SUSPENDED = "Claimed", "Suspended"
    RETIRING = "Claimed", "Retiring"
    VACATING = "Preempting", "Vacating"
    KILLING = "Preempting", "Killing"
    DRAINING = "Drained", "Retiring"  # it waits for the other slots of its machine
    DRAINED = "Drained", "Idle"

    def __init__(self, state: str, activity: str) -> None:
        self.state = state
        self.activity = activity

    __hash__ = object.__hash__  # Enum's own is written in Python, and is slow


class SlotTrigger(enum.Enum):
    """What can change a slot's state."""

    OWNER_CAME = enum.auto()
    OWNER_LEFT = enum.auto()
    CLAIM = enum.auto()
    ACTIVATE = enum.auto()
    SUSPEND = enum.auto()
    CONTINUE = enum.auto()
    RETIRE = enum.auto()
    VACATE = enum.auto()
    KILL = enum.auto()
    TASK_ENDED = enum.auto()
    RELEASE = enum.auto()
    DRAIN = enum.auto()
    DRAIN_COMPLETED = enum.auto()
    DRAIN_STOPPED = enum.auto()

    __hash__ = object.__hash__


OWNER, UNCLAIMED, CLAIMED_IDLE, BUSY, SUSPENDED, RETIRING, VACATING, KILLING, DRAINING, DRAINED = SlotState

DRAINED_STATES = (DRAINING, DRAINED)
UNCLAIMED_STATES = (OWNER, UNCLAIMED, *DRAINED_STATES)
WORKING_STATES = (BUSY, SUSPENDED, RETIRING)
PREEMPTING_STATES = (VACATING, KILLING)

_ENDS_OF_WORK = {
    SlotTrigger.VACATE: VACATING,
    SlotTrigger.KILL: KILLING,
    SlotTrigger.TASK_ENDED: CLAIMED_IDLE,
}

# A claim is released only from Claimed/Idle, so a slot is never offered while a process of its job lives.
TRANSITIONS: dict[SlotState, dict[SlotTrigger, SlotState]] = {
    OWNER: {SlotTrigger.OWNER_LEFT: UNCLAIMED, SlotTrigger.CLAIM: CLAIMED_IDLE, SlotTrigger.DRAIN: DRAINING},
    UNCLAIMED: {SlotTrigger.OWNER_CAME: OWNER, SlotTrigger.CLAIM: CLAIMED_IDLE, SlotTrigger.DRAIN: DRAINING},
    CLAIMED_IDLE: {SlotTrigger.ACTIVATE: BUSY, SlotTrigger.RELEASE: UNCLAIMED},
    BUSY: {SlotTrigger.SUSPEND: SUSPENDED, SlotTrigger.RETIRE: RETIRING, **_ENDS_OF_WORK},
    SUSPENDED: {SlotTrigger.CONTINUE: BUSY, SlotTrigger.RETIRE: RETIRING, **_ENDS_OF_WORK},
    RETIRING: {SlotTrigger.SUSPEND: SUSPENDED, SlotTrigger.CONTINUE: BUSY, **_ENDS_OF_WORK},
    VACATING: {SlotTrigger.KILL: KILLING, SlotTrigger.TASK_ENDED: CLAIMED_IDLE},
    KILLING: {SlotTrigger.TASK_ENDED: CLAIMED_IDLE},
    DRAINING: {
        SlotTrigger.CLAIM: CLAIMED_IDLE,
        SlotTrigger.DRAIN_COMPLETED: DRAINED,
        SlotTrigger.DRAIN_STOPPED: UNCLAIMED,
    },
    DRAINED: {SlotTrigger.DRAIN_STOPPED: UNCLAIMED},
}
