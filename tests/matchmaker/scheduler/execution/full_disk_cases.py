"""A real daemon and real jobs on file systems that fill up. `test_on_a_small_disk.py` runs these."""

import subprocess
import time
from contextlib import closing

import pytest

from matchmaker.scheduler import Status
from tests.support.pools import LivePool, is_alive
from tests.support.small_disk import Disk
from tests.support.waiting import eventually

TRANSFER = "should_transfer_files = YES\n"


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path / "pool", files=1000)


@pytest.fixture
def live(disk, tmp_path):
    with closing(LivePool(tmp_path)) as pool:
        yield pool


@pytest.fixture
def home_disk(tmp_path):
    return Disk(tmp_path / "results")


def has_said(live, text):
    return lambda: text in live.text("daemon.log")


def test_a_job_that_fills_its_scratch_stops_nothing(live):
    [filler] = live.add('echo x >> starts; cat /dev/zero > "$TMPDIR/big"; touch full; sleep 5; exit 0')
    live.start("", "--until-empty")
    eventually((live.home / "full").exists)
    assert live.daemon.wait(60) == 0
    assert (live.job(filler)["ExitCode"], live.text("starts")) == (0, "x\n")


def test_a_job_that_keeps_the_disk_full_can_be_removed_under_a_new_daemon(live):
    [job] = live.add('while :; do cat /dev/zero >> "$TMPDIR/big"; echo $$ >> pid; sleep 0.1; done')
    live.start()
    pid = eventually(lambda: live.text("pid")).split()[0]
    live.kill()
    live.start("", "--until-empty")
    eventually(live.has_daemon)
    assert live.remove(job).done
    assert live.daemon.wait(60) == 0 and live.job(job).gone and not is_alive(pid)


def test_jobs_that_end_and_start_on_a_full_disk_run_once(live, disk):
    jobs = live.add("echo $1 >> starts; until [ -e go ]; do sleep 0.05; done", "log = log", count=8)
    live.start("", "--until-empty", "--quiet")
    eventually(lambda: len(live.text("starts").split()) == 4)
    with disk.kept_full():
        (live.home / "go").touch()
        eventually(has_said(live, f"the disk that holds {disk.path}"))
    assert live.daemon.wait(60) == 0
    assert sorted(live.text("starts").split()) == list(map(str, jobs))
    assert live.text("log").count("Job terminated") == 8


@pytest.mark.parametrize("restarts", [False, True])
def test_the_pool_waits_once_the_queue_has_used_up_its_reserve(live, disk, restarts):
    [running] = live.add("echo x >> starts; until [ -e go ]; do sleep 0.05; done")
    held = live.add("true", "hold = true\nperiodic_remove = Due && true\n+Due = false", count=1500)
    live.start("PERIODIC_EXPR_INTERVAL = 1")
    eventually(lambda: live.text("starts"))
    live.set_attribute("Due", f"time() > {int(live.clock.now) + 4}", held[0].cluster)
    with disk.kept_full():
        eventually(has_said(live, "The pool waits"))
        (live.home / "go").touch()
        if restarts:
            live.daemon.terminate()
            assert live.daemon.wait(60) == 0
            (live.home / "daemon.log").unlink()
            live.start("PERIODIC_EXPR_INTERVAL = 1")
            eventually(has_said(live, "The pool waits"))
    eventually(lambda: not list(live.jobs()))
    assert (live.job(running)["ExitCode"], live.text("starts")) == (0, "x\n")
    assert "The pool goes on" in live.text("daemon.log") and "Traceback" not in live.text("daemon.log")


@pytest.mark.parametrize("meanwhile", ["nothing", "vacate", "restart"])
def test_outputs_wait_for_room(live, home_disk, meanwhile):
    script = f"echo x >> {live.home}/starts; head -c 1000000 /dev/zero > result"
    [job] = live.add(script, f"{TRANSFER}initialdir = {home_disk.path}\nallowed_execute_duration = 6")
    (home_disk.path / "filler").write_bytes(bytes(3_500_000))
    untouched = home_disk.path.stat().st_mtime_ns
    live.start("PERIODIC_EXPR_INTERVAL = 1", "--until-empty")
    eventually(has_said(live, f"the disk that holds {home_disk.path}/result is full"))
    time.sleep(7 if meanwhile == "nothing" else 0)
    assert home_disk.path.stat().st_mtime_ns == untouched, "a copy that could not fit was begun"
    assert not (home_disk.path / "result").exists()
    if meanwhile == "vacate":
        live.vacate(job, fast=True)
    elif meanwhile == "restart":
        live.daemon.terminate()
        assert live.daemon.wait(60) == 0
        live.start("", "--until-empty")
    home_disk.make_room()
    assert live.daemon.wait(60) == 0
    assert (live.job(job).status, live.text("starts")) == (Status.COMPLETED, "x\n")
    assert {path.name: path.stat().st_size for path in home_disk.path.iterdir()} == {"result": 1_000_000}


def test_a_job_whose_outputs_wait_can_be_removed(live, home_disk):
    [job] = live.add("echo x > result", f"{TRANSFER}initialdir = {home_disk.path}")
    home_disk.fill()
    live.start("", "--until-empty")
    eventually(has_said(live, "is full"))
    live.remove(job)
    assert live.daemon.wait(60) == 0 and live.job(job).gone


def test_inputs_wait_for_room_unless_they_could_never_fit(live, disk):
    for name, size in (("fits", 2_000_000), ("never", 5_000_000)):
        (live.home / name).write_bytes(bytes(size))
    fits, never = (
        live.add("true", f"{TRANSFER}transfer_input_files = {name}")[0] for name in ("fits", "never")
    )
    (disk.path / "filler").write_bytes(bytes(2_000_000))
    live.start("", "--until-empty")
    eventually(has_said(live, f"Job {fits} waits"))
    disk.make_room()
    assert live.daemon.wait(60) == 0
    assert live.job(fits).status is Status.COMPLETED and "can never fit" in live.job(never)["HoldReason"]


def test_an_output_of_most_of_the_disk_needs_no_second_copy(live, disk):
    (disk.path / "work").mkdir()
    live.add("head -c 2500000 /dev/zero > result", f"{TRANSFER}initialdir = {disk.path}/work")
    assert live.start("", "--until-empty").wait(60) == 0
    assert (disk.path / "work" / "result").stat().st_size == 2_500_000


def test_an_output_that_has_arrived_takes_no_more_room_while_another_waits(live, disk, home_disk):
    (disk.path / "work").mkdir()
    lines = (
        f'{TRANSFER}initialdir = {disk.path}/work\ntransfer_output_remaps = "small = {home_disk.path}/small"'
    )
    [job] = live.add("head -c 2500000 /dev/zero > large; echo x > small", lines)
    home_disk.fill()
    live.start("", "--until-empty")
    eventually(has_said(live, "small is full"))
    home_disk.make_room()
    assert live.daemon.wait(60) == 0 and live.job(job).status is Status.COMPLETED


def test_a_checkpoint_that_can_never_fit_holds_and_one_that_waits_can_be_removed(live, disk):
    lines = f"{TRANSFER}checkpoint_exit_code = 85"
    [never] = live.add(
        "head -c 1500000 /dev/zero | tee other > state; exit 85",
        f"{lines}\ntransfer_checkpoint_files = state",
    )
    assert live.start("", "--until-empty").wait(60) == 0
    assert "can never fit" in live.job(never)["HoldReason"]
    [waits] = live.add("head -c 1800000 /dev/zero > state; exit 85", lines)
    live.start("", "--until-empty")
    eventually(has_said(live, f"Job {waits} waits"))
    live.remove(waits)
    assert live.daemon.wait(60) == 0 and live.job(waits).gone


def test_a_daemon_that_measures_a_full_disk_starts_and_keeps_the_running_job(live, disk):
    [job] = live.add("echo x >> starts; until [ -e go ]; do sleep 0.05; done", "request_disk = 3M")
    live.start("DISK =")
    eventually(lambda: live.text("starts"))
    live.kill()
    with disk.kept_full():
        live.start("DISK =", "--until-empty")
        (live.home / "go").touch()
        assert live.daemon.wait(60) == 0
    assert (live.job(job)["ExitCode"], live.text("starts")) == (0, "x\n")


def test_the_slots_grow_when_the_disk_has_room_again(live, disk):
    [job] = live.add("true", "request_disk = 21M")
    subprocess.run(["mount", "-o", "remount,size=20m", disk.path], check=True)
    live.start("DISK =", "--until-empty")
    eventually(has_said(live, "No slot takes"))
    subprocess.run(["mount", "-o", "remount,size=21m", disk.path], check=True)
    assert live.daemon.wait(60) == 0 and live.job(job)["ExitCode"] == 0
