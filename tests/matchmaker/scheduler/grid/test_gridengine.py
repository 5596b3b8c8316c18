"""What is particular to Grid Engine: the real daemon against a real one for each test."""

import pytest

from matchmaker.scheduler import Status
from tests.support.grid_jobs import daemon_beside, has_status, is_live, remote_id
from tests.support.remotes import grid_engine
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

SLEEP = "universe = grid\ngrid_resource = batch sge\nexecutable = /bin/sleep\narguments = 600\n"


@pytest.fixture
def cell(tmp_path):
    with grid_engine(tmp_path) as cell:
        yield cell


@pytest.fixture
def daemon(cell, tmp_path):
    with daemon_beside(cell, tmp_path) as daemon:
        yield daemon


def test_requests_and_suspension_carry_over(daemon, cell):
    requests = "request_cpus = 2\nrequest_memory = 64\nbatch_runtime = 900\nbatch_queue = all.q\nbatch_project = p1\n"
    job_id = daemon.submit(SLEEP + requests + "queue")
    first = remote_id(daemon.wait_for(job_id, has_status(Status.RUNNING)))
    shown = " ".join(cell.run("qstat", "-j", first).split())
    for part in "mem_free=32M", "h_rt=900", "hard_queue_list: all.q", "smp range: 2", "account: p1":
        assert part in shown
    cell.run("qmod", "-sj", first)
    daemon.wait_for(job_id, has_status(Status.SUSPENDED))
    cell.run("qmod", "-usj", first)
    daemon.wait_for(job_id, has_status(Status.RUNNING))


def test_a_job_that_the_remote_gives_up_on_is_held_and_deleted(daemon, cell):
    cell.run("qmod", "-d", "all.q")
    (daemon.home / "brief").mkdir()
    job_id = daemon.submit(SLEEP + f"initialdir = {daemon.home}/brief\nqueue")
    daemon.wait_for(job_id, is_live)
    (daemon.home / "brief").rmdir()
    cell.run("qmod", "-e", "all.q")
    job = daemon.wait_for(job_id, lambda job: job.status is Status.HELD and "Managed" not in job)
    assert "can't chdir" in job["HoldReason"]
    assert cell.jobs() == {}


def test_start_failures_show_as_one_reason_and_a_count(daemon, cell):
    cell.run("qconf", "-mattr", "queue", "prolog", "/bin/false", "all.q")
    job_id = daemon.submit(SLEEP + "queue")
    remote = remote_id(daemon.wait_for(job_id, is_live))

    def prolog_failures():
        return cell.run("qstat", "-j", remote).count("exit_status of prolog = 1")

    eventually(lambda: prolog_failures() >= 3 or not cell.run("qmod", "-cq", "all.q", check=False))
    job = daemon.wait_for(job_id, lambda job: 3 <= job.integer("GridErrorCount") == prolog_failures())
    assert (job.status, job["GridError"]) == (Status.IDLE, "exit_status of prolog = 1")
    assert daemon.command("q", "-long").stdout.count("prolog") == 1

    cell.run("qconf", "-mattr", "queue", "prolog", "NONE", "all.q")
    eventually(lambda: cell.run("qmod", "-cq", "all.q", check=False) and cell.jobs()[remote] == "r")
    job = daemon.wait_for(job_id, has_status(Status.RUNNING))
    assert prolog_failures() >= 3
    assert "prolog" not in daemon.command("q", "-long").stdout
    assert "GridErrorCount" not in job


def test_a_full_remote_is_waited_for(daemon, cell):
    settings = daemon.home / "global"
    lines = [line for line in cell.run("qconf", "-sconf").splitlines() if not line.startswith("max_u_jobs")]
    settings.write_text("\n".join([*lines, "max_u_jobs 1\n"]))
    cell.run("qconf", "-Mconf", settings)
    first, second = (daemon.submit(SLEEP + "queue") for _ in range(2))
    assert "only 1 jobs" in daemon.wait_for(second, lambda job: "GridError" in job)["GridError"].lower()
    daemon.pool.remove(first)
    job = daemon.wait_for(second, has_status(Status.RUNNING))
    assert "NumHolds" not in job
    assert "GridError" not in job
