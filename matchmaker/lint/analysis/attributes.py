"""The attributes that HTCondor itself puts in job and slot ads: their types, ranges and units."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Final

NOW: Final = 1_800_000_000
"""The clock of every witness."""


@dataclass(frozen=True, slots=True)
class Attribute:
    """`usual` is its value in an ordinary ad, or None if such an ad lacks it."""

    name: str
    kinds: tuple[str, ...]
    usual: Any = None
    low: float = 0
    high: float = math.inf
    unit: str = ""
    values: tuple[str, ...] = ()
    claimed_only: bool = False


def _table(*groups: tuple[str, str, dict[str, Any]]) -> dict[str, Attribute]:
    """Each group is its kinds, its attributes as `Name` or `Name=usual`, and what they have in common."""
    table = {}
    for kinds, names, common in groups:
        for name, given, text in (entry.partition("=") for entry in names.split()):
            read: Any = {"string": str, "boolean": "true".__eq__, "real": float}.get(kinds, int)
            usual = read(text) if given else common.get("usual")
            table[name.lower()] = replace(Attribute(name, tuple(kinds.split()), **common), usual=usual)
    return table


_NUMBER: Final = "integer real"
_STAMP: Final = {"unit": "timestamp", "high": 1 << 32}
_CLAIMED: Final = {"claimed_only": True}
_STATES: Final = ("Owner", "Unclaimed", "Matched", "Claimed", "Preempting", "Backfill", "Drained")
_ACTIVITIES: Final = ("Idle", "Busy", "Suspended", "Vacating", "Killing", "Benchmarking", "Retiring")

SLOT: Final = _table(
    ("string", "State=Claimed", {"values": _STATES}),
    ("string", "Activity=Busy", {"values": _ACTIVITIES}),
    ("string", "OpSys=LINUX", {"values": ("LINUX", "WINDOWS", "macOS", "OSX", "FREEBSD")}),
    ("string", "SlotType=Static", {"values": ("Static", "Partitionable", "Dynamic")}),
    ("string", "Name=slot1@node Machine=node Arch=X86_64 OpSysAndVer=AlmaLinux9 OpSysName=AlmaLinux", {}),
    ("string", "RemoteUser=ana@pool RemoteOwner=ana@pool JobState=Running ClientMachine JobId", _CLAIMED),
    ("string", "RemoteGroup RemoteNegotiatingGroup RemoteScheddName", _CLAIMED),
    (
        "integer",
        "SlotID=1 DSlotId Mips=20000 KFlops=1500000 TotalSlots=1 OpSysMajorVer=9 NumDynamicSlots",
        {},
    ),
    ("integer", "ClockMin=600", {"high": 1439}),
    ("integer", "ClockDay=2", {"high": 6}),
    (_NUMBER, "Cpus=1 TotalCpus=8 TotalSlotCpus=1 DetectedCpus=8 GPUs=0 TotalGPUs=0", {}),
    (_NUMBER, "LoadAvg=0 CondorLoadAvg=0 TotalLoadAvg=0 TotalCondorLoadAvg=0", {}),
    (_NUMBER, "CurrentRank=0 SlotTypeID=1", {"low": -math.inf}),
    ("integer", "Memory=2048 TotalMemory=16384 TotalSlotMemory=2048 DetectedMemory=16384", {"unit": "MiB"}),
    (_NUMBER, "Disk TotalDisk TotalSlotDisk VirtualMemory", {"unit": "KiB", "usual": 10_000_000}),
    ("integer", "KeyboardIdle=86400 ConsoleIdle=86400 TimeToLive=2147483647", {"unit": "s", "low": -1}),
    ("integer", "TotalJobRunTime=14400 TotalClaimRunTime=14400", {"unit": "s", **_CLAIMED}),
    ("integer", "TotalJobSuspendTime TotalClaimSuspendTime RetirementTimeRemaining=0", {"unit": "s"}),
    (
        "integer",
        "EnteredCurrentState EnteredCurrentActivity DaemonStartTime",
        {"usual": NOW - 14400, **_STAMP},
    ),
    ("integer", "JobStart", {"usual": NOW - 14400, **_STAMP, **_CLAIMED}),
    ("boolean", "PartitionableSlot DynamicSlot Draining Offline BackfillSlot AcceptedWhileDraining", {}),
    (_NUMBER, "RemoteUserPrio=1000", {"low": 0.5, **_CLAIMED}),
    (
        _NUMBER,
        "RemoteUserResourcesInUse=1 RemoteUserFloor RemoteGroupQuota RemoteGroupResourcesInUse",
        _CLAIMED,
    ),
)
JOB: Final = _table(
    ("string", "Owner=ben User=ben@pool Cmd=work Iwd=/home GlobalJobId=submit#1.0#1", {}),
    (
        "string",
        "AcctGroup AcctGroupUser AccountingGroup HoldReason LastHoldReason RemoteHost LastRemoteHost",
        {},
    ),
    ("string", "Args Arguments Out Err UserLog JobBatchName SubmitterGroup SubmitterNegotiatingGroup", {}),
    ("integer", "JobStatus=1", {"low": 1, "high": 7}),
    ("integer", "JobUniverse=5", {"low": 1, "high": 14}),
    (
        "integer",
        "ClusterId=1 ProcId=0 NumJobStarts=0 NumShadowStarts=0 JobRunCount NumRestarts=0 NumHolds",
        {},
    ),
    ("integer", "NumSystemHolds=0 NumShadowExceptions HoldReasonCode LastHoldReasonCode DAGManJobId", {}),
    ("integer", "JobPrio=0 HoldReasonSubCode ExitCode ExitSignal ExitStatus=0", {"low": -math.inf}),
    (_NUMBER, "RequestCpus=1 RequestGPUs CpusUsage", {}),
    (_NUMBER, "RequestMemory=1024 MemoryUsage=100 MemoryProvisioned", {"unit": "MiB"}),
    (_NUMBER, "RequestDisk=1024 DiskProvisioned", {"unit": "KiB"}),
    ("integer", "ImageSize DiskUsage ExecutableSize ResidentSetSize", {"unit": "KiB", "usual": 1000}),
    ("integer", "ImageSize_RAW DiskUsage_RAW ResidentSetSize_RAW ProportionalSetSizeKb", {"unit": "KiB"}),
    (_NUMBER, "BytesSent BytesRecvd", {"unit": "bytes"}),
    (_NUMBER, "RemoteWallClockTime RemoteUserCpu RemoteSysCpu CommittedTime", {"unit": "s", "usual": 0}),
    ("integer", "QDate EnteredCurrentStatus", {"usual": NOW - 20000, **_STAMP}),
    ("integer", "JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate ShadowBday", _STAMP),
    ("integer", "LastMatchTime CompletionDate", _STAMP),
    ("boolean", "NiceUser=false ExitBySignal=false InteractiveJob WantDocker WantContainer", {}),
    (_NUMBER, "SubmitterUserPrio=1000", {"low": 0.5}),
    (_NUMBER, "SubmitterUserResourcesInUse=0 SubmitterGroupQuota SubmitterGroupResourcesInUse", {}),
)

NEGOTIATOR_ONLY: Final = re.compile(r"(remote|submitter)(userprio|userfloor|\w+resourcesinuse|groupquota)")
GROUPS_ONLY: Final = re.compile(r"(remote|submitter)(negotiating)?group\w*")
IN_BOTH: Final = frozenset(
    """rank requirements mytype targettype condorversion condorplatform filesystemdomain accountinggroup
    globaljobid maxjobretirementtime concurrencylimits cpususage jobid jobstate name remotegroup
    remotenegotiatinggroup remoteautoregroup remoteuser remoteowner""".split()
)
# Those of which we know no more than that HTCondor may publish them.
OTHER_SLOT: Final = re.compile(
    r"(has|total|detected|assigned|child|gpus|cuda|ocl|opsys|utsname|java|vm_|cpu[bcfm]|expectedmachine|preempting"
    r"|slot|daemon|hibernat|monitorself|recent|lastdrain|draining|windows|docker|singularity|consumption)\w*"
    r"|start|isowner|uiddomain|myaddress|mycurrenttime|lastheardfrom|microarch|jobstarts|jobpreemptions|numpids"
    r"|machine(maxvacatetime|resources)|withinresourcelimits|dedicatedscheduler|collector_host_string|claimendtime"
    r"|authenticatedidentity|isvalidcheckpointplatform|lastbenchmark|availablegpus|parentslotid|isdynamic"
)
OTHER_JOB: Final = re.compile(
    r"(request|num|last|job|cumulative|transfer|x509|authtoken|machineattr|match_|periodic|onexit|want|dag|remote"
    r"|submitter|vacate|docker|container|grid|should|stream|total|block|committed)\w*"
    r"|(min|max|current)hosts|scheduler|servertime|environment|env|in|leavejobinqueue|osuser|scratchdirfilecount"
)


def describe(variable: str) -> Attribute | None:
    """For a formula's variable, such as `slot.memory` or `old.owner`."""
    ad, _, name = variable.partition(".")
    return (SLOT if ad in ("slot", "idle") else JOB).get(name)


def is_custom(variable: str) -> bool:
    """Whether only a site or a user would set it."""
    ad, _, name = variable.partition(".")
    others = OTHER_SLOT if ad in ("slot", "idle") else OTHER_JOB
    return bool(name) and not (name in SLOT or name in JOB or name in IN_BOTH or others.fullmatch(name))
