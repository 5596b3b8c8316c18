"""Simulating a busy pool of 1,000 slots with 60 s cycles, under rank and priority preemption, on one core."""

import functools
import json
import os
import sys
from random import Random

import pytest

from benchmarks.measure import run_command
from benchmarks.pools import campus
from benchmarks.pools.common import priority_ads, user_name
from matchmaker.bench import write_text_ads

SLOTS, JOBS_A_DAY, USERS = 1_000, 20_000, 20
CONFIG = """
UID_DOMAIN = example.org
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= undefined
PREEMPTION_REQUIREMENTS = TotalJobRunTime > 7200 && RemoteUserPrio > SubmitterUserPrio * 1.2
PREEMPTION_RANK = -TotalJobRunTime
"""
JOB_STREAM = """
[[jobs]]
user = "{user}"
per_hour = {per_hour}
batch = 10
run_time = "lognormal(56m, 0.35)"
memory = {memory}
attributes = {{ Lab = "lab{lab}", Urgent = {urgent} }}
expressions = {{ Rank = "{rank}" }}
"""
# This runs in a process of its own, so that the peak of memory is the simulation's. Its short first
# simulation loads the machine code.
SIMULATION_SCRIPT = """
import json, os, sys, time
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
from matchmaker import Snapshot
from matchmaker.simulator import read_workload, simulate
folder, hours = sys.argv[1], float(sys.argv[2])
snapshot = Snapshot.read(folder)
workload = read_workload(folder + "/jobs.toml") if not len(snapshot.jobs) else None
simulate(snapshot, workload=workload, hours=0.1)
wall = time.perf_counter()
figures = simulate(snapshot, workload=workload, hours=hours).as_dict()
wall = time.perf_counter() - wall
names = "submitted_jobs", "completed_jobs", "evictions", "utilisation", "waiting_jobs"
kept = {name: figures[name] for name in names}
print(json.dumps(kept | {"wall_seconds": wall}))
"""

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="pins itself to a core")


def write_simulated_pool(folder, queued):
    """Write a pool whose jobs are `queued` from the start, in 100 shapes, or else arrive at 20,000 a day.

    Of the users whose jobs arrive, three own a tenth of the slots each, and one of those is urgent.
    """
    rng = Random(1)
    (folder / "condor_config").write_text(CONFIG)
    write_text_ads(folder / "slots.ads", campus.slots(rng, SLOTS))
    write_text_ads(folder / "jobs.ads", campus.jobs(rng, JOBS_A_DAY, 100) if queued else [])
    write_text_ads(
        folder / "priorities.ads", priority_ads(rng, [user_name(number) for number in range(campus.USERS)])
    )
    streams = (
        JOB_STREAM.format(
            user=user_name(number),
            per_hour=JOBS_A_DAY / 24 / USERS,
            memory=rng.choice([512, 1024, 2048]),
            lab=number if number < 3 else "none",
            urgent=str(number == 0).lower(),
            rank=rng.choice(["0", "KFlops", "TARGET.Memory"]),
        )
        for number in range(USERS)
    )
    (folder / "jobs.toml").write_text("".join(streams))
    return folder


def simulate_days(folder, days):
    """Return the figures of a simulation, with its wall-clock time and peak memory."""
    run = run_command(sys.executable, "-c", SIMULATION_SCRIPT, folder, 24 * days)
    return json.loads(run.output) | {"peak_mb": run.peak_bytes / 1e6}


@pytest.fixture(scope="module")
def first_day(tmp_path_factory):
    """A function of "queued" or "arriving" that returns the pool's folder, and the figures of its first day."""

    @functools.cache
    def simulate(jobs):
        folder = write_simulated_pool(tmp_path_factory.mktemp(jobs), queued=jobs == "queued")
        return folder, simulate_days(folder, 1)

    return simulate


def describe_work(figures):
    counts = "{completed_jobs:,} completed, {evictions:,} evictions, {waiting_jobs:,} waiting, {utilisation:.0%} used"
    return counts.format(**figures)


@pytest.mark.parametrize("jobs", ["arriving", "queued"])
def test_a_day(benchmark, record, first_day, jobs):
    """Here the peer is the clock."""
    _, figures = benchmark.pedantic(first_day, (jobs,))
    assert figures["submitted_jobs"] > 0.95 * JOBS_A_DAY and figures["utilisation"] > 0.9
    record(
        f"A simulated day, jobs {jobs}",
        86400,
        figures["wall_seconds"],
        floor=2000,
        note=describe_work(figures),
    )


def test_ten_days(benchmark, record, first_day):
    """Here the peer is the first day. The floors allow a tenth for noise, and for the queue's ups and downs."""
    folder, one = first_day("arriving")
    ten = benchmark.pedantic(simulate_days, (folder, 10))
    assert ten["completed_jobs"] > 9 * one["completed_jobs"]
    record(
        "Time per day, 1 day against 10",
        one["wall_seconds"],
        ten["wall_seconds"] / 10,
        floor=0.9,
        note=describe_work(ten),
    )
    record("Peak memory, 1 day against 10", one["peak_mb"], ten["peak_mb"], floor=0.9, unit="MB")
