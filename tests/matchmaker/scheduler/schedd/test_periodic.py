"""Jobs that sleep until their policy could fire have the same lives as jobs that are polled."""

from random import Random

import pytest

from matchmaker.scheduler import Status
from matchmaker.scheduler.schedd import job_policy, periodic
from matchmaker.scheduler.schedd.job_policy import JobPolicy
from tests.support.pools import VirtualPool

CONFIG = """PERIODIC_EXPR_INTERVAL = 20
SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - EnteredCurrentStatus > 700
SYSTEM_PERIODIC_RELEASE = HoldReasonCode == 26 && (time() - EnteredCurrentStatus) / 60 > 2 * NumHolds
SYSTEM_MAX_RELEASES = 3
"""
LINES = [
    "periodic_hold = RemoteWallClockTime > {}",
    "periodic_hold = JobStatus == 1 && time() % 1000 > {} + 100",
    "periodic_hold = time() - QDate > {} && random(10) == 0",
    "periodic_release = CurrentTime - EnteredCurrentStatus > 0.5 * {}",
    "periodic_remove = time() - QDate > 3 * {}",
    "periodic_vacate = time() - JobCurrentStartDate > {}",
    "allowed_job_duration = {}",
    "+AllowedExecuteDuration = time() - QDate > 600 ? 50 : {}",
    "+TimerRemove = QDate + 2 * {}",
    "leave_in_queue = JobStatus == 4 && time() - CompletionDate < {}",
    "+Deaf = {}",
]


def events_of_a_random_queue(folder, seed):
    random, events = Random(seed), []
    with VirtualPool(folder, CONFIG) as pool:
        pool.scheduler.listeners.append(lambda e: events.append((e.time, e.kind, e.job.id, e.details)))
        for _ in range(10):
            lines = [line.format(random.randrange(30, 800)) for line in random.sample(LINES, 3)]
            pool.add("\n".join([f"+Seconds = {random.randrange(1200)}", *lines]), count=2)
            pool.run(random.randrange(400))
            events.append(list(pool.scheduler.jobs))
    return events


@pytest.mark.parametrize("seed", range(4))
def test_sleeping_changes_no_event(tmp_path, monkeypatch, seed):
    slept = events_of_a_random_queue(tmp_path / "slept", seed)
    monkeypatch.setattr(job_policy, "forecast", lambda tree, my, target, now: None)
    evaluate = JobPolicy.periodic
    monkeypatch.setattr(JobPolicy, "periodic", lambda self, job: (evaluate(self, job)[0], 0))
    monkeypatch.setattr(periodic, "steady_until", lambda tree, my, target, now: now)
    assert slept == events_of_a_random_queue(tmp_path / "polled", seed)
    assert any("HELD" in event for event in slept)


def test_a_job_is_not_evaluated_while_its_limit_is_far_off(virtual, monkeypatch):
    looks, evaluate = [], JobPolicy.periodic
    monkeypatch.setattr(JobPolicy, "periodic", lambda self, job: looks.append(job) or evaluate(self, job))
    pool = virtual("SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - EnteredCurrentStatus > 7000")
    pool.add()
    pool.run(7000)
    assert (pool.statuses(), len(looks)) == ([Status.RUNNING], 1)
    pool.run(60)
    assert pool.statuses() == [Status.HELD]
