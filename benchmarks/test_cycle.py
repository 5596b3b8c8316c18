"""A negotiation cycle, beside Debian's negotiator. A time counts only if the two decide the same."""

import functools
import gc
import json
import sys

import pytest

from benchmarks.pools import NOW
from benchmarks.pools.churn import SECONDS, write_later
from benchmarks.ratios import run
from matchmaker import Negotiator, Snapshot
from matchmaker.bench.peer import RealPool, first_difference
from tests.support.htcondor import htcondor_bin

TARGETS = {"campus": 100, "ospool": 100, "bespoke": 30, "groups": 30}
USUAL = ("campus", "ospool")
ROUNDS = 9
MATCHMAKER = (sys.executable, "-m", "matchmaker")


@pytest.fixture(scope="session")
def later(pool, tmp_path_factory):
    return functools.cache(lambda kind: write_later(pool(kind), tmp_path_factory.mktemp("later") / kind))


@pytest.fixture(scope="session")
def real(pool, later):
    """Gives HTCondor's first cycle on a pool, and perhaps its next: each the better of 1 and 2 threads."""

    def cycles(kind, threads):
        config = Snapshot.read(pool(kind), htcondor="23.9").config
        with RealPool(htcondor_bin(), config, threads=threads) as daemons:
            first = daemons.cycle(pool(kind), NOW)
            return [first, daemons.cycle(later(kind), NOW + SECONDS)] if kind in USUAL else [first]

    @functools.cache
    def better(kind):
        runs = zip(cycles(kind, 1), cycles(kind, 2), strict=True)
        return [min(pair, key=lambda cycle: cycle.seconds_less_fetching) for pair in runs]

    return better


def timed_cycle(benchmark, folder, htcondor, before=None):
    """Every round has a new negotiator and ads read afresh."""

    def setup():
        negotiator = Negotiator(engine="compiled")
        if before:
            negotiator.cycle(Snapshot.read(before, htcondor=htcondor))
        snapshot = Snapshot.read(folder, htcondor=htcondor)
        gc.collect()  # the last round's negotiator is no part of this one's work
        return (negotiator, snapshot), {}

    result = benchmark.pedantic(Negotiator.cycle, setup=setup, rounds=ROUNDS)
    assert result.stats.reference_evaluations == 0
    return result, benchmark.stats.stats.median


def work_done(cycle):
    return f"{cycle.spins} spins, {cycle.requests:,} requests; peer on {cycle.threads} thread(s)"


@pytest.mark.parametrize("kind", TARGETS)
def test_first_cycle(benchmark, record, pool, real, kind):
    theirs = real(kind)[0]
    ours, seconds = timed_cycle(benchmark, pool(kind), "23.9")
    assert first_difference(ours.outcome(), theirs.outcome) is None
    record(f"First cycle, {kind}", theirs.seconds_less_fetching, seconds, TARGETS[kind], work_done(theirs))


@pytest.mark.parametrize("kind", USUAL)
def test_next_cycle(benchmark, record, pool, later, real, kind):
    theirs = real(kind)[1]
    ours, seconds = timed_cycle(benchmark, later(kind), "23.9", before=pool(kind))
    assert first_difference(ours.outcome(), theirs.outcome) is None
    record(f"Next cycle, {kind}", theirs.seconds_less_fetching, seconds, 300, work_done(theirs))


def test_default_dialect(benchmark, record, pool, real):
    """No daemons of 25.14 are packaged. It takes about as long on ospool as on campus, so that is the bar."""
    bar = real("campus")[0].seconds_less_fetching
    ours, seconds = timed_cycle(benchmark, pool("ospool"), "25.14")
    note = f"{ours.stats.spins} spins, {ours.stats.requests:,} requests"
    record("First cycle, ospool as 25.14, against campus", bar, seconds, 100, note)


@pytest.mark.parametrize("kind", USUAL)
def test_whole_command(benchmark, record, pool, real, kind):
    theirs, runs = real(kind)[0], []
    command = (*MATCHMAKER, "negotiate", pool(kind), "--htcondor", "23.9", "--format", "json")
    benchmark.pedantic(lambda: runs.append(run(*command)), rounds=3, warmup_rounds=1)
    ours = sorted(runs[1:], key=lambda finished: finished.seconds)[1]
    assert first_difference(json.loads(ours.output), theirs.outcome) is None
    record(f"Whole command, {kind}", theirs.seconds, ours.seconds, 10)
    record(
        f"Peak memory, {kind}",
        theirs.peak_bytes / 1e6,
        ours.peak_bytes / 1e6,
        int(kind == "ospool"),
        unit="MB",
    )


def test_ten_times_the_size(benchmark, record, pool):
    """Here the peer is our own run on the pool at its usual size."""

    def measured(scale):
        finished = run(*MATCHMAKER, "negotiate", pool("campus", scale), "--format", "json")
        stats = json.loads(finished.output)["stats"]
        size = sum(path.stat().st_size for path in pool("campus", scale).iterdir())
        return 1e9 * stats["cycle_seconds"] / stats["requests"] / stats["slots"], finished.peak_bytes / size

    usual, large = measured(1), benchmark.pedantic(measured, (10,))
    record("Time per request and slot, 1x against 10x", usual[0], large[0], 1, unit="ns")
    record("Memory per byte of input, 1x against 10x", usual[1], large[1], 1, unit="B")


def test_very_first_run(benchmark, record, pool, tmp_path):
    """With no machine code on disk. The peer is a minute."""
    command = (*MATCHMAKER, "negotiate", pool("campus"), "--format", "json")
    finished = benchmark.pedantic(run, command, {"CLASSAD_CACHE_DIR": str(tmp_path / "cache")})
    assert json.loads(finished.output)["matches"]
    record("Very first run, against a minute", 60, finished.seconds, 1)
