"""Turns the drains that a snapshot shows into requests that a simulated startd carries on with."""

from __future__ import annotations

import re
from typing import NamedTuple, Self

from classad.columnar import AdTable
from matchmaker.machine import DrainRequest
from matchmaker.scheduler import DEFRAG_REASONS, defrag_request
from matchmaker.snapshot import Drain, Snapshot, reopened


class InitialDrains(NamedTuple):
    """The drains that are under way by startd, and the slots with the requirements that they will have afterwards.

    A slot that is changing hands gets its own back too, since nothing in the simulation would bring them back.
    """

    requests: dict[str, DrainRequest]
    slots: AdTable
    notes: list[str]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        slots, drains, guessed = reopened(snapshot)
        requests = {name: _request(snapshot, drain) for name, drain in drains.items()}
        return cls(requests, slots, _notes(requests, len(guessed)))


def _request(snapshot: Snapshot, drain: Drain) -> DrainRequest:
    """No ad tells of the schedule, or of what follows the drain. Those of condor_defrag's are known from its config."""
    reason = "Defrag" if drain.reason is None else drain.reason  # it takes a drain with none for its own
    request = defrag_request(snapshot.config) if re.match(DEFRAG_REASONS, reason) else DrainRequest()
    return request._replace(reason=reason, start=drain.start)


def _notes(requests: dict[str, DrainRequest], guessed: int) -> list[str]:
    by_hand = sum(not request.resume_on_completion for request in requests.values())
    notes = []
    if by_defrag := len(requests) - by_hand:
        notes.append(
            f"Machines that condor_defrag is draining go on with it, and then take jobs again: {by_defrag:,}."
        )
    if by_hand:
        notes.append(
            f"Machines that someone else is draining go on with it gracefully, and then stay empty: {by_hand:,}. "
            "No ad says whether they were told to resume."
        )
    if guessed:
        notes.append(
            f"Draining or preempting machines whose usual START is not in the snapshot: {guessed:,}. Afterwards they "
            "get the commonest among the other slots, or with no other the config's."
        )
    return notes
