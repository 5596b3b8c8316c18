"""The attributes that HTCondor itself puts in job and slot ads, with their types, ranges and units.

Names are looked up in lower case.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

NOW: Final = 1_800_000_000
"""The time at which every witness is evaluated."""


@dataclass(frozen=True, slots=True)
class StandardAttribute:
    """What the analysis knows about one of HTCondor's own attributes."""

    name: str
    types: tuple[str, ...]
    """The ClassAd types that its value can have, such as `("integer", "real")`."""
    typical: Any = None
    """Its value in an ordinary ad, or None if an ordinary ad lacks it."""
    low: float = 0
    high: float = math.inf
    unit: str = ""
    choices: tuple[str, ...] = ()
    """All the strings that it can hold, if they are few."""
    claimed_only: bool = False
    """Whether a slot has it only while it is claimed."""


_PARSERS: Final[dict[str, Callable[[str], Any]]] = {"string": str, "boolean": lambda text: text == "true"}


def _declare(types: str, entries: str, typical: Any = None, **traits: Any) -> list[StandardAttribute]:
    """Declare attributes that share their types and traits. An entry is `Name` or `Name=typical value`."""
    parse_value = _PARSERS.get(types, int)
    return [
        StandardAttribute(name, tuple(types.split()), parse_value(text) if text else typical, **traits)
        for name, _, text in (entry.partition("=") for entry in entries.split())
    ]


def _by_name(*groups: list[StandardAttribute]) -> dict[str, StandardAttribute]:
    return {attribute.name.lower(): attribute for group in groups for attribute in group}


_NUMBER: Final = "integer real"
_TIMESTAMP: Final[dict[str, Any]] = {"unit": "timestamp", "high": 1 << 32}
_STATES: Final = ("Owner", "Unclaimed", "Matched", "Claimed", "Preempting", "Backfill", "Drained")
_ACTIVITIES: Final = ("Idle", "Busy", "Suspended", "Vacating", "Killing", "Benchmarking", "Retiring")

STANDARD_SLOT_ATTRS: Final = _by_name(
    _declare("string", "State=Claimed", choices=_STATES),
    _declare("string", "Activity=Busy", choices=_ACTIVITIES),
    _declare("string", "OpSys=LINUX", choices=("LINUX", "WINDOWS", "macOS", "OSX", "FREEBSD")),
    _declare("string", "SlotType=Static", choices=("Static", "Partitionable", "Dynamic")),
    _declare("string", "Name=slot1@node Machine=node Arch=X86_64 OpSysAndVer=AlmaLinux9 OpSysName=AlmaLinux"),
    _declare("string", "RemoteUser=ana@pool RemoteOwner=ana@pool JobState=Running", claimed_only=True),
    _declare("string", "ClientMachine JobId RemoteGroup RemoteNegotiatingGroup", claimed_only=True),
    _declare("string", "RemoteScheddName", claimed_only=True),
    _declare("integer", "SlotID=1 DSlotId Mips=20000 KFlops=1500000 TotalSlots=1 OpSysMajorVer=9"),
    _declare("integer", "NumDynamicSlots"),
    _declare("integer", "ClockMin=600", high=1439),
    _declare("integer", "ClockDay=2", high=6),
    _declare(_NUMBER, "Cpus=1 TotalCpus=8 TotalSlotCpus=1 DetectedCpus=8 GPUs=0 TotalGPUs=0"),
    _declare(_NUMBER, "LoadAvg=0 CondorLoadAvg=0 TotalLoadAvg=0 TotalCondorLoadAvg=0"),
    _declare(_NUMBER, "CurrentRank=0 SlotTypeID=1", low=-math.inf),
    _declare(
        "integer", "Memory=2048 TotalMemory=16384 TotalSlotMemory=2048 DetectedMemory=16384", unit="MiB"
    ),
    _declare(_NUMBER, "Disk TotalDisk TotalSlotDisk VirtualMemory", typical=10_000_000, unit="KiB"),
    _declare("integer", "KeyboardIdle=86400 ConsoleIdle=86400 TimeToLive=2147483647", unit="s", low=-1),
    _declare("integer", "TotalJobRunTime=14400 TotalClaimRunTime=14400", unit="s", claimed_only=True),
    _declare("integer", "TotalJobSuspendTime TotalClaimSuspendTime RetirementTimeRemaining=0", unit="s"),
    _declare("integer", "EnteredCurrentState EnteredCurrentActivity", typical=NOW - 14400, **_TIMESTAMP),
    _declare("integer", "DaemonStartTime", typical=NOW - 14400, **_TIMESTAMP),
    _declare("integer", "JobStart", typical=NOW - 14400, claimed_only=True, **_TIMESTAMP),
    _declare("boolean", "PartitionableSlot DynamicSlot Draining Offline BackfillSlot AcceptedWhileDraining"),
    _declare(_NUMBER, "RemoteUserPrio=1000", low=0.5, claimed_only=True),
    _declare(_NUMBER, "RemoteUserResourcesInUse=1 RemoteUserFloor", claimed_only=True),
    _declare(_NUMBER, "RemoteGroupQuota RemoteGroupResourcesInUse", claimed_only=True),
)
STANDARD_JOB_ATTRS: Final = _by_name(
    _declare("string", "Owner=ben User=ben@pool Cmd=work Iwd=/home GlobalJobId=submit#1.0#1"),
    _declare("string", "AcctGroup AcctGroupUser AccountingGroup HoldReason LastHoldReason"),
    _declare("string", "RemoteHost LastRemoteHost Args Arguments Out Err UserLog JobBatchName"),
    _declare("string", "SubmitterGroup SubmitterNegotiatingGroup"),
    _declare("integer", "JobStatus=1", low=1, high=7),
    _declare("integer", "JobUniverse=5", low=1, high=14),
    _declare("integer", "ClusterId=1 ProcId=0 NumJobStarts=0 NumShadowStarts=0 JobRunCount NumRestarts=0"),
    _declare("integer", "NumHolds NumSystemHolds=0 NumShadowExceptions HoldReasonCode LastHoldReasonCode"),
    _declare("integer", "DAGManJobId"),
    _declare("integer", "JobPrio=0 HoldReasonSubCode ExitCode ExitSignal ExitStatus=0", low=-math.inf),
    _declare(_NUMBER, "RequestCpus=1 RequestGPUs CpusUsage"),
    _declare(_NUMBER, "RequestMemory=1024 MemoryUsage=100 MemoryProvisioned", unit="MiB"),
    _declare(_NUMBER, "RequestDisk=1024 DiskProvisioned", unit="KiB"),
    _declare("integer", "ImageSize DiskUsage ExecutableSize ResidentSetSize", typical=1000, unit="KiB"),
    _declare("integer", "ImageSize_RAW DiskUsage_RAW ResidentSetSize_RAW ProportionalSetSizeKb", unit="KiB"),
    _declare(_NUMBER, "BytesSent BytesRecvd", unit="bytes"),
    _declare(_NUMBER, "RemoteWallClockTime RemoteUserCpu RemoteSysCpu CommittedTime", typical=0, unit="s"),
    _declare("integer", "QDate EnteredCurrentStatus", typical=NOW - 20000, **_TIMESTAMP),
    _declare("integer", "JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate", **_TIMESTAMP),
    _declare("integer", "ShadowBday LastMatchTime CompletionDate", **_TIMESTAMP),
    _declare("boolean", "NiceUser=false ExitBySignal=false InteractiveJob WantDocker WantContainer"),
    _declare(_NUMBER, "SubmitterUserPrio=1000", low=0.5),
    _declare(_NUMBER, "SubmitterUserResourcesInUse=0 SubmitterGroupQuota SubmitterGroupResourcesInUse"),
)

NEGOTIATOR_ONLY: Final = re.compile(r"(remote|submitter)(userprio|userfloor|\w+resourcesinuse|groupquota)")
"""Matches the attributes that exist only in the negotiator's own copies of the ads."""

GROUPS_ONLY: Final = re.compile(r"(remote|submitter)(negotiating)?group\w*")
"""Matches the attributes that exist only for members of an accounting group."""

IN_BOTH_ADS: Final = frozenset(
    """rank requirements mytype targettype condorversion condorplatform filesystemdomain accountinggroup
    globaljobid maxjobretirementtime concurrencylimits cpususage jobid jobstate name remotegroup
    remotenegotiatinggroup remoteautoregroup remoteuser remoteowner""".split()
)
"""The attributes that a slot's ad and a job's may both have."""

# HTCondor may publish names like these too, but their types and ranges are not recorded here.
OTHER_SLOT_ATTRS: Final = re.compile(
    r"(has|total|detected|assigned|child|gpus|cuda|ocl|opsys|utsname|java|vm_|cpu[bcfm]|expectedmachine|preempting"
    r"|slot|daemon|hibernat|monitorself|recent|lastdrain|draining|windows|docker|singularity|consumption)\w*"
    r"|start|isowner|uiddomain|myaddress|mycurrenttime|lastheardfrom|microarch|jobstarts|jobpreemptions|numpids"
    r"|machine(maxvacatetime|resources)|withinresourcelimits|dedicatedscheduler|collector_host_string|claimendtime"
    r"|authenticatedidentity|isvalidcheckpointplatform|lastbenchmark|availablegpus|parentslotid|isdynamic"
)
_OTHER_JOB_ATTRS: Final = re.compile(
    r"(request|num|last|job|cumulative|transfer|x509|authtoken|machineattr|match_|periodic|onexit|want|dag|remote"
    r"|submitter|vacate|docker|container|grid|should|stream|total|block|committed)\w*"
    r"|(min|max|current)hosts|scheduler|servertime|environment|env|in|leavejobinqueue|osuser|scratchdirfilecount"
)
_SLOT_ADS: Final = ("slot", "idle")


def standard_attribute(variable: str) -> StandardAttribute | None:
    """Look up the attribute behind a formula's variable, such as `slot.memory` or `running.owner`."""
    ad, _, name = variable.partition(".")
    return (STANDARD_SLOT_ATTRS if ad in _SLOT_ADS else STANDARD_JOB_ATTRS).get(name)


def is_custom(variable: str) -> bool:
    """Return whether a variable's attribute is one that only a site or a user would set, never HTCondor."""
    ad, _, name = variable.partition(".")
    if not name or name in STANDARD_SLOT_ATTRS or name in STANDARD_JOB_ATTRS or name in IN_BOTH_ADS:
        return False
    return not (OTHER_SLOT_ATTRS if ad in _SLOT_ADS else _OTHER_JOB_ATTRS).fullmatch(name)
