"""The size of a dynamic slot. The cores and memory here are those that a real 23.9.6 startd gave the same jobs."""

import pytest

from classad import ClassAd, Environment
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
