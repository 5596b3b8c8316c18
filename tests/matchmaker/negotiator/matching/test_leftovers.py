"""What a schedd does with the remainder of a partitionable slot."""

import copy
import pickle
from random import Random

import pytest

from classad.syntax import parse
from matchmaker import negotiate
from tests.support.small_pools import jobs, pool, slot
from tests.support.thresholds import low_thresholds

MACHINE = [slot("big", PartitionableSlot=True, Cpus=4, Memory=4096)]


def started_jobs(snapshot):
    """Return the jobs that the cycle matches, and those that then fit into the leftovers."""
    result = negotiate(snapshot)
    return [match.job for match in result.matches], [match.job for match in result.leftover_matches]


@pytest.mark.parametrize(
    ("queue", "config", "fitted"),
    [
        pytest.param(
            jobs(1, "ann", 6, RequestMemory=512), "", ["1.1", "1.2", "1.3"], id="until the cores end"
        ),
        pytest.param(jobs(1, "ann", 6, RequestMemory=1365), "", ["1.1"], id="memory goes in steps of 128"),
        pytest.param(
            jobs(1, "ann", 6, RequestMemory=100),
            "MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {2048})",
            ["1.1"],
            id="or in the startd's own steps",
        ),
        pytest.param(jobs(1, "ann", 2, RequestCpus=3) + jobs(2, "ann", 2), "", ["2.0"], id="past a misfit"),
        pytest.param(jobs(1, "ann") + jobs(2, "bo", 3), "", [], id="never to another submitter"),
        pytest.param(jobs(1, "ann", 3, ConcurrencyLimits="db"), "", [], id="not with concurrency limits"),
        pytest.param(jobs(1, "ann") + jobs(2, "ann", Requirements=False), "", [], id="only if they match"),
        pytest.param(jobs(1, "ann", 6), "MAX_JOBS_RUNNING = 2", ["1.1"], id="within the schedd's room"),
        pytest.param(jobs(1, "ann", 6), "CLAIM_PARTITIONABLE_LEFTOVERS = False", [], id="switched off"),
    ],
)
def test_the_remainder_goes_to(queue, config, fitted):
    assert started_jobs(pool(MACHINE, queue, config, ann=600, bo=9000)) == (["1.0"], fitted)


def test_a_ceiling_does_not_bound_the_remainder():
    snapshot = pool(MACHINE, jobs(1, "ann", 4), ann={"Priority": 600, "Ceiling": 4})
    assert started_jobs(snapshot) == (["1.0"], ["1.1", "1.2", "1.3"])


@pytest.mark.parametrize("duplicate", [lambda result: pickle.loads(pickle.dumps(result)), copy.deepcopy])
def test_a_result_can_be_sent_to_another_process_with_its_leftovers(duplicate):
    result = negotiate(pool(MACHINE, jobs(1, "ann", 2)))
    duplicated = duplicate(result)
    assert [match.job for match in duplicated.leftover_matches] == ["1.1"]
    assert duplicated.as_dict() == result.as_dict()


def test_rounding_that_only_the_startd_can_know_is_said_to_be_assumed():
    config = "MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {$(DETECTED_MEMORY) / 4})"
    result = negotiate(pool(MACHINE, jobs(1, "ann", 6, RequestMemory=1365), config))
    assert [match.job for match in result.leftover_matches] == ["1.1"]
    (warning,) = result.warnings
    assert "DETECTED_MEMORY" in warning and warning.endswith("leftover matches assume its default")


def test_gpus_run_out_too():
    gpus = {"GPUs": 2, "Start": parse("TARGET.RequestGPUs <= MY.GPUs")}
    machine = [MACHINE[0] | gpus | {"MachineResources": "Cpus Memory GPUs"}]
    assert started_jobs(pool(machine, jobs(1, "ann", 4, RequestGPUs=1))) == (["1.0"], ["1.1"])


def test_a_slot_with_one_core_has_no_remainder_unless_it_preempts_for_more():
    one_core = MACHINE[0] | {"Cpus": 1, "Rank": 1.0, "MachineResources": "Cpus Memory"}
    queue = jobs(1, "ann", RequestCpus=2) + jobs(2, "ann", 2)
    assert started_jobs(pool([one_core], queue)) == (["2.0"], [])
    child = {"ChildName": ["big_1"], "ChildCpus": [2], "ChildMemory": [1024], "ChildCurrentRank": [0.0]}
    assert started_jobs(pool([one_core | child], queue, "ALLOW_PSLOT_PREEMPTION = True")) == (
        ["1.0"],
        ["2.0"],
    )


def test_a_static_slot_has_no_remainder():
    assert started_jobs(pool([slot("whole", Cpus=4)], jobs(1, "ann", 4))) == (["1.0"], [])


def test_it_is_the_schedd_that_asks_for_leftovers_and_not_the_negotiator():
    config = "SCHEDD.CLAIM_PARTITIONABLE_LEFTOVERS = False"
    assert started_jobs(pool(MACHINE, jobs(1, "ann", 3), config)) == (["1.0"], [])
    config = "NEGOTIATOR.CLAIM_PARTITIONABLE_LEFTOVERS = False"
    assert started_jobs(pool(MACHINE, jobs(1, "ann", 3), config)) == (["1.0"], ["1.1", "1.2"])


@pytest.mark.parametrize("seed", range(4))
def test_screening_a_queue_of_unlike_jobs_changes_no_leftover(seed):
    random = Random(seed)
    machines = [
        slot(f"big{n}", PartitionableSlot=True, Cpus=8, Memory=random.randrange(2000, 9000), Serial=n)
        | {"Rank": parse("TARGET.Size"), "CurrentRank": float(n % 2)}
        for n in range(4)
    ]
    queue = []
    for cluster in range(1, 60):
        wants = f"TARGET.Serial != {random.randrange(5)} && TARGET.Cpus != {random.randrange(9)}"
        wants += " && TARGET.Memory >= RequestMemory"
        own = {
            "Requirements": parse(wants),
            "RequestMemory": random.randrange(100, 6000),
            "Size": cluster % 3,
        }
        queue += jobs(cluster, "ann", 2, **own, **({} if cluster % 7 else {"ConcurrencyLimits": "db"}))
    snapshot = pool(machines, queue)
    expected = negotiate(snapshot, engine="reference").leftover_matches
    with low_thresholds() as crossed:
        assert negotiate(snapshot, engine="compiled").leftover_matches == expected
    assert len(expected) > 4 and "MAX_LEFTOVER_REFUSALS" in crossed


@pytest.mark.parametrize("ad", ["MY", "TARGET"])
def test_a_start_that_counts_a_whole_ad_is_answered(ad):
    machine = [MACHINE[0] | {"Start": parse(f"size({ad}) > 3")}]
    assert started_jobs(pool(machine, jobs(1, "ann", 3, RequestMemory=100))) == (["1.0"], ["1.1", "1.2"])
