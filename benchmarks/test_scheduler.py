"""The queue commands as a user runs them, start-up included, and what an idle daemon costs."""

import os
import resource
import subprocess
import sys
import time

import pytest

from matchmaker.scheduler import Pool
from matchmaker.scheduler.supervisor import status_fields

JOBS = "executable = /bin/sleep\narguments = $(Process)\noutput = out.$(Process)\nqueue {}\n"
COMMANDS = {"submit": ["submit", "-"], "q": ["q"], "hold": ["hold", "-all"], "release": ["release", "-all"]}


def run(command, pool, count):
    """Returns the command's CPU time, which a busy machine does not stretch."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [sys.executable, "-m", "matchmaker", *COMMANDS[command], "--pool", pool]
    done = subprocess.run(words, input=JOBS.format(count), capture_output=True, text=True, check=True)
    assert f"{count} job" in done.stdout.replace(",", "")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.mark.parametrize("command", COMMANDS)
def test_a_hundred_thousand_jobs(benchmark, tmp_path, command):
    for count in (25_000, 100_000):
        for earlier in ["submit"] * (command != "submit") + ["hold"] * (command == "release"):
            run(earlier, tmp_path / str(count), count)
    quarter = run(command, tmp_path / "25000", 25_000)
    whole = benchmark.pedantic(run, (command, tmp_path / "100000", 100_000), rounds=1)
    benchmark.extra_info.update(cpu_seconds=whole, cpu_seconds_for_a_quarter=quarter)
    assert whole < 10 and whole < 5 * quarter


def test_an_idle_daemon(benchmark, tmp_path):
    """With 1,000 jobs that are held, and 1,000 that match nothing."""
    with Pool(tmp_path / "pool", create=True) as pool:
        pool.submit(
            "executable = /bin/true\nhold = true\nqueue 1000\nhold = false\nrequirements = false\nqueue 1000"
        )
    with subprocess.Popen(
        [sys.executable, "-m", "matchmaker", "run", "--pool", tmp_path / "pool"], stderr=subprocess.PIPE
    ) as daemon:
        try:
            assert any(b"No slot takes" in line for line in daemon.stderr)
            time.sleep(1)
            before = sum(map(int, status_fields(daemon.pid)[11:13]))
            benchmark.pedantic(time.sleep, (65,), rounds=1)
            share = (sum(map(int, status_fields(daemon.pid)[11:13])) - before) / os.sysconf("SC_CLK_TCK") / 65
        finally:
            daemon.terminate()
    benchmark.extra_info["share_of_a_core"] = share
    assert share < 0.01
