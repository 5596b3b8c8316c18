"""A real daemon on a host that misbehaves. `full_disk_cases.py` has the days on which a disk is full."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from matchmaker.scheduler import Status
from matchmaker.scheduler.execution.supervisor import TASK, read_record, write_record
from tests.support.pools import is_alive
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

WAIT_TO_GO = "echo $$ >> pids; until [ -e go ]; do sleep 0.05; done"
QUICK_BACKOFF = (
    "from matchmaker.scheduler.execution import supervised_task as task; task._FIRST_BACKOFF_SECONDS = 0.1\n"
)


def settable_clock(live):
    """Return code by which a daemon's wall clock is ahead by the seconds in the file `step`."""
    set_clock(live, 0)
    return f"import os, time; real = time.time; time.time = lambda: real() + int(os.readlink('{live.home}/step'))"


def set_clock(live, seconds):
    (live.home / "next").symlink_to(str(seconds))
    (live.home / "next").replace(live.home / "step")


@pytest.mark.parametrize("step", [-3600, 7200])
def test_a_stepped_clock_neither_stalls_the_pool_nor_evicts(live, step):
    [old] = live.add(
        WAIT_TO_GO,
        "allowed_job_duration = 1000\nperiodic_hold = time() - min({EnteredCurrentStatus, JobStartDate}) > 1000",
    )
    policy = "PERIODIC_EXPR_INTERVAL = 1\nPOLLING_INTERVAL = 1\nPREEMPT = time() - JobStart > 1000"
    live.start(policy, "--until-empty", first=settable_clock(live))
    eventually(lambda: live.text("pids"))
    set_clock(live, step)
    [new] = live.add("sleep 3")
    eventually(lambda: live.job(new).gone)
    (live.home / "go").touch()
    assert live.daemon.wait(60) == 0
    assert [event.kind for event in live.events(old)] == ["SUBMIT", "EXECUTE", "TERMINATED"]
    assert f"by {abs(step)} s" in live.text("daemon.log")


def test_a_lease_goes_by_renewals_and_not_by_the_age_of_its_file(live):
    live.add(WAIT_TO_GO, "+JobLeaseDuration = 4")
    live.start()
    pid = eventually(lambda: live.text("pids"))
    live.kill()
    for hours in range(1, 41):  # as if the daemon's clock were hours behind the supervisor's
        (live.folder.runs / "lease").touch()
        os.utime(live.folder.runs / "lease", (0, time.time() - 3600 * hours))
        time.sleep(0.2)
    assert is_alive(pid)


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_run_on_another_host_is_not_started_again_while_it_may_be_alive(live, is_removed):
    [job] = live.add(WAIT_TO_GO)
    live.start()
    eventually(lambda: live.text("pids"))
    live.kill()
    # From another host of a shared folder, the pipe has no reader and the processes cannot be seen.
    [home] = live.supervisors()
    (home / "orders").unlink()
    os.mkfifo(home / "orders")
    write_record(f"{home}/{TASK}", read_record(f"{home}/{TASK}") | {"host": "login2", "boot": "another"})
    live.start("", "--until-empty")
    eventually(lambda: "may still be running on login2" in live.text("daemon.log"))
    if is_removed:
        live.remove(job)
    else:
        (live.home / "go").touch()
    assert live.daemon.wait(60) == 0
    assert live.job(job).status is (Status.REMOVED if is_removed else Status.COMPLETED)
    assert len(live.text("pids").split()) == 1


@pytest.mark.parametrize("trouble", ["hang-up", "reader gone", "reader stopped", "streams closed"])
def test_the_daemon_outlives_its_terminal(live, trouble):
    jobs = live.add(WAIT_TO_GO, count=6)
    reader, writer = os.pipe()
    if trouble == "reader stopped":
        os.set_blocking(writer, False)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
    closing = {"preexec_fn": lambda: os.closerange(0, 3)} if trouble == "streams closed" else {}
    live.start("", "--until-empty", stdout=writer, stderr=writer, **closing)
    os.close(writer)
    eventually(lambda: live.text("pids"))
    if trouble == "hang-up":
        live.daemon.send_signal(signal.SIGHUP)
    with os.fdopen(reader) as end:
        if trouble == "reader gone":
            end.close()
        (live.home / "go").touch()
        assert live.daemon.wait(60) == 0
    assert [(live.job(job)["ExitCode"], live.job(job)["NumJobStarts"]) for job in jobs] == [(0, 1)] * 6


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_reader_that_keeps_the_queue_locked_is_named_and_waited_for(live, is_stopped):
    [job] = live.add(WAIT_TO_GO)
    live.start("", "--until-empty", first="from matchmaker.scheduler import daemon; daemon._LOCK_SECONDS = 1")
    eventually(lambda: live.text("pids") and live.store.records("slot"))
    with closing(sqlite3.connect(live.folder.queue)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM jobs").fetchall()
        (live.home / "go").touch()
        eventually(lambda: "read lock" in live.text("daemon.log"))
        if is_stopped:
            live.daemon.terminate()
            assert live.daemon.wait(60) == 0
    if is_stopped:
        live.start("", "--until-empty")
    assert live.daemon.wait(60) == 0
    assert (live.job(job)["ExitCode"], len(live.text("pids").split())) == (0, 1)


def test_a_daemon_that_finds_the_queue_locked_waits_to_start(live):
    [job] = live.add("true")
    with closing(sqlite3.connect(live.folder.queue)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        live.start(
            "", "--until-empty", first="from matchmaker.scheduler import daemon; daemon._LOCK_SECONDS = 1"
        )
        eventually(lambda: "The pool waits" in live.text("daemon.log"))
    assert live.daemon.wait(60) == 0 and live.job(job).gone


def test_a_job_inherits_no_ignored_signal(live):
    live.add("grep SigIgn /proc/$$/status", "output = out")
    ignore = "import signal; signal.signal(signal.SIGQUIT, signal.SIG_IGN)"
    assert live.start("", "--until-empty", first=ignore).wait(60) == 0
    assert (
        int(live.text("out").split()[1], 16) & 0x7FFFFFFF == 0
    )  # the C library keeps two of its own above these


def test_a_start_that_keeps_failing_backs_off_and_is_held_with_its_error(live):
    [job] = live.add("true")
    broken = QUICK_BACKOFF + "import sys; task._SUPERVISOR_COMMAND = sys.executable, '-c', 'import absent'"
    assert live.start("", "--until-empty", first=broken).wait(60) == 0
    held = live.job(job)
    assert (held.status, held["HoldReasonCode"], held["NumJobStarts"]) == (Status.HELD, 6, 0)
    assert held["HoldReason"].endswith("5 times: ModuleNotFoundError: No module named 'absent'")
    assert all(f"tried again in {pause} s" in live.text("daemon.log") for pause in (0.1, 0.2, 0.4, 0.8))


def test_no_slot_is_blamed_when_the_daemon_is_out_of_descriptors(live):
    [first] = live.add("true")
    live.start()
    eventually(lambda: live.job(first).gone)
    limits = resource.prlimit(live.daemon.pid, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(f"/proc/{live.daemon.pid}/fd"))  # noqa: PTH208
    resource.prlimit(live.daemon.pid, resource.RLIMIT_NOFILE, (in_use + 3, limits[1]))
    [job] = live.add("true")
    eventually(lambda: "Too many open files" in live.text("daemon.log"))
    resource.prlimit(live.daemon.pid, resource.RLIMIT_NOFILE, limits)
    eventually(lambda: live.job(job).gone)
    assert live.job(job)["NumJobStarts"] == 1 and not any("SlotBrokenReason" in slot for slot in live.slots())


@pytest.mark.parametrize(
    "first_line, cause",
    [
        ("#!/bin/sh\r", "Windows (CRLF) ending"),
        ("#!/absent/python", "no interpreter for its line #!/absent/python"),
    ],
)
def test_a_script_that_cannot_start_is_told_why(live, first_line, cause):
    [job] = live.add("true")
    (live.home / "job0.sh").write_text(f"{first_line}\ntrue\n")
    assert live.start("", "--until-empty").wait(60) == 0
    assert cause in live.job(job)["HoldReason"]


def test_jobs_run_under_the_python_of_conda_forge(live, tmp_path):
    """Its builds are for an old C library, and lack calls such as `posix_spawn(setsid=True)`."""
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    version, prefix = "{}.{}".format(*sys.version_info), tmp_path / "conda"
    create = ["micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, f"python={version}"], check=True)
    packages = [path for path in sys.path if path.endswith("site-packages")]
    in_place = live.add("echo here", "output = here")
    moved = live.add("echo there > there", "should_transfer_files = YES")
    first = f"import site; [site.addsitedir(path) for path in {packages!r}]"
    assert live.start("", "--until-empty", python=prefix / "bin" / "python", first=first).wait(120) == 0
    assert [live.job(job)["ExitCode"] for job in in_place + moved] == [0, 0]
    assert (live.text("here"), live.text("there")) == ("here\n", "there\n")
