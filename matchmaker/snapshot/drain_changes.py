"""A snapshot as it would be just after its machines were told to drain, or to stop draining."""

from __future__ import annotations

import dataclasses

import numpy as np

from classad.columnar import MISSING, compile
from classad.model import Literal
from matchmaker.machine import UNCLAIMED, DrainRequest
from matchmaker.snapshot.reopened_slots import reopened
from matchmaker.snapshot.snapshot import Snapshot


def with_drain(snapshot: Snapshot, request: DrainRequest) -> Snapshot:
    """Have every machine begin to drain. None may be draining already."""
    shown: dict[str, object] = {"Draining": True, "DrainReason": request.reason}
    shown |= {"Start": request.start} if request.start else {"Requirements": False}
    slots = snapshot.slots.with_changes(dict.fromkeys(range(len(snapshot.slots)), shown))
    return dataclasses.replace(snapshot, slots=slots)


def without_drains(snapshot: Snapshot) -> Snapshot:
    slots = reopened(snapshot).slots
    changes: dict[int, dict[str, object]] = {}
    for row in np.flatnonzero(compile("Draining").evaluate(slots).true).tolist():
        changes[row] = {"Draining": MISSING}
        if slots.row(row).get("state") == Literal("Drained"):
            changes[row] |= UNCLAIMED
    return dataclasses.replace(snapshot, slots=slots.with_changes(changes))
