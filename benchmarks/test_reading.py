"""Reading finished jobs' ads, as `condor_history` prints them, beside `classad2` and the earlier release."""

import functools
from random import Random
from statistics import median

import pytest

from benchmarks.measure import CLASSAD, median_runs, time_call
from benchmarks.pools import NOW, campus
from benchmarks.pools.common import scaled
from classad import AdTable
from matchmaker.bench import write_text_ads
from tests.support.oracle import classad2

JOBS_PER_CLUSTER, ATTRIBUTES = 20, 100
QUERY = ("-constraint", "RemoteWallClockTime > 3600", "-af", "ClusterId", "ProcId", "LastRemoteHost")
CONSTRAINT = 'RemoteWallClockTime > 3600 && MemoryUsage > RequestMemory && regexp("@n1", LastRemoteHost)'
# How classad2 reads each format most quickly: what parts two ads, and the parser. It reads no list in JSON or XML.
THEIR_READERS = {"long": ("\n\n", "Old"), "new": ("\n", "New"), "jsonl": ("\n", "JSON")}


def finished_job(rng, job):
    """Return a job's ad with what its run added: three nested ads, and figures and names that seldom repeat."""
    start, seconds = NOW - rng.randrange(10**6), rng.randrange(60, 20_000)

    def transfer_stats():
        files, size = rng.randrange(1, 9), rng.randrange(10**9)
        figures = (
            f"CedarFilesCount{span} = {files}; CedarSizeBytes{span} = {size}" for span in ("LastRun", "Total")
        )
        return f"[ {'; '.join(figures)} ]"

    ad = job | {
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
    measurements = [
        lambda: rng.randrange(10**9),
        lambda: rng.randrange(4),
        lambda: round(1000 * rng.random(), 6),
        lambda: str(rng.random() < 0.5).lower(),
        lambda: f'"/home/user{rng.randrange(200)}/run{rng.randrange(10**6)}.out"',
        lambda: f'"site{rng.randrange(30)}"',
    ]
    return ad | {
        f"Measurement{n}": measurements[n % len(measurements)]() for n in range(ATTRIBUTES - len(ad))
    }


@pytest.fixture(scope="session")
def history(tmp_path_factory, pytestconfig):
    """A function that returns the file of so many ads in a format. They are the same ads in each."""
    folder = tmp_path_factory.mktemp("history")

    @functools.cache
    def file(jobs, format):
        path = folder / f"{jobs}-{format}"
        if format == "long":
            rng, count = (
                Random(pytestconfig.getoption("--seed")),
                scaled(jobs, pytestconfig.getoption("--scale")),
            )
            ads = campus.jobs(rng, count, max(1, count // JOBS_PER_CLUSTER))
            write_text_ads(path, (finished_job(rng, job) for job in ads))
        else:
            AdTable.read(file(jobs, "long")).write(path, format)
        return path

    return file


@pytest.mark.parametrize("format", ["long", "json"])
def test_query_on_history_against_before(benchmark, record, before, history, format):
    theirs, ours = median_runs(benchmark, (*CLASSAD, "query", history(10_000, format), *QUERY), [before, {}])
    assert ours.output and ours.output == theirs.output
    record(f"classad query, {format} history, against before", theirs.seconds, ours.seconds, floor=2)


def their_query(oracle, path, format):
    separator, parser = THEIR_READERS[format]
    constraint, parser = oracle.ExprTree(CONSTRAINT), oracle.ParserType[parser]
    ads = (oracle.parseNext(text, parser) for text in path.read_text().split(separator) if text)
    return [ad["GlobalJobId"] for ad in ads if constraint.eval(ad) is True]


def our_query(path):
    return AdTable.read(path).filter(CONSTRAINT).column("GlobalJobId").strings()


@pytest.mark.parametrize(
    ("format", "floor"), [("long", 10), ("json", 10), ("jsonl", 10), ("new", 1), ("xml", 1)]
)
def test_reading_and_filtering_against_classad2(benchmark, record, history, format, floor):
    """Each side runs its rounds in a row. Taking turns would time a virtual machine's host handing back memory."""
    their_format = format if format in THEIR_READERS else "long"
    theirs = functools.partial(their_query, classad2(), history(100_000, their_format), their_format)
    expected, peer_times = theirs(), [time_call(theirs) for _ in range(3)]
    found = benchmark.pedantic(our_query, (history(100_000, format),), rounds=7, warmup_rounds=1)
    assert found and found == expected
    note = "" if format == their_format else "classad2 reads -long"
    record(
        f"Read and filter a history, {format}", median(peer_times), benchmark.stats.stats.median, floor, note
    )


def test_a_table_of_their_ads_against_their_own_parser(benchmark, record, history):
    """Nothing in `classad2` makes a table. The peer is the least that getting the ads can have cost."""
    oracle, peer_times = classad2(), []
    texts = history(10_000, "long").read_text().strip().split("\n\n")

    def setup():
        ads = []
        peer_times.append(
            time_call(ads.extend, (oracle.parseNext(text, oracle.Parser.Old) for text in texts))
        )
        return (ads,), {}

    assert len(benchmark.pedantic(AdTable, setup=setup, rounds=3, warmup_rounds=1)) == len(texts)
    record("A table of classad2's ads, beside its parsing", median(peer_times), benchmark.stats.stats.median)
