"""A job's statuses, its policy, and the races between commands and the end of a run, on a virtual clock."""

import pytest

from classad.syntax import parse
from matchmaker.scheduler import Ad, Ending, Exit, Status, TaskResult
from matchmaker.scheduler.execution import JobUpdate
from matchmaker.scheduler.model.job import TRANSITIONS
from tests.support.pools import advance, check_invariants, memory_scheduler


def test_removal_is_one_way_in_the_table():
    assert set(TRANSITIONS[Status.REMOVED].values()) == {Status.REMOVED}
    assert TRANSITIONS.keys() == set(Status)


@pytest.mark.parametrize("running", [False, True])
def test_a_held_job_that_is_removed_reaches_the_history_and_stays(virtual, cli, running):
    pool = virtual("SYSTEM_PERIODIC_HOLD = JobStatus == 3", delay=lambda: 200)
    [job] = pool.add("periodic_hold = JobStatus == 3\non_exit_hold = true")
    if running:
        pool.run(5)
    cli("hold", job, "-reason", "wait")
    cli("rm", job)
    cli("hold", job, status=1)
    cli("release", job, status=1)
    for _ in range(5):
        pool.run(100)
        assert pool.job(job).status is Status.REMOVED
    assert cli("q", "-af", "ClusterId") == ""
    assert cli("history", "-af", "JobStatus", "LastJobStatus", "HoldReason") == "3 5 undefined\n"
    assert pool.job(job)["LastHoldReason"].startswith("wait (by user ")


def test_a_job_held_and_released_waits_for_its_old_run_and_then_runs_again(virtual):
    pool = virtual(delay=lambda: 30)
    [job] = pool.add()
    pool.run(5)
    old = pool.job(job).run
    pool.hold(job)
    pool.release(job)
    pool.run(29)
    assert (pool.statuses(), pool.executor.starts[job]) == ([Status.IDLE], 1)
    pool.run(2)
    assert (pool.statuses(), pool.executor.starts[job]) == ([Status.RUNNING], 2)
    for ending in Ending:
        pool.executor.post(TaskResult(old, ending, Exit(0)))
    pool.run(100)
    assert (pool.statuses(), pool.executor.starts[job]) == ([Status.RUNNING], 2)


@pytest.mark.parametrize("jobs, rounds", [(20, 40), pytest.param(1000, 1000, marks=pytest.mark.long)])
def test_no_job_vanishes_or_runs_twice_when_held_and_released_again_and_again(jobs, rounds):
    """A result takes up to eight rounds to arrive, so they come in any order."""
    config = f"NUM_CPUS = {jobs}\nNUM_SLOTS = {jobs}\nCLAIM_WORKLIFE = -1"
    scheduler = memory_scheduler(config, longest_delay=8)
    shared = Ad(
        {
            "Owner": "ann",
            "Requirements": parse("true"),
            "RequestCpus": 1,
            "RequestMemory": 1,
            "RequestDisk": 1,
        }
    )
    with scheduler.transaction() as queue:
        every = queue.submit(queue.new_cluster_id(), shared, [Ad() for _ in range(jobs)])
    advance(scheduler, 1)
    assert {job.status for job in every} == {Status.RUNNING}
    for number in range(rounds):
        with scheduler.transaction() as queue:
            for job in every:
                queue.hold(job, "again")
                queue.release(job, "again")
        advance(scheduler, 1)
        assert len(scheduler.jobs) == jobs
        if number % 20 == 0:
            check_invariants(scheduler)
    advance(scheduler, 100, check_invariants)
    assert {(job.status, job["NumHolds"]) for job in every} == {(Status.RUNNING, rounds)}
    assert min(scheduler.executor.starts.values()) > rounds / 10


def test_six_failed_starts_leave_counts_and_no_reason(virtual, cli):
    pool = virtual()
    pool.executor.faults = [Ending.JOB_FAULT] * 6
    [job] = pool.add()
    for attempt in range(1, 7):
        pool.run(5)
        assert cli("q", "-af", "JobStatus", "HoldReasonCode", "HoldReason") == f"5 6 fault {attempt}\n"
        cli("release", job)
    pool.run(5)
    assert (
        cli("q", "-af", "JobStatus", "NumHolds", "HoldReason", "VacateReason") == "2 6 undefined undefined\n"
    )
    assert cli("q", "-long").count("fault") == 1  # LastHoldReason
    assert cli("q", "-af", "NumHoldsByReason.FailedToCreateProcess") == "6\n"


def test_a_broken_slot_bears_its_own_fault_until_it_is_cleared(virtual, cli):
    pool = virtual()
    pool.executor.faults = [Ending.SLOT_FAULT]
    [job] = pool.add()
    pool.run(600)
    assert (pool.statuses(), pool.executor.starts[job]) == ([Status.IDLE], 1)
    assert cli("status", "-af", "SlotBrokenReason", "Requirements").endswith("fault 1 false\n")
    assert "slot1@host is broken" in cli("why", job)
    cli("release", "-slot", "slot1")
    pool.run(5)
    assert pool.statuses() == [Status.RUNNING] and "fault" not in cli("q", "-long") + cli("status", "-long")


@pytest.mark.parametrize(
    "lines, status, starts",
    [
        ("+Code = 1", Status.COMPLETED, 1),
        ("+Code = 1\nmax_retries = 3", Status.COMPLETED, 4),
        ("+Code = 0\nmax_retries = 3", Status.COMPLETED, 1),
        ("+Code = 7\nretry_until = 7", Status.COMPLETED, 1),
        ("+Code = 1\non_exit_hold = ExitCode == 1", Status.HELD, 1),
        ("on_exit_remove = Missing", Status.COMPLETED, 1),
        ("periodic_hold = 0.5", Status.COMPLETED, 1),
        ("periodic_hold = RemoteWallClockTime > 10", Status.HELD, 1),
        ("periodic_remove = time() - QDate > 10", Status.REMOVED, 1),
        ("allowed_job_duration = 10", Status.HELD, 1),
        ("hold = true\nperiodic_release = true", Status.COMPLETED, 1),
        ("periodic_vacate = NumJobStarts < 3", Status.COMPLETED, 3),
        ("+Greedy = true", Status.HELD, 1),
    ],
)
def test_job_policy(virtual, lines, status, starts):
    pool = virtual("SYSTEM_PERIODIC_HOLD = Greedy")
    [job] = pool.add("+Seconds = 100\n" + lines)
    pool.run(1000)
    assert (pool.job(job).status, pool.executor.starts[job]) == (status, starts)


def test_an_interval_of_zero_turns_periodic_policy_off(virtual):
    pool = virtual("PERIODIC_EXPR_INTERVAL = 0")
    pool.add("hold = true\nperiodic_release = true")
    [job] = pool.add("+Seconds = 100\nperiodic_hold = JobStatus == 2 && time() - JobCurrentStartDate < 50")
    pool.run(1000)
    assert pool.job(job).status is Status.COMPLETED
    assert pool.statuses() == [Status.HELD] and not pool.scheduler.has_work()


def test_policy_does_not_release_what_a_user_held(virtual):
    pool = virtual()
    pool.hold(*pool.add("periodic_release = true"))
    pool.run(1000)
    assert pool.statuses() == [Status.HELD] and not pool.scheduler.has_work()


def test_a_job_left_in_the_queue_goes_when_its_expression_says(virtual):
    pool = virtual()
    pool.add("+Seconds = 1\nleave_in_queue = time() - CompletionDate < 200")
    pool.run(150)
    assert pool.statuses() == [Status.COMPLETED]
    pool.run(150)
    assert pool.statuses() == []


def test_forcex_drops_a_removed_job_and_kills_it_at_once(virtual, cli):
    pool = virtual()
    [job] = pool.add("+Deaf = true")
    pool.run(5)
    assert "cannot be removed by force" in cli("rm", "-forcex", job, status=1)
    cli("rm", job)
    pool.run(5)
    assert pool.executor.alive
    cli("rm", "-forcex", job)
    pool.restart()
    pool.run()
    assert not pool.executor.alive and pool.statuses() == [] and len(list(pool.history())) == 1


def test_a_quiet_pool_sets_no_timer(virtual):
    pool = virtual("PREEMPT = TARGET.ImageSize > 1e9\nSYSTEM_PERIODIC_HOLD = NumHolds > 3")
    pool.add(count=4)
    pool.run(200)
    assert pool.statuses() == [Status.RUNNING] * 4 and pool.scheduler.next_wakeup() == float("inf")


def test_a_restart_tries_a_broken_slot_again(virtual):
    pool = virtual()
    pool.executor.faults = [Ending.SLOT_FAULT]
    pool.add()
    pool.run(60)
    pool.restart()
    pool.run(5)
    assert pool.statuses() == [Status.RUNNING]


@pytest.mark.parametrize(
    "lines, subcode, requests, status",
    [
        ("retry_request_memory = 2G, 4G", 102, [1024, 2048, 4096], Status.COMPLETED),
        ("retry_request_memory = 2G", 102, [1024, 2048], Status.HELD),
        ("retry_request_memory = RequestMemory * 3", 102, [1024, 3072], Status.COMPLETED),
        (
            "retry_request_memory_increase = 700M\nretry_request_memory_max = 2G",
            102,
            [1024, 1724, 2048],
            Status.HELD,
        ),
        ("retry_request_memory = 4G", 7, [1024], Status.HELD),
    ],
)
def test_a_job_that_is_held_for_its_memory_retries_with_more(virtual, lines, subcode, requests, status):
    pool = virtual(f"PREEMPT = TARGET.RequestMemory < 3000\nWANT_HOLD = true\nWANT_HOLD_SUBCODE = {subcode}")
    seen = []
    pool.scheduler.listeners.append(
        lambda event: event.kind == "EXECUTE" and seen.append(event.job["RequestMemory"])
    )
    [job] = pool.add(f"request_memory = 1G\n+Seconds = 100\n{lines}")
    pool.run(600)
    assert (seen, pool.job(job).status) == (requests, status)
    assert pool.job(job).integer("NumHolds") == (status is Status.HELD)


def test_a_checkpoint_restarts_the_allowed_execute_duration(virtual):
    pool = virtual("PERIODIC_EXPR_INTERVAL = 1")
    [job] = pool.add("allowed_execute_duration = 100")
    pool.run(80)
    pool.executor.post(JobUpdate(pool.job(job).run, {"JobLastCheckpointTime": int(pool.clock.now)}))
    pool.run(80)
    assert pool.statuses() == [Status.RUNNING]
    pool.run(30)
    assert pool.job(job)["HoldReasonCode"] == 47


@pytest.mark.parametrize(
    "limit", ["allowed_job_duration = 100", "periodic_hold = time() - JobStartDate > 100"]
)
def test_an_exit_that_the_daemon_learns_of_late_is_judged_at_its_own_time(virtual, limit):
    pool = virtual()
    [job] = pool.add(limit)
    pool.run(10)
    run = pool.job(job).run
    pool.executor.post(TaskResult(run, Ending.EXITED, Exit(0), time=pool.clock.now))
    pool.executor.end(run, Ending.EXITED)
    pool.clock.now += 1000
    pool.restart()
    pool.run()
    assert pool.job(job).status is Status.COMPLETED
