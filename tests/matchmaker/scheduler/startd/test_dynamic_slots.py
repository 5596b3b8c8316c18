"""What a partitionable slot gives its jobs. Each case is held against our scheduler and against a real pool."""

from typing import NamedTuple

import pytest

from tests.support.slot_ads import MACHINE, assert_advertised, slots_of
from tests.support.whole_pool import WholePool, described_gpus, invented_gpus, knobs

MIXED_GPUS = ("8.0/40960", "6.1/11000", "8.0/40960", "6.1/11000")
A, B, C, D = (f"GPU-a000000{number}" for number in range(4))


class Case(NamedTuple):
    """A machine, the jobs that it is offered, and the text of some attributes in each of its slots afterwards."""

    config: str
    submit: str
    expected: dict
    gpus: tuple = ()


CASES = {
    "only-gpus-that-qualify": Case(
        "",
        "request_gpus = 1\ngpus_minimum_capability = 8.0\nqueue 4",
        {
            "AssignedGPUs": [f'"{A},{B},{C},{D}"', f'"{A}"', f'"{C}"'],
            "AvailableGPUs": [
                "{GPUs_GPU_a0000001, GPUs_GPU_a0000003}",
                "{GPUs_GPU_a0000000}",
                "{GPUs_GPU_a0000002}",
            ],
            "GPUs_Capability": [None, "8.0", "8.0"],
            "ChildGPUs": ["{1, 1}", None, None],
        },
        MIXED_GPUS,
    ),
    "unlike-gpus-share-no-property": Case(
        "",
        "request_gpus = 2\nqueue",
        {"AssignedGPUs": [f'"{A},{B},{C},{D}"', f'"{A},{B}"'], "GPUs_Capability": [None, None]},
        MIXED_GPUS,
    ),
    "named-devices": Case(
        "MACHINE_RESOURCE_Fpgas = a, b, c",
        "request_Fpgas = 2\nqueue 2",
        {"Fpgas": ["1", "2"], "AssignedFpgas": ['"a,b,c"', '"a,b"']},
    ),
    "start-counts-children": Case(
        "START = PartitionableSlot =!= true || NumDynamicSlots < 2",
        "queue 4",
        {"NumDynamicSlots": ["2", None, None], "TotalSlots": ["3"] * 3},
    ),
    "start-reads-a-child-list": Case(
        "START = PartitionableSlot =!= true || sum(ChildMemory) < 300",
        "queue 4",
        {"ChildMemory": ["{128, 128, 128}", None, None, None]},
    ),
    "a-type-rounds-in-its-own-way": Case(
        "SLOT_TYPE_1_MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {3000})",
        "queue 2",
        {"Memory": ["2192", "3000", "3000"]},
    ),
    "a-consumption-policy": Case(
        "CONSUMPTION_POLICY = true\nCONSUMPTION_CPUS = 2\nCONSUMPTION_MEMORY = 1000",
        "queue 3",
        {"Cpus": ["0", "2", "2"], "Memory": ["6192", "1000", "1000"]},
    ),
}


def started(virtual, case):
    pool = virtual(MACHINE + case.config + "\n" + (described_gpus(*case.gpus) if case.gpus else ""))
    pool.submit(knobs.JOB.replace("should_transfer_files = no", "") + case.submit)
    pool.run(5)
    return pool


@pytest.mark.parametrize("name", CASES)
def test_our_scheduler(virtual, name):
    pool = started(virtual, CASES[name])
    assert_advertised(pool.slots(), CASES[name].expected)
    pool.restart()
    pool.run(5)
    assert_advertised(pool.slots(), CASES[name].expected)


@pytest.mark.long
def test_a_real_pool():
    startds = {
        name: case.config + "\n" + (invented_gpus(*case.gpus) if case.gpus else "")
        for name, case in CASES.items()
    }
    with WholePool(startds) as pool:
        for name, case in CASES.items():
            pool.submit(f'requirements = Machine == "{name}.example.org"\n{case.submit}', user=name)
        pool.cycle()
        pool.cycle()
        advertised = pool.slots()
    for name, case in CASES.items():
        assert_advertised(slots_of(advertised, name), case.expected)


def test_a_gpu_comes_back_to_its_place_even_after_a_restart(virtual):
    pool = started(virtual, CASES["only-gpus-that-qualify"]._replace(submit="request_gpus = 1\nqueue 3"))
    pool.restart()
    pool.remove("1.1")
    pool.run(5)
    assert_advertised(pool.slots()[:1], {"AvailableGPUs": ["{GPUs_GPU_a0000001, GPUs_GPU_a0000003}"]})


def test_a_job_whose_device_has_left_the_config_is_not_moved_to_another(virtual):
    pool = started(virtual, Case("MACHINE_RESOURCE_Fpgas = a, b", "request_Fpgas = 1\nqueue 2", {}))
    pool.restart(MACHINE + "MACHINE_RESOURCE_Fpgas = b, c")
    pool.run(120)
    assert [job["NumJobStarts"] for job in pool.jobs()] == [2, 1]
    assert {slot["JobId"]: slot["AssignedFpgas"] for slot in pool.slots()[1:]} == {"1.0": "c", "1.1": "b"}


def test_since_24_a_device_that_is_listed_twice_is_shared(virtual):
    """There is no 24 to run, so this is from its startd's `parse_user_resource_config`."""
    pool = started(virtual, Case("MACHINE_RESOURCE_Fpgas = b, a, b", "request_Fpgas = 1\nqueue 4", {}))
    assert_advertised(pool.slots(), {"AssignedFpgas": ['"b,a,b"', '"b"', '"a"', '"b"']})
