"""Claims, preemption, retirement and suspension, on a virtual clock."""

import pytest

from matchmaker.scheduler import Status, VacateCode

ONE = "NUM_CPUS = 1\n"
RANKED = ONE + "RANK = TARGET.Urgent =?= true\nPREEMPT = False\n"
PARALLEL = "universe = parallel\nmachine_count = {}\n+Seconds = 10\n"
FREE = {"slot1": "Unclaimed/Idle"}


def evictions(pool, job):
    return [event.details["code"] for event in pool.events(job) if event.kind == "EVICTED"]


def test_a_dynamic_slot_is_rounded_up_and_given_back(virtual, cli):
    pool = virtual("MEMORY = 1000")
    pool.add("request_cpus = 2\nrequest_memory = 200\n+Seconds = 10")
    pool.add("request_memory = 740\n+Seconds = 10")  # 768 would not fit
    pool.run(5)
    assert cli("status", "-af", "Cpus", "Memory").splitlines()[1:] == ["1 4", "2 256", "1 740"]
    pool.run(10)
    assert cli("status", "-af", "Cpus", "Memory").splitlines()[1:] == ["4 1000"]


@pytest.mark.parametrize("work_life, first_of_bo", [(-1, 10), (250, 3), (0, 1)])
def test_a_claim_is_reused_until_its_work_life_is_over(virtual, work_life, first_of_bo):
    pool = virtual(ONE + f"CLAIM_WORKLIFE = {work_life}")
    pool.add("accounting_group_user = ann\n+Seconds = 100", 10)
    pool.run(1)
    pool.add("accounting_group_user = bo\n+Seconds = 100")
    pool.run(2000)
    assert [job["AcctGroupUser"] for job in pool.history()][::-1].index("bo") == first_of_bo


def test_jobs_run_in_priority_order_and_within_their_limits(virtual):
    pool = virtual("LICENSE_LIMIT = 2")
    pool.add("concurrency_limits = license\npriority = $(Process)\n+Seconds = 100", 5)
    pool.run(90)
    assert pool.statuses() == [1, 1, 1, 2, 2]
    pool.run(100)
    assert pool.statuses() == [1, 2, 2]


def test_a_job_can_ask_about_any_attribute_of_a_claimed_slot(virtual):
    pool = virtual(RANKED + "NUM_CPUS = 2")
    first, second = pool.add(count=2)
    pool.run(100)
    pool.add(f'+Urgent = true\nrequirements = TARGET.JobId == "{second}"')
    pool.run(5)
    assert (evictions(pool, first), evictions(pool, second)) == ([], [VacateCode.RANK])


def test_unused_parallel_claims_time_out_even_as_names_are_reused(virtual):
    pool = virtual("UNUSED_CLAIM_TIMEOUT = 180")
    for _ in range(3):
        pool.add(PARALLEL.format(2))
        pool.run(180)
        assert pool.states() == FREE | dict.fromkeys(["slot1_1", "slot1_2"], "Claimed/Idle")
        pool.run(12)
        assert pool.states() == FREE


def test_a_claim_that_never_ran_a_job_times_out(virtual):
    pool = virtual("NUM_CPUS = 2\nRANK = TARGET.JobUniverse == 11\nUNUSED_CLAIM_TIMEOUT = 180")
    pool.add("+Deaf = true")
    pool.run(5)
    [job] = pool.add(PARALLEL.format(2))
    pool.run(5)
    assert pool.states() == FREE | {"slot1_1": "Preempting/Vacating", "slot1_2": "Claimed/Idle"}
    pool.remove(job)
    pool.run(176)
    assert pool.states() == FREE | {"slot1_1": "Preempting/Vacating"}
    assert "PreemptingUser" not in pool.slots("slot1_1")[0]


def test_vacate_frees_an_idle_claim_at_once_and_spares_the_next_of_that_name(virtual, cli):
    pool = virtual()
    pool.add("keep_claim_idle = 50\n+Seconds = 1")
    pool.run(5)
    assert pool.states()["slot1_1"] == "Claimed/Idle"
    cli("vacate", "slot1_1@host")
    [stale] = pool.store.records("request").values()
    pool.run()
    assert pool.states() == FREE
    pool.add()
    pool.run(5)
    pool.store.put("request", "late", stale)
    pool.run(100)
    assert pool.states()["slot1_1"] == "Claimed/Busy" and pool.executor.starts.total() == 2


def test_a_parallel_job_starts_whole_and_blocks_only_if_it_could_fit(virtual):
    pool = virtual()
    pool.add("request_cpus = 2\n+Seconds = 100")
    pool.run(5)
    never, wide, narrow = (
        pool.add(PARALLEL.format(n) + '+ParallelShutdownPolicy = "WAIT_FOR_ALL"')[0] for n in (5, 3, 1)
    )
    pool.run(90)
    assert len(pool.executor.alive) == 1
    pool.run(10)
    assert [pool.executor.starts[job] for job in (never, wide, narrow)] == [0, 3, 1]
    pool.run(20)
    assert pool.statuses(wide) == [Status.RUNNING]
    pool.run(10)
    assert pool.job(wide).status is Status.COMPLETED


def test_losing_one_node_requeues_the_whole_job(virtual):
    pool = virtual()
    [job] = pool.add(PARALLEL.format(3))
    pool.run(2)
    pool.vacate_slots("slot1_2")
    pool.run(5)
    assert evictions(pool, job) == [VacateCode.SLOT_VACATED] and pool.executor.starts[job] == 6


def test_rank_preemption_goes_soft_then_hard(virtual):
    pool = virtual(RANKED + "MachineMaxVacateTime = 50")
    [victim] = pool.add("+Deaf = true")
    pool.run(5)
    pool.add("+Urgent = true")
    pool.run(49)
    assert pool.states()["slot1_1"] == "Preempting/Vacating" and pool.statuses() == [2, 1]
    pool.run(2)
    assert pool.statuses() == [1, 2] and pool.job(victim)["VacateReasonCode"] == 1018


@pytest.mark.parametrize(
    "early, lines, evicted_at",
    [(False, "", 1020), (True, "", 900), (True, "max_job_retirement_time = 300", 200)],
)
def test_retirement_counts_from_the_start_of_the_job(virtual, early, lines, evicted_at):
    knobs = f"MAXJOBRETIREMENTTIME = 1000\nMachineMaxVacateTime = 100\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = {early}"
    pool = virtual(RANKED + knobs)
    pool.add(lines)
    pool.run(5)
    pool.add("+Urgent = true")
    pool.run(evicted_at - 6)
    assert pool.statuses() == [2, 1] and pool.states()["slot1_1"] == (
        "Claimed/Retiring" if early else "Claimed/Busy"
    )
    pool.run(2)
    assert pool.statuses() == [1, 2]


def test_a_slot_stops_retiring_when_the_newcomer_withdraws(virtual):
    pool = virtual(RANKED + "MAXJOBRETIREMENTTIME = 5000\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true")
    [job] = pool.add()
    pool.run(5)
    urgent = pool.add("+Urgent = true")
    pool.run(5)
    pool.remove(*urgent)
    pool.run(6000)
    assert pool.states()["slot1_1"] == "Claimed/Busy" and evictions(pool, job) == []


def test_a_partitionable_slot_takes_back_several_dynamic_ones(virtual):
    pool = virtual(RANKED + "NUM_CPUS = 3\nALLOW_PSLOT_PREEMPTION = true")
    pool.add(count=3)
    pool.run(5)
    pool.add("+Urgent = true\nrequest_cpus = 3")
    pool.run(5)
    assert pool.statuses() == [1, 1, 1, 2]


def test_priorities_age_and_then_allow_preemption(virtual, cli):
    pool = virtual(
        "PRIORITY_HALFLIFE = 1000\nPREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio"
    )
    jobs = pool.add("accounting_group_user = ann", 4)
    pool.run(1000)
    assert pool.priorities()[0]["Priority"] == pytest.approx(1000 * (0.5 + 4) / 2)
    pool.add("accounting_group_user = bo")
    pool.run(5)
    [victim] = [job for job in jobs if evictions(pool, job) == [VacateCode.PRIORITY]]
    assert "bo@host, whose priority was better" in " ".join(cli("why", victim).split())


def test_suspension_stops_the_run_time_and_survives_a_restart(virtual):
    pause = "time() >= 1800000100 && time() < 1800000300"
    pool = virtual(f"WANT_SUSPEND = true\nSUSPEND = {pause}\nCONTINUE = !({pause})")
    [job] = pool.add()
    pool.run(150)
    pool.restart()
    pool.run(50)
    assert pool.statuses() == [Status.SUSPENDED] and pool.executor.paused
    pool.run(200)
    assert pool.statuses() == [Status.RUNNING] and not pool.executor.paused
    assert (pool.job(job)["CumulativeSuspensionTime"], pool.slots("slot1_1")[0]["TotalJobRunTime"]) == (
        200,
        200,
    )


@pytest.mark.parametrize(
    "knobs, status, code",
    [
        ("WANT_VACATE = false", Status.IDLE, None),
        ("KILL = true", Status.IDLE, None),
        ("", Status.RUNNING, None),
        ("WANT_VACATE = false\nWANT_SUSPEND = true", Status.RUNNING, None),
        ("WANT_VACATE = false\nPREEMPT_VANILLA = false", Status.RUNNING, None),
        ("WANT_VACATE = false\nWANT_HOLD = true", Status.HELD, 21),
    ],
)
def test_preempt(virtual, knobs, status, code):
    pool = virtual(f"START = TARGET.NumJobStarts == 0\nPREEMPT = time() - JobStart > 100\n{knobs}")
    [job] = pool.add("+Deaf = true")
    pool.run(120)
    assert (pool.job(job).status, pool.job(job).entry("holdreasoncode")) == (status, code)


def test_a_restart_adopts_what_still_has_a_slot_and_stops_the_rest(virtual):
    pool = virtual()
    jobs = pool.add(count=4)
    pool.run(5)
    pool.restart("NUM_CPUS = 3")
    pool.run(100)
    assert sorted(pool.statuses()) == [1, 2, 2, 2] and pool.executor.starts == dict.fromkeys(jobs, 1)


@pytest.mark.parametrize("lines", ["", PARALLEL.format(1)])
def test_a_job_that_chose_a_machine_by_its_size_runs_on_a_small_part_of_it(virtual, lines):
    pool = virtual()
    pool.add(lines + "requirements = TARGET.Memory > 1000")
    pool.run(5)
    assert pool.statuses() == [Status.RUNNING]


def test_a_claim_that_is_refused_is_tried_again_only_with_the_next_cycle(virtual):
    pool, cycles = virtual("START = PartitionableSlot"), []
    pool.scheduler.cycle_listeners.append(cycles.append)
    pool.add()
    pool.run(130)
    assert [len(cycle.matches) for cycle in cycles] == [1, 1, 1] and pool.states() == FREE
