"""Slots that urgent jobs win, and that the schedd gives to their owner's earlier jobs."""

import re
from collections import Counter

import pytest

from matchmaker.explain import why
from matchmaker.scheduler import why_in_pool
from matchmaker.simulator import Workload, parse_distribution, simulate
from tests.support.pools import VirtualPool
from tests.support.whole_pool import WholePool

CONFIG = """
NUM_CPUS = 3
NUM_SLOTS_TYPE_1 = 3
SLOT_TYPE_1 = cpus=1
SLOT_TYPE_1_PARTITIONABLE = false
RANK = TARGET.Urgent =?= true
PREEMPTION_REQUIREMENTS = False
"""
# What the urgent jobs' submit file adds, the jobs that run after one cycle, and the evictions by our names.
OUTCOMES = [
    ("", {"2.0", "2.1", "3.0"}, {"rank": 1, "rank_for_another_job": 2}),
    ("priority = 1", {"3.0", "3.1", "3.2"}, {"rank": 3}),
]


def queue_of_ann(pool, urgent):
    pool.add("accounting_group_user = bo", 3)
    pool.run(5)
    pool.add("accounting_group_user = ann", 2)
    pool.add(f"accounting_group_user = ann\n+Urgent = true\n{urgent}", 3)


def one_cycle(snapshot):
    return simulate(snapshot, workload=Workload(run_time=parse_distribution("1000h")), hours=1 / 3600)


@pytest.mark.parametrize(("urgent", "running", "causes"), OUTCOMES)
def test_our_pool(urgent, running, causes, tmp_path):
    with VirtualPool(tmp_path / "pool", CONFIG) as pool:
        queue_of_ann(pool, urgent)
        outcome = one_cycle(pool.snapshot())
        pool.run()
        assert {str(job.id) for job in pool.jobs(constraint="JobStatus == 2")} == running
    assert outcome.pool.preemptions == causes
    assert any("by rank for another job" in note for note in outcome.assumptions) == (not urgent)


def test_why_names_both_jobs(tmp_path):
    with VirtualPool(tmp_path / "pool", CONFIG) as pool:
        queue_of_ann(pool, "")
        assert why(pool.snapshot(), "2.0").eviction.because.startswith(
            "Job 3.0 wins the slot, and its schedd"
        )
        assert why(pool.snapshot(), "3.0").eviction.because.startswith("The slot's RANK caused")
        pool.run()
        past = [line for job in ("1.0", "1.1", "1.2") for line in why_in_pool(pool, job).past]
    assert sum("Job 3.0 had won the slot by rank" in line for line in past) == 2


@pytest.mark.long
@pytest.mark.parametrize(("urgent", "running", "causes"), OUTCOMES)
def test_a_real_pool(urgent, running, causes, tmp_path):
    with WholePool({"node": ""}, CONFIG) as pool:
        pool.submit("queue 3", user="bo")
        pool.cycle()
        pool.submit("queue 2", user="ann")
        pool.submit(f"+Urgent = true\n{urgent}\nqueue 3", user="ann")
        snapshot = pool.capture(tmp_path / "before")
        pool.cycle()
        pool.wait_for("three more starts", lambda: sum(event.kind == "start" for event in pool.events()) == 6)
        assert set(pool.running()) == running
        logged = Counter(re.findall(r"preempting claim based on (\w+ \w+)", pool.log("node")))
    names = {"machine rank": "rank", "user priority": "rank_for_another_job"}
    assert {names[words]: count for words, count in logged.items()} == causes
    assert one_cycle(snapshot).pool.preemptions == causes


@pytest.mark.long
def test_a_real_partitionable_slot_kills_at_once_and_spares_jobs_with_retirement_time(tmp_path):
    config = "ALLOW_PSLOT_PREEMPTION = true\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true\nNUM_CPUS = 2\n"
    startds = {"bare": "", "kind": "MAXJOBRETIREMENTTIME = 3600"}
    with WholePool(startds, config + "RANK = TARGET.RequestCpus") as pool:
        # With 600 s to vacate, these would outlast the test.
        pool.submit(
            "executable = /usr/bin/env\narguments = --ignore-signal=TERM /bin/sleep 900\nqueue 4", user="bo"
        )
        pool.cycle()
        pool.submit("request_cpus = 2\nqueue 2", user="ann")
        snapshot = pool.capture(tmp_path / "before")
        pool.cycle()
        pool.wait_for("the evictions", lambda: sum(event.kind == "evict" for event in pool.events()) == 2)
        assert pool.running()["2.0"].endswith("@bare.example.org") and "2.1" not in pool.running()
        assert "Preempting/Killing" in pool.log("bare") and "Vacating" not in pool.log("bare")
        assert "preempting claim" not in pool.log("kind")
    outcome = one_cycle(snapshot)
    assert (outcome.pool.preemptions, outcome.pool.running_jobs) == ({"rank": 2}, 3)
