"""What is particular to Slurm: the real daemon against a real one for each test."""

import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from matchmaker.scheduler import Exit, Status
from matchmaker.scheduler.execution import CommandLine
from matchmaker.scheduler.grid import Unreachable, slurm_output, slurm_script
from tests.support.grid_jobs import daemon_beside, has_status, is_gone, is_live, remote_id
from tests.support.remotes import slurm
from tests.support.waiting import eventually

LIMITS_MEMORY = (
    "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherParams=OverMemoryKill\nJobAcctGatherFrequency=1\n"
)
FORGETS = "MinJobAge=2\n"
GREEDY = f"exec {sys.executable} -c 'import time; held = b\"x\" * (300 << 20); time.sleep(600)'"
is_running, is_held = has_status(Status.RUNNING), has_status(Status.HELD)


@contextmanager
def running(home, settings="", config="", *, accounting=False, **environment):
    with (
        slurm(home, settings, accounting=accounting) as cluster,
        daemon_beside(cluster, home, config, **environment) as daemon,
    ):
        yield cluster, daemon


def wait_until_forgotten(cluster):
    eventually(lambda: not cluster.run("squeue", "--noheader", "--states=all"), 180)


@pytest.mark.long
def test_requests_suspension_and_the_reason_for_waiting_carry_over(tmp_path):
    # Variables of the daemon's must neither hide its jobs nor reach them.
    with running(tmp_path, SQUEUE_PARTITION="main", SBATCH_ARRAY_INX="1-3", OWN="secret") as (
        cluster,
        daemon,
    ):
        requests = "request_cpus = 6\nrequest_memory = 1G\nrequest_gpus = 1\nbatch_runtime = 61\n"
        requests += "batch_queue = urgent\nbatch_project = --hold p1\noutput = out\nqueue"
        job_id = daemon.submit(cluster.script_job("env; exec sleep 600") + requests)
        there = remote_id(daemon.wait_for(job_id, is_running))
        shown = cluster.run("scontrol", "show", "job", there)
        for part in (
            "CPUs/Task=6",
            "MinMemoryNode=1G",
            "gpu:1",
            "TimeLimit=00:02:00",
            "Partition=urgent",
            "Account=--hold p1",
        ):
            assert part in shown
        variables = eventually((tmp_path / "out").read_text)
        assert (
            "CUDA_VISIBLE_DEVICES=" in variables and "secret" not in variables and cluster.alive() == {there}
        )

        waiting = daemon.submit(cluster.job() + "request_cpus = 99\nqueue")
        daemon.wait_for(waiting, lambda job: job.text("GridJobReason") == "PartitionConfig")
        assert "(PartitionConfig)" in daemon.command("why", waiting).output
        cluster.run("scontrol", "suspend", there)
        daemon.wait_for(job_id, has_status(Status.SUSPENDED))
        cluster.run("scontrol", "resume", there)
        daemon.wait_for(job_id, is_running)


@pytest.mark.long
@pytest.mark.parametrize("is_forgotten", [False, True], ids=["seen", "forgotten"])
def test_slurms_own_ends_become_reasons(tmp_path, is_forgotten):
    with running(tmp_path, LIMITS_MEMORY + FORGETS * is_forgotten) as (cluster, daemon):
        ids = {
            "time limit": daemon.submit(cluster.job() + "batch_queue = urgent\nqueue"),
            "cancelled": daemon.submit(cluster.job() + "batch_queue = urgent\nqueue"),
            "preempted": daemon.submit(cluster.job() + "request_cpus = 4\nqueue"),
            "out of memory": daemon.submit(
                cluster.script_job(f"until [ -e eat ]; do sleep 0.3; done; {GREEDY}")
                + "batch_queue = urgent\nrequest_memory = 50\nqueue"
            ),
        }
        there = {end: remote_id(daemon.wait_for(job_id, is_running)) for end, job_id in ids.items()}
        if is_forgotten:
            daemon.stop()
        cluster.run("sbatch", "--partition=urgent", "--cpus-per-task=5", "--output=/dev/null", "--wrap=true")
        cluster.run("scancel", there["cancelled"])
        cluster.run("scontrol", "update", f"JobId={there['time limit']}", "EndTime=now")
        (tmp_path / "eat").touch()
        if is_forgotten:
            wait_until_forgotten(cluster)
            daemon.start()
        reasons = {end: daemon.wait_for(job_id, is_held)["HoldReason"] for end, job_id in ids.items()}
        assert {end: reason for end, reason in reasons.items() if end not in reason} == {}


@pytest.mark.long
def test_a_failed_node_and_a_failed_launch_hold_their_jobs(tmp_path):
    with running(tmp_path) as (cluster, daemon):
        cluster.keep_queued()
        job_id = daemon.submit(cluster.job() + "queue")
        daemon.wait_for(job_id, is_live)
        (tmp_path / "results").rename(tmp_path / "elsewhere")
        cluster.run("scontrol", "update", "PartitionName=main", "State=UP")
        assert "share SLURM_RESULT_DIR" in daemon.wait_for(job_id, is_held)["HoldReason"]

        daemon.pool.release(job_id)
        daemon.wait_for(job_id, is_running)
        cluster.run("scontrol", "update", "NodeName=cluster", "State=DOWN", "Reason=a test")
        assert "its node failed" in daemon.wait_for(job_id, is_held)["HoldReason"]


@pytest.mark.long
@pytest.mark.parametrize("accounting", [False, True], ids=["from its own record", "from sacct"])
def test_a_result_is_known_after_slurm_has_forgotten_the_job(tmp_path, accounting):
    with running(tmp_path, FORGETS, accounting=accounting) as (cluster, daemon):
        cluster.keep_queued()
        endings = {"exit 0": (0, None), "exit 7": (7, None)}
        endings |= {} if accounting else {"exit 137": (137, None), "kill -KILL $$": (None, 9)}
        ids = [daemon.submit(cluster.script_job(text) + "queue") for text in endings]
        cancelled = daemon.submit(cluster.job() + "queue")
        there = [remote_id(daemon.wait_for(job_id, is_live)) for job_id in (*ids, cancelled)]
        daemon.stop()
        cluster.run("scancel", there[-1])
        cluster.run("scontrol", "update", "PartitionName=main", "State=UP")
        wait_until_forgotten(cluster)
        for result in tmp_path.glob("results/mm-*") if accounting else ():
            result.unlink()
        daemon.start()
        jobs = [daemon.wait_for(job_id, is_gone) for job_id in ids]
        assert [
            (job.get("exitcode") and job["ExitCode"], job.integer("ExitSignal") or None) for job in jobs
        ] == list(endings.values())
        assert ("cancelled" if accounting else "vanished") in daemon.wait_for(cancelled, is_held)[
            "HoldReason"
        ]
        assert list(tmp_path.glob("results/mm-*")) == []


@pytest.mark.long
def test_odd_jobs_keep_their_identity_and_their_results(tmp_path):
    with running(tmp_path) as (cluster, daemon):
        renamed = daemon.submit(
            cluster.script_job(
                "/usr/bin/scontrol update JobId=$SLURM_JOB_ID JobName=other; touch done; exec sleep 600"
            )
            + "queue"
        )
        eventually((tmp_path / "done").exists)
        refused = daemon.submit(cluster.job() + "batch_queue = Munge\nqueue")
        tidy = daemon.submit(cluster.script_job("trap '' TERM; kill 0; exit 0") + "queue")
        assert "invalid partition" in daemon.wait_for(refused, is_held)["HoldReason"]
        assert daemon.wait_for(tidy, is_gone)["ExitCode"] == 0
        assert "JobName=other" in cluster.run(
            "scontrol", "show", "job", remote_id(daemon.wait_for(renamed, is_running))
        )
        daemon.pool.remove(renamed)
        daemon.wait_for(renamed, is_gone)
        assert cluster.alive() == set()

        cluster.keep_queued()
        (brief := tmp_path / "brief").mkdir()
        daemon.wait_for(homeless := daemon.submit(f"{cluster.job()}initialdir = {brief}\nqueue"), is_live)
        brief.rmdir()
        cluster.run("scontrol", "update", "PartitionName=main", "State=UP")
        reason = daemon.wait_for(homeless, is_held)["HoldReason"]
        assert "could not start on cluster" in reason and str(brief) in reason


@pytest.mark.long
def test_500_jobs_end_with_their_own_codes_and_cost_two_commands_each(tmp_path):
    with running(tmp_path, config="GRID_POLL_INTERVAL = 2\n") as (cluster, daemon):
        for command in cluster.COMMANDS:
            cluster.wrap(command, f'echo {command} >> {tmp_path}/calls; exec "$real" "$@"')
        daemon.submit(
            cluster.script_job("echo $1 >> runs; exit $(($1 % 256))") + "arguments = $(Process)\nqueue 500"
        )
        eventually(lambda: next(daemon.pool.jobs(), None) is None, 900)
        codes = {job.id.proc: (job.status, job["ExitCode"]) for job in daemon.pool.history()}
    assert codes == {proc: (Status.COMPLETED, proc % 256) for proc in range(500)}
    assert sorted(map(int, (tmp_path / "runs").read_text().split())) == list(range(500))
    calls = Counter((tmp_path / "calls").read_text().split())
    assert (
        calls.keys() == {"sbatch", "scontrol", "squeue"}
        and calls["sbatch"] == calls["scontrol"] == 500 > calls["squeue"]
    )


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
@pytest.mark.parametrize(
    ("text", "code", "signal"),
    [
        ("exit 0", 0, None),
        ("echo Killed >&2; exit 137", 137, None),
        ("kill -KILL $$", None, 9),
        ("kill -USR1 $$", None, 10),
    ],
)
def test_the_script_tells_a_signal_from_an_exit_code(tmp_path, shell, text, code, signal):
    script = slurm_script.script_for(CommandLine(["/bin/sh", "-c", text], {}, "/", *["/dev/null"] * 3))
    (tmp_path / "script").write_text(script)
    with (tmp_path / "result").open("w") as result:
        subprocess.run([shell, tmp_path / "script"], stdout=result, stderr=result)
    ended = slurm_script.read_result(tmp_path / "result").exit
    assert ended == Exit(code, signal, ended.user_cpu, ended.system_cpu)


@pytest.mark.parametrize("text", ["", "slurm_load_jobs error: Unexpected message received\n"])
def test_a_broken_listing_is_not_an_empty_queue(text):
    with pytest.raises(Unreachable):
        slurm_output.parse_queue(text)
