"""A negotiation cycle, beside that of HTCondor's negotiator. A time counts only if the two decide the same."""

import functools
import gc
import json
import shutil
import statistics
import sys
from typing import NamedTuple

import pytest

from benchmarks.measure import MATCHMAKER, median_run, median_runs, run_command
from benchmarks.pools import NOW
from benchmarks.pools.churn import CHURN_SECONDS, write_churned_pool
from matchmaker import Negotiator, Snapshot
from matchmaker.bench import read_text_ads, write_text_ads
from matchmaker.bench.peer import RealCycle, RealPool, first_difference
from tests.support.htcondor import htcondor_bin
from tests.support.shared import ROOT

FIRST_CYCLE_FLOORS = {"campus": 400, "ospool": 400, "bespoke": 150, "groups": 150, "cluster": 1000}
NEXT_CYCLE_FLOORS = {"campus": 1000}
ROUNDS = 9
TRIAL_STEP = 20  # the trial that chooses HTCondor's threads has one cluster in this many
# What `time_cycle` does, for a release that has to run in a process of its own. The first round loads the kernels.
FIRST_CYCLES_SCRIPT = """
import gc, json, sys, time
from matchmaker import Negotiator, Snapshot
seconds = []
for _ in range(4):
    negotiator, snapshot = Negotiator(engine="compiled"), Snapshot.read(sys.argv[1], htcondor="23.9")
    gc.collect()
    started = time.perf_counter()
    result = negotiator.cycle(snapshot)
    seconds.append(time.perf_counter() - started)
    outcome, result = result.outcome(), None
print(json.dumps({"seconds": seconds[1:], "outcome": outcome}))
"""


class PeerCycles(NamedTuple):
    """HTCondor's first cycle on a pool and, where that has a floor, its next."""

    first: RealCycle
    next: RealCycle | None = None


@pytest.fixture(scope="session")
def churned_pool(pool, tmp_path_factory):
    """A function that returns the folder of a pool as it is at its next cycle."""
    return functools.cache(
        lambda kind: write_churned_pool(pool(kind), tmp_path_factory.mktemp("churned") / kind)
    )


@pytest.fixture(scope="session")
def peer(pool, churned_pool, tmp_path_factory):
    """A function that returns the `PeerCycles` of a pool, which it runs once, on the faster of 1 and 2 threads."""

    def real_pool(folder, threads):
        return RealPool(htcondor_bin(), Snapshot.read(folder, htcondor="23.9").config, threads=threads)

    def faster_threads(folder):
        """A cycle takes minutes, so the trial has few jobs. It has every slot, as those are what threads share."""
        trial = write_thinned_pool(folder, tmp_path_factory.mktemp("trial") / "pool")

        def seconds(threads):
            with real_pool(trial, threads) as daemons:
                return daemons.cycle(trial, NOW).seconds_less_fetching

        return min((1, 2), key=seconds)

    @functools.cache
    def cycles(kind, scale=1):
        folder = pool(kind, scale)
        with real_pool(folder, faster_threads(folder)) as daemons:
            first = daemons.cycle(folder, NOW)
            if kind not in NEXT_CYCLE_FLOORS:
                return PeerCycles(first)
            return PeerCycles(first, daemons.cycle(churned_pool(kind), NOW + CHURN_SECONDS))

    return cycles


def write_thinned_pool(folder, destination):
    """Copy a snapshot folder with one in `TRIAL_STEP` of its clusters, and return `destination`."""
    shutil.copytree(folder, destination)
    jobs = read_text_ads(folder / "jobs.ads")
    write_text_ads(destination / "jobs.ads", (job for job in jobs if int(job["ClusterId"]) % TRIAL_STEP == 1))
    return destination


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


@pytest.mark.parametrize("scale", [1, 4])
def test_slots_with_their_own_shapes(benchmark, record, pool, peer, scale):
    """The peer for the memory of the whole command is 500 MB."""
    folder, theirs = pool("shapes", scale), peer("shapes", scale).first
    ours, seconds = time_cycle(benchmark, folder, "23.9")
    assert first_difference(ours.outcome(), theirs.outcome) is None
    name, note = f"shapes, {ours.stats.slots:,} slots", describe_work(theirs)
    record(f"First cycle, {name}", theirs.seconds_less_fetching, seconds, floor=10, note=note)
    run = run_command(*MATCHMAKER, "negotiate", folder, "--htcondor", "23.9", "--format", "json")
    record(f"Peak memory, {name}, against 500 MB", 500, run.peak_bytes / 1e6, floor=1, unit="MB")


def test_first_cycle_on_campus_against_before(benchmark, record, pool, before):
    def run_both():
        command = (sys.executable, "-c", FIRST_CYCLES_SCRIPT, pool("campus"))
        return [json.loads(run_command(*command, **release).output) for release in (before, {})]

    theirs, ours = zip(*benchmark.pedantic(lambda: [run_both() for _ in range(3)]), strict=True)
    assert first_difference(ours[0]["outcome"], theirs[0]["outcome"]) is None
    medians = (statistics.median(each for run in runs for each in run["seconds"]) for runs in (theirs, ours))
    record("First cycle, campus, against before", *medians, floor=3)


@pytest.mark.parametrize("kind", NEXT_CYCLE_FLOORS)
def test_next_cycle(benchmark, record, pool, churned_pool, peer, kind):
    theirs = peer(kind).next
    ours, seconds = time_cycle(benchmark, churned_pool(kind), "23.9", previous_folder=pool(kind))
    assert first_difference(ours.outcome(), theirs.outcome) is None
    floor, note = NEXT_CYCLE_FLOORS[kind], describe_work(theirs)
    record(f"Next cycle, {kind}", theirs.seconds_less_fetching, seconds, floor=floor, note=note)


@pytest.mark.parametrize("kind", ["campus", "ospool"])
def test_whole_command(benchmark, record, pool, peer, kind):
    theirs = peer(kind).first
    ours = median_run(
        benchmark, *MATCHMAKER, "negotiate", pool(kind), "--htcondor", "23.9", "--format", "json"
    )
    assert first_difference(json.loads(ours.output), theirs.outcome) is None
    record(f"Whole command, {kind}", theirs.seconds, ours.seconds, floor=10)
    floor = 1 if kind == "ospool" else 0  # on campus's small ads, HTCondor needs less than we do
    record(f"Peak memory, {kind}", theirs.peak_bytes / 1e6, ours.peak_bytes / 1e6, floor=floor, unit="MB")


def test_whole_command_on_a_large_ospool_against_before(benchmark, record, before, pool):
    folder = pool("ospool", 4.5)  # about the size of the real one
    note = f"{sum(path.stat().st_size for path in folder.iterdir()) / 1e6:,.0f} MB of ads"
    theirs, ours = median_runs(
        benchmark, (*MATCHMAKER, "negotiate", folder, "--format", "json"), [before, {}]
    )
    shutil.rmtree(folder)  # pytest would keep it for three runs
    assert first_difference(json.loads(ours.output), json.loads(theirs.output)) is None
    record("Whole command, ospool x4.5, against before", theirs.seconds, ours.seconds, floor=2, note=note)
    peaks = theirs.peak_bytes / 1e6, ours.peak_bytes / 1e6
    record("Peak memory, ospool x4.5, against before", *peaks, floor=1, unit="MB")


def test_whole_command_on_a_small_pool_against_before(benchmark, record, before):
    """Nearly all of this is starting up."""
    command = (*MATCHMAKER, "negotiate", ROOT / "examples" / "campus", "--format", "json")
    theirs, ours = median_runs(benchmark, command, [before, {}])
    assert json.loads(ours.output)["matches"]
    record("Whole command, small pool, against before", theirs.seconds, ours.seconds, floor=1)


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
