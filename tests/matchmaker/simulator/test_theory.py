"""Long runs, against what queueing theory and the priority formula say."""

import math

import pytest

from matchmaker.simulator import simulate
from matchmaker.simulator.study.intervals import estimate
from tests.support.simulation import pool, workload

pytestmark = pytest.mark.long


def erlang_c_wait(servers, arrival_rate, mean_service):
    load = arrival_rate * mean_service
    all_busy = load**servers / math.factorial(servers) / (1 - load / servers)
    must_wait = all_busy / (all_busy + sum(load**k / math.factorial(k) for k in range(servers)))
    return must_wait * mean_service / (servers - load)


def test_the_mean_wait_is_that_of_an_m_m_c_queue():
    # Cycles come a hundred to a run time, and so add about 3 s to a mean wait of about 300 s.
    snapshot = pool(
        3,
        "NEGOTIATOR_INTERVAL = 10\nNEGOTIATOR_CYCLE_DELAY = 0\n"
        "CLAIM_WORKLIFE = -1\nNEGOTIATOR_CONSIDER_PREEMPTION = False",
    )
    jobs = workload('user = "a"; per_hour = 6.48; run_time = "exponential(1000)"')
    waits = [simulate(snapshot, workload=jobs, hours=130, seed=seed).pool.waits.mean for seed in range(10)]
    mean, margin = estimate(waits)
    expected = erlang_c_wait(3, 6.48 / 3600, 1000)
    print(f"simulated {mean:.0f} ± {margin:.0f} s, formula {expected:.0f} s")
    assert abs(mean - expected) < margin < 0.4 * expected


def test_shares_converge_to_the_inverse_square_roots_of_the_priority_factors():
    """A share is proportional to 1 / (factor x real priority), and a real priority tends to the share."""
    factors = {"a": 1000, "b": 4000, "c": 9000}
    streams = (
        f'user = "{user}"; priority_factor = {factor}; backlog = 200; per_hour = {140 / math.sqrt(factor / 1000)}; '
        'run_time = "exponential(30m)"'
        for user, factor in factors.items()
    )
    snapshot = pool(110, "PRIORITY_HALFLIFE = 7200\nCLAIM_WORKLIFE = 0\nNEGOTIATOR_INTERVAL = 120")
    run = simulate(snapshot, workload=workload(*streams), hours=24)
    settled = [sum(run.timeline.cores[f"{user}@x"][120:]) for user in factors]
    shares = [cores / sum(settled) for cores in settled]
    print(shares)
    assert shares == pytest.approx([6 / 11, 3 / 11, 2 / 11], abs=0.01)
    assert [user["share_due"] for user in run.as_dict()["users"].values()] == pytest.approx(
        [6 / 11, 3 / 11, 2 / 11]
    )
