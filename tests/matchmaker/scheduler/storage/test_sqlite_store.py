"""The queue's file when the disk is full, when it is damaged, and when writers race."""

import os
import resource
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from matchmaker.scheduler import Pool, StorageError

JOBS = "executable = /bin/true\narguments = $(Process)\nqueue {}"


@pytest.fixture
def pool(tmp_path):
    with Pool(tmp_path / "pool", create=True) as pool:
        pool.submit(JOBS.format(300))
        yield pool


def test_a_full_database_refuses_and_keeps_what_it_had(pool):
    pool.store._rows("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="the disk is full"):
        pool.submit(JOBS.format(5000))
    with pytest.raises(StorageError, match="the disk is full"):
        pool.hold(1, reason="long " * 400)
    assert [job.status for job in pool.jobs()] == [1] * 300


def test_a_write_that_the_system_refuses_is_reported_and_loses_nothing(pool, cli):
    done = subprocess.run(
        [sys.executable, "-m", "matchmaker", "submit", "-"],
        input=JOBS.format(9000),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)),
        capture_output=True,
        text=True,
    )
    assert (
        (done.returncode, done.stdout) == (2, "") and "disk" in done.stderr and "Traceback" not in done.stderr
    )
    assert cli("q", "-count") == "300\n"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"x" * 100 + data[100:],
        lambda data: data.replace(b'"ProcId":7', b'"ProcId";7'),
    ],
    ids=["emptied", "cut", "header", "row"],
)
def test_a_damaged_queue_is_named_and_left_alone(pool, cli, damage):
    pool.close()
    pool.folder.queue.write_bytes(damaged := damage(pool.folder.queue.read_bytes()))
    for command in (["q"], ["hold", "-all"], ["why", "1.0"], ["run", "--until-empty"]):
        assert "queue.db: the queue is damaged" in cli(*command, status=2)
    assert pool.folder.queue.read_bytes() == damaged


def test_a_later_schema_is_refused(pool, cli):
    with closing(sqlite3.connect(pool.folder.queue)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "schema version 2" in cli("q", status=2)


def test_the_folder_is_private(pool, cli):
    assert [os.stat(path).st_mode & 0o077 for path in (pool.folder.path, pool.folder.queue)] == [0, 0]  # noqa: PTH116
    pool.folder.path.chmod(0o770)
    assert "chmod 700" in cli("q", status=2)


def test_writers_that_race_to_make_a_pool_get_clusters_of_their_own(tmp_path):
    def submit(_):
        with Pool(tmp_path / "new", create=True) as pool:
            return pool.submit(JOBS.format(2)).cluster

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(submit, range(12))) == list(range(1, 13))


def test_a_store_that_forgets_its_changes_gives_the_whole_queue_again(pool):
    assert [len(pool.store.changed_jobs()) for _ in range(2)] == [300, 0]
    pool.store.forget_changes()
    assert len(pool.store.changed_jobs()) == 300
