"""Simulating on one core: a busy pool of 1,000 static slots under preemption, and the 10,000 slots of `cluster`."""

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
COMMAND_ON_ONE_CORE = """
import os
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
from matchmaker.cli import main
main()
"""
TIME_LIMIT = "PREEMPT = TotalJobRunTime > 8 * 3600"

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


@pytest.fixture(scope="module")
def cluster(pool):
    """A function that runs `simulate` on `cluster`, and returns the run and its figures. Each run is made once."""

    def run(hours, scale, options, environment):
        folder = pool("cluster", scale)
        arguments = ["--workload", folder / "jobs.toml", "--hours", hours, "--format", "json", *options]
        return run_command(
            sys.executable, "-c", COMMAND_ON_ONE_CORE, "simulate", folder, *arguments, **environment
        )

    @functools.cache
    def simulate(hours, scale=1, options=(), **environment):
        run(0.05, scale, options, environment)  # compiles the machine code and the bytecode
        timed = run(hours, scale, options, environment)
        return timed, json.loads(timed.output)

    return simulate


def test_cluster_against_the_earlier_release(benchmark, record, cluster, before):
    """The two differ in a few jobs, since the release did not model the startd as we do."""
    ours, figures = benchmark.pedantic(cluster, (12,))
    earlier, its_figures = cluster(12, **before)
    assert figures["completed_jobs"] == pytest.approx(its_figures["completed_jobs"], rel=0.02)
    note = describe_work(figures)
    record("Simulating 12 h of cluster, against before", earlier.seconds, ours.seconds, floor=10, note=note)
    record(
        "Its peak memory, against before", earlier.peak_bytes / 1e6, ours.peak_bytes / 1e6, floor=1, unit="MB"
    )


def test_cluster_at_ten_times_the_size(benchmark, record, cluster):
    """Here the peer is a tenth of the pool and of its jobs, times ten."""
    small, its_figures = benchmark.pedantic(cluster, (12, 0.1))
    large, figures = cluster(12)
    assert figures["completed_jobs"] > 8 * its_figures["completed_jobs"]
    record("12 h of cluster, 10 tenths against the whole", 10 * small.seconds, large.seconds, floor=1)
    record("Their peak memory", 10 * small.peak_bytes / 1e6, large.peak_bytes / 1e6, floor=1, unit="MB")


def test_cluster_with_a_time_limit(benchmark, record, cluster):
    """Every busy slot's policy reads the clock. Here the peer is the pool without that."""
    limited, figures = benchmark.pedantic(cluster, (12, 1, ("--set", TIME_LIMIT)))
    assert figures["preemptions"]["policy"] > 0
    note = describe_work(figures)
    record("12 h of cluster, no PREEMPT against a limit", cluster(12)[0].seconds, limited.seconds, 0.7, note)


def test_a_week_of_cluster(benchmark, record, cluster):
    """Here the peer is the clock, and the floor is a week in five minutes."""
    week, figures = benchmark.pedantic(cluster, (7 * 24,))
    assert figures["completed_jobs"] > 10 * cluster(12)[1]["completed_jobs"]
    note = f"{describe_work(figures)}, {week.peak_bytes / 1e6:,.0f} MB"
    record("A simulated week of cluster", 7 * 86400, week.seconds, floor=7 * 86400 / 300, note=note)
