"""Machines that come and go, and the figures of memory, GPUs and sizes. The expected values are by arithmetic."""

import random

import pytest

from matchmaker.simulator import simulate
from matchmaker.simulator.figures import Resources
from matchmaker.simulator.stranding import StrandedCores
from tests.support.simulation import machines, no_slots, with_machines, workload

NODE = 'name = "node"; cpus = 4; memory = 8192'
EMPTY = no_slots()


def run(changes, *streams, hours):
    return simulate(EMPTY, with_machines(EMPTY, changes), workload(*streams), hours=hours).as_dict()


def near(value):
    return pytest.approx(value, rel=0.02)


def test_jobs_wait_for_a_delivery():
    result = run(machines(f'{NODE}; start = "1h"'), 'user = "a"; backlog = 4; run_time = "2h"', hours=4)
    assert (result["cores"], result["machines"], result["completed_jobs"]) == (3, 0.75, 4)
    assert (result["wait_mean_seconds"], result["utilisation"]) == (near(3600), near(8 / 12))


def test_an_outage_kills_its_jobs_and_they_run_again_after_it():
    outage = """constraint = 'Machine == "node1"'; start = "1h"; stop = "2h\""""
    result = run(machines(NODE, outages=[outage]), 'user = "a"; backlog = 4; run_time = "90m"', hours=4)
    assert (result["preemptions"]["outage"], result["completed_jobs"], result["capacity_core_hours"]) == (
        4,
        4,
        12,
    )
    assert (result["badput_core_hours"], result["goodput_core_hours"]) == (near(4), 6)
    assert result["wait_mean_seconds"] == near(3600)


def test_cores_are_stranded_while_jobs_wait_for_memory():
    result = run(machines(NODE), 'user = "a"; backlog = 2; run_time = "1h"; memory = "6GB"', hours=3)
    assert result["stranded_core_hours"] == near(3)  # nothing waits in the second hour
    assert (result["memory_utilisation"], result["utilisation"]) == (near(6 / 8 * 2 / 3), near(1 / 4 * 2 / 3))


def test_jobs_get_only_the_gpus_that_they_ask_for():
    devices = "gpus = [{ Capability = 8.0 }, { count = 2, Capability = 6.1 }]"
    result = run(
        machines(f"{NODE}; {devices}", 'name = "plain"; cpus = 8; memory = 8192'),
        'user = "new"; group = "ml"; backlog = 2; run_time = "1h"; request_gpus = 1; gpus_minimum_capability = 7.5',
        'user = "never"; backlog = 1; run_time = "1h"; gpus = 1; require_gpus = "Capability > 9"',
        'user = "wide"; backlog = 1; run_time = "1h"; cpus = 6',
        hours=3,
    )
    assert (result["set_aside_jobs"], result["gpus"], result["gpu_utilisation"]) == (1, 3, near(2 / 9))
    assert (result["groups"]["ml"]["gpu_hours"], result["users"]["wide@x"]["gpu_hours"]) == (2, 0)
    waits = {
        size: (each["jobs"], round(each["wait_mean_seconds"] / 600)) for size, each in result["sizes"].items()
    }
    assert waits == {"5-8 cores": (1, 0), "1 GPU": (2, 3)}
    assert list(result["groups"]["ml"]["sizes"]) == ["1 GPU"]


def test_the_running_count_of_stranded_cores_agrees_with_its_definition():
    draw, counter = random.Random(0), StrandedCores()
    free, waiting, seen = dict.fromkeys(range(5), Resources()), [], set()
    for _ in range(2000):
        if draw.random() < 0.5:
            slot, amounts = draw.randrange(5), Resources(draw.randint(0, 8), draw.randint(0, 16))
            counter.change_free(slot, free[slot], -1)
            counter.change_free(slot, amounts, 1)
            free[slot] = amounts
        elif len(waiting) > draw.randrange(8):
            counter.change_waiting(waiting.pop(draw.randrange(len(waiting))), -1)
        else:
            waiting.append(Resources(draw.randint(1, 8), draw.randint(1, 16)))
            counter.change_waiting(waiting[-1], 1)
        expected = 0
        for cores, memory, _ in free.values():
            needs = [job.memory for job in waiting if job.cores <= cores]
            expected += cores if needs and min(needs) > memory else 0
        assert counter.cores() == expected
        seen.add(expected)
    assert len(seen) > 10


def test_a_job_may_ask_for_a_gpus_runtime():
    job = 'user = "a"; backlog = 1; run_time = "1m"; gpus = 1; gpus_minimum_runtime = "12.1"'
    for version, completed in (12000, 0), (12010, 1):
        devices = f"gpus = [{{ MaxSupportedVersion = {version} }}]"
        assert run(machines(f"{NODE}; {devices}"), job, hours=0.1)["completed_jobs"] == completed
