"""Cutting a dynamic slot from a partitionable one, and giving it back."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import lru_cache

from classad.ads import to_tree
from classad.model import Expr
from classad.syntax import parse_shared
from matchmaker.config import Config
from matchmaker.scheduler.ad import Ad
from matchmaker.scheduler.clock import PolicyEvaluator
from matchmaker.scheduler.slots import Slot

_ROUNDING = {
    "Cpus": "quantize(RequestCpus, {1})",
    "Memory": "quantize(RequestMemory, {128})",
    "Disk": "quantize(RequestDisk, {1024})",
}
_CHILD_TEXTS = ("Name", "State", "Activity", "RemoteUser", "RemoteOwner", "AccountingGroup")
_CHILD_NUMBERS = ("CurrentRank", "EnteredCurrentState", "RetirementTimeRemaining")


@lru_cache(maxsize=256)
def _resources(listed: str) -> tuple[str, ...]:
    names = {name.lower(): name for name in [*listed.replace(",", " ").split(), *_ROUNDING]}
    return tuple(name for key, name in names.items() if key != "swap")


def resources(slot: Ad) -> list[str]:
    return [name for name in _resources(slot.text("MachineResources", "GPUs")) if name in slot]


def whole(amount: float) -> float:
    return int(amount) if amount == int(amount) else amount


def accepts(probe: PolicyEvaluator, slot: Ad, job: Ad) -> bool:
    return probe.holds(slot.get("requirements"), slot, job)


def fits(probe: PolicyEvaluator, slot: Ad, job: Ad) -> bool:
    """The symmetric match."""
    return probe.holds(job.get("requirements"), job, slot) and accepts(probe, slot, job)


class Carver:
    def __init__(self, config: Config, probe: PolicyEvaluator) -> None:
        self._probe = probe
        self._must_round = config.boolean("MUST_MODIFY_REQUEST_EXPRS", False)
        self._rounding: dict[str, Expr] = {
            name: config.expression(f"MODIFY_REQUEST_EXPR_REQUEST{name.upper()}") or parse_shared(usual)
            for name, usual in _ROUNDING.items()
        }

    def size_for(self, offer: Ad, job: Ad) -> dict[str, float] | None:
        """The job's part of a partitionable slot: rounded up if that fits. None if nothing does."""
        names = resources(offer)
        for rounded in (True,) if self._must_round else (True, False):
            size = {name: self._amount(name, offer, job, rounded) for name in names}
            if all(0 <= amount <= offer.number(name) for name, amount in size.items()):
                return size
        return None

    def _amount(self, name: str, offer: Ad, job: Ad, rounded: bool) -> float:
        number, key = self._probe.number, name.lower()
        if (policy := offer.get("consumption" + key)) is not None:
            return whole(number(policy, offer, job) or 0)
        request = job.get("request" + key)
        if name not in _ROUNDING:
            return whole(max(0, number(request, job, offer) or 0))
        if request is None:
            return 1
        amount = number(self._rounding[name] if rounded else request, job, offer)
        return -1 if amount is None else max(1, int(amount))


def cut(source: Slot, size: Mapping[str, float], name: str | None = None) -> Slot:
    """A new dynamic slot, under the lowest number that is free. `attach` takes its resources."""
    stem, at, host = source.name.partition("@")
    if name is None:
        name = next(n for i in itertools.count(1) if (n := f"{stem}_{i}{at}{host}") not in source.children)
    slot = Slot(name, source.parent, source.base, source)
    slot.size = dict(size)
    slot.set(Name=name, DynamicSlot=True, SlotType="Dynamic")
    if (number := name.partition("@")[0].rpartition("_")[2]).isdecimal():
        slot.set(DSlotId=int(number))
    slot.delete("PartitionableSlot", "NumDynamicSlots")
    for resource, amount in size.items():
        slot.put(resource, amount)
        slot.put("TotalSlot" + resource, amount)
    return slot


def attach(source: Slot, slot: Slot) -> None:
    source.children[slot.name] = slot
    _adjust(source, slot, -1)


def detach(source: Slot, slot: Slot) -> None:
    del source.children[slot.name]
    _adjust(source, slot, 1)


def _adjust(source: Slot, slot: Slot, sign: int) -> None:
    for name, amount in slot.size.items():
        source.put(name, whole(source.number(name) + sign * amount))
    source.set(NumDynamicSlots=len(source.children))


def list_children(source: Slot, probe: PolicyEvaluator) -> None:
    """The `Child*` lists, from which the negotiator chooses dynamic slots to take back."""
    children = source.children.values()
    for name in (*_CHILD_TEXTS, *_CHILD_NUMBERS, *resources(source)):
        values = [probe.value(child.get(name.lower()), child) for child in children]
        source.put("Child" + name, to_tree(values))
