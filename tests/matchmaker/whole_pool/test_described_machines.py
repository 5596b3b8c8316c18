"""Machines that are only described, against real startds of that description."""

import dataclasses

import pytest

from classad.syntax import unparse
from matchmaker import negotiate
from matchmaker.snapshot import MachineChanges, read_machines
from tests.support.simulation import with_machines
from tests.support.whole_pool import WholePool, invented_gpus
from tests.support.whole_pool.comparison import COMPARED

pytestmark = pytest.mark.long

DIVIDED = """
    SLOT_TYPE_1 = cpus=4, memory=50%
    SLOT_TYPE_2 = cpus=1
    NUM_SLOTS_TYPE_1 = 1
    NUM_SLOTS_TYPE_2 = 2
    SLOT_TYPE_1_PARTITIONABLE = True
    SLOT_TYPE_2_START = TARGET.Vip =?= true
"""
REAL = {
    "plain1": 'NUM_CPUS = 6\nMEMORY = 5000\nSTARTD_ATTRS = Rack\nRack = "r1"\nMACHINE_RESOURCE_GPUs = 0',
    "gpu1": "NUM_CPUS = 8\nMEMORY = 32768\nSTART = TARGET.RequestGPUs > 0\nRANK = TARGET.RequestGPUs\n"
    + invented_gpus("8.0/40960", "8.0/40960", "6.1/11000"),
    "divided1": f"NUM_CPUS = 6\nMEMORY = 12000\nMACHINE_RESOURCE_GPUs = 0\n{DIVIDED}",
}
DESCRIBED = f"""
[[machines]]
name = "plain.example.org"
cpus = 6
memory = 5000
disk = 1000000
attributes = {{ Rack = "r1" }}

[[machines]]
name = "gpu.example.org"
cpus = 8
memory = 32768
disk = 1000000
gpus = [{{ count = 2, Capability = 8.0, GlobalMemoryMb = 40960 }}, {{ Capability = 6.1, GlobalMemoryMb = 11000 }}]
expressions = {{ Start = "TARGET.RequestGPUs > 0", Rank = "TARGET.RequestGPUs" }}

[[machines]]
name = "divided.example.org"
cpus = 6
memory = 12000
disk = 1000000
config = '''{DIVIDED}'''
"""
JOBS = {
    "ann": 'request_cpus = 2\nrequest_memory = 1800\nrequirements = Rack == "r1"\nqueue 4',
    "bo": "request_gpus = 1\ngpus_minimum_capability = 7.5\nrequest_cpus = 2\nqueue 3",
    "cy": "request_gpus = 1\ngpus_minimum_memory = 8000\nqueue 2",
    "dee": "+Vip = true\nrequest_memory = 2500\nqueue 6",
    "eve": "request_cpus = 7\nqueue 1",
}


def compared(snapshot):
    """Return each slot's attributes as text. The real GPUs have ids of the fixture's choosing."""
    return {
        ad["Name"]: {
            name.lower().replace("gpu_a", "gpu_0"): unparse(tree)
            .replace("GPU-a", "GPU-0")
            .replace("GPU_a", "GPU_0")
            for name, tree in ad.spelled_trees()
            if COMPARED.fullmatch(name) or name in ("Machine", "Rack", "MachineResources")
        }
        for ad in snapshot.slots
    }


def placed(result):
    return {match.job: match.slot for match in result.starts}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Return a capture of the empty machines with the jobs idle, and the slot that a real cycle gave each job."""
    with WholePool(REAL) as pool:
        for factor, (user, text) in enumerate(JOBS.items(), 1):
            pool.submit(text, user=user)
            # HTCondor leaves a tie between submitters to hash order.
            pool.set_priority_factor(user, 1000 * factor)
        captured = pool.capture(tmp_path_factory.mktemp("real") / "pool")
        pool.cycle()
        parents = {job: slot.partition("@") for job, slot in pool.running().items()}
    return captured, {job: f"{name.partition('_')[0]}@{host}" for job, (name, _, host) in parents.items()}


def changed(snapshot, changes):
    return with_machines(snapshot, changes).applied_to(snapshot).snapshot


def test_described_machines_have_a_real_startds_ads_and_get_its_jobs(real, tmp_path):
    captured, started = real
    (tmp_path / "machines.toml").write_text(DESCRIBED)
    platform = dataclasses.replace(
        captured,
        slots=[],
        startd_configs={},
        config=captured.config.with_text("FILESYSTEM_DOMAIN = example.org", "test"),
    )
    ours = changed(platform, read_machines(tmp_path / "machines.toml"))
    assert compared(ours) == compared(captured)
    assert placed(negotiate(ours)) == started
    assert len(started) > 6 and len(set(started.values())) == 5


def test_a_copy_gets_the_jobs_of_the_machine_that_it_is_like(real, tmp_path):
    captured, started = real
    (tmp_path / "machines.toml").write_text('[[machines]]\nname = "new.example.org"\nlike = "gpu1"\n')
    changes = read_machines(tmp_path / "machines.toml") + MachineChanges.without(
        'Machine == "gpu1.example.org"'
    )
    moved = {job: slot.replace("gpu1", "new1") for job, slot in started.items()}
    assert placed(negotiate(changed(captured, changes))) == moved != started
