"""A thousand SIGKILLs, of daemons at any moment and of supervisors in the middle of a transfer."""

import multiprocessing
import os
import signal
import time
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from matchmaker.scheduler import Status
from matchmaker.scheduler.execution.supervisor import LEADER, PROGRESS, RESULT, read_record, status_fields
from tests.support import warm_daemon
from tests.support.pools import MACHINE
from tests.support.waiting import eventually

FILES = 40  # each way, so that a transfer takes long enough to be caught
# The lock is held by every process of a run, so a second run that overlaps the first cannot take it.
SCRIPT = """exec 9>"{home}/lock.$1"; flock -n 9 || echo "$1" >> {home}/twice; echo "$1" >> {home}/starts
mv in "out.$1"; sleep {seconds:.2f}"""
COMMANDS = """should_transfer_files = YES
transfer_input_files = in
transfer_output_files = out.$(Cluster).$(Process)
"""


def content(name):
    return f"{name}\n" * 5000


def transfer_of(task):
    """Return which way a task's files are moving, or None if they are not."""
    if read_record(f"{task}/{RESULT}"):
        return None
    if "exit" in (read_record(f"{task}/{PROGRESS}") or {}):
        return "output"
    # A job whose supervisor dies may run again, so the job's own start is left alone.
    is_fetching = not read_record(f"{task}/{LEADER}") and not (task / "catalog.json").exists()
    return "input" if is_fetching and (task / "scratch" / "in").exists() else None


class Killer:
    """Kills things in a pool, and counts the kills by what they hit."""

    def __init__(self, live):
        self.live, self.kills, self._victims = live, Counter(), Counter()
        self._forks = multiprocessing.get_context("forkserver")
        self._forks.set_forkserver_preload([warm_daemon.__name__])
        (live.home / "config").write_text(MACHINE)

    def start_daemon(self):
        words = "--quiet", "--pool", self.live.folder.path, "--config", self.live.home / "config"
        self._daemon = self._forks.Process(target=warm_daemon.run, args=words, daemon=True)
        self._daemon.start()

    def kill_daemon(self):
        self._daemon.kill()
        self._daemon.join()
        assert self._daemon.exitcode == -signal.SIGKILL
        self.kills["daemon"] += 1

    def kill_transfers(self, seconds):
        """For so long, kill the supervisors that transfer files, but let each task through in the end."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for task, pid in self.live.supervisors().items():
                if (way := transfer_of(task)) and self._victims[task, way] < (6 if way == "output" else 1):
                    with suppress(ProcessLookupError):
                        self._kill_if_transferring(task, pid)
            time.sleep(0.002)

    def _kill_if_transferring(self, task, pid):
        os.kill(pid, signal.SIGSTOP)
        eventually(lambda: status_fields(pid)[:1] in ([], [b"T"], [b"Z"]))
        way = transfer_of(task)
        os.kill(pid, signal.SIGKILL if way else signal.SIGCONT)
        if way:
            self.kills[way] += 1
            self._victims[task, way] += 1


def assert_whole(folder):
    for path in folder.glob("[!.]*"):
        assert path.read_text() == content(path.name), f"{path} arrived in part"


@pytest.mark.long
def test_no_job_or_output_is_lost_and_no_finished_job_runs_again(live, record_property):
    random, killer, home = Random(7), Killer(live), live.home
    (home / "in").mkdir()
    for name in map(str, range(FILES)):
        (home / "in" / name).write_text(content(name))
    acknowledged, removed, disturbed = [], set(), set()
    while killer.kills.total() < 1000:
        if len(list(live.jobs())) < 6:
            acknowledged += live.add(SCRIPT.format(home=home, seconds=random.random() / 2), COMMANDS, count=2)
        serial, has_work = live.store.serial(), random.random() < 0.8
        killer.start_daemon()
        # Some are killed as they start up, and the others at work, however slow the machine is.
        eventually(live.has_daemon)
        for _ in range(20 if has_work else 0):
            if live.store.serial() == serial:
                killer.kill_transfers(0.05)
        if random.random() < 0.1:
            disturbed.add(job := random.choice(acknowledged[-6:]))
            if random.random() < 0.3:
                removed.update(live.remove(job).done)
            elif live.hold(job).done:
                live.release(job)
        killer.kill_transfers(random.uniform(0, 0.5 if has_work else 0.05))
        killer.kill_daemon()
        for job in acknowledged[-8:]:
            assert_whole(home / f"out.{job}")
    assert live.start("", "--until-empty").wait(200) == 0

    record_property("kills", dict(killer.kills))
    assert min(killer.kills[kind] for kind in ("daemon", "input", "output")) >= 20, killer.kills
    ended = {job.id: job.status for job in live.history()}
    assert ended == {job: Status.REMOVED if str(job) in removed else Status.COMPLETED for job in acknowledged}
    starts = Counter(live.text("starts").split())
    assert {starts[str(job)] for job in ended.keys() - disturbed} == {1} and live.text("twice") == ""
    for job in (job for job in ended if str(job) not in removed):
        assert len(list((home / f"out.{job}").iterdir())) == FILES
        assert_whole(home / f"out.{job}")
    assert not [path for path in live.folder.runs.iterdir() if path.is_dir()]
