"""Reading finished jobs' ads, as `condor_history` prints them, beside the earlier release and Python's `json`."""

import functools
import json
from random import Random
from statistics import median

import pytest

from benchmarks.measure import CLASSAD, median_runs, time_call
from benchmarks.pools import NOW, campus
from benchmarks.pools.common import scaled
from classad import AdTable
from matchmaker.bench import write_text_ads

JOBS, JOBS_PER_CLUSTER = 10_000, 20
QUERY = ("-constraint", "RemoteWallClockTime > 3600", "-af", "ClusterId", "ProcId", "LastRemoteHost")


def finished_job(rng, job):
    """Return a job's ad with what its run added, among which are three nested ads."""
    start, seconds = NOW - rng.randrange(10**6), rng.randrange(60, 20_000)

    def transfer_stats():
        files, size = rng.randrange(1, 9), rng.randrange(10**9)
        figures = (
            f"CedarFilesCount{span} = {files}; CedarSizeBytes{span} = {size}" for span in ("LastRun", "Total")
        )
        return f"[ {'; '.join(figures)} ]"

    return job | {
        "JobStatus": 4,
        "JobCurrentStartDate": start,
        "CompletionDate": start + seconds,
        "RemoteWallClockTime": float(seconds),
        "CpusUsage": rng.random(),
        "ResidentSetSize": rng.randrange(10**7),
        "MemoryUsage": "((ResidentSetSize + 1023) / 1024)",
        "LastRemoteHost": f'"slot1_{rng.randrange(1, 65)}@n{rng.randrange(500)}.example.org"',
        "TransferInputStats": transfer_stats(),
        "TransferOutputStats": transfer_stats(),
        "ToE": f'[ When = {start + seconds}; How = "OF_ITS_OWN_ACCORD"; ExitCode = 0; Who = "itself" ]',
    }


@pytest.fixture(scope="session")
def history(tmp_path_factory, pytestconfig):
    """A function that returns the file of the same ads in a format."""
    folder, rng = tmp_path_factory.mktemp("history"), Random(pytestconfig.getoption("--seed"))
    count = scaled(JOBS, pytestconfig.getoption("--scale"))
    jobs = campus.jobs(rng, count, max(1, count // JOBS_PER_CLUSTER))
    write_text_ads(folder / "long", (finished_job(rng, job) for job in jobs))

    @functools.cache
    def file(format):
        if format != "long":
            AdTable.read(folder / "long").write(folder / format, format)
        return folder / format

    return file


@pytest.mark.parametrize("format", ["long", "json"])
def test_query_on_history_against_before(benchmark, record, before, history, format):
    theirs, ours = median_runs(benchmark, (*CLASSAD, "query", history(format), *QUERY), [before, {}])
    assert ours.output and ours.output == theirs.output
    record(f"classad query, {format} history, against before", theirs.seconds, ours.seconds, floor=2)


def test_reading_json_against_pythons_own(benchmark, record, history):
    path, peer_times = history("json"), []

    def setup():
        peer_times.append(time_call(json.loads, path.read_bytes()))
        return (path,), {}

    table = benchmark.pedantic(AdTable.read, setup=setup, rounds=5, warmup_rounds=1)
    assert table.column("CompletionDate").integers().tolist() == [
        job["CompletionDate"] for job in json.loads(path.read_bytes())
    ]
    record(
        "Reading JSON history, against json.loads", median(peer_times), benchmark.stats.stats.median, floor=1
    )
