"""A pool on a real file system that is full or read-only. `test_on_a_small_disk.py` runs these."""

import gc
import itertools
import os
import subprocess

import pytest

from matchmaker.scheduler import Pool, Status
from matchmaker.scheduler.model import DiskFull
from matchmaker.scheduler.storage import log_writer
from matchmaker.scheduler.storage.log_file import LogFile
from tests.matchmaker.scheduler.storage import released_pool
from tests.support.small_disk import Disk
from tests.support.waiting import eventually

JOBS = "executable = /bin/true\narguments = $(Process)\nqueue {}"


@pytest.fixture
def disk(tmp_path):
    """The disk of the folder that the fixtures `cli` and `virtual` take for the pool's."""
    return Disk(tmp_path / "pool")


def test_the_reserve_is_under_a_mebibyte(disk):
    with Pool(disk.path, create=True) as pool:
        pool.submit(JOBS.format(1))
    usage = os.statvfs(disk.path)
    assert (usage.f_blocks - usage.f_bfree) * usage.f_frsize < 2**20


def test_a_full_pool_can_be_listed_and_get_a_daemon(disk, virtual, cli):
    pool = virtual()
    pool.add("+Seconds = 1")
    pool.add()
    pool.run(10)
    disk.fill()
    with pool.folder.as_daemon():
        disk.use_up_inodes()
    assert cli("q", "-af:j", "JobStatus") == "2.0 2\n"
    assert cli("history", "-af:j", "JobStatus") == "1.0 4\n"
    assert "slot1_" in cli("status")
    with Pool(disk.path, create=True) as again, again.folder.as_daemon():
        assert pool.has_daemon()


def test_jobs_are_held_and_removed_on_a_full_disk_though_submits_took_all_they_could(disk, virtual, cli):
    pool = virtual()
    pool.add(count=3)
    pool.run(10)
    disk.fill()
    with pytest.raises(DiskFull, match=r"queue\.db: the disk is full"):
        while True:
            pool.add("hold = true")
            disk.fill()
    for command in (["hold", "1.0"], ["rm", "1.1"], ["hold", "1.2"], ["rm", "1.2"]):
        disk.fill()
        cli(*command)
        disk.fill()
        pool.run(1)
    assert pool.statuses(1) == [Status.HELD] and not pool.executor.alive


def test_the_reserve_comes_back_with_the_room(disk):
    with Pool(disk.path, create=True) as pool:
        pool.submit(JOBS.format(1))
        for _ in range(2):
            disk.fill()
            written = 0
            with pytest.raises(DiskFull):
                for written in itertools.count():
                    pool.set_attribute(f"Note{written}", "1", "1.0")
                    pool.hold("1.0", reason="long " * 2000)
                    pool.release("1.0")
            assert written > 3
            disk.make_room()
            pool.set_attribute("JobPrio", "1", "1.0")


def test_what_did_not_fit_is_undone_and_works_later(disk):
    with Pool(disk.path, create=True) as pool:
        pool.submit(JOBS.format(2000))
        disk.fill()
        with pytest.raises(DiskFull, match="the disk is full"):
            pool.hold(1)
        disk.fill()
        assert {job.status for job in pool.jobs()} == {Status.IDLE}
        assert pool.remove("1.0").done == ["1.0"]
        disk.make_room()
        assert len(pool.hold(1).done) == 1999


@pytest.mark.parametrize("exhaust", [Disk.fill, Disk.use_up_inodes])
def test_no_room_for_a_new_pool(disk, exhaust):
    exhaust(disk)
    with pytest.raises(DiskFull, match="the disk is full"):
        Pool(disk.path / "new", create=True)
    disk.make_room()
    with Pool(disk.path / "new", create=True) as pool:
        assert pool.submit(JOBS.format(1)).cluster == 1


def test_no_room_for_a_journal(disk):
    with Pool(disk.path, create=True) as pool:
        disk.use_up_inodes()
        with pytest.raises(DiskFull, match="the disk is full"):
            pool.submit(JOBS.format(1))


def test_a_log_on_a_full_disk_has_whole_events_and_gets_the_rest_later(disk, caplog):
    log = disk.path / "job.log"
    with Pool(disk.path, create=True) as pool:
        pool.submit(f"log = {log}\n{JOBS.format(100)}")
        disk.fill()
        pool.hold(1)
        pool.remove("1.0")
        assert 0 < log.read_text().count("Job was held") < 100 and log.read_text().endswith("\n...\n")
        assert pool.store.has_unwritten_events()
        disk.make_room()
        eventually(lambda: pool.set_priority("ann", factor=2) and not pool.store.has_unwritten_events())
    heads = [event[:12] for event in log.read_text().split("...\n")]
    assert heads == [
        *(f"{kind:03} (001.{proc:03}" for kind in (0, 12) for proc in range(100)),
        "009 (001.000",
        "",
    ]
    assert len(caplog.records) == 1


@pytest.mark.parametrize("logs", [1, 2])
def test_a_long_backlog_takes_the_room_there_is_and_is_never_taken_back(disk, caplog, monkeypatch, logs):
    monkeypatch.setattr(log_writer, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(log_writer, "_PAUSE_PER_RETRY", 0)
    monkeypatch.setattr(LogFile, "undo", lambda _: pytest.fail("events were taken out of the log"))
    paths = [disk.path / f"{number}.log" for number in range(logs)]
    for path in paths:
        path.symlink_to("/dev/full")
    with Pool(disk.path, create=True) as pool:
        pool.submit(
            f"n = $(Process) % {logs}\nlog = {disk.path}/$INT(n).log\nhold = true\n{JOBS.format(4000)}"
        )
        (disk.path / "room").write_bytes(bytes(400_000))
        disk.fill()
        for path in (*paths, disk.path / "room"):
            path.unlink()
        for _ in range(3):
            with pool.transaction():
                pass
        assert sum(path.stat().st_size for path in paths) > 380_000 and pool.store.has_unwritten_events()
        disk.make_room()
        pool.set_priority("ann", factor=2)
    assert [path.read_text().count("\n...\n") for path in paths] == [8000 // logs] * logs
    assert len(caplog.records) == logs


@pytest.mark.parametrize("killed", [True, False])
def test_a_released_pool_is_listed_on_a_full_disk_and_can_be_changed_once_there_is_room(disk, cli, killed):
    released_pool.unpack(disk.path.parent, killed=killed)
    (disk.path / "queue.db-shm").unlink(missing_ok=True)
    disk.fill()
    released_pool.assert_is_listed(cli)
    with Pool(disk.path, create=True) as pool, pool.folder.as_daemon():
        disk.fill()
        with pytest.raises(DiskFull):
            pool.hold("2.0")
        disk.make_room()
        assert pool.hold("2.0").done == ["2.0"]


@pytest.mark.parametrize("state", ["wal", "killed", "converted"])
def test_a_read_only_mount(disk, cli, tmp_path, state):
    released_pool.unpack(disk.path.parent, killed=state == "killed")
    if state == "converted":
        cli("userprio", "-setfactor", "root", "5")
    gc.collect()  # which closes the command's files
    subprocess.run(["mount", "-o", "remount,ro", disk.path], check=True)
    released_pool.assert_is_listed(cli)
    cli("snapshot", tmp_path / "snapshot")
    assert "read-only" in cli("rm", "2.0", status=2)
