"""The real daemon, against a real Grid Engine for each test."""

import json
import sys
from collections import Counter

import pytest

from matchmaker.scheduler import Status
from tests.support.gridengine import grid_engine
from tests.support.served import served
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

CONFIG = "GRID_POLL_INTERVAL = 0.3\nGRID_ACCOUNTING_TIMEOUT = 10\n"
GRID = "universe = grid\ngrid_resource = batch sge\n"
SLEEP = GRID + "executable = /bin/sleep\narguments = 600\n"


@pytest.fixture
def cell(tmp_path):
    with grid_engine(tmp_path / "bin") as cell:
        yield cell


@pytest.fixture
def daemon(cell, tmp_path):
    with served(tmp_path, CONFIG, PATH=cell.path) as daemon:
        yield daemon


def has_status(wanted):
    return lambda job: job.status is wanted


def is_gone(job):
    return job.gone


def is_live(job):
    return job.text("GridStage") == "Live"


def remote_id(job):
    return job.text("GridJobId").split()[-1]


def script_job(home, name, text):
    """Write a shell script, and return the submit commands of a grid job that runs it."""
    (home / name).write_text(f"#!/bin/sh\n{text}\n")
    (home / name).chmod(0o755)
    return f"{GRID}executable = {home / name}\n"


def test_exit_codes_and_signals_carry_over_and_each_job_runs_once(daemon, cell):
    endings = {f"exit {code}": {"ExitCode": code} for code in (0, 3, 99, 100, 137)}
    endings["kill -TERM $$"] = {"ExitSignal": 15, "ExitBySignal": True}
    ids = [
        daemon.submit(script_job(daemon.home, f"job{n}", f"echo {n} >> runs; {text}") + "queue")
        for n, text in enumerate(endings)
    ]
    for job_id, expected in zip(ids, endings.values(), strict=True):
        job = daemon.wait_for(job_id, is_gone)
        assert job.status is Status.COMPLETED
        assert {name: job.value(name) for name in expected} == expected
        assert (job["NumJobStarts"], job["LastRemoteHost"]) == (1, "all.q@grid")
    assert sorted((daemon.home / "runs").read_text().split()) == list("012345")
    assert cell.jobs() == {}


def test_users_text_arrives_as_text(daemon):
    place = daemon.home / "a b,$JOB_ID:é=`c`"
    place.mkdir()
    program = place / "show"
    program.write_text(
        f"#!{sys.executable}\n#$ -q nope\nimport json, os, sys\n"
        "print(json.dumps([sys.argv[1:], os.environ['A'], os.getcwd(), input()])); print('bad', file=sys.stderr)"
    )
    program.chmod(0o755)
    (place / "in").write_text("line\n")
    (place / "$TASK_ID,out").write_text("old text\n")
    words = ["", "$(touch x)", "; echo", "-q", "a\n#$ -q nope\n", "*", "\\0101\\c", "%s é", "é+" * 9000]
    job_id = daemon.submit(GRID + "executable = /bin/true\nhold = true\nqueue")
    values = {"Arguments": " ".join(f"'{word}'" for word in words), "Environment": "A='1,B=$HOME\n2'"}
    values |= {"Iwd": str(place), "Cmd": str(program), "In": "in", "Out": "$TASK_ID,out", "Err": "err"}
    with daemon.pool.transaction() as queue:
        job = daemon.pool.job(job_id)
        for name, value in values.items():
            queue.set_attribute(job, name, value)
        queue.release(job, "")
    assert daemon.wait_for(job_id, is_gone)["ExitCode"] == 0, (place / "err").read_text()
    assert json.loads((place / "$TASK_ID,out").read_text()) == [words, "1,B=$HOME\n2", str(place), "line"]
    assert (place / "err").read_text() == "bad\n"


def test_requests_suspension_hold_release_and_removal_carry_over(daemon, cell):
    requests = "request_cpus = 2\nrequest_memory = 64\nbatch_runtime = 900\nbatch_queue = all.q\nbatch_project = p1\n"
    job_id = daemon.submit(SLEEP + requests + "log = events\nqueue")
    first = remote_id(daemon.wait_for(job_id, has_status(Status.RUNNING)))
    shown = " ".join(cell.run("qstat", "-j", first).split())
    for part in "mem_free=32M", "h_rt=900", "hard_queue_list: all.q", "smp range: 2", "account: p1":
        assert part in shown
    cell.run("qmod", "-sj", first)
    daemon.wait_for(job_id, has_status(Status.SUSPENDED))
    cell.run("qmod", "-usj", first)
    daemon.wait_for(job_id, has_status(Status.RUNNING))

    daemon.pool.hold(job_id)
    daemon.wait_for(job_id, lambda job: "Managed" not in job)
    assert cell.jobs() == {}
    daemon.pool.release(job_id)
    second = remote_id(daemon.wait_for(job_id, has_status(Status.RUNNING)))
    assert cell.jobs() == {second: "r"}

    with daemon.pool.transaction() as queue:  # too quickly for the daemon to see it held
        queue.hold(job := daemon.pool.job(job_id), "")
        queue.release(job, "")
    third = remote_id(daemon.wait_for(job_id, has_status(Status.RUNNING)))
    assert cell.jobs() == {third: "r"}
    assert len({first, second, third}) == 3

    daemon.pool.remove(job_id)
    assert daemon.wait_for(job_id, is_gone).status is Status.REMOVED
    assert cell.jobs() == {}
    assert f"GridJobId: batch sge {third}" in (daemon.home / "events").read_text()


def test_a_job_that_was_never_created_is_held_with_the_remotes_words_and_leaves_at_once(daemon, cell):
    job_id = daemon.submit(SLEEP + "batch_queue = nope\nqueue")
    assert 'requests unknown queue "nope"' in daemon.wait_for(job_id, has_status(Status.HELD))["HoldReason"]
    assert daemon.command("rm", job_id).exit_code == 0
    assert daemon.pool.job(job_id).gone

    daemon.wait_for(daemon.submit(GRID + "executable = /bin/true\nqueue"), is_gone)  # many surveys later
    job = daemon.pool.job(job_id)
    assert (job.status, "nope" in job["LastHoldReason"]) == (Status.REMOVED, True)
    assert [event.kind for event in daemon.pool.events(job_id)] == ["SUBMIT", "HELD", "ABORTED"]
    assert list(daemon.pool.jobs()) == []


def test_a_job_that_vanished_remotely_has_nothing_to_clean_up(daemon, cell):
    cell.run("qmod", "-d", "all.q")
    noticed, unnoticed = (daemon.submit(SLEEP + "queue") for _ in range(2))
    for job_id in noticed, unnoticed:
        cell.run("qdel", remote_id(daemon.wait_for(job_id, is_live)))
    daemon.command("rm", unnoticed)
    assert "NumHolds" not in daemon.wait_for(unnoticed, is_gone)

    assert "vanished" in daemon.wait_for(noticed, has_status(Status.HELD))["HoldReason"]
    daemon.command("rm", noticed)
    job = daemon.pool.job(noticed)
    assert (job.gone, job.status, job["NumHolds"]) == (True, Status.REMOVED, 1)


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


def test_a_remote_that_is_down_loses_no_job_and_blocks_clean_up_until_it_is_forced(daemon, cell):
    kept, forced, waited_for = (daemon.submit(SLEEP + "queue") for _ in range(3))
    ids = [remote_id(daemon.wait_for(job, has_status(Status.RUNNING))) for job in (kept, forced, waited_for)]
    cell.stop_master()
    daemon.wait_for(kept, lambda job: job.integer("GridErrorCount") >= 3)
    assert "trying again in 1.2 s" in eventually(daemon.log.read_text)
    daemon.command("rm", forced, waited_for)

    job = daemon.wait_for(forced, lambda job: job.text("GridError").startswith("Cannot clean up"))
    assert (job.status, job.gone, "qmaster" in job["GridError"]) == (Status.REMOVED, False, True)
    assert "Cannot clean up" in daemon.command("why", forced).output
    assert daemon.command("release", forced).exit_code == daemon.command("hold", forced).exit_code == 1
    assert daemon.command("rm", "-forcex", forced).exit_code == 0
    job = daemon.pool.job(forced)
    assert (job.gone, job["RemoveReason"].endswith("remote state unknown")) == (True, True)

    cell.start_master()
    daemon.wait_for(waited_for, is_gone)
    job = daemon.wait_for(kept, lambda job: "GridError" not in job)
    assert (job.status, remote_id(job), job["NumJobStarts"]) == (Status.RUNNING, ids[0], 1)
    assert set(cell.jobs()) == set(ids[:2])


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


# The wrappers are the daemon's children, so $PPID is the daemon that this test started.
KILL = "kill -KILL $PPID"
MOMENTS = {"before": KILL, "after": f'"$real" "$@" >/dev/null; {KILL}'}


@pytest.mark.parametrize("removed", [False, True], ids=["kept", "removed while down"])
def test_a_daemon_killed_at_each_step_of_submission_leaves_each_job_once(daemon, cell, removed):
    text, ids = (
        script_job(daemon.home, "job", 'echo "$1" >> runs; exec sleep 600') + "arguments = $(Cluster)\nqueue",
        [],
    )
    for command in "qsub", "qrls":
        for moment in MOMENTS.values():
            cell.wrap(command, moment)
            ids.append(daemon.submit(text))
            assert daemon.process.wait(90) == -9
            cell.wrap(command)
            if removed:
                daemon.pool.remove(ids[-1])
            daemon.start()
            daemon.wait_for(ids[-1], is_gone if removed else has_status(Status.RUNNING))
            assert cell.jobs() == {remote_id(job): "r" for job in daemon.pool.jobs()}
            assert len(cell.jobs()) == (0 if removed else len(ids))
    if not removed:
        eventually(lambda: len((daemon.home / "runs").read_text().split()) >= 4)
        assert Counter((daemon.home / "runs").read_text().split()) == dict.fromkeys("1234", 1)


def test_a_qsub_that_outlives_its_daemon_does_not_double_the_job(daemon, cell):
    go, answer = daemon.home / "go", daemon.home / "answer"
    wait = f"for _ in $(seq 900); do [ -e {go} ] && break; sleep 0.1; done"
    cell.wrap("qsub", f'script=$(cat); {KILL}; {wait}; printf "%s\\n" "$script" | "$real" "$@" >{answer}')
    job_id = daemon.submit(script_job(daemon.home, "job", "echo ran >> runs; exec sleep 600") + "queue")
    assert daemon.process.wait(90) == -9
    cell.wrap("qsub")
    daemon.start()
    own = remote_id(daemon.wait_for(job_id, has_status(Status.RUNNING)))
    go.touch()
    assert eventually(lambda: answer.exists() and answer.read_text().strip()) != own
    eventually(lambda: cell.jobs() == {own: "r"})
    assert (daemon.home / "runs").read_text() == "ran\n"


def test_a_daemon_killed_at_each_step_of_removal_or_collection_leaves_nothing(daemon, cell):
    steps = [(command, moment) for command in ("qstat", "qdel") for moment in MOMENTS.values()]
    ids = [daemon.submit(SLEEP + "queue") for _ in steps]
    remote = [remote_id(daemon.wait_for(job_id, has_status(Status.RUNNING))) for job_id in ids]
    for done, (job_id, (command, moment)) in enumerate(zip(ids, steps, strict=True), 1):
        cell.wrap(command, moment)
        daemon.pool.remove(job_id)
        assert daemon.process.wait(90) == -9
        cell.wrap(command)
        daemon.start()
        assert daemon.wait_for(job_id, is_gone).status is Status.REMOVED
        assert set(cell.jobs()) == set(remote[done:])

    cell.wrap("qacct", MOMENTS["after"])
    job_id = daemon.submit(script_job(daemon.home, "job", "echo ran >> runs; exit 7") + "queue")
    assert daemon.process.wait(90) == -9
    cell.wrap("qacct")
    daemon.start()
    assert daemon.wait_for(job_id, is_gone)["ExitCode"] == 7
    assert (daemon.home / "runs").read_text() == "ran\n"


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
