"""This machine, divided into the slots that a config describes."""

from __future__ import annotations

import os
import re
import shutil
import socket
from fractions import Fraction
from pathlib import Path

from classad.syntax import parse
from matchmaker.config import Config
from matchmaker.machine import STANDARD_RESOURCES
from matchmaker.scheduler.model.ad import Ad, Entry, as_entry
from matchmaker.scheduler.schedd.queue import explicit, host_name, uid_domain
from matchmaker.scheduler.startd.slot_policy import KNOB_ATTRIBUTES
from matchmaker.scheduler.submit import platform_of

MAX_SLOTS = 10_000
_POLICY = {"START": "Start", "RANK": "Rank", "SLOT_WEIGHT": "SlotWeight", **KNOB_ATTRIBUTES}
_AMOUNT = re.compile(
    r"(?:(\w+)\s*=\s*)?(auto|(\d{1,15}(?:\.\d{1,9})?)\s*(?:(%)|/\s*([1-9]\d{0,9}))?)", re.IGNORECASE
)

Shares = dict[str, int | None]  # None: an equal part of what the other slots leave


def local_config(path: str | os.PathLike[str] | None = None) -> Config:
    """A config file, or none, read with the facts that HTCondor would detect on this machine."""
    cpus, host, platform = len(os.sched_getaffinity(0)), socket.gethostname(), platform_of(Config())
    facts = {
        **dict.fromkeys(("DETECTED_CPUS", "DETECTED_CORES", "DETECTED_CPUS_LIMIT"), cpus),
        "DETECTED_MEMORY": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20,
        "FULL_HOSTNAME": host,
        "HOSTNAME": host.partition(".")[0],
        "ARCH": platform.arch,
        "OPSYS": platform.opsys,
        "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS": False,  # they pace file transfers, and there are none
    }
    config = Config.parse("".join(f"{name} = {value}\n" for name, value in facts.items()), "<detected>")
    return config if path is None else config.with_file(path)


def _count(config: Config, knob: str, default: float = 0) -> int:
    count = int(config.number(knob, default) if explicit(config, knob) else default)
    if count < 0:
        raise config.error(knob, "cannot be negative")
    return count


def _totals(config: Config, scratch: Path) -> dict[str, int]:
    totals = {
        "Cpus": _count(config, "NUM_CPUS") or _count(config, "DETECTED_CPUS", 1),
        "Memory": _count(config, "MEMORY", _count(config, "DETECTED_MEMORY"))
        - _count(config, "RESERVED_MEMORY"),
        "Disk": _count(config, "DISK", shutil.disk_usage(scratch).free >> 10),
    }
    for knob in config.explicit_names():
        name = knob.removeprefix("MACHINE_RESOURCE_")
        if name.startswith("INVENTORY_") and name != knob:
            raise config.error(knob, "is not supported: give MACHINE_RESOURCE_<name> a count")
        if name not in (knob, "NAMES") and (listed := config.strings(knob)):
            counted = len(listed) == 1 and listed[0].isdecimal()
            totals["GPUs" if name == "GPUS" else name.title()] = int(listed[0]) if counted else len(listed)
    return totals


def _shares(config: Config, knob: str, totals: dict[str, int]) -> Shares:
    """`cpus=2, memory=25%`, `1/4` or `auto`."""
    shares: Shares = {"Cpus": 1}
    rest: Fraction | None = None
    for item in filter(None, map(str.strip, re.split(r"[,\n]|\s+(?=\w+\s*=)", explicit(config, knob) or ""))):
        if (found := _AMOUNT.fullmatch(item)) is None:
            raise config.error(
                knob, f"has `{item}` where a count, a fraction, a percentage or auto should be"
            )
        amount = None if found[3] is None else Fraction(found[3]) / (100 if found[4] else int(found[5] or 1))
        if found[1] is None:
            rest, shares = (
                amount,
                {name: share for name, share in shares.items() if (name, share) != ("Cpus", 1)},
            )
        elif (name := _resource(found[1].lower(), totals)) is not None:
            shares[name] = (
                None if amount is None else int(amount * (totals[name] if found[4] or found[5] else 1))
            )
        elif found[1][0].lower() not in "sv":  # swap is not shared out
            raise config.error(knob, f"names a resource that the machine lacks: {found[1]}")
    return {
        name: shares.get(name, None if rest is None else int(rest * total)) for name, total in totals.items()
    }


def _resource(word: str, totals: dict[str, int]) -> str | None:
    exact = next((name for name in totals if name.lower() == word), None)
    return exact or {"c": "Cpus", "m": "Memory", "r": "Memory", "d": "Disk"}.get(word[0])


def _layout(config: Config, totals: dict[str, int]) -> list[tuple[int, bool, Shares]]:
    """Each slot's type, whether it is partitionable, and its shares."""
    types = sorted(
        int(found[1])
        for knob in config.explicit_names()
        if (found := re.fullmatch(r"NUM_SLOTS_TYPE_(\d{1,4})", knob))
    )
    layout: list[tuple[int, bool, Shares]] = []
    for number in types:
        knob = f"SLOT_TYPE_{number}"
        count = _count(config, f"NUM_SLOTS_TYPE_{number}")
        partitionable = bool(_count(config, knob + "_PARTITIONABLE"))
        shares = (
            dict.fromkeys(totals)
            if partitionable and not explicit(config, knob)
            else _shares(config, knob, totals)
        )
        layout += [(number, partitionable, shares)] * min(count, MAX_SLOTS + 1)
    if not layout and (count := _count(config, "NUM_SLOTS")):
        return [(0, False, dict.fromkeys(totals))] * min(count, MAX_SLOTS + 1)
    return layout or [(1, True, dict.fromkeys(totals))]


def slot_ads(config: Config, scratch: Path) -> list[dict[str, Entry]]:
    """`scratch` is a folder on the disk that the slots share."""
    config = config.for_subsystem("STARTD")
    totals = _totals(config, scratch)
    layout = _layout(config, totals)
    knob = f"NUM_SLOTS_TYPE_{layout[-1][0]}" if layout[-1][0] else "NUM_SLOTS"
    if len(layout) > MAX_SLOTS:
        raise config.error(knob, f"makes more than {MAX_SLOTS:,} slots")
    equal = {}
    for name, total in totals.items():
        amounts = [shares[name] for _, _, shares in layout]
        left = total - sum(filter(None, amounts))
        equal[name] = left // max(1, amounts.count(None))
        if left < 0 or (
            name in STANDARD_RESOURCES and (0 in amounts or (None in amounts and equal[name] < 1))
        ):
            raise config.error(knob, f"makes slots that cannot share the machine's {name} of {total}")
    ads = []
    for number, (kind, partitionable, shares) in enumerate(layout, 1):
        ad = _identity(config, number, partitionable, totals)
        ad.set(SlotTypeID=kind, TotalSlots=len(layout))
        for name, share in shares.items():
            amount = equal[name] if share is None else share
            ad.set(**{name: amount, "TotalSlot" + name: amount, "Total" + name: totals[name]})
        _add_configured(ad, config, (f"SLOT{number}_", f"SLOT_TYPE_{kind}_", ""))
        ads.append(dict(ad.entries().values()))
    return ads


def _identity(config: Config, number: int, partitionable: bool, totals: dict[str, int]) -> Ad:
    host, platform = host_name(config), platform_of(config)
    within = [f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}" for name in STANDARD_RESOURCES]
    within += [
        f"(TARGET.Request{name} ?: 0) <= MY.{name}" for name in totals if name not in STANDARD_RESOURCES
    ]
    ad = Ad({"MyType": "Machine", "Name": f"slot{number}@{host}", "Machine": host, "SlotID": number})
    ad.set(Arch=platform.arch, OpSys=platform.opsys, FileSystemDomain=platform.filesystem_domain)
    ad.set(UidDomain=uid_domain(config), HasFileTransfer=True, MachineResources=" ".join(totals))
    ad.set(
        SlotType="Partitionable" if partitionable else "Static",
        DedicatedScheduler=f"DedicatedScheduler@{host}",
    )
    ad.set(Start=True, Rank=0.0, SlotWeight=parse("Cpus"), WithinResourceLimits=parse(" && ".join(within)))
    ad.set(Requirements=parse("START && WithinResourceLimits"))
    if partitionable:
        ad.set(PartitionableSlot=True, NumDynamicSlots=0)
    return ad


def _add_configured(ad: Ad, config: Config, prefixes: tuple[str, ...]) -> None:
    lists = [prefix + knob for prefix in prefixes for knob in ("STARTD_ATTRS", "STARTD_EXPRS")]
    listed = {name: name for knob in lists if config.origin(knob) for name in config.strings(knob)}
    if config.origin("DedicatedScheduler") and "dedicatedscheduler" not in map(str.lower, listed):
        listed["DedicatedScheduler"] = "DedicatedScheduler"
    for knob, attribute in (_POLICY | listed).items():
        chosen = next((prefix + knob for prefix in prefixes if explicit(config, prefix + knob)), None)
        if chosen is not None and (tree := config.expression(chosen)) is not None:
            ad.put(attribute, as_entry(tree))
