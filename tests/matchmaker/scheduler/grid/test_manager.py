"""The manager on a virtual clock, against a back end that fails in every way that the interface allows."""

import itertools
from collections import Counter
from dataclasses import replace
from random import Random
from types import SimpleNamespace

import pytest

from matchmaker.scheduler import Exit, Pool, Status
from matchmaker.scheduler.execution import CommandLine
from matchmaker.scheduler.grid import (
    BACKENDS,
    GridManager,
    Outcome,
    Rejected,
    RemoteState,
    Sighting,
    Unreachable,
    launcher,
    sge_output,
)
from matchmaker.scheduler.grid.lifecycle import TRANSITIONS, GridAction, GridStage, Observed
from matchmaker.scheduler.model.grid_resource import GRID_RESOURCES

JOB = "universe = grid\ngrid_resource = batch sge\nexecutable = /bin/true\narguments = $(Process)\n"


class Crash(BaseException):
    """The death of the daemon, which no handler in the manager catches."""


class FakeBackend:
    """A remote system in memory. It calls `inject_fault` before and after each call has its effect."""

    def __init__(self):
        self.jobs, self.ended, self.local_ids = {}, {}, {}
        self.ids, self.inject_fault = map(str, itertools.count()), lambda: None

    def survey(self, names):
        self.inject_fault()
        return list(self.jobs.values())

    def create(self, name, request):
        self.inject_fault()
        new = next(self.ids)
        self.jobs[new] = Sighting(new, name, RemoteState.HELD)
        self.local_ids[new] = f"1.{request.command.argv[1]}"
        self.inject_fault()
        return new

    def launch(self, remote_id):
        self.inject_fault()
        self.jobs[remote_id] = replace(self.jobs[remote_id], state=RemoteState.QUEUED)
        self.inject_fault()

    def cancel(self, remote_id):
        self.inject_fault()
        self.jobs.pop(remote_id, None)
        self.inject_fault()

    def outcome(self, name, remote_id):
        self.inject_fault()
        return self.ended.get(remote_id)

    def advance(self, remote_id):
        job = self.jobs[remote_id]
        if job.state is RemoteState.QUEUED:
            self.jobs[remote_id] = replace(job, state=RemoteState.RUNNING, host="there")
        elif job.state is RemoteState.RUNNING:
            self.ended[self.jobs.pop(remote_id).id] = Outcome(Exit(0), "there")


@pytest.fixture
def pool(tmp_path):
    with Pool(tmp_path / "pool", create=True, clock=SimpleNamespace(now=1e9)) as pool:
        yield pool


def run_steps(pool, manager, count, seconds=10):
    for _ in range(count):
        manager.step()
        pool.clock.now += seconds


def test_each_grid_resource_that_can_be_submitted_has_a_back_end():
    assert set(BACKENDS) == set(GRID_RESOURCES)


def test_the_table_is_whole_and_never_runs_an_unwanted_job():
    assert set(TRANSITIONS) == set(itertools.product(GridStage, (True, False), Observed))
    assert {action for (_, wanted, _), action in TRANSITIONS.items() if not wanted} == {
        GridAction.WAIT,
        GridAction.CANCEL,
        GridAction.FORGET,
    }
    forgotten = {observed for (_, _, observed), action in TRANSITIONS.items() if action is GridAction.FORGET}
    assert forgotten == {Observed.ABSENT, Observed.ENDED}


@pytest.mark.parametrize("seed", range(12))
def test_no_job_is_lost_or_doubled_whatever_fails(pool, seed):
    random, remote, removed, held = Random(seed), FakeBackend(), set(), set()
    ids = list(map(str, pool.submit(JOB + "queue 8").ids))

    def command():
        job_id = random.choice(ids)
        act, acted = random.choice([(pool.hold, held), *[(pool.release, set())] * 4, (pool.remove, removed)])
        acted.update(act(job_id).done)

    def inject_fault():
        if random.random() < 0.05:  # users act in the middle of a remote call, too
            command()
        if random.random() < 0.15:
            raise random.choice([Crash(), Unreachable("no answer")])

    remote.inject_fault, manager = inject_fault, GridManager(pool, "batch sge", remote)
    for _ in range(60):
        try:
            run_steps(pool, manager, 1, 20)
        except Crash:
            manager = GridManager(pool, "batch sge", remote)
        if remote.jobs and random.random() < 0.4:
            remote.advance(random.choice(list(remote.jobs)))
        assert max(Counter(remote.local_ids[key] for key in remote.jobs).values(), default=1) == 1
        assert not [key for key in remote.jobs if pool.job(remote.local_ids[key]).gone]

    remote.inject_fault = lambda: None
    pool.release(constraint="true")
    for _ in range(8):
        run_steps(pool, manager, 1, 300)
        for key in list(remote.jobs):
            remote.advance(key)
    assert remote.jobs == {}
    ends = {str(job.id): job.status for job in pool.history()}
    assert ends == {job_id: Status.REMOVED if job_id in removed else Status.COMPLETED for job_id in ids}
    runs = Counter(remote.local_ids[key] for key in remote.ended)
    assert all(runs[job_id] == 1 for job_id in set(ids) - held - removed)


def test_a_remote_that_is_down_is_asked_ever_more_rarely_and_a_new_job_can_still_leave(pool):
    remote, asked = FakeBackend(), []

    def down():
        asked.append(pool.clock.now)
        raise Unreachable("no route")

    remote.inject_fault = down
    pool.submit(JOB + "queue")
    run_steps(pool, GridManager(pool, "batch sge", remote), 100)
    assert [later - earlier for earlier, later in itertools.pairwise(asked)] == [
        10,
        20,
        40,
        80,
        160,
        300,
        300,
    ]
    job = pool.job("1.0")
    assert (job.status, job["GridError"], job["GridErrorCount"]) == (Status.IDLE, "no route", 8)
    pool.remove("1.0")
    assert pool.job("1.0").gone


def test_a_refused_deletion_keeps_the_job_removed_and_says_so(pool):
    def refuse(remote_id):
        raise Rejected("not yours")

    remote = FakeBackend()
    remote.cancel, manager = refuse, GridManager(pool, "batch sge", remote)
    pool.submit(JOB + "queue")
    run_steps(pool, manager, 1)
    pool.remove("1.0")
    run_steps(pool, manager, 3)
    job = pool.job("1.0")
    assert (job.status, job.gone, job["GridErrorCount"]) == (Status.REMOVED, False, 3)
    assert job["GridError"] == "Cannot clean up the remote job: not yours"


@pytest.mark.parametrize(("name", "code"), [("Cmd", 6), ("Out", 7), ("In", 8), ("Iwd", 14)])
def test_a_missing_file_holds_the_job_before_anything_is_created(pool, name, code):
    pool.submit(JOB + "queue")
    pool.set_attribute(name, '"/no/such"', "1.0")
    run_steps(pool, GridManager(pool, "batch sge", remote := FakeBackend()), 1)
    job = pool.job("1.0")
    assert (job["HoldReasonCode"], "/no/such" in job["HoldReason"], remote.local_ids) == (code, True, {})


def test_a_pool_with_no_grid_job_never_calls_the_remote(pool):
    remote = FakeBackend()
    remote.inject_fault = pytest.fail
    pool.submit("executable = /bin/true\nqueue")
    run_steps(pool, GridManager(pool, "batch sge", remote), 3)
    assert "GridError" not in pool.job("1.0")


@pytest.mark.parametrize(
    "text", ["", "<job_info><job_list>", "<comunication_error>no qmaster</comunication_error>"]
)
def test_a_broken_listing_is_not_an_empty_queue(text):
    with pytest.raises(Unreachable):
        sge_output.parse_jobs(text)


def test_a_command_line_past_the_limit_is_refused():
    with pytest.raises(Rejected, match="limited"):
        launcher.encode_command(CommandLine(["/bin/true", "x" * launcher.MAX_BYTES], {}, "/", "a", "b", "c"))
