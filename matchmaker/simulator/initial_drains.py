"""Works out from slots' ads which machines of a snapshot are draining, and on what terms."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Final, NamedTuple, Self

import numpy as np

from classad.columnar import AdTable, compile
from classad.model import Expr
from matchmaker.machine import DrainRequest, StartdConfigs, startd_name, usual_requirements
from matchmaker.scheduler import DEFRAG_REASONS, Ad, defrag_request
from matchmaker.snapshot import Snapshot

_IS_UNAVAILABLE: Final = 'Draining =?= true || member(State, {"Matched", "Preempting", "Drained"})'


class InitialDrains(NamedTuple):
    """The drains that are under way by startd, and the slots with the requirements that they will have afterwards.

    A slot that is changing hands gets its own back too, since nothing in the simulation would bring them back.
    """

    requests: dict[str, DrainRequest]
    slots: AdTable
    notes: list[str]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        slots = snapshot.slots
        is_unavailable = compile(_IS_UNAVAILABLE).evaluate(slots).true
        if not is_unavailable.any():
            return cls({}, slots, [])
        ads = {row: Ad(None, slots.row(row)) for row in np.flatnonzero(is_unavailable).tolist()}
        machines: dict[str, list[Ad]] = defaultdict(list)
        for ad in ads.values():
            if ad.value("Draining") is True:
                machines[startd_name(ad.text("Name"))].append(ad)
        requests = {name: _request(snapshot, own) for name, own in machines.items()}

        # A START for the meantime can stay in the ad after the machine has closed, and is then mostly False.
        with_other_start = {
            name
            for name, own in machines.items()
            if requests[name].start or all(ad.entry("start") is False for ad in own)
        }
        others = Counter(filter(None, slots.column("Start").take(np.flatnonzero(~is_unavailable)).trees()))
        commonest = max(others, key=others.__getitem__, default=None)
        startds = snapshot.startds
        changes: dict[int, dict[str, Expr]] = defaultdict(dict)
        guessed = set()
        for row, ad in ads.items():
            startd, is_closed = startd_name(ad.text("Name")), ad.entry("requirements") is False
            if is_closed:
                changes[row] |= usual_requirements(ad, startds.of_slot(ad))
            if startd in with_other_start or (is_closed and "Start" not in ad):
                changes[row]["Start"] = _usual_start(startds, startd, ad, commonest)
                guessed.add(startd)
        return cls(requests, slots.with_changes(changes), _notes(requests, len(guessed - startds.own.keys())))


def _request(snapshot: Snapshot, ads: list[Ad]) -> DrainRequest:
    """No ad tells of the schedule, or of what follows the drain. Those of condor_defrag's are known from its config."""
    reason = ads[0].text("DrainReason", "Defrag")  # condor_defrag takes a drain with none for its own
    # With no START for the meantime, every slot has Requirements = false.
    start = next((ad.get("start") for ad in ads if ad.entry("requirements") is not False), None)
    request = defrag_request(snapshot.config) if re.match(DEFRAG_REASONS, reason) else DrainRequest()
    return request._replace(reason=reason, start=start)


def _usual_start(startds: StartdConfigs, startd: str, slot: Ad, commonest: Expr | None) -> Expr:
    """Return the START of the startd's own config, or else that of the other slots, or else that of the pool's."""
    if commonest is not None and startd not in startds.own:
        return commonest
    config = startds.of_slot(slot)
    return config.expression("START") or config.config.expression_or_default("START")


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
