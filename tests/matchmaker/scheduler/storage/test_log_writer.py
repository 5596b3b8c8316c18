"""Job event logs that are locked, full or gone. `small_disk_cases.py` has them on a disk that is really full."""

import errno
import fcntl
import os
import subprocess
import sys

import pytest

from matchmaker.scheduler import Pool
from matchmaker.scheduler.model import DiskFull
from matchmaker.scheduler.storage import log_writer
from matchmaker.scheduler.storage.database import Database


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setattr(log_writer, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(log_writer, "_PAUSE_PER_RETRY", 0)
    with Pool(tmp_path / "pool", create=True) as pool:
        yield pool


def submit(pool, log):
    pool.submit(f"executable = /bin/true\nlog = {log}\nqueue")


def step(pool):
    with pool.store.transaction():
        pass


def heads(log):
    return [line[:8] for line in log.read_text().splitlines() if line[:3].isdigit()]


def make_full(log):
    log.unlink()
    log.symlink_to("/dev/full")


def test_a_readers_lock_stalls_nothing(pool, tmp_path):
    submit(pool, log := tmp_path / "job.log")
    with log.open() as reader:
        fcntl.lockf(reader, fcntl.LOCK_SH)
        command = [sys.executable, "-m", "matchmaker", "hold", "--pool", pool.folder.path, "1"]
        subprocess.run(command, check=True, capture_output=True, timeout=60)
    assert heads(log) == ["000 (001", "012 (001"]


def test_events_wait_for_room_in_order_and_are_told_of_once(pool, tmp_path, caplog):
    submit(pool, log := tmp_path / "job.log")
    make_full(log)
    pool.hold(1)
    pool.release(1)
    submit(pool, other := tmp_path / "other.log")
    assert pool.store.has_unwritten_events() and heads(other) == ["000 (002"]
    log.unlink()
    step(pool)
    step(pool)
    assert heads(log) == ["012 (001", "013 (001"] and not pool.store.has_unwritten_events()
    assert len(caplog.records) == 1 and "job.log" in caplog.text and "No space left" in caplog.text


def test_a_full_log_is_left_alone_between_retries(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(log_writer, "_RETRY_SECONDS", 1e6)
    submit(pool, log := tmp_path / "job.log")
    make_full(log)
    pool.hold(1)
    log.unlink()
    pool.release(1)  # there is room for this one, but it may not go first
    submit(pool, other := tmp_path / "other.log")
    assert not log.exists() and heads(other) == ["000 (002"] and pool.store.has_unwritten_events()


def test_a_store_takes_up_the_events_that_another_left(pool, tmp_path):
    submit(pool, log := tmp_path / "job.log")
    make_full(log)
    with Pool(pool.folder.path) as command:
        command.hold(1)
    step(pool)
    assert pool.store.has_unwritten_events()
    log.unlink()
    step(pool)
    assert heads(log) == ["012 (001"]


def test_a_log_whose_folder_is_gone_is_given_up_and_told_of_once(pool, tmp_path, caplog):
    (folder := tmp_path / "logs").mkdir()
    submit(pool, log := folder / "job.log")
    log.unlink()
    folder.rmdir()
    pool.hold(1)
    pool.release(1)
    assert caplog.text.count("cannot write the job event log") == 1 and not pool.store.has_unwritten_events()
    folder.mkdir()
    pool.remove(1)
    assert heads(log) == ["009 (001"]


def test_events_that_the_queue_cannot_tick_off_are_not_written_twice(pool, tmp_path, monkeypatch):
    def execute_many(self, statement, rows):
        if statement.startswith("UPDATE events"):
            raise DiskFull("the disk is full")
        original(self, statement, rows)

    submit(pool, log := tmp_path / "job.log")
    original = Database.execute_many
    with monkeypatch.context() as patch:
        patch.setattr(Database, "execute_many", execute_many)
        pool.hold(1)
        assert pool.store.has_unwritten_events()
    step(pool)
    assert heads(log) == ["000 (001", "012 (001"] and not pool.store.has_unwritten_events()


def test_a_quota_that_is_reported_only_on_closing_loses_nothing(pool, tmp_path, monkeypatch):
    def close(descriptor):
        is_log = os.path.samestat(os.fstat(descriptor), log.stat())
        original(descriptor)
        if is_log:
            raise OSError(errno.EDQUOT, "Disk quota exceeded")

    submit(pool, log := tmp_path / "job.log")
    original = os.close
    with monkeypatch.context() as patch:
        patch.setattr(os, "close", close)
        pool.hold(1)
    assert heads(log) == ["000 (001"]
    step(pool)
    assert heads(log) == ["000 (001", "012 (001"]


def test_two_writers_that_take_turns_write_each_event_once(pool, tmp_path, monkeypatch):
    def batches(events):
        for batch in original(events):
            yield batch
            step(other)

    original, log = log_writer._batches, tmp_path / "job.log"
    with Pool(pool.folder.path) as other:
        monkeypatch.setattr(log_writer, "_BATCH_BYTES", 1)
        monkeypatch.setattr(log_writer, "_batches", batches)
        pool.submit(f"executable = /bin/true\nhold = true\nlog = {log}\nqueue 2")
    assert heads(log) == ["000 (001", "012 (001"] * 2
