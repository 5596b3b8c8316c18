"""A real daemon with real jobs, which are signalled and killed, as is the daemon."""

import os
import signal
import time

import pytest

from matchmaker.scheduler import Status
from matchmaker.scheduler.execution.supervisor import status_fields
from tests.support.pools import is_alive
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

# The lock is held by every process of a run, so a second run that overlaps the first cannot take it.
CHECK_NO_OVERLAP = 'exec 9>"lock.$1"; flock -n 9 || echo "$1" >> twice; echo "$1" >> starts\n'


def running(pool, count):
    return lambda: sum(job.status is Status.RUNNING for job in pool.jobs()) == count


def test_held_and_released_processes_neither_vanish_nor_overlap(live, cli):
    live.add(CHECK_NO_OVERLAP + "trap 'sleep 0.2; exit 1' TERM; sleep 600 & wait", count=50)
    live.start("NUM_CPUS = 50")
    for starts in range(50, 1001, 50):
        eventually(lambda starts=starts: len(live.text("starts").split()) == starts, 180)
        assert cli("hold", "-all") == "50 jobs held\n" and cli("release", "-all") == "50 jobs released\n"
    eventually(running(live, 50))
    assert live.text("twice") == "" and not list(live.history())


@pytest.mark.parametrize("retirement", [0, 8])
def test_a_higher_rank_evicts_a_process_unless_it_is_retiring(live, cli, retirement):
    policy = "NUM_CPUS = 1\nPREEMPT = False\nRANK = TARGET.Urgent =?= true\nNEGOTIATOR_INTERVAL = 1\n"
    [victim] = live.add("echo $$ > pid; exec sleep 600")
    live.start(policy + f"MAXJOBRETIREMENTTIME = {retirement}")
    pid = eventually(lambda: live.text("pid"))
    [urgent] = live.add("touch urgent; sleep 600", "+Urgent = true")
    if retirement:
        time.sleep(1)
        assert "Retirement time (MaxJobRetirementTime) protects it" in cli("why", victim)
        assert "retire" in cli("why", urgent).lower() and is_alive(pid)
    eventually((live.home / "urgent").exists)
    assert not is_alive(pid) and live.job(victim)["VacateReasonCode"] == 1018
    assert live.job(victim)["RemoteWallClockTime"] >= retirement
    explanation = " ".join(cli("why", victim).split())
    assert f"evicted for job {urgent}" in explanation and "asks neither PREEMPT" in explanation
    assert ("retirement time of 8 s" if retirement else "no retirement time") in explanation


def test_a_job_outlives_the_daemon_and_its_exit_code_is_kept(live):
    first, second = live.add(CHECK_NO_OVERLAP + 'until [ -e "go.$1" ]; do sleep 0.05; done; exit 3', count=2)
    live.start()
    eventually(lambda: len(live.text("starts").split()) == 2)
    live.kill()
    (live.home / f"go.{first}").touch()
    live.start("", "--until-empty")
    eventually(lambda: live.job(first).gone)
    (live.home / f"go.{second}").touch()
    assert live.daemon.wait(60) == 0
    assert [(job["ExitCode"], job["NumJobStarts"]) for job in live.history()] == [(3, 1)] * 2


def test_the_whole_tree_is_killed_softly_and_then_hard(live):
    stubborn = "trap 'echo soft >> heard' TERM; echo $$ >> pids; while :; do sleep 0.1; done"
    (live.home / "stubborn").write_text(stubborn)
    [job] = live.add("(setsid env -i /bin/sh ./stubborn &); . ./stubborn", "job_max_vacate_time = 1")
    live.start()
    eventually(lambda: len(live.text("pids").split()) == 2)
    live.remove(job)
    eventually(lambda: live.job(job).gone)
    assert live.text("heard") == "soft\nsoft\n" and not any(map(is_alive, live.text("pids").split()))


def test_a_job_whose_supervisor_is_killed_is_stopped_before_it_runs_again(live):
    [job] = live.add(CHECK_NO_OVERLAP + "echo $PPID > supervisor; sleep 600")
    live.start()
    os.kill(int(eventually(lambda: live.text("supervisor"))), signal.SIGKILL)
    eventually(lambda: len(live.text("starts").split()) == 2)
    assert live.text("twice") == "" and live.job(job)["NumVacates"] == 1


def test_a_lease_that_runs_out_stops_the_job(live):
    [job] = live.add("echo $$ > pid; sleep 600", "+JobLeaseDuration = 5")
    live.start()
    pid = eventually(lambda: live.text("pid"))
    live.kill()
    assert is_alive(pid)
    eventually(lambda: not is_alive(pid))
    live.start("START = False")
    assert "lease expired" in eventually(lambda: live.job(job).text("VacateReason"))


def test_suspension_stops_the_process_and_memory_reaches_policy(live):
    live.add("echo $$ > pid; exec sleep 600")
    live.start("WANT_SUSPEND = true\nSUSPEND = MemoryUsage > 0\nCONTINUE = false")
    pid = eventually(lambda: live.text("pid"))
    eventually(lambda: status_fields(int(pid))[0] == b"T")
    assert live.job("1.0").status is Status.SUSPENDED


def test_faults_go_to_the_job_or_the_slot_that_has_them(live, cli):
    jobs = [live.add("true", line)[0] for line in ("input = absent", "output = absent/out", "")]
    (live.home / "job2.sh").chmod(0o644)
    live.start(f"EXECUTE = {live.home}/execute", "--until-empty")
    assert (
        "execute"
        in eventually(
            lambda: [slot.text("SlotBrokenReason") for slot in live.slots() if slot.text("SlotBrokenReason")]
        )[0]
    )
    eventually(lambda: len(live.slots()) == 1)
    assert {job.status for job in live.jobs()} == {Status.IDLE}
    (live.home / "execute").mkdir()
    cli("release", "-slot", "slot1")
    assert live.daemon.wait(60) == 0
    assert [live.job(job)["HoldReasonCode"] for job in jobs] == [8, 7, 6]


def test_a_parallel_job_and_its_environment(live):
    lines = "universe = parallel\nmachine_count = 3\noutput = out.$(Node)\nenvironment = \"A='x y'\"\n"
    live.add('echo "$_CONDOR_PROCNO/$_CONDOR_NPROCS $A"', lines + '+ParallelShutdownPolicy = "WAIT_FOR_ALL"')
    assert live.start("", "--until-empty").wait(60) == 0
    assert [live.text(f"out.{node}") for node in range(3)] == [f"{node}/3 x y\n" for node in range(3)]
    assert [path.name for path in live.folder.runs.iterdir()] in ([], ["lease"])


def test_a_job_is_told_its_devices(live):
    """As with a real starter of 23.9.6, except that one fails to strip `CUDA` as its default config asks."""
    script = 'echo "$_CONDOR_AssignedGPUs $CUDA_VISIBLE_DEVICES $GPU_DEVICE_ORDINAL $_CONDOR_AssignedFpgas"'
    live.add(script, "output = with\nrequest_gpus = 2\nrequest_Fpgas = 1")
    live.add(
        script, "output = without\nenvironment = CUDA_VISIBLE_DEVICES=0\nrequirements = TARGET.GPUs == 0"
    )
    config = "MACHINE_RESOURCE_GPUs = CUDA0, CUDA1\nMACHINE_RESOURCE_Fpgas = left\nCLAIM_WORKLIFE = 0"
    assert live.start(config, "--until-empty").wait(60) == 0
    assert live.text("with") == "CUDA0,CUDA1 0,1 0,1 left\n"
    assert live.text("without") == "10000 10000 10000 \n"
    assert [live.job(job).text("AssignedGPUs") for job in ("1.0", "2.0")] == ["CUDA0,CUDA1", ""]


def test_jobs_that_run_at_once_have_a_gpu_each(live):
    script = "echo $CUDA_VISIBLE_DEVICES >> gpus; until [ $(wc -l < gpus) = 2 ]; do sleep 0.05; done"
    live.add(script, "request_gpus = 1", count=2)
    assert live.start("MACHINE_RESOURCE_GPUs = CUDA0, CUDA1", "--until-empty").wait(60) == 0
    assert sorted(live.text("gpus").split()) == ["0", "1"]


def test_one_daemon_to_a_pool_and_a_polite_end(live, cli):
    [job] = live.add("echo $$ > pid; sleep 600")
    live.start()
    pid = eventually(lambda: live.text("pid"))
    assert f"already has a daemon, process {live.daemon.pid}" in cli("run", status=2)
    live.daemon.terminate()
    assert live.daemon.wait(60) == 0 and not is_alive(pid)
    assert (live.job(job).status, live.job(job)["VacateReasonCode"]) == (Status.IDLE, 1013)
