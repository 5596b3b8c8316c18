"""A claim's next job passes the tests of HTCondor's `FindRunnableJob`, which the negotiator's schedds apply too."""

from random import Random
from unittest import mock

import pytest

from matchmaker.scheduler import thresholds
from matchmaker.scheduler.schedd.next_job import NextJobSearch
from tests.support.pools import VirtualPool, new_scheduler
from tests.support.thresholds import LOW


def claims_used(folder, config, second_job):
    """Run two jobs, one after the other, on one slot. Return the claim of each that started."""
    claims = []
    with VirtualPool(folder, f"NUM_SLOTS = 1\n{config}") as pool:
        pool.add("+Seconds = 100")
        pool.add(second_job)
        for seconds in (50, 200):
            pool.run(seconds)
            claims += [slot["PublicClaimId"] for slot in pool.slots() if "JobId" in slot]
    return claims


@pytest.mark.parametrize(
    ("config", "second_job", "expected"),
    [
        ("", "", ["claim-1", "claim-1"]),
        ("START_VANILLA_UNIVERSE = JOB.Banned =!= true", "+Banned = true", ["claim-1"]),
        ("", "concurrency_limits = db", ["claim-1", "claim-2"]),
        ("CLAIM_RECYCLING_CONSIDER_LIMITS = False", "concurrency_limits = db", ["claim-1", "claim-1"]),
    ],
)
def test_the_next_job(tmp_path, config, second_job, expected):
    assert claims_used(tmp_path / "pool", config, second_job) == expected


JOB_LINES = [
    "request_memory = {}0000",
    "request_cpus = {} % 3 + 1",
    "priority = {}",
    "rank = {} / 4",
    "+Size = {}",
    '+Size = "{}"',
    "concurrency_limits = DB{}",
    "requirements = TARGET.Memory >= {}000",
    "requirements = time() % 900 > {}00",
    "requirements = MY.Size =!= {}",
]


def lives_of_unlike_jobs(folder, config, seed, lines=JOB_LINES):
    """Run a random queue. Return its events, and how many jobs were tried on a claim one by one."""
    random, events = Random(seed), []
    with (
        VirtualPool(folder, config) as pool,
        mock.patch.object(
            NextJobSearch, "_may_reuse", autospec=True, side_effect=NextJobSearch._may_reuse
        ) as tries,
    ):
        pool.scheduler = new_scheduler(
            pool.config, pool.clock, pool.scheduler.store, pool.executor, "compiled"
        )
        pool.scheduler.listeners.append(lambda e: events.append((e.time, e.kind, e.job.id, e.details)))
        for _ in range(3):
            for _ in range(10):
                own = [line.format(random.randrange(1, 9)) for line in random.sample(lines, 3)]
                pool.add("\n".join([f"+Seconds = {random.randrange(10, 200)}", *own]), count=2)
            pool.run(500)
    return events, tries.call_count


@pytest.mark.parametrize(
    "config",
    ["", "RANK = TARGET.Size", "NUM_SLOTS = 4\nSTART = Size =!= 3\nSTART_VANILLA_UNIVERSE = JOB.JobPrio < 6"],
)
def test_screening_changes_no_choice_and_saves_tries(tmp_path, config):
    plain, plain_tries = lives_of_unlike_jobs(tmp_path / "plain", config, seed=len(config))
    with mock.patch.multiple(thresholds, **LOW[thresholds]):
        screened, tries = lives_of_unlike_jobs(tmp_path / "screened", config, seed=len(config))
    assert screened == plain and tries < plain_tries / 2


@pytest.mark.parametrize("requirement", ["random(9) > {}", 'eval(strcat("MY.Si", "ze")) =?= {}'])
def test_what_the_columns_cannot_answer_is_not_screened(tmp_path, requirement):
    lines = [*JOB_LINES[:5], "+Other = {}", f"requirements = {requirement}"]
    plain, _ = lives_of_unlike_jobs(tmp_path / "plain", "", 1, lines)
    with mock.patch.multiple(thresholds, **LOW[thresholds]):
        screened, _ = lives_of_unlike_jobs(tmp_path / "screened", "", 1, lines)
    assert screened == plain
