"""The policy of condor_defrag, and machines that are draining when a simulation begins."""

import pytest

from classad import ExprTree, InputError
from matchmaker.scheduler.defrag import DrainingRate
from matchmaker.simulator import Variant, simulate
from matchmaker.simulator.engine import Simulation
from tests.support.simulation import FITS, NOW, busy, job, pool, slot, workload

DEFRAG = "DAEMON_LIST = MASTER, Defrag\nDEFRAG_DRAINING_MACHINES_PER_HOUR = 6\n"
OPEN = {
    "Start": True,
    "WithinResourceLimits": FITS,
    "Requirements": ExprTree("START && WithinResourceLimits"),
}
ENDLESS = 'run_time = "1000h"'


def machine(name, ages=(), **more):
    """Return a partitionable slot of 4 cores, and a dynamic slot for a job of each age."""
    whole = {"PartitionableSlot": True, "Cpus": 4 - len(ages), "TotalSlotCpus": 4}
    return [
        slot(1, Name=f"slot1@{name}", **OPEN | whole | more),
        *(
            slot(1, Name=f"slot1_{number}@{name}", DynamicSlot=True, **OPEN | busy("ann", age) | more)
            for number, age in enumerate(ages, 1)
        ),
    ]


def run(slots, config="", jobs=(), minutes=5):
    simulation = Simulation(pool(slots, config, jobs), workload(snapshot=ENDLESS), minutes / 60, 0)
    return simulation.run(), simulation.scheduler.slots


def draining(slots):
    return sorted({ad.machine.name for ad in slots.values() if "Draining" in ad})


@pytest.mark.parametrize(("config", "completed"), [("", 0), (DEFRAG, 2)])
def test_defragmenting_cures_starvation(config, completed):
    small = 'user = "single"; backlog = 400; run_time = "lognormal(1h, 0.5)"'
    whole = 'user = "whole"; backlog = 2; start = "10m"; run_time = "30m"; cpus = 4'
    snapshot = pool(
        machine("a") + machine("b"), config + "MAXJOBRETIREMENTTIME = 86400\nNEGOTIATOR_INTERVAL = 300"
    )
    outcome = simulate(snapshot, workload=workload(small, whole), hours=8)
    assert (outcome.users["whole@x"].completed_jobs, outcome.pool.badput_core_hours) == (completed, 0)


@pytest.mark.parametrize(
    ("config", "minutes", "chosen"),
    [
        ("", 5, "b"),  # it has the fewest jobs, so the least to lose
        ("", 15, "bc"),
        ("", 55, "abc"),  # d is whole already
        ("DEFRAG_RANK = -Cpus", 5, "a"),
        ('DEFRAG_REQUIREMENTS = Name != "slot1@b"', 5, "c"),
        ("DEFRAG_MAX_CONCURRENT_DRAINING = 2", 55, "bc"),
        ("DEFRAG_MAX_CONCURRENT_DRAINING = 1\nDEFRAG_DRAINING_MACHINES_PER_HOUR = 12", 55, "bc"),
        ("DEFRAG_MAX_WHOLE_MACHINES = 1", 55, ""),
        ("DEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 2", 55, "a"),
        ("DEFRAG_CANCEL_REQUIREMENTS = Cpus >= 3", 15, "c"),
        ("DEFRAG_DRAINING_MACHINES_PER_HOUR = 1", 35, ""),  # the simulation starts at twenty past
        ("DEFRAG_DRAINING_MACHINES_PER_HOUR = 1", 45, "b"),
        ("DEFRAG_INTERVAL = 0", 55, ""),
        ("DEFRAG_INTERVAL = 3601", 200, ""),
        ("DAEMON_LIST = MASTER", 55, ""),
    ],
)
def test_which_machines_are_drained(config, minutes, chosen):
    slots = machine("a", [60] * 3) + machine("b", [60]) + machine("c", [60] * 2) + machine("d")
    _, slots = run(slots, f"{DEFRAG}MAXJOBRETIREMENTTIME = 86400\n{config}", minutes=minutes)
    assert draining(slots) == list(chosen)


@pytest.mark.parametrize(
    ("per_hour", "interval", "counts"), [(12, 600, (2, 0, 0)), (8.5, 600, (1, 2, 12)), (0.25, 300, (0, 0, 6))]
)
def test_a_rate_is_split_into_polls_hours_and_days(per_hour, interval, counts):
    rate = DrainingRate.of(per_hour, interval)
    assert rate[1:] == counts
    polls = range(NOW + 7, NOW + 7 + 86400, interval)
    assert sum(rate.machines_due(now, now - interval) for now in polls) == 24 * per_hour


def test_evictions_by_draining_are_their_own_cause():
    config = DEFRAG + "MAXJOBRETIREMENTTIME = 86400\nDEFRAG_DRAINING_SCHEDULE = Fast"
    outcome, _ = run(machine("a", [1800, 5400]), config)
    assert (outcome.pool.preemptions, outcome.pool.badput_core_hours) == ({"drain": 2}, pytest.approx(2))


def test_a_wrong_schedule_is_refused_at_its_line():
    with pytest.raises(InputError, match=r":4:\d+: DEFRAG_DRAINING_SCHEDULE must be graceful, quick or fast"):
        run(machine("a"), DEFRAG + "DEFRAG_DRAINING_SCHEDULE = slow")


def test_a_machine_that_was_drained_by_hand_stays_empty():
    ads = {"Draining": True, "DrainReason": "by command", "Requirements": False, "MaxJobRetirementTime": 3600}
    outcome, slots = run(machine("a", [1800], **ads), jobs=[job(1, "bo")], minutes=120)
    assert (outcome.pool.preemptions, outcome.pool.running_jobs, draining(slots)) == ({"drain": 1}, 0, ["a"])
    assert outcome.pool.badput_core_hours == pytest.approx(3000 / 3600)
    assert any("stay empty: 1." in note for note in outcome.assumptions)


def test_a_machine_that_defrag_was_draining_resumes_under_its_usual_start():
    ads = {"Draining": True, "DrainReason": "Defrag cm", "Start": False, "MaxJobRetirementTime": 3600}
    other = slot(1, **OPEN | busy("cy", 0) | {"Start": ExprTree('TARGET.Owner == "bo"')})
    slots, jobs = [*machine("a", [1800], **ads), other], [job(1, "bo"), job(2, "di")]
    assert run(slots, jobs=jobs, minutes=15)[0].users["bo@x"].running_jobs == 0
    outcome, slots = run(slots, jobs=jobs, minutes=25)
    assert {name for name, user in outcome.users.items() if user.running_jobs} == {"bo@x", "cy@x"}
    assert not draining(slots)


@pytest.mark.parametrize(
    ("name", "reason", "is_cancelled"),
    [
        ("", "Defrag cm", True),
        ("", "Defragmenting by hand", False),
        ("gpu.1", "Defrag gpu.1@cm", True),
        ("gpu.1", "Defrag gpu.12@cm", False),
    ],
)
def test_defrag_cancels_only_its_own_drains(name, reason, is_cancelled):
    ads = {"Draining": True, "DrainReason": reason, "Requirements": False, "MaxJobRetirementTime": 3600}
    config = f"DAEMON_LIST = DEFRAG\nDEFRAG_NAME = {name}\nDEFRAG_CANCEL_REQUIREMENTS = true"
    assert draining(run(machine("a", [60], **ads), config)[1]) == ([] if is_cancelled else ["a"])


def test_what_draining_costs_in_idle_cores():
    """Three cores wait half an hour for the job on the fourth. The totals from before the snapshot do not count."""
    ads = {"MaxJobRetirementTime": 3600, "MachineMaxVacateTime": 0, "TotalMachineDrainingUnclaimedTime": 999}
    outcome, _ = run(machine("a", [1800], **ads), DEFRAG + "DEFRAG_REQUIREMENTS = Cpus == 3", minutes=35)
    figures = outcome.as_dict()
    assert (figures["drains"], figures["draining_idle_core_hours"]) == (1, pytest.approx(1.5))


def test_a_new_start_applies_only_after_the_drain():
    ads = {"Draining": True, "DrainReason": "Defrag cm", "Start": False, "MaxJobRetirementTime": 3600}
    snapshot = pool(machine("a", [1800], **ads), jobs=[job(1, "bo"), job(2, "di")])
    variant = Variant("now", snapshot.config).with_lines(['START = TARGET.Owner == "bo"'], "--set")
    users = simulate(snapshot, variant, workload(snapshot=ENDLESS), hours=1).users
    assert (users["bo@x"].waits.mean, users["di@x"].running_jobs) == (pytest.approx(1200, abs=60), 0)


def test_a_job_that_was_let_in_during_the_drain_does_not_prolong_it():
    ads = {
        "Draining": True,
        "DrainReason": "x",
        "Start": ExprTree("TARGET.Backfill"),
        "MaxJobRetirementTime": 3600,
    }
    slots = machine("a", [2400, 60], **ads)
    slots[-1]["AcceptedWhileDraining"] = True
    outcome, _ = run(slots, jobs=[job(1, "bo", Backfill=True), job(2, "di")], minutes=11)
    assert {name: user.preemptions["drain"] for name, user in outcome.users.items()} == {
        "ann@x": 2,
        "bo@x": 1,
        "di@x": 0,
    }
