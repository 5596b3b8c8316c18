"""Slots that have long been claimed and run nothing, with the timeout that should have freed each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Final

import numpy as np

from classad._support import format_duration
from classad.columnar import compile
from classad.interpreter import evaluate
from classad.model import Attributes, Environment, Ref
from classad.syntax import parse
from matchmaker.explain.causes import Diagnosis
from matchmaker.explain.queue.summary import IdleCapacity
from matchmaker.explain.startd_policy import startd_setting
from matchmaker.machine import evaluate_amount, own_amount
from matchmaker.snapshot import Snapshot

_IS_CLAIMED_IDLE: Final = 'State == "Claimed" && Activity == "Idle" && PartitionableSlot =!= true'
_IDLE_TIME: Final = parse("time() - (EnteredCurrentActivity ?: EnteredCurrentState)")
_DEDICATED: Final = "dedicatedscheduler@"
_LONG: Final = 600  # seconds; between two jobs a claim is idle for a few


def idle_claims(diagnosis: Diagnosis) -> Iterator[IdleCapacity]:
    snapshot, environment = diagnosis.snapshot, diagnosis.trace.survey.environment
    found: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
    for row in np.flatnonzero(compile(_IS_CLAIMED_IDLE).evaluate(snapshot.slots).true).tolist():
        slot = snapshot.slots.row(row)
        seconds = evaluate_amount(_IDLE_TIME, slot, None, environment) or 0
        if timeout := _missed_timeout(snapshot, slot, seconds, environment):
            found[timeout].append(
                (seconds, own_amount(slot, "Cpus", environment), diagnosis.trace.slots.names[row])
            )
    for timeout, slots in found.items():
        times, cores, names = zip(*sorted(slots, reverse=True), strict=True)
        reason = (
            f"Claimed/Idle for {'up to ' if len(slots) > 1 else ''}{format_duration(times[0])}; {timeout}"
        )
        yield IdleCapacity("claimed idle", "cores", sum(cores), reason, list(names))


def _missed_timeout(
    snapshot: Snapshot, slot: Attributes, seconds: float, environment: Environment
) -> str | None:
    """Say what should have ended a claim that has been idle for so long; None if that is not yet too long."""
    user = str(evaluate(Ref("RemoteUser"), slot, None, environment))
    if user.lower().startswith(_DEDICATED):
        config = snapshot.schedd_configs.get(user[len(_DEDICATED) :], snapshot.config)
        if timeout := config.for_subsystem("SCHEDD").integer("UNUSED_CLAIM_TIMEOUT"):
            missed = f"UNUSED_CLAIM_TIMEOUT = {timeout} should have freed a parallel job's claim"
            return missed if seconds > timeout else None
        return (
            "with UNUSED_CLAIM_TIMEOUT = 0 a parallel job's claim is kept for good"
            if seconds > _LONG
            else None
        )
    if seconds <= _LONG:
        return None
    worklife = startd_setting("CLAIM_WORKLIFE", slot, snapshot)
    return (
        "a schedd releases an unused claim at once, or after the last job's keep_claim_idle. "
        f"CLAIM_WORKLIFE{f' = {worklife}' if worklife else ''} ends only a claim that has run a job, and "
        "UNUSED_CLAIM_TIMEOUT only a parallel job's; condor_vacate ends any"
    )
