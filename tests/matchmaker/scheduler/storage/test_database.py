"""The queue's journal: pools in WAL mode, readers beside a writer, and pools that are read-only."""

import ctypes
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from matchmaker.scheduler import Pool, Status
from matchmaker.scheduler.model import CommitBlocked, QueueLocked
from matchmaker.scheduler.storage import database, queue_file
from tests.matchmaker.scheduler.storage import released_pool

JOBS = "executable = /bin/true\nqueue {}"
CAPABILITY_VERSION = 0x20080522
STOPPED_WITH_A_LOCK = """
import os, signal, sys, threading
from matchmaker.scheduler import Pool

def press_ctrl_z(text):  # SQLite calls this in the middle of a read
    os.kill(os.getpid(), signal.SIGTSTP)
    threading.Event().wait(0.05)

threading.Thread(target=threading.Event().wait, daemon=True).start()
store = Pool(sys.argv[1]).store
store._database._connection.create_function("press_ctrl_z", 1, press_ctrl_z)
if sys.argv[2] == "read":
    store._rows("SELECT press_ctrl_z(ad) FROM jobs")
with store.transaction():
    press_ctrl_z("")
"""


@pytest.fixture
def pool(tmp_path):
    """A pool of three jobs, in which any wait for a lock fails at once."""
    with Pool(tmp_path / "pool", create=True, lock_timeout=0) as pool:
        pool.submit(JOBS.format(3))
        yield pool


def journal_mode(folder):
    with closing(sqlite3.connect(folder / "queue.db")) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


def test_a_new_pool_needs_no_shared_memory(pool):
    assert sorted(path.name for path in pool.folder.path.glob("queue.db-*")) == ["queue.db-journal"]


@pytest.mark.parametrize("killed", [True, False])
def test_a_released_pool_opens_whole_and_leaves_wal(tmp_path, cli, killed):
    folder = released_pool.unpack(tmp_path, killed=killed)
    released_pool.assert_is_listed(cli)
    assert journal_mode(folder) != "wal" and not list(folder.glob("queue.db-[ws]*"))


def test_a_released_pool_runs(tmp_path, cli):
    released_pool.unpack(tmp_path)
    (tmp_path / "config").write_text(released_pool.CONFIG)
    cli("release", "2.1")
    cli("run", "--until-empty", "--config", tmp_path / "config")
    ended = sorted(cli("history", "-af:j", "ExitCode", "NumJobStarts").splitlines())
    assert ended == ["1.0 3 1", "1.1 3 1", "2.0 0 1", "2.1 0 1", "2.2 undefined 0", "3.0 4 1"]


def test_a_pool_stays_in_wal_while_its_old_daemon_has_it_open(tmp_path, cli):
    folder = released_pool.unpack(tmp_path)
    with closing(sqlite3.connect(folder / "queue.db")) as daemon:
        assert daemon.execute("SELECT count(*) FROM jobs").fetchall() == [(3,)]
        with Pool(folder) as pool:
            pool.submit(JOBS.format(2))
        assert daemon.execute("SELECT count(*) FROM jobs").fetchall() == [(5,)]
        assert journal_mode(folder) == "wal"
    assert cli("q", "-count") == "5\n" and journal_mode(folder) != "wal"


def test_a_listing_that_is_half_read_holds_up_no_writer(pool):
    with Pool(pool.folder.path) as reader:
        next(jobs := reader.jobs())
        assert len(pool.hold(1).done) == 3 and len(list(jobs)) == 2


def test_a_reader_keeps_its_moment_and_holds_up_no_writer(pool):
    with Pool(pool.folder.path) as reader:
        with reader.store.reading():
            pool.remove("1.0")
            pool.set_priority("ann", factor=2)
            assert (len(list(reader.jobs())), list(reader.history()), reader.priorities()) == (3, [], [])
            assert len(reader.events("1.0")) == 1
        assert (len(list(reader.jobs())), len(list(reader.history())), len(reader.priorities())) == (2, 1, 1)


def test_a_large_write_shuts_readers_out_only_while_it_commits(pool):
    pool.store._rows("PRAGMA cache_size = 10")
    with Pool(pool.folder.path) as reader, pool.store.transaction():
        pool.store.put("pool", "large", "x" * 1_000_000)
        assert len(list(reader.jobs())) == 3


def test_a_read_lock_blocks_a_commit_but_not_a_step_that_changes_nothing(pool):
    with closing(sqlite3.connect(pool.folder.queue)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM jobs").fetchall()
        with pool.store.transaction():
            pass
        with pytest.raises(CommitBlocked, match="read lock"):
            pool.hold(1)
    assert {job.status for job in pool.jobs()} == {Status.IDLE}


def test_a_blocked_commit_gives_up_early_and_lets_other_readers_go_on(pool, monkeypatch):
    monkeypatch.setattr(database, "_COMMIT_TIMEOUT_SECONDS", 0)
    with (
        closing(sqlite3.connect(pool.folder.queue)) as reader,
        Pool(pool.folder.path, lock_timeout=999) as writer,
    ):
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM jobs").fetchall()
        with pytest.raises(CommitBlocked):
            writer.hold(1)
        assert len(list(pool.jobs())) == 3
        assert writer.store._rows("PRAGMA busy_timeout") == [(999_000,)]


@pytest.mark.parametrize("work", ["read", "write"])
def test_ctrl_z_stops_a_command_only_once_it_has_no_lock(pool, work):
    command = [sys.executable, "-c", STOPPED_WITH_A_LOCK, pool.folder.path, work]
    with subprocess.Popen(command, process_group=0) as reader:
        try:
            assert os.WIFSTOPPED(os.waitpid(reader.pid, os.WUNTRACED)[1])
            assert len(pool.hold(1).done) == 3
        finally:
            reader.kill()


def test_no_other_writer_comes_between_a_commit_and_its_seal(pool, monkeypatch):
    def watched(path):
        with pytest.raises(QueueLocked), other.transaction():
            pass
        sealed.append(path)

    sealed = []
    monkeypatch.setattr(database, "seal", watched)
    with Pool(pool.folder.path, lock_timeout=0) as other:
        pool.hold(1)
        assert sealed and [job.status for job in other.jobs()] == [Status.HELD] * 3


@contextmanager
def as_plain_user():
    """Have file modes count even for root, by setting this thread's capabilities aside."""
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective, sets[0] = sets[0], 0
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


def leave_a_commit_half_done(folder):
    """Leave the files as a crash does after some pages have been written, so that they must be rolled back."""
    with closing(sqlite3.connect(folder / "queue.db")) as connection:
        connection.execute("PRAGMA cache_size = 1")
        connection.execute("DELETE FROM jobs")
        connection.execute("INSERT INTO clusters VALUES (99, zeroblob(1000000))")
        shutil.copytree(folder, crashed := folder.with_name("crashed"), ignore=shutil.ignore_patterns("wake"))
    shutil.rmtree(folder)
    crashed.rename(folder)


@pytest.mark.parametrize("state", ["wal", "wal, killed", "wal, no index", "converted", "crashed"])
def test_a_read_only_pool_can_be_listed_and_refuses_actions(tmp_path, cli, state):
    folder = released_pool.unpack(tmp_path, killed=state != "wal")
    if state == "wal, no index":
        (folder / "queue.db-shm").unlink()
    elif "wal" not in state:
        cli("userprio", "-setfactor", "root", "5")
    if state == "crashed":
        leave_a_commit_half_done(folder)
    (tmp_path / "job.sub").write_text(JOBS.format(1))
    for path in (*folder.rglob("*"), folder):
        path.chmod(0o500 if path.is_dir() else 0o400)
    before = {path: path.read_bytes() for path in folder.glob("queue*")}
    with as_plain_user():
        released_pool.assert_is_listed(cli)
        cli("snapshot", tmp_path / "snapshot")
        for command in (["hold", "2.0"], ["submit", tmp_path / "job.sub"], ["run"]):
            assert "is read-only, so the pool can be listed but not changed" in cli(*command, status=2)
    assert {path: path.read_bytes() for path in folder.glob("queue*")} == before


@pytest.mark.parametrize(
    "name", [".", "queue.db", "queue.db-journal", "daemon.lock", "wake", "runs", "runs/lease"]
)
def test_submit_refuses_a_pool_with_a_file_that_the_daemon_could_not_write(tmp_path, cli, name):
    folder = released_pool.unpack(tmp_path)
    cli("hold", "2.0")
    (tmp_path / "job.sub").write_text(JOBS.format(1))
    (folder / name).chmod(0o500)
    with as_plain_user():
        error = cli("submit", tmp_path / "job.sub", status=2)
        assert f"{folder / name} is read-only" in error and cli("q", "-count") == "3\n"


@pytest.fixture(params=["immutable", "copy"])
def frozen(request, tmp_path):
    """A pool that was opened while it was read-only, in one of the two ways that see no later commit."""
    folder = released_pool.unpack(tmp_path, killed=request.param == "copy")
    (folder / "queue.db-shm").unlink(missing_ok=True)
    folder.chmod(0o500)
    with as_plain_user():
        pool = Pool(folder)
    folder.chmod(0o700)
    with pool:
        assert len(list(pool.jobs())) == 3
        yield pool


def add_jobs(folder):
    with Pool(folder) as writer:
        writer.submit(JOBS.format(500))


def test_a_pool_that_was_read_only_sees_later_jobs(frozen):
    add_jobs(frozen.folder.path)
    assert len(list(frozen.jobs())) == 503


@pytest.mark.parametrize("fails", [False, True])
def test_a_read_with_no_lock_is_repeated_if_the_queue_changed_during_it(frozen, fails):
    def interfere():
        add_jobs(frozen.folder.path)
        connection.set_progress_handler(None, 0)
        return fails

    connection = frozen.store._database._connection
    connection.set_progress_handler(interfere, 5)
    assert len(list(frozen.jobs())) == 503


def test_a_moment_that_cannot_be_kept_is_not_taken_for_damage(frozen):
    with pytest.raises(QueueLocked, match="try again"), frozen.store.reading():
        add_jobs(frozen.folder.path)
        list(frozen.history())
    assert len(list(frozen.jobs())) == 503


def test_copying_the_queue_keeps_the_locks_of_other_connections(pool):
    file = queue_file.QueueFile(pool.folder.queue, sync=False, lock_timeout=0)
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
    with pool.transaction():
        file._open_copy([]).close()
        rival = subprocess.run([sys.executable, "-c", script, file.path], capture_output=True, text=True)
    assert "database is locked" in rival.stderr
