"""Runs small enough to work out on paper, and the laws that hold for any run."""

import gc
from contextlib import nullcontext
from random import Random

import pytest

from classad import ExprTree
from classad._support import gc_paused
from classad.columnar import AdTable
from matchmaker import Snapshot
from matchmaker.config import Config
from matchmaker.scheduler import Job
from matchmaker.simulator import Outcome, Variant, simulate
from matchmaker.simulator.engine import Simulation
from matchmaker.simulator.metrics import SimulatedJob
from tests.support.shared import shared_path
from tests.support.simulation import NOW, busy, job, pool, slot, workload
from tests.support.thresholds import low_thresholds

TIERED = {"Rank": ExprTree("TARGET.Tier ?: 0")}
LONG = 'user = "long"; backlog = 1; run_time = "4h"'
URGENT = 'user = "urgent"; backlog = 1; start = 5990; run_time = "30m"; attributes.Tier = 1'


def under(config):
    return Variant.of("test", Config.parse("UID_DOMAIN = x\n" + config))


@pytest.mark.parametrize(
    ("config", "checkpoints", "lost", "urgent_wait"),
    [
        ("", "", 6000, 10),
        ("", '; checkpoint_interval = "1h"', 2400, 10),
        # The vacate time of 600 s lies inside the retirement time.
        ("MAXJOBRETIREMENTTIME = 7200\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True", "", 6600, 610),
        ("MAXJOBRETIREMENTTIME = 7200", "", 7200, 1210),
        ("MAXJOBRETIREMENTTIME = 20000", "", 0, 8410),
        ("RANK = 0", "", 0, 8410),
    ],
)
def test_one_slot_and_an_urgent_job(config, checkpoints, lost, urgent_wait):
    run = simulate(pool([slot(1, **TIERED)]), under(config), workload(LONG + checkpoints, URGENT), hours=12)
    figures = run.as_dict()
    assert figures["preemptions"] == {"rank": int(bool(lost)), "priority": 0, "policy": 0, "drain": 0}
    assert figures["badput_core_hours"] == pytest.approx(lost / 3600)
    assert (figures["completed_jobs"], figures["goodput_core_hours"]) == (2, pytest.approx(4.5))
    assert figures["idle_core_hours"] == pytest.approx(7.5 - lost / 3600)
    assert figures["users"]["urgent@x"]["wait_mean_seconds"] == urgent_wait


@pytest.mark.parametrize("in_snapshot", [True, False])
def test_evicting_a_job_of_the_snapshot_loses_its_earlier_work(in_snapshot):
    running = [job(1, "ann", JobStatus=2, RemoteHost="slot1@node")] * in_snapshot
    snapshot = pool([slot(1, Cpus=2, **TIERED, **busy("ann", 7200))], jobs=[*running, job(2, "bo", Tier=1)])
    run = simulate(snapshot, workload=workload(snapshot='run_time = "3h"'), hours=8)
    ann = run.users["ann@x"]
    assert (ann.badput_core_hours, ann.earlier_badput_core_hours, ann.goodput_core_hours) == pytest.approx(
        (4, 4, 6)
    )
    assert run.pool.completed_jobs == 2
    assert any("made up" in text for text in run.assumptions) != in_snapshot


@pytest.mark.parametrize(
    ("ad", "lost"), [({"CurrentRank": 5.0}, 0), ({"RetirementTimeRemaining": 1800}, 2.5)]
)
def test_a_made_up_job_keeps_the_protection_that_its_slot_advertises(ad, lost):
    snapshot = pool([slot(1, **TIERED, **busy("ann", 7200) | ad)], jobs=[job(2, "bo", Tier=1)])
    run = simulate(snapshot, workload=workload(snapshot='run_time = "3h"'), hours=8)
    assert run.pool.badput_core_hours == pytest.approx(lost)


def test_a_slot_that_was_changing_hands_takes_jobs_again():
    changing = slot(
        1, **busy("ann", 60) | {"State": "Preempting", "Activity": "Vacating", "Requirements": False}
    )
    run = simulate(pool([changing], jobs=[job(1, "bo")]), workload=workload(snapshot="run_time = 600"))
    assert run.pool.completed_jobs == 2


def test_a_suspended_job_makes_no_progress():
    policy = f"WANT_SUSPEND = True\nSUSPEND = time() >= {NOW + 3600} && time() < {NOW + 7200}\nCONTINUE = !($(SUSPEND))"
    run = simulate(pool(1), under(policy), workload(LONG), hours=4.5)
    assert (run.pool.running_core_hours, run.idle_core_hours, run.pool.completed_jobs) == pytest.approx(
        (3.5, 1, 0)
    )


def test_a_job_that_is_never_let_finish_is_evicted_repeatedly():
    run = simulate(pool(1), under("PREEMPT = TotalJobRunTime >= 3600"), workload(LONG), hours=3.5).pool
    assert (run.preemptions, run.repeatedly_evicted_jobs, run.badput_core_hours) == ({"policy": 3}, 1, 3)


def test_users_trade_a_slot_back_and_forth_when_the_policy_has_no_margin():
    jobs = workload(LONG, LONG.replace('"long"', '"rival"'))
    run = simulate(
        pool(1, "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio"), workload=jobs, hours=3
    ).pool
    assert run.slots_taken_back == run.preemptions["priority"] - 1 > 2


def test_a_starved_job_counts_with_its_wait_so_far_and_an_oversized_one_is_skipped():
    jobs = workload(LONG + "; expressions = { Requirements = 'time() < 0' }", LONG + "; cpus = 2")
    run = simulate(pool(1), workload=jobs, hours=2)
    assert (run.pool.waiting_jobs, run.pool.waits.mean) == (1, 7200)
    assert run.skipped == {"wants more cores than any slot has": 1}
    assert run.timeline.queue == pytest.approx([1] * 240)


def mixed(seed):
    """Static and partitionable slots, groups, and every cause of eviction."""
    rng = Random(seed)
    policy = {
        "PREEMPT": ExprTree("TotalJobRunTime > 5000"),
        "MaxJobRetirementTime": rng.choice([0, 900]),
        **TIERED,
    }
    slots = [
        slot(1, Cpus=3, PartitionableSlot=True, **policy),
        slot("1_1", DynamicSlot=True, **policy, **busy("a", 900)),
    ]
    slots += [slot(2, Cpus=2, **policy, **busy("b", 4000)), slot(3, **policy)]
    config = f"""POLLING_INTERVAL = 120
        NEGOTIATOR_INTERVAL = 180
        PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio && random(4) == 0
        ALLOW_PSLOT_PREEMPTION = {seed % 2 == 0}
        SYSTEM_PERIODIC_REMOVE = NumJobStarts > 3
        GROUP_NAMES = g
        GROUP_QUOTA_g = 3
        GROUP_ACCEPT_SURPLUS = True"""
    jobs = workload(
        'user = "a"; per_hour = 4; run_time = "exponential(1h)"; checkpoint_interval = "10m"',
        'user = "b"; group = "g"; per_hour = 2; cpus = 2; run_time = "exponential(40m)"',
        'user = "c"; per_hour = 4; batch = 2; run_time = "exponential(10m)"; attributes.Tier = 1',
        snapshot='checkpoint_interval = "50m"',
    )
    return pool(slots, config), jobs


def assert_accounted_for(figures, busy_core_hours):
    inside = figures["badput_core_hours"] - figures["earlier_badput_core_hours"]
    used = figures["goodput_core_hours"] + inside + figures["running_core_hours"]
    assert used == pytest.approx(busy_core_hours)
    assert used + figures["idle_core_hours"] == pytest.approx(figures["cores"] * figures["hours"])
    fates = ("completed", "running", "waiting", "held_or_removed")
    assert sum(figures[f"{fate}_jobs"] for fate in fates) == figures["submitted_jobs"]


def run_and_watch_the_slots(snapshot, jobs, hours, seed=0):
    """Also integrates the busy cores that the scheduler's own slots show, which the metrics never read."""
    simulation, levels = Simulation(snapshot, jobs, hours, seed), []
    scheduler = simulation.scheduler
    scheduler.listeners.append(
        lambda event: levels.append(
            (event.time, sum(slot["Cpus"] for slot in scheduler.slots.values() if slot.task))
        )
    )
    outcome = simulation.run()
    ends = [time for time, _ in levels[1:]] + [snapshot.now + hours * 3600]
    return outcome, sum(cores * (end - time) for (time, cores), end in zip(levels, ends, strict=True)) / 3600


@pytest.mark.parametrize("seed", range(4))
def test_every_core_hour_and_every_job_is_accounted_for(seed):
    outcome, busy_core_hours = run_and_watch_the_slots(*mixed(seed), 6, seed)
    assert outcome.cores == 7 and outcome.pool.badput_core_hours > 0
    assert_accounted_for(outcome.as_dict(), busy_core_hours)
    steps = sum(map(sum, outcome.timeline.cores.values())) * outcome.timeline.step_seconds
    assert steps / 3600 == pytest.approx(busy_core_hours)
    assert list(outcome.groups) == ["<none>", "g"]


@pytest.mark.long
def test_real_slot_ads_run_and_are_accounted_for(tmp_path):
    (tmp_path / "jobs.ads").touch()
    snapshot = Snapshot.read(slots=shared_path("data/ospool-slots.ads.gz"), jobs=tmp_path / "jobs.ads")
    outcome, busy_core_hours = run_and_watch_the_slots(snapshot, workload(), 1)
    assert outcome.pool.submitted_jobs == 127
    assert_accounted_for(outcome.as_dict(), busy_core_hours)


def test_the_same_seed_gives_the_same_result():
    snapshot, jobs = mixed(1)
    first, again, other = (simulate(snapshot, workload=jobs, hours=3, seed=seed) for seed in (1, 1, 2))
    assert first == again == Outcome.from_saved(first.to_saved())
    assert first.users != other.users


def test_nothing_is_kept_of_jobs_that_have_ended():
    def alive():
        gc.collect()
        return sum(type(thing) in (Job, SimulatedJob) for thing in gc.get_objects())

    before = alive()
    simulation = Simulation(pool(8), workload('user = "a"; per_hour = 600; run_time = 30'), 1, 0)
    figures = simulation.run().pool
    assert figures.completed_jobs > 500
    assert alive() - before <= 2 * (figures.running_jobs + figures.waiting_jobs)


@pytest.mark.parametrize("config", ["", "ALLOW_PSLOT_PREEMPTION = True\nGROUP_NAMES = a"])
@pytest.mark.parametrize("thresholds", [nullcontext, low_thresholds])
def test_a_cycle_leaves_no_table_for_the_garbage_collector(config, thresholds):
    """The collector seldom runs in a simulation, and it does not see how large a table's arrays are."""
    snapshot = Snapshot([slot("slot1@large", Cpus=8, PartitionableSlot=True)], [], config=config, now=NOW)
    simulation = Simulation(
        snapshot, workload('user = "ann"; per_hour = 200; run_time = "10m"'), hours=2, seed=0
    )
    cycles = []
    simulation.scheduler.cycle_listeners.append(lambda result: cycles.append(len(result.matches)))
    with thresholds(), gc_paused():
        before = sum(type(each) is AdTable for each in gc.get_objects())
        simulation.run()
        kept = sum(type(each) is AdTable for each in gc.get_objects()) - before
    assert sum(cycles) > 0 and len(cycles) > 60
    assert kept < 20
