"""Divides this machine into the slots that a config describes, and makes their ads."""

from __future__ import annotations

import re
import shutil
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, TypeAlias

from classad.syntax import parse
from matchmaker.config import SLOT_ATTRIBUTES, Config, host_name, platform_of, uid_domain
from matchmaker.machine import STANDARD_RESOURCES
from matchmaker.scheduler.model import Ad, Entry, as_entry, dedicated_scheduler_name

MAX_SLOTS = 10_000

_SHARE = re.compile(
    r"""(?: (?P<resource>\w+) \s*=\s* )?
    (?: auto | (?P<number>\d{1,15} (?:\.\d{1,9})?) \s* (?: (?P<percent>%) | /\s* (?P<divisor>[1-9]\d{0,9}) )? )""",
    re.IGNORECASE | re.VERBOSE,
)
_SHARE_SEPARATOR = re.compile(r"[,\n]|\s+(?=\w+\s*=)")
_RESOURCE_BY_INITIAL = {"c": "Cpus", "m": "Memory", "r": "Memory", "d": "Disk"}
_SWAP_INITIALS = "sv"  # swap, or virtual memory, is accepted and not shared out

_Shares: TypeAlias = dict[str, int | None]
"""A slot's amount of each resource. None is `auto`: an equal part of what the other slots leave."""


class _SlotPlan(NamedTuple):
    """One slot to be made. Its `type_id` is the number in `SLOT_TYPE_<n>`, or 0 if it has no type."""

    type_id: int
    shares: _Shares
    partitionable: bool


def slot_ads(config: Config, scratch: Path) -> list[dict[str, Entry]]:
    """Return the ads of this machine's slots. `scratch` is a folder on the disk that they share."""
    config = config.for_subsystem("STARTD")
    totals = _machine_totals(config, scratch)
    plans = _slot_plans(config, totals)
    auto_amounts = _auto_amounts(config, plans, totals)
    ads = []
    for slot_id, plan in enumerate(plans, 1):
        ad = _standard_ad(config, slot_id, totals, partitionable=plan.partitionable)
        ad.set(SlotTypeID=plan.type_id, TotalSlots=len(plans))
        for name, share in plan.shares.items():
            amount = auto_amounts[name] if share is None else share
            ad.set(**{name: amount, f"TotalSlot{name}": amount, f"Total{name}": totals[name]})
        _add_configured_attributes(ad, config, (f"SLOT{slot_id}_", f"SLOT_TYPE_{plan.type_id}_", ""))
        ads.append(dict(ad.entries().values()))
    return ads


def _machine_totals(config: Config, scratch: Path) -> dict[str, int]:
    """Return how much the machine has of each resource."""
    # HTCondor's default for NUM_CPUS is made of facts that only its own daemons detect.
    configured_cpus = config.integer("NUM_CPUS") if config.explicit("NUM_CPUS") else 0
    totals = {
        "Cpus": configured_cpus or config.integer("DETECTED_CPUS", 1),
        "Memory": config.integer("MEMORY") - config.integer("RESERVED_MEMORY"),
        "Disk": config.integer("DISK", shutil.disk_usage(scratch).free >> 10),
    }
    for knob in config.explicit_names():
        name = knob.removeprefix("MACHINE_RESOURCE_")
        if name.startswith("INVENTORY_") and name != knob:
            raise config.error(knob, "is not supported: give MACHINE_RESOURCE_<name> a count")
        if name not in (knob, "NAMES") and (listed := config.strings(knob)):
            is_count = len(listed) == 1 and listed[0].isdecimal()
            totals["GPUs" if name == "GPUS" else name.title()] = int(listed[0]) if is_count else len(listed)
    return totals


def _slot_plans(config: Config, totals: dict[str, int]) -> list[_SlotPlan]:
    """Return a plan for each slot: by slot type, or else by `NUM_SLOTS`, or else one partitionable slot."""
    all_auto: _Shares = dict.fromkeys(totals)
    type_ids = sorted(
        int(found[1])
        for knob in config.explicit_names()
        if (found := re.fullmatch(r"NUM_SLOTS_TYPE_(\d{1,4})", knob))
    )
    plans: list[_SlotPlan] = []
    for type_id in type_ids:
        knob = f"SLOT_TYPE_{type_id}"
        count = config.integer(f"NUM_SLOTS_TYPE_{type_id}")
        partitionable = config.boolean(f"{knob}_PARTITIONABLE")
        takes_the_rest = partitionable and not config.explicit(knob)
        shares = all_auto if takes_the_rest else _parse_shares(config, knob, totals)
        plans += [_SlotPlan(type_id, shares, partitionable)] * min(count, MAX_SLOTS + 1)
    if not plans:
        plans = [_SlotPlan(0, all_auto, partitionable=False)] * min(
            config.integer("NUM_SLOTS"), MAX_SLOTS + 1
        )
    if len(plans) > MAX_SLOTS:
        raise config.error(_knob_to_blame(plans), f"makes more than {MAX_SLOTS:,} slots")
    return plans or [_SlotPlan(1, all_auto, partitionable=True)]


def _knob_to_blame(plans: list[_SlotPlan]) -> str:
    """Return the knob that asked for the last of the slots."""
    type_id = plans[-1].type_id
    return f"NUM_SLOTS_TYPE_{type_id}" if type_id else "NUM_SLOTS"


def _parse_shares(config: Config, knob: str, totals: dict[str, int]) -> _Shares:
    """Read a `SLOT_TYPE_<n>`, such as `cpus=2, memory=25%`, `1/4` or `auto`.

    An item that names no resource is a fraction of all those that are not named. Without one, a slot has one core.
    """
    shares: _Shares = {"Cpus": 1}
    fraction_of_others: Fraction | None = None
    for item in filter(None, map(str.strip, _SHARE_SEPARATOR.split(config.explicit(knob) or ""))):
        if (found := _SHARE.fullmatch(item)) is None:
            raise config.error(
                knob, f"has `{item}` where a count, a fraction, a percentage or auto should be"
            )
        divisor = 100 if found["percent"] else int(found["divisor"] or 1)
        amount = None if found["number"] is None else Fraction(found["number"]) / divisor
        word = found["resource"]
        if word is None:
            fraction_of_others = amount
            if shares.get("Cpus") == 1:
                del shares["Cpus"]
        elif (name := _resource_named(word.lower(), totals)) is not None:
            unit = totals[name] if found["percent"] or found["divisor"] else 1
            shares[name] = None if amount is None else int(amount * unit)
        elif word[0].lower() not in _SWAP_INITIALS:
            raise config.error(knob, f"names a resource that the machine lacks: {word}")
    return {
        name: shares.get(name, None if fraction_of_others is None else int(fraction_of_others * total))
        for name, total in totals.items()
    }


def _resource_named(word: str, totals: dict[str, int]) -> str | None:
    """Return the resource that a lower-case word means. A standard one is known by its first letter."""
    exact = next((name for name in totals if name.lower() == word), None)
    return exact or _RESOURCE_BY_INITIAL.get(word[0])


def _auto_amounts(config: Config, plans: list[_SlotPlan], totals: dict[str, int]) -> dict[str, int]:
    """Return what `auto` comes to for each resource, and refuse slots that the machine cannot supply."""
    auto_amounts = {}
    for name, total in totals.items():
        shares = [plan.shares[name] for plan in plans]
        left = total - sum(filter(None, shares))
        auto = auto_amounts[name] = left // max(1, shares.count(None))
        some_have_none = 0 in shares or (None in shares and auto < 1)
        if left < 0 or (name in STANDARD_RESOURCES and some_have_none):
            raise config.error(
                _knob_to_blame(plans), f"makes slots that cannot share the machine's {name} of {total}"
            )
    return auto_amounts


def _standard_ad(config: Config, slot_id: int, totals: dict[str, int], *, partitionable: bool) -> Ad:
    """Return a slot's ad without its resources, and with the policy that takes every job that fits."""
    host, platform = host_name(config), platform_of(config)
    fits = [f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}" for name in STANDARD_RESOURCES]
    fits += [f"(TARGET.Request{name} ?: 0) <= MY.{name}" for name in totals if name not in STANDARD_RESOURCES]
    ad = Ad(
        {
            "MyType": "Machine",
            "Name": f"slot{slot_id}@{host}",
            "Machine": host,
            "SlotID": slot_id,
            "Arch": platform.arch,
            "OpSys": platform.opsys,
            "FileSystemDomain": platform.filesystem_domain,
            "UidDomain": uid_domain(config),
            "HasFileTransfer": True,
            "MachineResources": " ".join(totals),
            "SlotType": "Partitionable" if partitionable else "Static",
            "DedicatedScheduler": dedicated_scheduler_name(host),
            "Start": True,
            "Rank": 0.0,
            "SlotWeight": parse("Cpus"),
            "WithinResourceLimits": parse(" && ".join(fits)),
            "Requirements": parse("START && WithinResourceLimits"),
        }
    )
    if partitionable:
        ad.set(PartitionableSlot=True, NumDynamicSlots=0)
    return ad


def _add_configured_attributes(ad: Ad, config: Config, prefixes: tuple[str, ...]) -> None:
    """Add the policy knobs and the `STARTD_ATTRS` that the config sets. The first prefix that has one wins."""
    lists = [prefix + knob for prefix in prefixes for knob in ("STARTD_ATTRS", "STARTD_EXPRS")]
    listed = {name: name for knob in lists if config.origin(knob) for name in config.strings(knob)}
    if config.origin("DedicatedScheduler") and "dedicatedscheduler" not in map(str.lower, listed):
        listed["DedicatedScheduler"] = "DedicatedScheduler"
    for knob, attribute in {**SLOT_ATTRIBUTES, **listed}.items():
        chosen = next((prefix + knob for prefix in prefixes if config.explicit(prefix + knob)), None)
        if chosen is not None and (tree := config.expression(chosen)) is not None:
            ad.put(attribute, as_entry(tree))
