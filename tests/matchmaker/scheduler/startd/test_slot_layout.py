"""The slots that a config makes of this machine."""

import os

import pytest

from classad.errors import InputError
from classad.syntax import parse
from matchmaker.scheduler import local_config
from matchmaker.scheduler.startd import slot_ads


def slots(text):
    return slot_ads(local_config().with_text(f"NUM_CPUS = 8\nMEMORY = 8000\n{text}", "pool.conf"), 1 << 30)


def test_with_no_config_the_machine_is_one_partitionable_slot():
    [slot] = slot_ads(local_config(), 1 << 30)
    assert slot["PartitionableSlot"] and slot["Cpus"] == len(os.sched_getaffinity(0)) and slot["Memory"] > 0


@pytest.mark.parametrize(
    "text, expected",
    [
        ("NUM_SLOTS = 2", [(4, 4000, "Static")] * 2),
        ("SLOT_TYPE_1 = 1/4\nNUM_SLOTS_TYPE_1 = 2", [(2, 2000, "Static")] * 2),
        ("use FEATURE : PartitionableSlot(1, 50%)", [(4, 4000, "Partitionable")]),
        ("SLOT_TYPE_1 = cpus = 1, memory = 2G, gpus=0\nNUM_SLOTS_TYPE_1 = 1", [(1, 2048, "Static")]),
        ("use FEATURE : StaticSlots", [(1, 1000, "Static")] * 8),
        (
            "SLOT_TYPE_1 = cpus=2, ram=25%\nNUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_2 = cpus=auto\nNUM_SLOTS_TYPE_2 = 2\n"
            "SLOT_TYPE_2_PARTITIONABLE = true",
            [(2, 2000, "Static"), *[(3, 3000, "Partitionable")] * 2],
        ),
    ],
)
def test_slot_types(text, expected):
    assert [(ad["Cpus"], ad["Memory"], ad["SlotType"]) for ad in slots(text)] == expected


def test_an_attribute_may_differ_by_slot_but_start_may_not():
    ads = slots('NUM_SLOTS = 2\nSTARTD_ATTRS = Lab\nLab = "a"\nSLOT2_Lab = "b"\nSLOT2_START = false')
    assert [(ad["Lab"], ad["Start"]) for ad in ads] == [("a", True), ("b", True)]


def test_devices_have_the_common_properties_under_their_own():
    [ad] = slots(
        'MACHINE_RESOURCE_GPUs @=end\nDetectedGPUs="GPU-a, GPU-b"\nCommon=[ Capability=8.0; Ecc=true; ]\n'
        'GPU_b=[ id="GPU-b"; Ecc=false; ]\nCUDADriverVersion=12.2\n@end'
    )
    assert ad["GPUs_GPU_a"] == parse('[Capability = 8.0; Ecc = true; Id = "GPU-a"]')
    assert ad["GPUs_GPU_b"] == parse('[Capability = 8.0; Ecc = false; Id = "GPU-b"]')
    assert (ad["GPUs_Capability"], ad.get("GPUs_Ecc"), ad["CUDADriverVersion"]) == (8.0, None, 12.2)


def test_a_custom_resource_is_shared_out(virtual):
    pool = virtual("MACHINE_RESOURCE_GPUs = 2")
    pool.add("request_gpus = 1", 3)
    pool.add()
    pool.run(5)
    assert pool.statuses() == [2, 2, 1, 2]


@pytest.mark.parametrize(
    "text, message",
    [
        ("SLOT_TYPE_1 = cpus=3\nNUM_SLOTS_TYPE_1 = 3", r"pool.conf:4:\d+: .* Cpus of 8"),
        ("SLOT_TYPE_1 = cpus=many\nNUM_SLOTS_TYPE_1 = 1", r"pool.conf:3:\d+: SLOT_TYPE_1 has `cpus=many`"),
        ("SLOT_TYPE_1 = cores=2\nNUM_SLOTS_TYPE_1 = 1", "has no resource cores"),
        ("SLOT_TYPE_1 = minimal\nNUM_SLOTS_TYPE_1 = 1", "minimal slots, which are not modelled"),
        ("use FEATURE : GPUs", "INVENTORY_GPUS runs a command.* as MACHINE_RESOURCE_GPUS @=end"),
        ("MACHINE_RESOURCE_GPUs @=end\nA = 1\nB = 2\n@end", r"pool.conf:\d.* needs DetectedGPUs"),
        ("MACHINE_RESOURCE_GPUs @=end\nA = 1\nB = [\n@end", r"pool.conf:\d.* is not an ad"),
        ("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1_BACKFILL = true", "pool.conf:4.* not modelled"),
        ("MACHINE_RESOURCE_Cpus = 3", "pool.conf:3.* reserves: set NUM_CPUS"),
        ("NUM_SLOTS = 1e9", "more than 10,000 slots"),
    ],
)
def test_slots_that_cannot_be(text, message):
    with pytest.raises(InputError, match=message):
        slots(text)


@pytest.mark.parametrize(
    "text",
    [
        "NUM_SLOTS_TYPE_1 = 0\nSLOT_TYPE_1_BACKFILL = true",
        "use FEATURE : GPUs\nMACHINE_RESOURCE_NAMES = Fpgas",
    ],
)
def test_what_is_switched_off_is_not_refused(text):
    assert len(slots(text)) == 1


@pytest.mark.parametrize(("detected", "gpus"), [("0", 0), ('"CUDA0, CUDA1"', 2)])
def test_discovery_may_print_only_one_line(virtual, detected, gpus):
    pool = virtual(f"MACHINE_RESOURCE_GPUs @=end\nDetectedGPUs={detected}\n@end")
    pool.run(1)
    [slot] = pool.slots()
    assert (slot["GPUs"], slot.text("AssignedGPUs")) == (gpus, "CUDA0,CUDA1" if gpus else "")
