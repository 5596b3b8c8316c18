"""The types, ranges and units of the attributes that policies most often read from job and slot ads.

Names are looked up in lower case. `names` knows all the rest of HTCondor's attributes, by name alone.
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
    optional: bool = False
    """Whether only some jobs or slots ever have it, so that a policy must allow for its absence."""
    in_future: bool = False
    """Whether a timestamp may lie ahead."""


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
_DEADLINE: Final[dict[str, Any]] = {**_TIMESTAMP, "in_future": True}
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
    _declare("string", "RemoteScheddName ResourceConflict", claimed_only=True),
    _declare("integer", "SlotID=1 DSlotId Mips=20000 KFlops=1500000 TotalSlots=1 OpSysMajorVer=9"),
    _declare("integer", "NumDynamicSlots"),
    _declare("integer", "ClockMin=600", high=1439, unit="minutes"),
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
    _declare(
        "integer", "DaemonStartTime DaemonLastReconfigTime LastBenchmark", typical=NOW - 14400, **_TIMESTAMP
    ),
    _declare("integer", "LastHeardFrom MyCurrentTime MonitorSelfTime", typical=NOW, **_TIMESTAMP),
    _declare("integer", "LastDrainStartTime LastDrainStopTime MachineLastMatchTime", **_TIMESTAMP),
    _declare("integer", "ExpectedMachineGracefulDrainingCompletion", typical=NOW, **_DEADLINE),
    _declare("integer", "ExpectedMachineQuickDrainingCompletion", typical=NOW, **_DEADLINE),
    _declare("integer", "ClaimEndTime", typical=NOW + 1200, claimed_only=True, **_DEADLINE),
    _declare("integer", "MonitorSelfAge=14400", unit="s"),
    _declare("integer", "JobStart", typical=NOW - 14400, claimed_only=True, **_TIMESTAMP),
    _declare("boolean", "PartitionableSlot DynamicSlot Draining Offline BackfillSlot", optional=True),
    _declare("boolean", "AcceptedWhileDraining"),
    _declare(_NUMBER, "RemoteUserPrio=1000", low=0.5, claimed_only=True),
    _declare(_NUMBER, "RemoteUserResourcesInUse=1 RemoteUserFloor", claimed_only=True),
    _declare(_NUMBER, "RemoteGroupQuota RemoteGroupResourcesInUse", claimed_only=True),
)
STANDARD_JOB_ATTRS: Final = _by_name(
    _declare("string", "Owner=ben User=ben@pool Cmd=work Iwd=/home GlobalJobId=submit#1.0#1"),
    _declare("string", "AcctGroup AcctGroupUser AccountingGroup ProjectName", optional=True),
    _declare("string", "X509UserProxyVOName X509UserProxySubject X509UserProxyFirstFQAN", optional=True),
    _declare("string", "RoutedBy RoutedToJobId RoutedFromJobId DockerImage", optional=True),
    _declare("string", "HoldReason LastHoldReason"),
    _declare("string", "RemoteHost LastRemoteHost Args Arguments Out Err UserLog JobBatchName"),
    _declare("string", "SubmitterGroup SubmitterNegotiatingGroup"),
    _declare("integer", "JobStatus=1", low=1, high=7),
    _declare("integer", "JobUniverse=5", low=1, high=14),
    _declare("integer", "ClusterId=1 ProcId=0 NumJobStarts=0 NumShadowStarts JobRunCount NumRestarts=0"),
    _declare("integer", "NumJobMatches NumJobCompletions=0"),
    _declare("integer", "NumHolds NumSystemHolds=0 NumShadowExceptions HoldReasonCode LastHoldReasonCode"),
    _declare("integer", "DAGManJobId", optional=True),
    _declare("integer", "JobPrio=0 HoldReasonSubCode ExitCode ExitSignal ExitStatus=0", low=-math.inf),
    _declare(_NUMBER, "RequestCpus=1 CpusUsage"),
    _declare(_NUMBER, "RequestGPUs", optional=True),
    _declare(_NUMBER, "RequestMemory=1024 MemoryUsage=100 MemoryProvisioned GPUsMinMemory", unit="MiB"),
    _declare(_NUMBER, "RequestDisk=1024 DiskProvisioned", unit="KiB"),
    _declare("integer", "ImageSize DiskUsage ExecutableSize ResidentSetSize", typical=1000, unit="KiB"),
    _declare("integer", "ImageSize_RAW DiskUsage_RAW ResidentSetSize_RAW ProportionalSetSizeKb", unit="KiB"),
    _declare(_NUMBER, "BytesSent BytesRecvd", unit="bytes"),
    _declare(_NUMBER, "RemoteWallClockTime RemoteUserCpu RemoteSysCpu CommittedTime", typical=0, unit="s"),
    _declare(
        _NUMBER,
        "CumulativeRemoteUserCpu CumulativeRemoteSysCpu CumulativeSuspensionTime",
        typical=0,
        unit="s",
    ),
    _declare(
        _NUMBER, "LastRemoteWallClockTime BatchRuntime AllowedJobDuration AllowedExecuteDuration", unit="s"
    ),
    _declare(_NUMBER, "TransferInputSizeMB=0", unit="MiB"),
    _declare("integer", "QDate EnteredCurrentStatus", typical=NOW - 20000, **_TIMESTAMP),
    _declare("integer", "JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate", **_TIMESTAMP),
    _declare(
        "integer", "ShadowBday LastMatchTime CompletionDate LastVacateTime LastRejMatchTime", **_TIMESTAMP
    ),
    _declare(
        "integer", "JobLastStartDate JobFinishedHookDone LastJobLeaseRenewal StageInFinish", **_TIMESTAMP
    ),
    _declare("integer", "JobCurrentStartTransferInputDate JobCurrentStartTransferOutputDate", **_TIMESTAMP),
    _declare("integer", "X509UserProxyExpiration", optional=True, **_DEADLINE),
    _declare("boolean", "NiceUser=false ExitBySignal=false"),
    _declare("boolean", "InteractiveJob WantDocker WantContainer RoutedJob", optional=True),
    _declare(_NUMBER, "SubmitterUserPrio=1000", low=0.5),
    _declare(_NUMBER, "SubmitterUserResourcesInUse=0 SubmitterGroupQuota SubmitterGroupResourcesInUse"),
)

_STANDARD_DAEMON_ATTRS: Final = _by_name(
    _declare("integer", "DaemonStartTime DaemonLastReconfigTime MonitorSelfTime MyCurrentTime", **_TIMESTAMP),
    _declare("integer", "MonitorSelfAge", unit="s"),
    _declare(_NUMBER, "MonitorSelfImageSize MonitorSelfResidentSetSize", unit="KiB"),
    _declare("integer", "DetectedMemory", unit="MiB"),
    _declare("integer", "TotalJobAds TotalIdleJobs TotalRunningJobs TotalHeldJobs"),
    _declare("string", "Name Machine MyType"),
)
"""What a daemon's own ad has. The counts of jobs are the schedd's alone."""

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

NAMED_NUMBERS: Final = {
    "JobStatus": {"idle": 1, "running": 2, "removed": 3, "completed": 4, "held": 5, "suspended": 7},
    "JobUniverse": {
        "vanilla": 5,
        "scheduler": 7,
        "grid": 9,
        "java": 10,
        "parallel": 11,
        "local": 12,
        "vm": 13,
    },
}
"""The words by which people know the values of two attributes. No ad has them."""

SLOT_ADS: Final = ("slot", "idle")


def standard_attribute(variable: str) -> StandardAttribute | None:
    """Look up the attribute behind a formula's variable, such as `slot.memory` or `running.owner`."""
    ad, _, name = variable.partition(".")
    if ad == "other":
        return _STANDARD_DAEMON_ATTRS.get(name.partition("_")[2])  # the scope comes first
    return (STANDARD_SLOT_ATTRS if ad in SLOT_ADS else STANDARD_JOB_ATTRS).get(name)
