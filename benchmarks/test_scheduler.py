"""The queue commands as a user runs them, start-up included, and what a daemon costs."""

import itertools
import os
import resource
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks.measure import MATCHMAKER, median_runs
from classad.cli import counted
from matchmaker.scheduler import Pool
from matchmaker.scheduler.submit import Submitter

SUBMIT_FILE = "executable = /bin/sleep\narguments = $(Process)\noutput = out.$(Process)\nqueue {}\n"
COMMANDS = {"submit": ["submit", "-"], "q": ["q"], "hold": ["hold", "-all"], "release": ["release", "-all"]}
PREREQUISITES = {"submit": [], "q": ["submit"], "hold": ["submit"], "release": ["submit", "hold"]}
IDLE_SECONDS = 65  # longer than the interval between negotiation cycles
# Ways to make each job an autocluster of its own, which no slot takes.
UNLIKE_JOBS = {
    "memory": "request_memory = 1000000 + $(Process)",
    "attribute": "+Sample = $(Process)\nrequirements = TARGET.HasSample =?= MY.Sample",
    "requirements": 'requirements = Machine == "node$(Process)"',
}


def command_cpu_seconds(command, pool, count):
    """Run a command on `count` jobs, and return its CPU time, which a busy machine does not stretch."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    argv = [*MATCHMAKER, *COMMANDS[command], "--pool", pool]
    process = subprocess.run(
        argv, input=SUBMIT_FILE.format(count), capture_output=True, text=True, check=True
    )
    assert f"{count} job" in process.stdout.replace(",", "")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def process_cpu_seconds(pid):
    """Return the CPU time that a running process has used so far."""
    fields_after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    user_ticks, system_ticks = fields_after_name[11:13]  # utime and stime, in proc(5)
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_hundred_thousand_jobs(benchmark, tmp_path, command):
    """A quarter as many jobs are timed too, to show that the cost grows no faster than the queue."""
    for count in (25_000, 100_000):
        for prerequisite in PREREQUISITES[command]:
            command_cpu_seconds(prerequisite, tmp_path / str(count), count)
    quarter = command_cpu_seconds(command, tmp_path / "25000", 25_000)
    whole = benchmark.pedantic(command_cpu_seconds, (command, tmp_path / "100000", 100_000), rounds=1)
    benchmark.extra_info.update(cpu_seconds=whole, cpu_seconds_for_a_quarter=quarter)
    assert whole < 10 and whole < 5 * quarter


@pytest.mark.parametrize("clusters", [1, 2000])
def test_why_for_one_of_a_hundred_thousand_jobs(benchmark, record, before, tmp_path, clusters):
    """The clusters have 20 owners and 50 sizes. The earlier release makes the slots, so that both can read them."""
    folder = tmp_path / "pool"
    daemon = [*MATCHMAKER, "run", "--until-empty", "--pool", folder]
    subprocess.run(daemon, env=os.environ | before, capture_output=True, check=True)
    with Pool(folder) as pool:
        assert pool.slots()
        for number in range(clusters):
            text = f"request_memory = {100 + 100 * (number % 50)}\n{SUBMIT_FILE.format(100_000 // clusters)}"
            pool.submit(text, submitter=Submitter(f"user{number % 20}", str(tmp_path)))
    job = f"{clusters}.49"
    ours, earlier = median_runs(benchmark, [*MATCHMAKER, "why", job, "--pool", folder], [{}, before])
    assert job.encode() in ours.output and job.encode() in earlier.output
    note = f"against before; {ours.peak_bytes / 1e6:,.0f} MB against {earlier.peak_bytes / 1e6:,.0f}"
    work = f"why for 1 of 100,000 jobs in {counted(clusters, 'cluster')}"
    record(work, earlier.seconds, ours.seconds, floor=3, note=note)


def test_an_idle_daemon(benchmark, tmp_path):
    """The queue has 1,000 jobs that are held, and 1,000 that match nothing."""
    with Pool(tmp_path / "pool", create=True) as pool:
        pool.submit(
            "executable = /bin/true\nhold = true\nqueue 1000\nhold = false\nrequirements = false\nqueue 1000"
        )
    with subprocess.Popen(
        [*MATCHMAKER, "run", "--pool", tmp_path / "pool"], stderr=subprocess.PIPE
    ) as daemon:
        try:
            assert any(b"No slot takes" in line for line in daemon.stderr)
            time.sleep(1)
            before = process_cpu_seconds(daemon.pid)
            benchmark.pedantic(time.sleep, (IDLE_SECONDS,), rounds=1)
            share = (process_cpu_seconds(daemon.pid) - before) / IDLE_SECONDS
        finally:
            daemon.terminate()
    benchmark.extra_info["share_of_a_core"] = share
    assert share < 0.01


def queue_jobs(folder, idle_jobs=None):
    """Make a pool with 40 trivial jobs, behind 8,000 that have these lines in their submit file."""
    with Pool(folder, create=True) as pool:
        if idle_jobs:
            pool.submit(f"executable = /bin/true\n{idle_jobs}\nqueue 8000")
        pool.submit("executable = /bin/true\nqueue 40")
    return folder


def daemon_cpu_seconds(folder):
    """Return the CPU time that a new daemon uses to run the pool's 40 jobs.

    That is all its process's, until the last has ended: starting up, reading the queue, loading Numba, the cycles
    and the store. The jobs' own processes and their supervisors do not count.
    """
    with subprocess.Popen([*MATCHMAKER, "run", "--pool", folder], stderr=subprocess.PIPE) as daemon:
        try:
            exits = (line for line in daemon.stderr if b"exited with 0" in line)
            assert len(list(itertools.islice(exits, 40))) == 40
            return process_cpu_seconds(daemon.pid)
        finally:
            daemon.terminate()


@pytest.mark.parametrize("kind", UNLIKE_JOBS)
def test_jobs_beside_thousands_of_unlike_ones(benchmark, record, tmp_path, kind):
    """The peer is the same daemon with the 40 jobs alone. The two take turns, and each has a first run to warm up."""
    pools = queue_jobs(tmp_path / "alone"), queue_jobs(tmp_path / "beside", UNLIKE_JOBS[kind])
    rounds = []

    def run_round():
        copies = [shutil.copytree(pool, f"{pool}-{len(rounds)}") for pool in pools]
        rounds.append([*map(daemon_cpu_seconds, copies)])

    benchmark.pedantic(run_round, rounds=3, warmup_rounds=1)
    alone, beside = map(statistics.median, zip(*rounds[1:], strict=True))
    note = f"daemon's CPU, {beside / alone:.1f} times that of the 40 alone"
    record(f"40 jobs beside 8,000 of unlike {kind}", alone, beside, floor=1 / 3, note=note)
