"""The fixture itself: that it runs real jobs, and leaves nothing behind."""

from pathlib import Path

import pytest

from matchmaker.bench.peer import PeerError
from tests.support.whole_pool import WholePool, invented_gpus

pytestmark = pytest.mark.long


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(found for child in children for found in descendants(int(child)))]


def test_jobs_run_and_no_process_outlives_the_pool(tmp_path):
    startds = {"gpu": invented_gpus("8.0/40960", "6.1/11000"), "plain": ""}
    with WholePool(startds, defrag=True) as pool:
        pool.submit("request_gpus = 1\ngpus_minimum_capability = 8.0\nqueue 2", user="gina")
        assert len(pool.capture(tmp_path / "before").jobs) == 2
        pool.cycle()
        assert pool.running() == {"1.0": "slot1_1@gpu.example.org"}
        assert pool.slots()["slot1_1@gpu.example.org"]["AssignedGPUs"] == '"GPU-a0000000"'
        pool.wait_for("the job's start", lambda: len(pool.events()) == 3)
        assert pool.events()[-1][1:] == ("start", "1.0", "slot1_1@gpu.example.org")
        pool.drain("plain")
        pool.settle()
        assert pool.slots()["slot1@plain.example.org"]["State"] == '"Drained"'
        pids = [pid for daemon in pool.daemons.values() for pid in descendants(daemon.process.pid)]
        assert len(pids) >= 2 * len(pool.daemons) + 3  # a keeper for each, a shadow, a starter and the job
    assert not [pid for pid in pids if Path(f"/proc/{pid}").exists()]
    assert not pool.home.exists()


def test_a_daemon_that_cannot_start_is_reported_with_its_log():
    with (
        pytest.raises(PeerError, match=r"(?s)broken exited.*Ran out of system resources"),
        WholePool({"broken": "SLOT_TYPE_1 = cpus=9"}),
    ):
        pass
