"""The slots of a snapshot with the `Requirements` that they will have again after a drain or a change of hands."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad.columnar import AdTable, compile
from classad.interpreter import evaluate
from classad.model import Attributes, Expr, Literal, Ref
from matchmaker.machine import StartdConfigs, startd_name, usual_requirements
from matchmaker.snapshot.snapshot import Snapshot

_Size: TypeAlias = tuple[float, ...]  # a machine's cores and GPUs

_IS_UNAVAILABLE: Final = 'Draining =?= true || member(State, {"Matched", "Preempting", "Drained"})'
_FALSE: Final = Literal(False)


class Drain(NamedTuple):
    """What a machine's ads show of its drain. `start` is its `START` for the meantime."""

    reason: str | None
    start: Expr | None


class ReopenedSlots(NamedTuple):
    """The slots, and by startd the drains. For the startds in `guessed` the snapshot lacks the usual `START`."""

    slots: AdTable
    drains: dict[str, Drain]
    guessed: set[str]


def reopened(snapshot: Snapshot) -> ReopenedSlots:
    slots = snapshot.slots
    is_unavailable = compile(_IS_UNAVAILABLE).evaluate(slots).true
    if not is_unavailable.any():
        return ReopenedSlots(slots, {}, set())
    ads = {row: slots.row(row) for row in np.flatnonzero(is_unavailable).tolist()}
    startd_of = {row: startd_name(_text(ad, "Name") or "") for row, ad in ads.items()}
    draining: dict[str, list[Attributes]] = defaultdict(list)
    for row, ad in ads.items():
        if evaluate(Ref("Draining"), ad) is True:
            draining[startd_of[row]].append(ad)
    drains = {name: _drain(own) for name, own in draining.items()}

    # A START for the meantime can stay in the ad after the machine has closed, and is then mostly False.
    with_other_start = {
        name
        for name, own in draining.items()
        if drains[name].start or all(ad.get("start") == _FALSE for ad in own)
    }
    sizes, commonest = _commonest_starts(slots, is_unavailable)
    startds = snapshot.startds
    changes: dict[int, dict[str, Expr]] = defaultdict(dict)
    replaced = set()
    for row, ad in ads.items():
        startd, is_closed = startd_of[row], ad.get("requirements") == _FALSE
        if is_closed:
            changes[row] |= usual_requirements(ad, startds.of_slot(ad))
        if startd in with_other_start or (is_closed and ad.get("start") is None):
            changes[row]["Start"] = _usual_start(startds, startd, ad, commonest.get(sizes[row]))
            replaced.add(startd)
    return ReopenedSlots(slots.with_changes(changes), drains, replaced - startds.own.keys())


def _text(slot: Attributes, name: str) -> str | None:
    value = evaluate(Ref(name), slot)
    return value if isinstance(value, str) else None


def _drain(slots: list[Attributes]) -> Drain:
    """With no START for the meantime, every slot has `Requirements = false`."""
    start = next((slot.get("start") for slot in slots if slot.get("requirements") != _FALSE), None)
    return Drain(_text(slots[0], "DrainReason"), start)


def _commonest_starts(
    slots: AdTable, is_unavailable: NDArray[np.bool_]
) -> tuple[list[_Size], dict[_Size, Expr]]:
    """Return the size of each slot's machine, and for each size the commonest START of the available slots.

    Machines of another size are no guide: those with GPUs, say, mostly have a START of their own.
    """
    amounts = (
        np.nan_to_num(slots.column(name).finite_numbers()).tolist() for name in ("TotalCpus", "TotalGPUs")
    )
    sizes = list(zip(*amounts, strict=True))
    rows = np.flatnonzero(~is_unavailable)
    starts = Counter(zip(map(sizes.__getitem__, rows), slots.column("Start").take(rows).trees(), strict=True))
    return sizes, {size: start for (size, start), _ in reversed(starts.most_common()) if start}


def _usual_start(startds: StartdConfigs, startd: str, slot: Attributes, commonest: Expr | None) -> Expr:
    """Return the START of the startd's own config, or else that of like machines, or else that of the pool's."""
    if commonest is not None and startd not in startds.own:
        return commonest
    config = startds.of_slot(slot)
    return config.expression("START") or config.config.expression_or_default("START")
