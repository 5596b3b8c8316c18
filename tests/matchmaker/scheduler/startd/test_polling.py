"""Slots sleep through polls. The jobs' events must be just those of slots that each have a timer and never sleep."""

import math
from random import Random

import pytest

from matchmaker import Snapshot
from matchmaker.scheduler.model import SlotPolicyDue, next_tick
from matchmaker.scheduler.startd import SlotPolls, Startd
from matchmaker.simulator import read_workload
from matchmaker.simulator.engine import Simulation
from tests.support.small_pools import slot

RULES = {
    "PREEMPT": [
        "TotalJobRunTime > 200",
        "time() - JobStart > 100 * TARGET.RequestCpus && Cpus < 2",
        'Activity == "Suspended" && CurrentTime - EnteredCurrentActivity > 40',
        "TotalJobRunTime > 100 && random(20) == 0",
        "TotalSlots > 3 && TotalJobRunTime > 50",
        "TARGET.TotalSuspensions > 1 && time() % 60 < 10",
    ],
    "WANT_SUSPEND": ["false", "true", "TotalJobRunTime < 150"],
    "SUSPEND": ["false", "time() % 300 < 30", "(time() + 7 * Cpus) / 60 % 4 == 0"],
    "CONTINUE": ["true", "time() - EnteredCurrentActivity > 45"],
    "MAXJOBRETIREMENTTIME": ["0", "333", "time() % 600 < 300 ? 400 : 100"],
    "MACHINEMAXVACATETIME": ["10", "60"],
    "IS_OWNER": ["false", "time() % 900 < 100", "Cpus > 2 && time() % 400 > 300"],
    "CLAIM_WORKLIFE": ["-1", "120"],
    "POLLING_INTERVAL": ["5", "7", "20"],
    "UPDATE_INTERVAL": ["30", "300"],
}
STREAM = """
[[jobs]]
user = "user{cpus}"
cpus = {cpus}
per_hour = 60
run_time = "uniform(1m, 8m)"
attributes = {{ Tier = {cpus}, KeepClaimIdle = {keep} }}
"""


def poll_each_slot(polls, applied):
    """Stands in for `SlotPolls.schedule`."""
    each, deadline, needs_polling = applied
    tick = next_tick(polls._clock.now, polls._policy.polling_interval(each)) if needs_polling else math.inf
    polls._timers.set(each, min(deadline, tick), SlotPolicyDue(each))


def events_of(seed, tmp_path, size=None, **fixed):
    random = Random(seed)
    knobs = {knob: random.choice(values) for knob, values in RULES.items()} | fixed
    config = "".join(f"{knob} = {value}\n" for knob, value in knobs.items())
    (tmp_path / "jobs.toml").write_text(STREAM.format(cpus=1, keep=0) + STREAM.format(cpus=2, keep=20))
    slots = [slot(f"slot{number}@static", Cpus=2) for number in range(3)]
    slots.append(slot("slot1@large", Cpus=6, PartitionableSlot=True))
    slots = slots[: size or random.choice([1, 4, 4])]  # a round with one member ends whenever that one leaves
    snapshot = Snapshot(slots, [], config=config, now=1_800_000_000)
    simulation, events = Simulation(snapshot, read_workload(tmp_path / "jobs.toml"), 0.3, seed), []
    simulation.scheduler.listeners.append(lambda each: events.append((*each[:2], each.job.id, each.details)))
    simulation.run()
    return events


@pytest.mark.parametrize("seeds", [range(7), pytest.param(range(7, 60), marks=pytest.mark.long)])
def test_sleeping_changes_no_event(seeds, tmp_path, monkeypatch):
    actual = [events_of(seed, tmp_path) for seed in seeds]
    monkeypatch.setattr(SlotPolls, "schedule", poll_each_slot)
    for seed, events in zip(seeds, actual, strict=True):
        assert events == events_of(seed, tmp_path), seed
    assert {"EVICTED", "SUSPENDED", "TERMINATED"} <= {kind for events in actual for _, kind, _, _ in events}


def test_a_time_limit_is_not_polled_until_it_is_reached(tmp_path, monkeypatch):
    evaluations, apply_policy = [], Startd.apply_policy
    monkeypatch.setattr(Startd, "apply_policy", lambda *args: evaluations.append(1) or apply_policy(*args))
    quiet = {knob: values[0] for knob, values in RULES.items()}
    kinds = [kind for _, kind, _, _ in events_of(0, tmp_path, **quiet)]
    assert "EVICTED" in kinds
    assert len(evaluations) < 6 * kinds.count("EXECUTE")  # polled, a run of 200 s would take 40


def test_a_lone_slot_is_still_polled_after_its_job_changes_just_before_a_poll(tmp_path, monkeypatch):
    knobs = {knob: values[0] for knob, values in RULES.items()} | {"POLLING_INTERVAL": 1}
    actual = events_of(1, tmp_path, size=1, **knobs)
    monkeypatch.setattr(SlotPolls, "schedule", poll_each_slot)
    assert actual == events_of(1, tmp_path, size=1, **knobs)
    assert {"EVICTED", "TERMINATED"} <= {kind for _, kind, _, _ in actual}


def test_a_limit_that_is_reached_during_a_poll_is_not_slept_through(virtual, monkeypatch):
    """A real clock runs on between the evaluation of a slot's policy and its forecast."""
    pool = virtual("NUM_SLOTS = 1\nPOLLING_INTERVAL = 5\nPREEMPT = time() > TARGET.Deadline")
    [job] = pool.add(f"+Deadline = {int(pool.clock.now) + 9999}")
    pool.run(26)
    poll = next_tick(pool.clock.now, 5)
    with pool.scheduler.transaction() as queue:
        queue.set_attribute(pool.scheduler.jobs[job], "Deadline", int(poll))
    apply_policy = Startd.apply_policy

    def taking_a_second(startd, each):
        events = list(apply_policy(startd, each))
        if pool.clock.now == poll:
            pool.clock.now += 1
        return events

    monkeypatch.setattr(Startd, "apply_policy", taking_a_second)
    pool.run(20)
    assert "EVICTED" in [event.kind for event in pool.events(job)]
