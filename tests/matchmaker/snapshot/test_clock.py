"""The time of a snapshot, when some machines' clocks are wrong."""

import pytest

from matchmaker import Snapshot
from matchmaker.simulator import simulate
from tests.support.simulation import NOW, busy, job, pool, slot, workload

HOURS = 3600


def test_the_clock_is_the_newest_slots():
    slots = [{"MyCurrentTime": 5}, {"MyCurrentTime": 9}, {"MyCurrentTime": "late"}, {}]
    assert (Snapshot(slots, []).now, Snapshot(slots, [], now=2).now) == (9, 2)


@pytest.mark.parametrize("heard", [{"LastHeardFrom": NOW}, {}], ids=["stamped by the collector", "unstamped"])
@pytest.mark.parametrize(
    "errors",
    [
        {"a": [0], "b": [0], "c": [6 * HOURS], "d": [0], "e": [0]},
        {"a": [0], "b": [-200], "fast and large": [6 * HOURS] * 10},
        {"a": [0], "b": [0], "slow": [-6 * HOURS]},
        {"a": [0], "fast": [6 * HOURS]},
        {"a": [0], "slow": [-6 * HOURS]},
    ],
)
def test_one_wrong_clock_is_not_the_pools(errors, heard):
    slots = [
        {"Machine": machine, "MyCurrentTime": NOW + error} | heard
        for machine, of_slots in errors.items()
        for error in of_slots
    ]
    assert Snapshot(slots, [{"QDate": NOW - 60}]).now == NOW


@pytest.mark.parametrize(("machines", "now"), [("a", NOW), ("aa", NOW), ("ab", NOW + HOURS)])
def test_it_takes_two_machines_to_outvote_the_collector(machines, now):
    slots = [{"Machine": name, "MyCurrentTime": NOW + HOURS, "LastHeardFrom": NOW} for name in machines]
    assert Snapshot(slots, []).now == now


def test_the_time_of_the_newest_ad_counts_even_if_its_machine_is_wrong():
    times = {"right": (NOW - 200, NOW - 200), "fast": (NOW + HOURS, NOW)}
    slots = [
        {"Machine": name, "MyCurrentTime": own, "LastHeardFrom": at} for name, (own, at) in times.items()
    ]
    assert Snapshot(slots, []).now == NOW


@pytest.mark.parametrize("error", [0, 6 * HOURS, -6 * HOURS])
def test_a_job_on_such_a_machine_is_as_old_as_the_machine_says(error):
    claimed = slot(1, **busy("ann", HOURS - error), MyCurrentTime=NOW + error, LastHeardFrom=NOW)
    snapshot = pool([claimed], jobs=[job(1, "ann", JobStatus=2, RemoteHost="slot1@node")])
    run = simulate(snapshot, workload=workload(snapshot='run_time = "3h"'), hours=4)
    assert run.pool.goodput_core_hours == pytest.approx(2)
