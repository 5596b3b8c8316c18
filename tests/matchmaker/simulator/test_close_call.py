"""A real history whose course hung on a fraction of a second.

`close_call.csv` is from HTCondor 23.9.6, with times in seconds from the first submission. In second 55 a job ended and
a cycle ran, which already saw its four cores. That put the machine beyond ann's limit, and it went to dee. In most runs
of the same jobs the cycle misses them, and ann gets it.
"""

import csv
import re
from dataclasses import replace
from pathlib import Path

import pytest

from classad import AdTable
from matchmaker.simulator import Comparison, Goal, read_workload, simulate
from matchmaker.simulator.report import BackTest, decision_sentences
from tests.support.simulation import NOW, job, machines, mean_waits, no_slots, with_machines

CONFIG = "NEGOTIATOR_INTERVAL = 5\nNEGOTIATOR_CYCLE_DELAY = 2\nNEGOTIATOR_MIN_INTERVAL = 0"
MACHINES = (
    'name = "a"; count = 1; cpus = 16; memory = 32768',
    'name = "b"; count = 1; cpus = 8; memory = 8192',
)
FACTORS = {"ann": 500, "bo": 1500, "cy": 1000, "dee": 2500}


def recorded_jobs():
    with Path(__file__).with_name("close_call.csv").open() as file:
        for cluster, (user, *numbers) in enumerate(list(csv.reader(file))[1:], 1):
            cpus, memory, submitted, started, run_time = map(int, numbers)
            times = {"QDate": NOW + submitted, "JobStartDate": NOW + started, "CommittedTime": run_time}
            yield job(cluster, user, JobStatus=4, RequestCpus=cpus, RequestMemory=memory, **times)


@pytest.fixture(scope="module")
def replays(tmp_path_factory):
    AdTable(list(recorded_jobs())).write(path := tmp_path_factory.mktemp("close-call") / "history.ads")
    history, snapshot = replace(read_workload(path), priority_factors=FACTORS), no_slots(CONFIG)
    variant = with_machines(snapshot, machines(*MACHINES))
    runs = [simulate(snapshot, variant, history, hours=0.1, seed=seed) for seed in range(12)]
    return Comparison([variant], [runs], goal=Goal("wait_mean_seconds"))


def test_some_seed_takes_the_course_that_the_real_pool_took(replays):
    (runs,) = replays.outcomes
    recorded = pytest.approx(mean_waits(runs[0], "recorded"), abs=2)
    assert {mean_waits(run, "replayed") == recorded for run in runs} == {True, False}


def test_the_back_test_says_whose_waits_are_left_to_chance(replays):
    told = " ".join(BackTest.of(replays).sentences())
    assert "Chance alone moves the mean wait of 2 users" in told
    extremes = re.search(r"The seeds give dee@x from (\S+) s to (\S+) s", told).groups()
    assert [*map(float, extremes)] == pytest.approx([34, 79], abs=2)  # as in the real runs
    assert "of the 12 seeds, each user's wait is close to the record" in told
    first = Comparison(replays.variants, [replays.outcomes[0][:1]])
    told = " ".join(BackTest.of(first).sentences())
    assert "may be chance" in told and "Chance alone" not in told and "close to the record" not in told


def test_the_decision_holds_only_for_the_historys_jobs(replays):
    assert "Every seed replays the same history" in " ".join(decision_sentences(replays))
