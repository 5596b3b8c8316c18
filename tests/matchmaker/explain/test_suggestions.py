"""The changes that `why` suggests, to a job or to the pool."""

import pytest

from classad.syntax import parse
from matchmaker import why, why_queue
from matchmaker.explain.causes import probably_meant
from tests.support.small_pools import gpu_job, gpus, jobs, machine, pool, slot
from tests.support.suggestions import check_suggestions

FREE = [slot("a", Memory=2048, Os="RHEL8", HasDockerURL=True), slot("b", Memory=15360, Os="Debian")]
RANKED = machine("m", 4, [2, 2], Rank=parse("TARGET.Tier ?: 0"))


@pytest.mark.parametrize(
    ("requirements", "attributes", "change"),
    [
        ("TARGET.Memroy > 3000", {}, "writing Memory for Memroy"),
        ("true", {"RequestMemory": 20000}, "RequestMemory <= 15360"),
        ("Fits", {"Fits": parse('Os == "Debain"')}, 'Os == "Debian" in place of Os == "Debain"'),
        ('Os == "Debian"', {"Os": "mine"}, 'TARGET.Os == "Debian" in place of Os == "Debian"'),
    ],
)
def test_a_change_to_the_job_matches_as_many_slots_as_it_says(requirements, attributes, change):
    snapshot = pool(FREE, jobs(1, "ann", Requirements=parse(requirements), **attributes))
    explanation = why(snapshot, "1.0")
    assert explanation.suggestions[0].change == change
    check_suggestions(snapshot, "1.0", explanation)


@pytest.mark.parametrize(
    "job",
    [
        {"RequestMemory": 204800},
        {"RequestMemory": 20000, "MemoryUsage": 19500},
        {"RequestDisk": parse("DiskUsage"), "DiskUsage": 1100, "Requirements": parse("RequestDisk <= 1000")},
        {"RequestCpus": 5},
        {"Requirements": parse("Memory > 16000")},
        {"Requirements": parse("HasDocker")},
        {"Requirements": parse('Os == "RHEL9"')},
        {"Requirements": parse("TotalGPUs > 2")},
        gpu_job("Capability >= 9.0"),
        gpu_job("Capability >= 7") | {"RequestGPUs": 2},
    ],
    ids=str,
)
def test_no_job_is_told_to_do_without_what_it_needs(job):
    explanation = why(pool([*FREE, *machine("g", 4, **gpus((8.6, 9000)))], jobs(1, "ann", **job)), "1.0")
    assert (explanation.cause, explanation.suggestions) == ("never", [])


@pytest.mark.parametrize(
    ("typed", "known", "is_slip"),
    [
        ("HasSingularty", "HasSingularity", True),
        ("Memary", "Memory", True),
        ("Arhc", "Arch", True),
        ("Has_AVX2", "HasAvx2", True),
        ("LINUX ", "LINUX", True),
        ("HAS_CVMFS_alice_cern_ch", "HAS_CVMFS_clicdp_cern_ch", False),
        ("HAS_CVMFS_ams_cern_ch", "HAS_CVMFS_cms_cern_ch", False),
        ("gpu-b.example.org", "gpu-a.example.org", False),
        ("TotalGPUs", "TotalCpus", False),
        ("TotalCpus", "TotalGPUs", False),
        ("RHEL9", "RHEL8", False),
        ("Memory", "Memory", False),
    ],
)
def test_a_slip_is_told_from_another_name(typed, known, is_slip):
    assert probably_meant(typed, [known]) == (known if is_slip else None)


def test_no_change_starts_jobs_by_overrunning_their_limit():
    snapshot = pool(machine("m", 8), jobs(1, "ann", 6, ConcurrencyLimits="db"), "DB_LIMIT = 3")
    assert why(snapshot, "1.5").suggestions == why_queue(snapshot).changes == []


def test_a_job_that_waits_for_a_busy_machine_is_not_told_to_shrink():
    assert why(pool(machine("m", 8, [1] * 3), jobs(1, "ann", RequestCpus=8)), "1.0").suggestions == []


@pytest.mark.parametrize(
    ("change", "slots", "config", "job"),
    [
        ("DB_LIMIT = 2", FREE, "DB_LIMIT = 1", {"ConcurrencyLimits": "db"}),
        ("NEGOTIATOR_SLOT_CONSTRAINT = True", FREE, "NEGOTIATOR_SLOT_CONSTRAINT = Memory > 9000", {}),
        (
            "GROUP_ACCEPT_SURPLUS_bio = True",
            FREE,
            "GROUP_NAMES = bio\nGROUP_QUOTA_bio = 1",
            {"AccountingGroup": "bio.a"},
        ),
        (
            "CLAIM_PARTITIONABLE_LEFTOVERS = True",
            machine("m", 8),
            "CLAIM_PARTITIONABLE_LEFTOVERS = False",
            {},
        ),
        (
            "cancelling the drains",
            machine("m", 8, Draining=True, Requirements=False),
            "",
            {},
        ),
        ("ALLOW_PSLOT_PREEMPTION = True", RANKED + machine("n", 4), "", {"RequestCpus": 4, "Tier": 5}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_to_the_pool_starts_the_job(change, slots, config, job):
    [suggestion] = why(pool(slots, jobs(1, "ann", 2, **job), config), "1.1").suggestions
    assert (suggestion.change, suggestion.effect[:14]) == (change, "it would start")
    if " = " in change:
        assert why(pool(slots, jobs(1, "ann", 2, **job), f"{config}\n{change}"), "1.1").cause == "starts"


@pytest.mark.parametrize(
    ("slots", "config", "job"),
    [(RANKED, "", {"RequestCpus": 4}), (RANKED, "DB_LIMIT = 0", {"ConcurrencyLimits": "db"})],
    ids=["it outranks nobody", "the machine is full too"],
)
def test_a_change_that_would_not_start_the_job_is_not_suggested(slots, config, job):
    assert why(pool(slots, jobs(1, "ann", **job), config), "1.0").suggestions == []
