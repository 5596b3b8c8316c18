"""Traces that bring their own machine, and histories that record their own waits."""

import pytest

from classad import AdTable
from matchmaker.simulator import Comparison, Variant, read_workload, simulate
from matchmaker.simulator.report import BackTest
from tests.support.simulation import NOW, job, no_slots, pool


def replay(tmp_path, header, *jobs, hours=4):
    """Each job is its submit time, run time and processors. The records have a column too many."""
    records = [
        f"1 {time} -1 {run} {cpus} -1 -1 {cpus} -1 -1 1 1 1 -1 1 -1 -1 -1 extra" for time, run, cpus in jobs
    ]
    (tmp_path / "trace.swf").write_text("\n".join([header, *records]))
    return simulate(no_slots(), workload=read_workload(tmp_path / "trace.swf"), hours=hours)


@pytest.mark.parametrize(
    ("header", "machines", "cores"),
    [
        ("; MaxNodes: 4\n; MaxProcs: 16", 4, 16),
        ("; MaxNodes: 3\n; MaxProcs: 16", 3, 16),
        (";maxnodes:  5", 5, 5),
        ("; MaxNodes: -1\n; MaxProcs: 16 (8 8)", 1, 16),
    ],
)
def test_the_machine_is_that_of_the_header(tmp_path, header, machines, cores):
    outcome = replay(tmp_path, header, (0, 60, 1), hours=0.1)
    assert (outcome.machines, outcome.cores, outcome.pool.completed_jobs) == (machines, cores, 1)
    assert outcome.as_dict()["memory_utilisation"] is None


def test_a_wide_job_waits_for_all_its_nodes_and_is_charged_for_them(tmp_path):
    outcome = replay(tmp_path, "; MaxNodes: 4\n; MaxProcs: 16", (0, 3600, 2), (100, 3600, 16), (200, 60, 17))
    assert (outcome.pool.completed_jobs, outcome.pool.goodput_core_hours) == (2, 18)
    assert outcome.as_dict()["sizes"]["9-16 cores"]["wait_mean_seconds"] == pytest.approx(3500, abs=120)
    assert outcome.skipped == {"is too large for all the machines together": 1}


def finished(cluster, owner, waited, **more):
    times = {"QDate": NOW, "JobStartDate": NOW + waited, "CompletionDate": NOW + waited + 3600}
    return job(cluster, owner, JobStatus=4, CommittedTime=3600, RemoteWallClockTime=3600, **times) | more


def back_test(tmp_path, snapshot, *history, settings=()):
    AdTable(history).write(tmp_path / "history.ads")
    variant = (
        Variant.as_it_is(snapshot).with_lines(settings, "test") if settings else Variant.as_it_is(snapshot)
    )
    outcome = simulate(snapshot, variant, read_workload(tmp_path / "history.ads"), hours=6)
    return outcome.as_dict(), " ".join(BackTest.of(Comparison([variant], [[outcome]])).sentences())


def test_an_evicted_jobs_recorded_wait_is_all_its_time_off_a_slot(tmp_path):
    evicted = finished(1, "ann", 100, NumJobStarts=2, RemoteWallClockTime=4000, CompletionDate=NOW + 4700)
    result, _ = back_test(tmp_path, pool(2), evicted, finished(2, "bo", 30))
    recorded = {
        user: (each["wait_mean_seconds"], each["evictions"])
        for user, each in result["recorded"]["users"].items()
    }
    assert recorded == {"ann@x": (700, 1), "bo@x": (30, 0)}


def test_a_replay_that_is_far_from_the_record_is_called_so(tmp_path):
    history = finished(1, "ann", 20), finished(2, "bo", 7200)
    assert (
        "1 of 2 users, the two are more than 15% or one cycle (1 min) apart. The furthest is bo@x"
        in back_test(tmp_path, pool(2), *history)[1]
    )
    assert "Each user's mean wait is within" in back_test(tmp_path, pool(2), history[0])[1]


def test_a_replay_that_is_no_fair_test_says_why(tmp_path):
    history = finished(1, "ann", 20)
    assert "not the snapshot's" in back_test(tmp_path, pool(1), history, settings=["RANK = 1"])[1]
    assert "--empty" in back_test(tmp_path, pool(1, jobs=[job(9, "bo")]), history)[1]


@pytest.mark.parametrize(
    ("config", "waits"),
    [
        # The third moves the regular cycles, and the fourth comes 5 s after one of those.
        ("", [0, 15, 0, 15]),
        ("NEGOTIATOR_CYCLE_DELAY = 0", [0, 0, 0, 0]),
        ("SCHEDD_SEND_RESCHEDULE = False", [0, 55, 10, 5]),
        ("SCHEDD_SEND_RESCHEDULE = False\nNEGOTIATOR_INTERVAL = 1", [0, 15, 10, 5]),
    ],
)
def test_a_submission_asks_for_a_cycle_and_cycles_keep_their_distance(tmp_path, config, waits):
    history = [
        finished(n, f"u{n}", 0, QDate=NOW + time, JobStartDate=NOW + time)
        for n, time in enumerate([0, 5, 50, 175])
    ]
    result, _ = back_test(tmp_path, pool(4, config), *history)
    assert [each["wait_mean_seconds"] for each in result["users"].values()] == waits


@pytest.mark.parametrize(("run_time", "wait"), [(58, 60), (59, 120), (60, 120)])
def test_a_cycle_misses_a_slot_that_came_free_a_moment_ago(tmp_path, run_time, wait):
    history = finished(1, "ann", 0, CommittedTime=run_time), finished(2, "bo", 0)
    result, _ = back_test(
        tmp_path, pool(1, priorities=[{"Name": "bo@x", "PriorityFactor": 9e9, "Priority": 9e9}]), *history
    )
    assert result["users"]["bo@x"]["wait_mean_seconds"] == wait


def test_a_replay_that_lacks_jobs_or_cuts_their_waits_gives_no_verdict(tmp_path):
    result, told = back_test(tmp_path, pool(1), *(finished(n, "ann", 3600 * n) for n in range(30)))
    assert result["recorded"]["wait_mean_seconds"] == 14.5 * 3600
    assert "still waiting" in told and "Each user" not in told
    assert read_workload(tmp_path / "history.ads").hours == 48
    _, told = back_test(tmp_path, pool(1), finished(1, "ann", 0), finished(2, "bo", 7200, RequestCpus=9))
    assert "for 1 of its jobs" in told and "could run 1 of the jobs" in told and "Each user" not in told


def test_a_wide_job_gets_just_its_cores_though_the_machines_do_not_divide_it(tmp_path):
    assert (
        replay(tmp_path, "; MaxNodes: 4\n; MaxProcs: 32", (0, 3600, 25), hours=2).pool.goodput_core_hours
        == 25
    )
