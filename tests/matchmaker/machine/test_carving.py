"""The size of a dynamic slot. The cores and memory here are those that a real 23.9.6 startd gave the same jobs."""

from random import Random

import pytest

from classad import ClassAd, Environment, ExprTree
from matchmaker import Config
from matchmaker.machine import Carver, StartdConfigs, dynamic_slot_names, parent_slot_name

PSLOT = ClassAd("""[
    PartitionableSlot = true; Cpus = 8; Memory = 8000;
    Requirements = TARGET.RequestMemory <= 1000 && (MY.Cpus != 3 || MY.PartitionableSlot =?= true)
]""")
CONFIG = "MODIFY_REQUEST_EXPR_REQUESTCPUS = RequestCpus + (TARGET.Cpus > 0 && Extra =?= true)"


@pytest.mark.parametrize(
    ("job", "size"),
    [
        pytest.param({"RequestMemory": 800}, {"Cpus": 1, "Memory": 896}, id="rounded up"),
        pytest.param({"RequestMemory": 900}, {"Cpus": 1, "Memory": 900}, id="unless START then refuses it"),
        pytest.param({"RequestMemory": 101, "Extra": True}, {"Cpus": 2, "Memory": 128}, id="by the config"),
        pytest.param({"RequestMemory": 101, "RequestCpus": 3}, None, id="refused by the dynamic slot"),
    ],
)
def test_a_job_gets(job, size):
    carver = Carver(StartdConfigs(Config.parse(CONFIG)), Environment())
    allocation = carver.size_for(PSLOT.trees, ClassAd({"RequestCpus": 1} | job).trees)
    assert (allocation and allocation.amounts) == size


def test_a_dynamic_slot_takes_the_lowest_free_number():
    name = next(dynamic_slot_names("slot1@a_1.org", {"slot1_1@a_1.org", "slot1_3@a_1.org"}))
    assert (name, parent_slot_name(name)) == ("slot1_2@a_1.org", "slot1@a_1.org")


@pytest.mark.parametrize(
    "modifier",
    [
        "quantize(RequestMemory, {TARGET.Quantum ?: 128})",
        "Extra ? RequestMemory + TARGET.Cpus : RequestMemory",
        "RequestMemory + time() % 7",
        "RequestMemory + (Extra ? random(50) : 1)",
        "RequestMemory + size(MY)",
    ],
)
def test_a_carver_that_remembers_answers_as_a_new_one_does(modifier):
    startds = StartdConfigs(Config.parse(f"MODIFY_REQUEST_EXPR_REQUESTMEMORY = {modifier}"))
    random, step = Random(1), 0
    environments = [Environment(now=lambda: step, random=Random(2)) for _ in range(2)]
    carver, sizes = Carver(startds, environments[0]), set()
    for step in range(200):
        pslot = ClassAd({"Cpus": random.choice([1, 4]), "Memory": 8000, "Requirements": True})
        job = ClassAd({"RequestMemory": random.choice([100, 100.0, 300, ExprTree("Base * 2")])})
        for ad, name, values in (
            (pslot, "Quantum", [64, 500]),
            (job, "Extra", [True, False]),
            (job, "Base", [9, 70]),
        ):
            if random.random() < 0.7:
                ad[name] = random.choice(values)
        answer = carver.allocate(pslot.trees, job.trees)
        assert answer == Carver(startds, environments[1]).allocate(pslot.trees, job.trees), step
        sizes.add(str(answer))
    assert len(sizes) > 3
