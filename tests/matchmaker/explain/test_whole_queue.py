"""What `why_queue` says of all the idle jobs, and of the capacity that they leave unused."""

import dataclasses

import pytest

from classad.syntax import parse
from matchmaker import why_queue
from tests.support.random_pools import NOW
from tests.support.small_pools import busy, gpu_job, gpus, jobs, machine, pool, slot

DRAINING = {"Draining": True, "Requirements": False}


def test_jobs_are_summed_by_cause_then_user_then_cluster():
    queue = (
        jobs(1, "ann", 2, RequestCpus=8)
        + jobs(2, "bo", 1, RequestMemory=9000)
        + jobs(3, "bo", 3, RequestCpus=64)
    )
    queue += jobs(4, "ann", JobStatus=5) + jobs(5, "cy", JobUniverse=12) + jobs(6, "bo", JobStatus=2)
    answer = why_queue(pool(machine("m", 8, [1] * 6), queue))
    assert answer.verdict.startswith(
        "Of 7 idle jobs, 4 can never run here, 2 wait for busy machines and 1 is not"
    )
    assert (answer.running_jobs, answer.held_jobs, answer.cause) == (1, 1, None)
    assert [(each.cause, each.jobs) for each in answer.causes] == [("never", 4), ("busy", 2), (None, 1)]
    [user] = answer.causes[0].users
    assert (user.user, [(each.cluster, each.jobs) for each in user.clusters]) == ("bo", [("3", 3), ("2", 1)])
    assert user.clusters[0].because == "it asks for 64 cores, and the largest machine has 8"


def test_clusters_of_one_number_at_two_schedds_stay_apart():
    queue = [
        ad | {"GlobalJobId": f"{schedd}#1.0#1"} for schedd in "pq" for ad in jobs(1, "ann", RequestCpus=2)
    ]
    [cause] = why_queue(pool([slot("a")], queue)).causes
    assert [each.example for each in cause.users[0].clusters] == ["p#1.0", "q#1.0"]


def test_the_change_that_frees_the_most_jobs_comes_first():
    queue = jobs(1, "ann", 5, ConcurrencyLimits="db") + jobs(2, "bo", 2, Requirements=parse("Memroy > 0"))
    answer = why_queue(pool([slot(name) for name in "abcd"], queue, "DB_LIMIT = 1"))
    assert [(each.change, each.jobs) for each in answer.changes] == [
        ("DB_LIMIT = 5", 3),
        ("writing Memory for Memroy in cluster 2", 2),
    ]


def test_a_cluster_is_explained_by_most_of_its_jobs():
    queue = jobs(1, "ann", 4, RequestCpus=2)
    queue[0] |= {"RequestCpus": 1, "RequestMemory": 9000}
    [cluster] = why_queue(pool([slot("a")], queue)).causes[0].users[0].clusters
    assert (cluster.example, cluster.because[:19]) == ("1.1", "it asks for 2 cores")
    assert cluster.because.endswith("1 of the cluster's jobs ask for something else")


def test_a_refusal_that_may_not_last_is_not_called_final():
    desktop = slot("a", Start=parse("KeyboardIdle > 900"), KeyboardIdle=3)
    assert (
        why_queue(pool([desktop], jobs(1, "ann", 2))).verdict
        == "Both idle jobs would never run as things stand."
    )


def test_a_queue_behind_small_jobs_is_told_of_pslot_preemption():
    slots = machine("m", 4, [2, 2], Rank=parse("TARGET.Tier ?: 0"))
    [change] = why_queue(pool(slots, jobs(1, "ann", RequestCpus=4, Tier=5))).changes
    assert (change.change, change.effect[-28:]) == (
        "ALLOW_PSLOT_PREEMPTION = True",
        " and 2 more would be evicted",
    )


def test_an_empty_queue_and_an_empty_pool():
    assert why_queue(pool([], [])).verdict == "No job is idle."


def test_groups():
    config = (
        "GROUP_NAMES = bio, art\nGROUP_QUOTA_bio = 3\nGROUP_QUOTA_art = 0.5\nGROUP_ACCEPT_SURPLUS_bio = True"
    )
    slots = [busy("a", "bo", AccountingGroup="art.bo@x"), *map(slot, "bcd")]
    queue = jobs(1, "ann", 5, AccountingGroup="bio.ann") + jobs(
        2, "bo", JobStatus=2, AccountingGroup="art.bo"
    )
    assert [dataclasses.astuple(group) for group in why_queue(pool(slots, queue, config)).groups] == [
        ("art", 0.5, 1, 1, 0.5, False, 0),
        ("bio", 3, 0, 5, 0, True, 5),
    ]


def with_left(ads, **left):
    return [ads[0] | left, *ads[1:]]


TWO_GPUS = gpus((6.1, 9000), (8.6, 9000))
CAPACITY = {
    "no demand 4 cores": (machine("m", 4), []),
    "no memory 6 cores": (with_left(machine("m", 8, [2]), Memory=100), jobs(1, "ann")),
    "no memory 3 cores": (machine("m", 4), jobs(1, "ann", 2, RequestMemory=4000)),
    "scattered 2 cores": (machine("m", 4, [2]), jobs(1, "ann", RequestCpus=4)),
    "unsuitable 4 cores": (machine("m", 4), jobs(1, "ann", RequestCpus=8)),
    "draining 3 cores": (machine("m", 4, [1], **DRAINING), jobs(1, "ann")),
    "next cycle 3 cores": (machine("m", 4), jobs(1, "ann") + jobs(2, "cy")),
    "held back 4 cores": (machine("m", 4), jobs(1, "ann", JobCoolDownExpiration=NOW + 9)),
    "no demand 2 GPUs": (machine("m", 4, **TWO_GPUS), jobs(1, "ann")),
    "unsuitable 2 GPUs": (machine("m", 4, **TWO_GPUS), jobs(1, "ann", **gpu_job("Capability > 9"))),
    "unsuitable 1 GPUs": (machine("m", 4, **TWO_GPUS), jobs(1, "ann", 2, **gpu_job("Capability > 8"))),
    "no GPUs 4 cores": (
        with_left(machine("m", 4, **TWO_GPUS), GPUs=1, AvailableGPUs=parse("{ GPUs_g0 }")),
        jobs(1, "ann", **gpu_job("Capability > 8")),
    ),
    "no cores 2 GPUs": (
        with_left(machine("m", 4, [4], **TWO_GPUS), Memory=9000),
        jobs(1, "ann", **gpu_job("true")),
    ),
}


@pytest.mark.parametrize("expected", CAPACITY)
def test_why_capacity_is_unused(expected):
    found = why_queue(pool(*CAPACITY[expected])).idle_capacity
    resource = expected.split()[-1]
    assert [f"{each.kind} {each.amount} {resource}" for each in found if each.resource == resource] == [
        expected
    ]


@pytest.mark.parametrize(
    ("user", "seconds", "config", "words"),
    [
        ("bo", 30, "", None),
        ("bo", 86400, "CLAIM_WORKLIFE = 900", "for 24 h; a schedd releases an unused claim at once"),
        ("bo", 86400, "CLAIM_WORKLIFE = 900", "CLAIM_WORKLIFE = 900 ends only a claim that has run a job"),
        ("DedicatedScheduler", 170, "UNUSED_CLAIM_TIMEOUT = 180", None),
        (
            "DedicatedScheduler",
            300,
            "UNUSED_CLAIM_TIMEOUT = 180",
            "UNUSED_CLAIM_TIMEOUT = 180 should have freed",
        ),
        ("DedicatedScheduler", 900, "UNUSED_CLAIM_TIMEOUT = 0", "kept for good"),
    ],
)
def test_a_claim_that_has_long_been_idle(user, seconds, config, words):
    claim = busy("a", user, Activity="Idle", EnteredCurrentActivity=NOW - seconds)
    found = why_queue(pool([claim], [], config)).idle_capacity
    assert [(each.slots, words in each.reason) for each in found] == ([(["a"], True)] if words else [])


def test_an_offline_machine_is_not_called_busy():
    answer = why_queue(pool([slot("a", Offline=True)], jobs(1, "ann", 2)))
    assert answer.verdict == "Both idle jobs wait for machines to wake."
