"""The queue's file when the disk is full, when it is damaged, and when writers race."""

import os
import resource
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import pytest

from classad import InputError
from classad.model import Record
from classad.syntax import parse
from matchmaker.scheduler import Ad, Pool, StorageError
from matchmaker.scheduler.model import DiskFull

JOBS = "executable = /bin/true\narguments = $(Process)\nqueue {}"


@pytest.fixture
def pool(tmp_path):
    with Pool(tmp_path / "pool", create=True) as pool:
        pool.submit(JOBS.format(300))
        yield pool


def test_a_full_database_refuses_and_keeps_what_it_had(pool):
    pool.store._rows("PRAGMA max_page_count = 1")
    with pytest.raises(DiskFull, match="the disk is full"):
        pool.submit(JOBS.format(5000))
    with pytest.raises(DiskFull, match=r"the disk is full.* name fewer jobs"):
        pool.hold(1, reason="long " * 400)
    with pytest.raises(DiskFull, match=r"the disk is full.* not carried out$"):
        pool.hold("1.0", reason="long " * 100_000)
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


def without_the_page_of(text, data):
    start = data.index(text) // 4096 * 4096
    return data[:start] + bytes(4096) + data[start + 4096 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"x" * 100 + data[100:],
        lambda data: data.replace(b'"ProcId":7', b'"ProcId";7'),
        lambda data: data.replace(b'"Requirements":["(', b'"Requirements":[")'),
        lambda data: data.replace(b'"JobStatus":1', b'"JobStatus":9'),
        lambda data: without_the_page_of(b'"ProcId":150', data),
        lambda data: data.replace(b'{"fault":', b'{"fault";'),
        lambda data: data.replace(b"records", b"rekords"),
    ],
    ids=["emptied", "cut", "header", "row", "expression", "status", "page", "record", "table"],
)
def test_a_damaged_queue_is_named_and_left_alone(pool, cli, damage, tmp_path):
    with pool.store.transaction():
        pool.store.put("machine", "slot1", {"fault": ""})
    pool.close()
    (tmp_path / "job.sub").write_text(JOBS.format(1))
    pool.folder.queue.write_bytes(damaged := damage(pool.folder.queue.read_bytes()))
    for command in (["submit", tmp_path / "job.sub"], ["why", "1.0"], ["run", "--until-empty"]):
        assert "queue.db: the queue is damaged" in cli(*command, status=2)
    assert pool.folder.queue.read_bytes() == damaged


def damage_a_row(pool):
    pool.folder.queue.write_bytes(pool.folder.queue.read_bytes().replace(b'"ProcId":7', b'"ProcId";7'))


def test_a_damaged_row_stops_listings_and_actions(pool, cli):
    damage_a_row(pool)
    for command in (["q"], ["hold", "-all"]):
        assert "queue.db: the queue is damaged" in cli(*command, status=2)


def test_a_submit_finds_damage_behind_an_open_store_and_after_other_commits(pool):
    assert len(list(pool.jobs())) == 300
    damage_a_row(pool)
    pool.set_priority("ann", factor=2)
    with pytest.raises(StorageError, match="damaged"):
        pool.submit(JOBS.format(1))


def test_a_submit_refuses_damage_that_left_no_trace_once_anyone_has_met_it(pool, cli):
    status = pool.folder.queue.stat()
    damage_a_row(pool)
    os.utime(pool.folder.queue, ns=(status.st_atime_ns, status.st_mtime_ns))
    cli("run", "--until-empty", status=2)
    with pytest.raises(StorageError, match="damaged"):
        pool.submit(JOBS.format(1))


def test_a_submit_reads_the_whole_queue_only_after_a_write_by_another_program(pool):
    def reads_the_jobs():
        with Pool(pool.folder.path) as other, mock.patch.object(other.store, "jobs", return_value=[]) as jobs:
            other.submit(JOBS.format(1))
        return jobs.called

    pool.hold(1)
    assert not reads_the_jobs()
    pool.folder.queue.touch()
    assert [reads_the_jobs(), reads_the_jobs()] == [True, False]


def test_a_submit_refuses_a_queue_that_was_moved_under_it(pool, tmp_path):
    pool.folder.queue.rename(tmp_path / "moved")
    with pytest.raises(StorageError, match="was moved"):
        pool.submit(JOBS.format(1))


@pytest.mark.parametrize("name", ["runs", "daemon.lock", "wake"])
def test_a_link_to_nowhere_is_refused_by_submit_as_by_run(pool, cli, tmp_path, name):
    with pool.folder.as_daemon():
        pass
    (pool.folder.path / name).rename(tmp_path / name)
    (pool.folder.path / name).symlink_to(tmp_path / "no" / "where")
    (tmp_path / "job.sub").write_text(JOBS.format(1))
    for command in (["submit", tmp_path / "job.sub"], ["run", "--until-empty"]):
        assert f"{name} should be a" in cli(*command, status=2)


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


@pytest.mark.parametrize("is_shared", [True, False])
def test_an_ad_that_could_not_be_read_back_is_refused(pool, is_shared):
    tree = parse("Memory")
    for _ in range(1500):
        tree = Record(("a",), (tree,))
    deep = Ad({"Deep": tree})
    with pytest.raises(InputError, match="cannot be stored"):
        pool.submit_ads(lambda cluster: (deep, [Ad()]) if is_shared else (Ad(), [deep]))
    assert len(list(pool.jobs())) == 300
