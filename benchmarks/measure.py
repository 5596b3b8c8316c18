"""Timing a function call, or a whole command in a new process."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

MATCHMAKER = (sys.executable, "-m", "matchmaker")
CLASSAD = (sys.executable, "-m", "classad")

# A child's peak memory starts at its parent's, so the command is started from this small process.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class CommandRun(NamedTuple):
    """A command's standard output, its wall-clock time, and its peak resident memory."""

    output: bytes
    seconds: float
    peak_bytes: int


def run_command(*command, **environment):
    """Run a command to its end, with these variables added to its environment, and return a `CommandRun`."""
    # An installed package has its bytecode. A checkout gets it in the first run, unless that is forbidden.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    with tempfile.TemporaryFile() as output:
        argv = [sys.executable, "-c", LAUNCHER, *map(str, command)]
        process = subprocess.run(argv, stdout=output, stderr=subprocess.PIPE, env=environment, check=True)
        seconds, kibibytes = process.stderr.split()[-2:]
        output.seek(0)
        return CommandRun(output.read(), float(seconds), 1024 * int(kibibytes))


def median_run(benchmark, *command):
    """Run a command once to warm its caches and three times more, and return the median of those three."""
    (run,) = median_runs(benchmark, command, [{}])
    return run


def median_runs(benchmark, command, environments):
    """Return what `median_run` would for each environment. They take turns, so the machine's drift is shared."""
    rounds = []

    def run_round():
        rounds.append([run_command(*command, **environment) for environment in environments])

    benchmark.pedantic(run_round, rounds=3, warmup_rounds=1)
    _warm_up, *timed = rounds
    return [sorted(runs, key=lambda run: run.seconds)[len(runs) // 2] for runs in zip(*timed, strict=True)]


def time_call(function, *arguments):
    """Return the wall-clock seconds that one call takes."""
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started
