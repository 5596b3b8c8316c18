"""Records the names of HTCondor's attributes for the linter: `python -m tests.support.attribute_names SOURCE...`.

Each SOURCE is a tree of HTCondor's source, with its manual. The manual leaves many attributes out, so the names
that the daemons' code assigns, and those in the ads of a small real pool, are added.
"""

import json
import re
import sys
from pathlib import Path

from tests.support.shared import ROOT
from tests.support.whole_pool.pool import WholePool

OUTPUT = ROOT / "matchmaker" / "lint" / "analysis" / "attribute_names.json"

_PAGES = {
    "job": ["job-*"],
    "slot": ["machine-*", "*-by-collector*", "daemon-core-*"],
    "daemon": ["scheduler-*", "submitter-*", "accounting-*", "defrag-*", "*-by-collector*", "daemon-core-*"],
}
_ASSIGNMENTS = {
    "job": [
        ("condor_utils/submit_utils.cpp", r"(?:AssignJob\w+ ?\(|\{ ?SUBMIT_KEY_\w+,)\s*(ATTR_\w+)"),
        ("condor_schedd.V6/*.cpp", r"SetAttribute\w*\([^;\"]*?(ATTR_\w+)"),
        ("condor_*/qmgr_job_updater.cpp", r"(ATTR_\w+)"),
    ],
    "slot": [
        ("condor_startd.V6/*.cpp", r"\b(?:cap|cp|cad)->(?:Assign|InsertAttr)\w*\(\s*(ATTR_\w+)"),
        ("condor_starter.V6.1/*.cpp", r"printf\([^;]*?(ATTR_HAS_\w+)"),
    ],
}
_FOUND_ELSEWHERE = {
    "job": """RoutedBy RoutedFromJobId RoutedToJobId RoutedJob RouteName ProjectName SubmitterUserPrio GPUsUsage
        SubmitterUserResourcesInUse SubmitterGroupQuota SubmitterGroupResourcesInUse GPUsMemoryUsage LastHoldReason
        GPUsAverageUsage GPUsProvisioned AssignedGPUs LastRemoteHost LastHoldReasonCode LastHoldReasonSubCode
        RemoteUser RemoteOwner RemoteGroup RemoteNegotiatingGroup RemoteAutoregroup JobId JobState Name
        SingularityImage InteractiveJob ResidentSetSize_RAW LastReleaseReason RequestVirtualMemory""",
    "slot": """GPUs TotalGPUs TotalSlotGPUs DetectedGPUs AssignedGPUs AvailableGPUs OfflineGPUs ChildGPUs GPUsUsage
        GPUsMemoryUsage CpuBusyTime CpuIsBusy DedicatedScheduler DaemonShutdown DaemonShutdownFast DrainReason
        CheckpointPlatform IsValidCheckpointPlatform VirtualMachineID TotalVirtualMachines HasJava JavaVersion
        JavaVendor JavaMFlops DockerVersion ConcurrencyLimits AccountingGroup Absent CpusUsage JobState IsOwner
        RemoteUserPrio RemoteUserResourcesInUse RemoteUserFloor RemoteGroupQuota RemoteGroupResourcesInUse
        TotalTimeDrainedIdle TotalTimeDrainedRetiring""",
    "daemon": "AccountingGroup GroupQuota GroupResourcesInUse GroupResourcesAllocated",
}
"""Names that other daemons, older versions and pools with other hardware use."""


def names_in_source(tree):
    header = (tree / "src" / "condor_includes" / "condor_attributes.h").read_text()
    defined = dict(re.findall(r'#define\s+(ATTR_\w+)\s+"(\w+)"', header))
    names = {"job": [], "slot": [], "daemon": [], "other": list(defined.values())}
    for ad, pages in _PAGES.items():
        for page in (page for each in pages for page in tree.glob(f"docs/classad-attributes/{each}")):
            names[ad] += re.findall(r":classad-attribute-def:`(\w+)`", page.read_text())
    for ad, assignments in _ASSIGNMENTS.items():
        for files, pattern in assignments:
            for file in sorted(tree.glob(f"src/{files}")):
                found = re.findall(pattern, file.read_text(errors="replace"))
                names[ad] += [defined[each] for each in found if each in defined]
    return names


def names_in_a_pool():
    with WholePool({"node": ""}) as pool:
        pool.submit()
        pool.submit("hold = true\nqueue")
        pool.cycle()
        printed = {
            "job": pool.run("condor_q", "-all", "-long"),
            "slot": pool.run("condor_status", "-long"),
            "daemon": "".join(pool.run("condor_status", kind, "-long") for kind in ("-schedd", "-submitter")),
        }
    return {ad: re.findall(r"(?m)^(\w+) = ", text) for ad, text in printed.items()}


def record(trees):
    sources = [{ad: text.split() for ad, text in _FOUND_ELSEWHERE.items()}, *map(names_in_source, trees)]
    spellings = {"job": {}, "slot": {}, "daemon": {}, "other": {}}
    for source in (*sources, names_in_a_pool()):
        for ad, names in source.items():
            for name in names:
                spellings[ad].setdefault(name.lower(), name)
    for name in (*spellings["job"], *spellings["slot"], *spellings["daemon"]):
        spellings["other"].pop(name, None)
    lists = {ad: sorted(names.values(), key=str.lower) for ad, names in spellings.items()}
    OUTPUT.write_text(json.dumps(lists, indent=0) + "\n")


if __name__ == "__main__":
    record(map(Path, sys.argv[1:]))
