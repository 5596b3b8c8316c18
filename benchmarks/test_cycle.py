"""A negotiation cycle, beside that of HTCondor's negotiator. A time counts only if the two decide the same."""

import functools
import gc
import json
from typing import NamedTuple

import pytest

from benchmarks.measure import MATCHMAKER, median_run, run_command
from benchmarks.pools import NOW
from benchmarks.pools.churn import CHURN_SECONDS, write_churned_pool
from matchmaker import Negotiator, Snapshot
from matchmaker.bench.peer import RealCycle, RealPool, first_difference
from tests.support.htcondor import htcondor_bin

FIRST_CYCLE_FLOORS = {"campus": 100, "ospool": 100, "bespoke": 30, "groups": 30}
MAIN_POOLS = ("campus", "ospool")  # on these, the next cycle and the whole command are measured too
ROUNDS = 9


class PeerCycles(NamedTuple):
    """HTCondor's first cycle on a pool and, on the `MAIN_POOLS`, its next."""

    first: RealCycle
    next: RealCycle | None = None


@pytest.fixture(scope="session")
def churned_pool(pool, tmp_path_factory):
    """A function that returns the folder of a pool as it is at its next cycle."""
    return functools.cache(
        lambda kind: write_churned_pool(pool(kind), tmp_path_factory.mktemp("churned") / kind)
    )


@pytest.fixture(scope="session")
def peer(pool, churned_pool):
    """A function that returns the `PeerCycles` of a pool. Each cycle is the faster of 1 and 2 threads."""

    def run_cycles(kind, threads):
        config = Snapshot.read(pool(kind), htcondor="23.9").config
        with RealPool(htcondor_bin(), config, threads=threads) as daemons:
            cycles = [daemons.cycle(pool(kind), NOW)]
            if kind in MAIN_POOLS:
                cycles.append(daemons.cycle(churned_pool(kind), NOW + CHURN_SECONDS))
        return cycles

    @functools.cache
    def fastest_cycles(kind):
        pairs = zip(run_cycles(kind, threads=1), run_cycles(kind, threads=2), strict=True)
        return PeerCycles(*(min(pair, key=lambda cycle: cycle.seconds_less_fetching) for pair in pairs))

    return fastest_cycles


def time_cycle(benchmark, folder, htcondor, previous_folder=None):
    """Return the result of our cycle on a pool, and its median time.

    Each round has a new negotiator and ads read afresh. With a `previous_folder`, the negotiator first runs an
    untimed cycle on that.
    """

    def setup():
        negotiator = Negotiator(engine="compiled")
        if previous_folder:
            negotiator.cycle(Snapshot.read(previous_folder, htcondor=htcondor))
        snapshot = Snapshot.read(folder, htcondor=htcondor)
        gc.collect()  # the last round's negotiator is no part of this one's work
        return (negotiator, snapshot), {}

    result = benchmark.pedantic(Negotiator.cycle, setup=setup, rounds=ROUNDS)
    assert result.stats.reference_evaluations == 0
    return result, benchmark.stats.stats.median


def describe_work(cycle):
    return f"{cycle.spins} spins, {cycle.requests:,} requests; peer on {cycle.threads} thread(s)"


@pytest.mark.parametrize("kind", FIRST_CYCLE_FLOORS)
def test_first_cycle(benchmark, record, pool, peer, kind):
    theirs = peer(kind).first
    ours, seconds = time_cycle(benchmark, pool(kind), "23.9")
    assert first_difference(ours.outcome(), theirs.outcome) is None
    floor, note = FIRST_CYCLE_FLOORS[kind], describe_work(theirs)
    record(f"First cycle, {kind}", theirs.seconds_less_fetching, seconds, floor=floor, note=note)


@pytest.mark.parametrize("kind", MAIN_POOLS)
def test_next_cycle(benchmark, record, pool, churned_pool, peer, kind):
    theirs = peer(kind).next
    ours, seconds = time_cycle(benchmark, churned_pool(kind), "23.9", previous_folder=pool(kind))
    assert first_difference(ours.outcome(), theirs.outcome) is None
    record(
        f"Next cycle, {kind}", theirs.seconds_less_fetching, seconds, floor=300, note=describe_work(theirs)
    )


def test_default_dialect(benchmark, record, pool, peer):
    """No daemons of 25.14 are packaged. It takes about as long on ospool as on campus, so campus stands in."""
    peer_seconds = peer("campus").first.seconds_less_fetching
    ours, seconds = time_cycle(benchmark, pool("ospool"), "25.14")
    note = f"{ours.stats.spins} spins, {ours.stats.requests:,} requests"
    record("First cycle, ospool as 25.14, against campus", peer_seconds, seconds, floor=100, note=note)


@pytest.mark.parametrize("kind", MAIN_POOLS)
def test_whole_command(benchmark, record, pool, peer, kind):
    theirs = peer(kind).first
    ours = median_run(
        benchmark, *MATCHMAKER, "negotiate", pool(kind), "--htcondor", "23.9", "--format", "json"
    )
    assert first_difference(json.loads(ours.output), theirs.outcome) is None
    record(f"Whole command, {kind}", theirs.seconds, ours.seconds, floor=10)
    floor = 1 if kind == "ospool" else 0  # on campus's small ads, HTCondor needs less than we do
    record(f"Peak memory, {kind}", theirs.peak_bytes / 1e6, ours.peak_bytes / 1e6, floor=floor, unit="MB")


def test_ten_times_the_size(benchmark, record, pool):
    """Here the peer is our own run on the pool at its usual size."""

    def unit_costs(scale):
        """Return the nanoseconds per request and slot, and the bytes of memory per byte of input."""
        run = run_command(*MATCHMAKER, "negotiate", pool("campus", scale), "--format", "json")
        stats = json.loads(run.output)["stats"]
        input_bytes = sum(path.stat().st_size for path in pool("campus", scale).iterdir())
        return 1e9 * stats["cycle_seconds"] / stats["requests"] / stats["slots"], run.peak_bytes / input_bytes

    usual_time, usual_memory = unit_costs(1)
    large_time, large_memory = benchmark.pedantic(unit_costs, (10,))
    record("Time per request and slot, 1x against 10x", usual_time, large_time, floor=1, unit="ns")
    record("Memory per byte of input, 1x against 10x", usual_memory, large_memory, floor=1, unit="B")


def test_very_first_run(benchmark, record, pool, tmp_path):
    """The command has no machine code on disk, so it compiles the kernels. Here the peer is one minute."""
    command = (*MATCHMAKER, "negotiate", pool("campus"), "--format", "json")
    run = benchmark.pedantic(run_command, command, {"CLASSAD_CACHE_DIR": str(tmp_path / "cache")})
    assert json.loads(run.output)["matches"]
    record("Very first run, against a minute", 60, run.seconds, floor=1)
