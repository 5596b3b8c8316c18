"""The same jobs under `matchmaker run`, as real processes, and under the simulator."""

import time
from contextlib import closing

import pytest

from matchmaker import Snapshot
from matchmaker.simulator.engine import Simulation
from tests.support.pools import LivePool
from tests.support.simulation import workload
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

CONFIG = """
NUM_CPUS = 2
NUM_SLOTS = 2
RANK = TARGET.Tier
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 0
NEGOTIATOR_MIN_INTERVAL = 0
NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= undefined
NEGOTIATOR_POST_JOB_RANK = -MY.CurrentRank
"""
# Arrival, run time and tier. Any two things whose order could differ are at least ten seconds apart.
JOBS = [(0, 50, 0), (10, 70, 1), (20, 20, 2), (30, 10, 1), (60, 10, 3)]


def order_of(events):
    kept = [event for event in events if event.kind in ("EXECUTE", "EVICTED", "TERMINATED")]
    return [(event.kind, event.job.id.cluster, event.details["slot"].partition("@")[0]) for event in kept]


def test_jobs_start_and_are_evicted_in_the_same_order(tmp_path):
    with closing(LivePool(tmp_path)) as live:
        live.start(CONFIG)
        eventually(lambda: live.has_daemon() and live.slots(), 300)
        empty, start, ids = live.snapshot(), time.monotonic(), []
        for arrival, run_time, tier in JOBS:
            time.sleep(max(0, start + arrival - time.monotonic()))
            ids += live.add(f"exec sleep {run_time}", f"+Tier = {tier}")
        eventually(lambda: len(list(live.history())) == len(JOBS), 300)
        events = [event for job in ids for event in live.events(job)]
    # A slot's new job may start in the very instant in which its last one ends.
    real = order_of(sorted(events, key=lambda event: event.time + 0.01 * (event.kind == "EXECUTE")))

    jobs = workload(
        *(f'user = "u"; backlog = 1; start = {a}; run_time = {r}; attributes.Tier = {t}' for a, r, t in JOBS)
    )
    simulation, simulated = (
        Simulation(Snapshot(empty.slots, [], config=CONFIG, now=empty.now), jobs, 1, 0),
        [],
    )
    simulation.scheduler.listeners.append(simulated.append)
    simulation.run()
    assert order_of(simulated) == real
    assert [job for kind, job, _ in real if kind == "EVICTED"] == [1, 1, 1]
