"""The ads that a real startd would publish on a machine that is only described."""

from __future__ import annotations

import time
from collections import Counter
from typing import Final, NamedTuple

from classad import InputError
from classad.columnar import AdTable
from classad.model import Environment, ListExpr, Literal, Record
from classad.syntax import unparse
from matchmaker.config import SLOT_ATTRIBUTES, Config
from matchmaker.machine import (
    STANDARD_RESOURCES,
    UNCLAIMED,
    Changes,
    Overlay,
    Settled,
    StartdConfigs,
    draining_estimates,
    first_ads,
    merged,
    own_amount,
    resource_names,
    rolled_up_attributes,
    usual_requirements,
)
from matchmaker.snapshot.machines.changes import MachineGroup
from matchmaker.snapshot.snapshot import Snapshot

_DISK_PER_CORE: Final = 100 << 20  # KiB; so much that it seldom decides anything
_PLATFORM: Final = """Arch OpSys OpSysAndVer OpSysLegacy OpSysLongName OpSysMajorVer OpSysName OpSysShortName OpSysVer
    CondorPlatform UidDomain""".split()
_ABILITIES: Final = """HasIOProxy HasJICLocalConfig HasJICLocalStdin HasJobDeferral HasPerFileEncryption HasReconnect
    HasTDP HasTransferInputRemaps""".split()
_NO_LOAD: Final = ("LoadAvg", "TotalLoadAvg", "CondorLoadAvg", "TotalCondorLoadAvg")
_UNTOUCHED_SECONDS: Final = 365 * 86400
_KNOB_OF_ATTRIBUTE: Final = {attribute.lower(): knob for knob, attribute in SLOT_ATTRIBUTES.items()}


class Prototype(NamedTuple):
    """The slots of the first machine of a group, on the host `host`, and its startd's config if that is known."""

    slots: list[Settled]
    host: str
    config: Config | None


def described(group: MachineGroup, snapshot: Snapshot, host: str) -> Prototype:
    """Return a machine that reads the pool's config and then its own. Its platform is the pool's commonest."""
    platform = _platform(snapshot)
    config = group.with_own_config(snapshot.config.with_values(_hardware(group, host), group.file))
    # The devices come last, or `use FEATURE : GPUs` would ask for them to be discovered.
    devices = {"MACHINE_RESOURCE_INVENTORY_GPUs": ""} | (
        {"MACHINE_RESOURCE_GPUs": _gpu_report(group)} if group.gpus else {}
    )
    config = with_policy(config.with_values(devices, group.file), group)
    startd = config.for_subsystem("STARTD")
    unset = {name: tree for name, tree in platform.items() if not _is_configured(name, startd)}
    try:
        ads = first_ads(config, 0, unset | _at_rest(group, startd, snapshot.now))
    except InputError as error:
        if error.line:
            raise
        raise group.error(error.cause) from None
    return Prototype(
        [merged(ad, _as_published(ad, startd), dict(group.attributes)) for ad in ads], host, config
    )


def with_policy(config: Config, group: MachineGroup) -> Config:
    """Return a startd's config with the knobs behind those of a group's attributes that are policy."""
    knobs = {
        knob: unparse(tree, old=True, exact=True)
        for name, tree in group.attributes
        if (knob := _KNOB_OF_ATTRIBUTE.get(name.lower()))
    }
    return config.with_values(knobs, group.file) if knobs else config


def _hardware(group: MachineGroup, host: str) -> dict[str, object]:
    """Return the knobs that stand in for what a startd would detect."""
    assert group.cpus is not None
    return {
        "FULL_HOSTNAME": host,
        "HOSTNAME": host.partition(".")[0],
        **dict.fromkeys(("NUM_CPUS", "DETECTED_CPUS", "DETECTED_CORES", "DETECTED_CPUS_LIMIT"), group.cpus),
        **dict.fromkeys(("MEMORY", "DETECTED_MEMORY"), group.memory),
        "RESERVED_MEMORY": 0,
        "DISK": group.disk or group.cpus * _DISK_PER_CORE,
        "MACHINE_RESOURCE_GPUs": 0,
    }


def _gpu_report(group: MachineGroup) -> str:
    """Return what `condor_gpu_discovery -nested` would print. Every machine has the same ids, as with `-by-index`."""
    devices = {f"{number:08x}": each for number, each in enumerate(group.gpus or ())}
    detected = ", ".join(f"GPU-{key}" for key in devices)
    ads = (
        f"GPU_{key} = {unparse(Record.of([*properties, ('id', Literal(f'GPU-{key}'))]), old=True, exact=True)}"
        for key, properties in devices.items()
    )
    return "\n".join([f'DetectedGPUs = "{detected}"', *ads])


def _platform(snapshot: Snapshot) -> Changes:
    slots = snapshot.slots
    platform: Changes = {"Arch": "X86_64", "OpSys": "LINUX", "UidDomain": snapshot.commonest_domain}
    if len(slots):
        kind_of_row, first_rows = slots.group_by(_PLATFORM)
        ((commonest, _),) = Counter(kind_of_row.tolist()).most_common(1)
        model = slots.row(int(first_rows[commonest]))
        platform |= {name: tree for name in _PLATFORM if (tree := model.get(name.lower())) is not None}
    return platform | _shared_files(slots)


def _shared_files(slots: AdTable) -> Changes:
    """Return the pool's commonest `FileSystemDomain`. One that is a machine's own name is shared with none."""
    pairs = zip(slots.column("FileSystemDomain").strings(), slots.column("Machine").strings(), strict=True)
    domains = Counter(domain for domain, machine in pairs if domain and domain != machine)
    return {"FileSystemDomain": domains.most_common(1)[0][0]} if domains else {}


def _is_configured(attribute: str, config: Config) -> bool:
    knob = {"UidDomain": "UID_DOMAIN", "FileSystemDomain": "FILESYSTEM_DOMAIN"}.get(attribute, attribute)
    return config.explicit(knob) is not None


def _at_rest(group: MachineGroup, config: Config, now: int) -> Changes:
    """Return what every slot of a startd says while nobody uses its machine."""
    clock = time.gmtime(now)
    return {
        **UNCLAIMED,
        **dict.fromkeys(("MyCurrentTime", "EnteredCurrentState", "EnteredCurrentActivity"), now),
        **draining_estimates((), now, empty_since=now),
        **dict.fromkeys(_NO_LOAD, 0.0),
        **dict.fromkeys(("KeyboardIdle", "ConsoleIdle"), _UNTOUCHED_SECONDS),
        **dict.fromkeys(_ABILITIES, True),
        "TargetType": "Job",
        "ClockDay": (clock.tm_wday + 1) % 7,
        "ClockMin": clock.tm_hour * 60 + clock.tm_min,
        "DetectedCpus": group.cpus,
        "DetectedMemory": group.memory,
        "MaxJobRetirementTime": config.expression_or_default("MAXJOBRETIREMENTTIME"),
        "MachineMaxVacateTime": config.expression_or_default("MACHINEMAXVACATETIME"),
    }


def _as_published(ad: Settled, config: Config) -> Changes:
    """Return what HTCondor's startd has otherwise than our scheduler's, which derives some of it as it runs."""
    slot = Overlay({}, ad | {"WithinResourceLimits": None})
    resources = resource_names(slot)
    changes: Changes = {
        "MachineResources": " ".join([*STANDARD_RESOURCES, "Swap", *resources[len(STANDARD_RESOURCES) :]]),
        **{name: float(own_amount(slot, name, Environment())) for name in ("TotalCpus", "TotalSlotDisk")},
        "WithinResourceLimits": None,
        **usual_requirements(slot, StartdConfigs(config).of_slot(slot)),
    }
    if "PartitionableSlot" in ad and (lists := rolled_up_attributes(resources, config)):
        changes |= {"PslotRollupInformation": True} | {f"Child{name}": ListExpr(()) for name in lists}
    return changes
