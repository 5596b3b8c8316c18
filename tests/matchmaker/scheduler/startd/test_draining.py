"""Draining, on a virtual clock. The rules are those of the source of HTCondor's startd."""

import pytest

from classad import InputError
from matchmaker.scheduler import Refused, Status, VacateCode
from matchmaker.scheduler.explanation import why_in_pool

RETIRING = "MAXJOBRETIREMENTTIME = 1000\nMachineMaxVacateTime = 50\n"
BACKFILL = "TARGET.Backfill =?= true"
DRAINED, FREE = {"slot1": "Drained/Idle"}, {"slot1": "Unclaimed/Idle"}


def evictions(pool, job):
    """Return the cause of each of the job's evictions, and how long it had run."""
    return [(e.details["code"], e.details["ran"]) for e in pool.events(job) if e.kind == "EVICTED"]


def drained_after(seconds):
    return [(VacateCode.DRAIN, seconds)]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("schedule", "polite", "deaf"), [("graceful", 950, 1000), ("quick", 100, 150), ("fast", 100, 100)]
)
def test_each_schedule_gives_jobs_their_time(virtual, schedule, polite, deaf, restarts):
    pool = virtual(RETIRING)
    jobs = pool.add() + pool.add("+Deaf = true")
    pool.run(100)
    assert pool.drain(schedule=schedule).done == ["host"]
    for _ in range(4):
        if restarts:
            pool.restart()
        pool.run(300)
    assert [evictions(pool, job) for job in jobs] == [drained_after(polite), drained_after(deaf)]
    assert (pool.states(), pool.statuses()) == (DRAINED, [Status.IDLE] * 2)
    [slot] = pool.slots()
    assert (slot["Draining"], slot["DrainReason"], slot["Requirements"]) == (True, "by command", False)
    assert slot["TotalMachineDrainingBadput"] == polite + deaf
    assert slot["TotalMachineDrainingUnclaimedTime"] == 4 * 1200 - (polite - 100) - (deaf - 100)
    pool.cancel_drain()
    pool.run(5)
    assert pool.statuses() == [Status.RUNNING] * 2
    pool.restart()
    pool.run()
    assert {(s["LastDrainStopTime"] - s["LastDrainStartTime"], "Draining" in s) for s in pool.slots()} == {
        (1200, False)
    }


def test_a_job_that_ends_in_time_loses_nothing_and_its_claim_is_not_reused(virtual):
    pool = virtual(RETIRING + "NUM_SLOTS = 2\nNUM_CPUS = 2")
    pool.add("+Seconds = 200")
    pool.run(10)
    pool.drain()
    pool.add()
    pool.run(10)
    assert pool.states() == {"slot1": "Claimed/Retiring", "slot2": "Drained/Retiring"}
    pool.run(200)
    assert pool.states() == {"slot1": "Drained/Idle", "slot2": "Drained/Idle"}
    assert (pool.statuses(), evictions(pool, "1.0")) == ([Status.IDLE], [])


def test_a_machine_that_resumes_goes_whole_to_the_job_that_needs_it(virtual):
    pool = virtual(RETIRING)
    pool.add("accounting_group_user = small\n+Seconds = 100 + 10 * ProcId", 40)
    pool.run(5)
    [whole] = pool.add("accounting_group_user = whole\nrequest_cpus = 4")
    pool.run(300)
    assert pool.job(whole).status is Status.IDLE
    pool.drain(resume_on_completion=True)
    pool.run(300)
    assert pool.job(whole).status is Status.RUNNING and "Draining" not in pool.slots()[0]


@pytest.mark.parametrize(("start", "ran"), [(None, 1000), ("false", 950)])
def test_a_job_that_start_accepts_need_not_vacate_early_while_another_retires(virtual, start, ran):
    pool = virtual(RETIRING)
    pool.add()
    pool.run(300)
    pool.add()
    pool.run(10)
    pool.drain(start=start)
    pool.run(2000)
    assert (evictions(pool, "1.0"), evictions(pool, "2.0")) == (drained_after(ran), drained_after(950))


def test_a_quick_drain_leaves_its_retirement_time_to_a_job_that_start_would_refuse(virtual):
    pool = virtual(RETIRING + "START = time() < 1800000050")
    pool.add()
    pool.run(100)
    pool.drain(schedule="quick")
    pool.run(2000)
    assert evictions(pool, "1.0") == drained_after(950)


@pytest.mark.parametrize("config", ["", f"DEFAULT_DRAINING_START_EXPR = {BACKFILL}"])
def test_jobs_that_are_let_in_meanwhile_go_with_the_last_first_job(virtual, config):
    pool = virtual(RETIRING + config + "\nSTART = TARGET.ClusterId == 1")
    pool.add("+Seconds = 500")
    # These two differ in nothing that was significant when they were submitted.
    ordinary, backfill = pool.add("+Backfill = $(Process) == 1", 2)
    pool.run(100)
    pool.drain(start=None if config else BACKFILL)
    pool.run(10)
    pool.restart()
    pool.run(10)
    assert pool.states() == {
        "slot1": "Drained/Retiring",
        "slot1_1": "Claimed/Retiring",
        "slot1_2": "Claimed/Busy",
    }
    assert [slot["AcceptedWhileDraining"] for slot in pool.slots()] == [False, False, True]
    pool.run(1000)
    assert (evictions(pool, ordinary), evictions(pool, backfill)) == ([], drained_after(400))
    assert (pool.states(), pool.slots()[0]["Requirements"]) == (DRAINED, False)


@pytest.mark.parametrize(("wait", "starts"), [(975, 1), (985, 0)])
def test_no_claim_is_granted_near_the_end(virtual, wait, starts):
    pool = virtual(RETIRING + "MachineMaxVacateTime = 0")
    pool.add()
    pool.run()
    pool.drain(start=BACKFILL)
    pool.run(wait)
    [job] = pool.add("+Backfill = true")
    pool.run(200)
    assert pool.executor.starts[job] == starts


def test_an_idle_claim_does_not_hold_up_a_drain(virtual):
    pool = virtual(RETIRING)
    pool.add("+Seconds = 5\nkeep_claim_idle = 9000")
    pool.add("+Seconds = 300")
    pool.run(10)
    pool.drain(start=BACKFILL)
    pool.add("+Backfill = true\n+Seconds = 5\nkeep_claim_idle = 9000")
    pool.run(15)
    assert sorted(pool.states().values()) == ["Claimed/Idle", "Claimed/Retiring", "Drained/Retiring"]
    pool.run(10)
    assert sorted(pool.states().values()) == ["Claimed/Retiring", "Drained/Retiring"]


def test_suspension_puts_off_the_end(virtual):
    pause = "time() >= 1800000200 && time() < 1800000500"
    pool = virtual(RETIRING + f"WANT_SUSPEND = true\nSUSPEND = {pause}\nCONTINUE = !({pause})")
    pool.add()
    pool.run(100)
    pool.drain()
    pool.run(2000)
    assert evictions(pool, "1.0") == drained_after(1250)


def test_cancelling_a_graceful_drain_spares_the_jobs(virtual):
    pool = virtual(RETIRING)
    pool.add()
    pool.run(100)
    pool.drain()
    pool.run(100)
    assert pool.cancel_drain(request_id="2").refused == {"host": "is draining under another request id"}
    assert pool.cancel_drain(request_id="1").done == ["host"]
    pool.run(2000)
    assert (pool.states(), evictions(pool, "1.0")) == (FREE | {"slot1_1": "Claimed/Busy"}, [])


def test_the_estimates_are_advertised_and_can_be_checked(virtual):
    pool = virtual(RETIRING)
    pool.add("request_cpus = 2\njob_max_vacate_time = 10")
    pool.run(100)
    now = pool.clock.now
    names = [
        f"ExpectedMachine{how}Draining{what}"
        for how in ("Graceful", "Quick")
        for what in ("Badput", "Completion")
    ]
    for slot in (*pool.slots(), *pool.scheduler.slots.values()):
        assert [slot[name] for name in names] == [2000, now + 900, 220, now + 10]
    assert pool.drain(check=f"{names[0]} < 2000").refused == {"host": "fails the check on slot1@host"}
    assert "neither true nor false" in pool.drain(check="Typo < 2000").refused["host"]
    assert pool.drain(check=f"{names[0]} <= 2000").done


def test_why_promises_no_retirement_time_in_a_drain(virtual):
    pool = virtual(RETIRING)
    [job] = pool.add()
    pool.run(10)
    assert "protects it" in why_in_pool(pool, job).details[-1]
    pool.drain(reason="new kernel")
    pool.run(10)
    assert "is draining (new kernel), and will evict it" in why_in_pool(pool, job).details[-1]


@pytest.mark.parametrize("start", [None, BACKFILL])
def test_why_counts_on_commands_that_the_daemon_has_yet_to_see(virtual, start):
    pool = virtual()
    pool.run(1)
    [job] = pool.add()
    pool.drain(start=start)
    assert why_in_pool(pool, job).cause == "draining"
    pool.run(100)
    assert pool.job(job).status is Status.IDLE
    pool.cancel_drain()
    assert why_in_pool(pool, job).cause == "starts"
    pool.run(100)
    assert pool.job(job).status is Status.RUNNING


def test_the_command(virtual, cli):
    pool = virtual()
    with pytest.raises(Refused, match="no machine until"):
        pool.drain()
    with pytest.raises(InputError, match="graceful, quick or fast"):
        pool.drain(schedule="slow")
    pool.add()
    pool.run(10)
    assert "is not draining" in cli("drain", "-cancel", status=1)
    assert "is not a machine" in cli("drain", "elsewhere", status=1)
    for words in ("-quick -fast", "-cancel -fast", "-request-id 1", "-start ((", "-fast -start true"):
        cli("drain", *words.split(), status=2)
    assert "one line" in cli("drain", "-reason", "two\nlines", status=2)
    assert cli("drain", "HOST", "-fast", "-reason", "new kernel") == "Machine host told to drain\n"
    assert "is already draining" in cli("drain", status=1)  # even before the daemon has seen it
    pool.run(10)
    why = " ".join(cli("why", "1.0").split())
    assert (
        "The machine was drained (fast): new kernel." in why and "slot1@host is draining (new kernel)" in why
    )
    assert cli("drain", "-cancel") == "Machine host told to stop draining\n"
    pool.run(10)
    assert pool.statuses() == [Status.RUNNING]
