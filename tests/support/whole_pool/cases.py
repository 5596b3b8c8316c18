"""Small pools on which we once differed from HTCondor, and their recordings, which the quick tests replay.

python -m tests.support.whole_pool.cases    record each case that has no recording yet
"""

import shutil
import tempfile
from pathlib import Path

from tests.support.shared import ROOT
from tests.support.whole_pool.knobs import invented_gpus
from tests.support.whole_pool.plan import Drain, Plan, Submission
from tests.support.whole_pool.recording import record

_RECORDINGS = ROOT / "tests" / "matchmaker" / "whole_pool" / "recordings"
_MIXED_GPUS = "NUM_CPUS = 8\n" + invented_gpus("8.0/40960", "6.1/11000", "8.0/40960", "6.1/11000")
_NEW_GPU = "request_gpus = 1\ngpus_minimum_capability = 8.0\n"

CASES = {
    # Only two of the four GPUs qualify.
    "gpus-are-devices": Plan(machines=[_MIXED_GPUS], jobs=[Submission(_NEW_GPU + "queue 6")]),
    "gpus-are-busy": Plan(machines=[_MIXED_GPUS], earlier_jobs=[Submission(_NEW_GPU + "queue 2")], jobs=[]),
    # START sees each dynamic slot that is carved.
    "start-counts-children": Plan(
        machines=["NUM_CPUS = 8\nSTART = (NumDynamicSlots ?: 0) < 2"], jobs=[Submission("queue 6")]
    ),
    # TotalSlots counts what is carved from either partitionable slot.
    "start-counts-the-machines-slots": Plan(
        machines=[
            "NUM_CPUS = 8\nSLOT_TYPE_1 = 50%\nSLOT_TYPE_2 = 50%\nNUM_SLOTS_TYPE_2 = 1\n"
            "SLOT_TYPE_2_PARTITIONABLE = True\nSTART = TotalSlots < 6"
        ],
        jobs=[Submission("queue 8")],
    ),
    # A new dynamic slot has its number when its START is asked, and fills the first gap.
    "start-reads-the-new-slots-number": Plan(
        machines=["NUM_CPUS = 8\nSTART = (DSlotId ?: 0) < 5"],
        earlier_jobs=[Submission("queue 3")],
        removed="ProcId == 1",
        jobs=[Submission("queue 5")],
    ),
    # With no RANK, a slot's CurrentRank is its job's own Rank.
    "no-rank": Plan(
        machines=["NUM_CPUS = 1", "RANK = 0"], jobs=[Submission("rank = TARGET.Memory\nqueue 2")]
    ),
    # The new dynamic slot is carved while its victims are still dying, so it does not get one of their numbers.
    "pslot-preemption-does-not-wait": Plan(
        machines=["NUM_CPUS = 2\nRANK = TARGET.RequestCpus"],
        knobs="ALLOW_PSLOT_PREEMPTION = True",
        earlier_jobs=[Submission("queue 2")],
        jobs=[Submission("request_cpus = 2\nqueue")],
    ),
    # A drained machine advertises the drain's START, and yet refuses. Its job then gets the other's leftovers.
    "end-of-drain": Plan(
        machines=["NUM_CPUS = 2", "NUM_CPUS = 4"],
        earlier_drain=Drain("m1", "graceful", start="true"),
        jobs=[Submission("queue 3")],
    ),
    # The third job fits only under this startd's own rounding.
    "leftovers-under-own-config": Plan(
        machines=["MEMORY = 3000\nMODIFY_REQUEST_EXPR_REQUESTMEMORY = RequestMemory"],
        jobs=[Submission("request_memory = 1000\nqueue 3")],
    ),
    # A core stays idle: ann is offered it, but the claim of bob's match then voids that offer.
    "consumption-policy-voids-leftovers": Plan(
        machines=["NUM_CPUS = 8\nCONSUMPTION_POLICY = True"],
        priority_factors={"ann": 500, "bob": 1000},
        jobs=[Submission("queue 8", "ann"), Submission("request_cpus = 2\nqueue", "bob")],
    ),
    # The slot's second match preempts, and its first does not.
    "consumption-policy-then-preemption": Plan(
        machines=["NUM_CPUS = 2\nCONSUMPTION_POLICY = True\nRANK = TARGET.Urgent =?= true"],
        knobs="ALLOW_PSLOT_PREEMPTION = True",
        earlier_jobs=[Submission("queue")],
        jobs=[Submission("queue"), Submission("My.Urgent = true\nqueue")],
    ),
    # Each match costs the one core that it consumes, and not the victim's two, so a second fits into the quota.
    "consumption-policy-prices-preemption": Plan(
        machines=["CONSUMPTION_POLICY = True"],
        knobs="ALLOW_PSLOT_PREEMPTION = True\nPREEMPTION_REQUIREMENTS = True\n"
        "GROUP_NAMES = physics, biology\nGROUP_QUOTA_physics = 2\nGROUP_QUOTA_biology = 4",
        earlier_jobs=[Submission("request_cpus = 2\nqueue 2", "bob", "biology")],
        jobs=[
            Submission("queue", group="physics"),
            Submission("request_memory = 256\nqueue", group="physics"),
        ],
    ),
    # A running job adds its slot's four cores to its group's demand, and not the one that it asked for.
    "demand-counts-the-slot": Plan(
        machines=["SLOT_TYPE_1_PARTITIONABLE = False", "NUM_CPUS = 1\nSTART = TARGET.ClusterId > 1"],
        knobs="GROUP_NAMES = physics\nGROUP_QUOTA_physics = 1\nGROUP_ACCEPT_SURPLUS = True",
        earlier_jobs=[Submission("queue", group="physics")],
        jobs=[Submission("queue", group="physics")],
    ),
    "end-of-drain-on-a-static-slot": Plan(
        machines=["NUM_CPUS = 1\nSLOT_TYPE_1_PARTITIONABLE = False", "NUM_CPUS = 4"],
        earlier_drain=Drain("m1", "graceful", start="true"),
        jobs=[Submission("queue 2")],
    ),
    # The startd kills the job that has the GPU, and then refuses the claim for lack of one.
    "pslot-preemption-overlooks-devices": Plan(
        machines=["RANK = TARGET.RequestCpus\n" + invented_gpus("8.0/40960")],
        knobs="ALLOW_PSLOT_PREEMPTION = True",
        earlier_jobs=[Submission("request_gpus = 1\nqueue")],
        jobs=[Submission("request_cpus = 2\nrequest_gpus = 1\nqueue")],
    ),
    # While it drains, a slot's ad has neither its START nor its limits.
    "resumes-with-its-requirements": Plan(
        machines=[
            "SLOT_TYPE_1 = 50%\nNUM_SLOTS_TYPE_2 = 1\nSLOT_TYPE_2 = 50%\nSLOT_TYPE_2_PARTITIONABLE = False\n"
            "MACHINE_RESOURCE_Licences = 2\nSLOT_TYPE_2_START = TARGET.RequestCpus == 2\nMAXJOBRETIREMENTTIME = 1800"
        ],
        earlier_jobs=[Submission("queue")],
        earlier_drain=Drain("m1", "graceful"),
        jobs=[Submission("queue")],
    ),
}


def unpacked(name, folder):
    """Put a case's recording into a folder, and return that."""
    shutil.unpack_archive(_archive(name), folder, filter="data")
    return folder


def _archive(name):
    return _RECORDINGS / f"{name}.tar.xz"


def main():
    for name, plan in CASES.items():
        if not _archive(name).exists():
            with tempfile.TemporaryDirectory() as scratch:
                record(plan, folder := Path(scratch, name))
                for log in folder.glob("*.log"):
                    log.unlink()
                shutil.make_archive(_RECORDINGS / name, "xztar", folder)


if __name__ == "__main__":
    main()
