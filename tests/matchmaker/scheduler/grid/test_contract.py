"""What every back end must do: the real daemon against Grid Engine, Slurm and EC2 in turn."""

import json
import sys

import pytest

from matchmaker.scheduler import Status
from tests.support.grid_jobs import daemon_beside, has_status, is_gone, is_live, remote_id
from tests.support.remotes import grid_engine, imitated_ec2, slurm
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

batch_only = pytest.mark.parametrize("remote", [grid_engine, slurm], indirect=True)
is_running = has_status(Status.RUNNING)

# The daemon kills itself at the step that the file `kill` names, such as `before create`.
MORTAL = """
import os, pathlib, signal
from matchmaker.scheduler.grid import BACKENDS

def die_if_due(step, order=pathlib.Path("kill")):
    if order.exists() and order.read_text() == step:
        order.unlink()
        os.kill(os.getpid(), signal.SIGKILL)

def mortal(method):
    def call(*arguments):
        die_if_due(f"before {method.__name__}")
        answer = method(*arguments)
        die_if_due(f"after {method.__name__}")
        return answer
    return call

for backend in (make.__self__ for make in BACKENDS.values()):
    for name in "survey", "create", "launch", "cancel", "outcome":
        setattr(backend, name, mortal(getattr(backend, name)))
"""


@pytest.fixture(params=[grid_engine, slurm, imitated_ec2])
def remote(request, tmp_path):
    with request.param(tmp_path) as remote:
        yield remote


@pytest.fixture
def daemon(remote, tmp_path):
    with daemon_beside(remote, tmp_path, first=MORTAL) as daemon:
        yield daemon


def steps_of(*methods):
    return [f"{when} {method}" for method in methods for when in ("before", "after")]


def order_death(daemon, step):
    (daemon.home / "kill").write_text(step)


def wait_for_death(daemon):
    assert daemon.process.wait(90) == -9


def test_a_job_runs_and_ends(daemon, remote):
    job_id = daemon.submit(remote.job() + "log = events\nqueue")
    there = remote_id(daemon.wait_for(job_id, is_running))
    assert remote.alive() == {there} and f"running there as {there}" in daemon.command("why", job_id).output
    remote.finish(there)
    job = daemon.wait_for(job_id, is_gone)
    assert (job.status, job["ExitCode"], job["NumJobStarts"]) == (Status.COMPLETED, 0, 1)
    assert (remote.alive(), remote.starts()) == (set(), 1)
    assert [event.kind for event in daemon.pool.events(job_id)] == [
        "SUBMIT",
        "GRID_SUBMIT",
        "EXECUTE",
        "TERMINATED",
    ]
    assert f"GridJobId: {job['GridResource']} {there}" in (daemon.home / "events").read_text()


def test_hold_and_removal_end_the_remote_job_and_release_makes_another(daemon, remote):
    job_id = daemon.submit(remote.job() + "queue")
    first = remote_id(daemon.wait_for(job_id, is_running))
    daemon.pool.hold(job_id)
    daemon.wait_for(job_id, lambda job: "Managed" not in job)
    assert remote.alive() == set()
    daemon.pool.release(job_id)
    second = remote_id(daemon.wait_for(job_id, is_running))
    assert remote.alive() == {second}

    with daemon.pool.transaction() as queue:  # too quickly for the daemon to see it held
        queue.hold(job := daemon.pool.job(job_id), "")
        queue.release(job, "")
    third = remote_id(daemon.wait_for(job_id, is_running))
    assert remote.alive() == {third} and len({first, second, third}) == 3

    daemon.pool.remove(job_id)
    assert daemon.wait_for(job_id, is_gone).status is Status.REMOVED
    assert remote.alive() == set()


def test_a_job_that_cannot_be_created_is_held_with_the_remotes_words_and_leaves_for_good(daemon, remote):
    line, words = remote.IMPOSSIBLE
    job_id = daemon.submit(f"{remote.job()}{line}\nqueue")
    assert words in daemon.wait_for(job_id, has_status(Status.HELD))["HoldReason"]
    assert words in daemon.command("why", job_id).output
    assert daemon.command("rm", job_id).exit_code == 0
    assert daemon.pool.job(job_id).gone

    other = daemon.submit(remote.job() + "queue")
    daemon.wait_for(other, is_running)  # several surveys later
    job = daemon.pool.job(job_id)
    assert (job.status, job.gone, words in job["LastHoldReason"]) == (Status.REMOVED, True, True)
    assert [event.kind for event in daemon.pool.events(job_id)] == ["SUBMIT", "HELD", "ABORTED"]


def test_a_job_that_vanished_remotely_has_nothing_to_clean_up(daemon, remote):
    remote.keep_queued()
    noticed, unnoticed = (daemon.submit(remote.job() + "queue") for _ in range(2))
    for job_id in noticed, unnoticed:
        daemon.wait_for(job_id, is_live)
    remote.lose_jobs()
    daemon.command("rm", unnoticed)
    assert "NumHolds" not in daemon.wait_for(unnoticed, is_gone)

    assert "vanished" in daemon.wait_for(noticed, has_status(Status.HELD))["HoldReason"]
    daemon.command("rm", noticed)
    job = daemon.pool.job(noticed)
    assert (job.gone, job.status, job["NumHolds"]) == (True, Status.REMOVED, 1)


def test_a_remote_that_is_down_loses_no_job_and_blocks_clean_up_until_it_is_forced(daemon, remote):
    kept, forced, waited_for = (daemon.submit(remote.job() + "queue") for _ in range(3))
    ids = [remote_id(daemon.wait_for(job, is_running)) for job in (kept, forced, waited_for)]
    remote.go_down()
    error = daemon.wait_for(kept, lambda job: job.integer("GridErrorCount") >= 3)["GridError"]
    eventually(lambda: "trying again in 1.2 s" in daemon.log.read_text())
    assert error[:20] in daemon.command("why", kept).output
    daemon.command("rm", forced, waited_for)
    new = daemon.submit(remote.job() + "queue")

    job = daemon.wait_for(forced, lambda job: job.text("GridError").startswith("Cannot clean up"))
    assert (job.status, job.gone) == (Status.REMOVED, False)
    assert "Cannot clean up" in daemon.command("why", forced).output
    assert daemon.command("release", forced).exit_code == daemon.command("hold", forced).exit_code == 1
    assert daemon.command("rm", "-forcex", forced).exit_code == 0
    job = daemon.pool.job(forced)
    assert (job.gone, job["RemoveReason"].endswith("remote state unknown")) == (True, True)

    remote.come_back()
    daemon.wait_for(waited_for, is_gone)
    job = daemon.wait_for(kept, lambda job: "GridError" not in job)
    assert (job.status, remote_id(job), job["NumJobStarts"]) == (Status.RUNNING, ids[0], 1)
    left = {ids[0], remote_id(daemon.wait_for(new, is_running))}
    # An instance costs money, so it is not left behind even then.
    assert remote.alive() == (left if job["GridResource"].startswith("ec2") else {*left, ids[1]})


@pytest.mark.parametrize("removed", [False, True], ids=["kept", "removed while down"])
def test_a_daemon_killed_at_each_step_of_submission_leaves_each_job_once(daemon, remote, removed):
    steps = steps_of("create", "launch")
    for done, step in enumerate(steps, 1):
        order_death(daemon, step)
        job_id = daemon.submit(remote.job() + "queue")
        wait_for_death(daemon)
        if removed:
            daemon.pool.remove(job_id)
        daemon.start()
        daemon.wait_for(job_id, is_gone if removed else is_running)
        assert remote.alive() == {remote_id(job) for job in daemon.pool.jobs()}
        assert len(remote.alive()) == (0 if removed else done)
    if not removed:
        eventually(lambda: remote.starts() >= len(steps))
        assert remote.starts() == len(steps)


def test_a_daemon_killed_at_each_step_of_removal_or_collection_leaves_nothing(daemon, remote):
    steps = steps_of("survey", "cancel", "outcome")
    ids = [daemon.submit(remote.job() + "queue") for _ in steps]
    there = [remote_id(daemon.wait_for(job_id, is_running)) for job_id in ids]
    for done, (job_id, step) in enumerate(zip(ids, steps, strict=True), 1):
        order_death(daemon, step)
        if ends := step.endswith("outcome"):
            remote.finish(there[done - 1])
        else:
            daemon.pool.remove(job_id)
        wait_for_death(daemon)
        daemon.start()
        assert daemon.wait_for(job_id, is_gone).status is (Status.COMPLETED if ends else Status.REMOVED)
        assert remote.alive() == set(there[done:])
    assert remote.starts() == len(steps)


@batch_only
def test_exit_codes_and_signals_carry_over_and_each_job_runs_once(daemon, remote):
    endings = {f"exit {code}": {"ExitCode": code} for code in (0, 3, 99, 100, 137)}
    endings["kill -TERM $$"] = {"ExitSignal": 15, "ExitBySignal": True}
    ids = [
        daemon.submit(remote.script_job(f"echo {n} >> runs; {text}") + "queue")
        for n, text in enumerate(endings)
    ]
    for job_id, expected in zip(ids, endings.values(), strict=True):
        job = daemon.wait_for(job_id, is_gone)
        assert job.status is Status.COMPLETED
        assert {name: job.value(name) for name in expected} == expected
        assert job["NumJobStarts"] == 1 and job["LastRemoteHost"] in ("all.q@grid", "cluster")
    assert sorted((daemon.home / "runs").read_text().split()) == list("012345")
    assert remote.alive() == set()


@batch_only
def test_users_text_arrives_as_text(daemon, remote):
    place = daemon.home / "a b,$JOB_ID:é=`c`%j"
    place.mkdir()
    program = place / "show"
    program.write_text(
        f"#!{sys.executable}\n#$ -q nope\n#SBATCH -p nope\nimport json, os, sys\n"
        "print(json.dumps([sys.argv[1:], os.environ['A'], os.getcwd(), input()])); print('bad', file=sys.stderr)"
    )
    program.chmod(0o755)
    (place / "in").write_text("line\n")
    (place / "$TASK_ID,%j").write_text("old text\n")
    directives = "a\r\n#$ -q nope\n#SBATCH -p nope\n#PBS -q nope\n"
    words = ["", "$(touch x)", "; echo", "-q", directives, "*", "\\0101\\c", "%s é", "{words}", "é+" * 9000]
    job_id = daemon.submit(remote.job() + "hold = true\nqueue")
    values = {"Arguments": " ".join(f"'{word}'" for word in words), "Environment": "A='1,B=$HOME\n2'"}
    values |= {"Iwd": str(place), "Cmd": str(program), "In": "in", "Out": "$TASK_ID,%j", "Err": "err"}
    with daemon.pool.transaction() as queue:
        job = daemon.pool.job(job_id)
        for name, value in values.items():
            queue.set_attribute(job, name, value)
        queue.release(job, "")
    assert daemon.wait_for(job_id, is_gone)["ExitCode"] == 0, (place / "err").read_text()
    assert json.loads((place / "$TASK_ID,%j").read_text()) == [words, "1,B=$HOME\n2", str(place), "line"]
    assert (place / "err").read_text() == "bad\n"


@batch_only
def test_a_submission_that_outlives_its_daemon_does_not_double_the_job(daemon, remote):
    go, answer, command = daemon.home / "go", daemon.home / "answer", remote.COMMANDS[0]
    wait = f"for _ in $(seq 900); do [ -e {go} ] && break; sleep 0.1; done"
    # The wrapper is the daemon's child, so $PPID is the daemon that this test started.
    remote.wrap(
        command, f'script=$(cat); kill -KILL $PPID; {wait}; printf "%s\\n" "$script" | "$real" "$@" >{answer}'
    )
    job_id = daemon.submit(remote.job() + "queue")
    wait_for_death(daemon)
    remote.wrap(command)
    daemon.start()
    own = remote_id(daemon.wait_for(job_id, is_running))
    go.touch()
    assert eventually(lambda: answer.exists() and answer.read_text().strip()) != own
    eventually(lambda: remote.alive() == {own} and remote.starts())
    assert remote.starts() == 1
