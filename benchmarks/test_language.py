"""The language, beside HTCondor's own library and `condor_status`, on real slot ads.

The library's rounds alternate with ours, so that a machine whose speed drifts favours neither.
"""

import gc
import itertools
import sys
from random import Random
from statistics import median

import pytest

import classad
from benchmarks.pools import NOW
from benchmarks.ratios import run, seconds_of
from matchmaker.bench.peer.sanitize import freeze
from tests.support.htcondor import htcondor_bin
from tests.support.oracle import classad2

CLOCK = classad.Environment(now=NOW)
CONSTRAINT = 'Memory >= 4096 && State == "Unclaimed" && OSGVO_OS_STRING == "RHEL 9"'
WITH_CLASSAD2 = """
import sys, classad2, htcondor2
constraint = classad2.ExprTree(sys.argv[2])
with open(sys.argv[1]) as file:
    for text in file.read().split("\\n\\n"):  # far quicker than its own ways of reading a file
        ad = classad2.parseNext(text, classad2.ParserType.Old)
        if ad and constraint.eval(ad) is True:
            print(ad["Name"])
"""


def tables(folder):
    """One job of each cluster, and all the slots."""
    jobs = classad.AdTable.read(folder / "jobs.ads")
    return jobs.take(jobs.classes(["ClusterId"])[1]), classad.AdTable.read(folder / "slots.ads")


@pytest.fixture(scope="module")
def sample(pool):
    """Some rows of each table, as our ads and as HTCondor's. Its clock can be stopped only in the text."""
    oracle, rng = classad2(), Random(1)

    def some(table):
        rows = rng.sample(range(len(table)), min(60, len(table)))
        return [(row, table[row], oracle.parseOne(freeze(table[row].printOld(), NOW))) for row in rows]

    return list(itertools.product(*map(some, tables(pool("ospool")))))


def their_matches(sample):
    return [job.symmetricMatch(slot) for (_, _, job), (_, _, slot) in sample]


def test_match(benchmark, record, pool, sample):
    classad.match(*tables(pool("campus", 0.02)), engine="compiled")  # loads the machine code

    peer = []

    def setup():
        peer.append(seconds_of(their_matches, sample))
        ads = tables(pool("ospool"))
        gc.collect()  # the last round's tables are no part of this one's work
        return ads, {"environment": CLOCK}

    matches = benchmark.pedantic(classad.match, setup=setup, rounds=9)
    assert [matches[job, slot] for (job, _, _), (slot, _, _) in sample] == their_matches(sample)
    theirs = median(peer) / len(sample) * matches.size
    note = f"{matches.shape[0]:,} jobs by {matches.shape[1]:,} slots; peer sampled on {len(sample):,} pairs"
    record("classad.match", theirs, benchmark.stats.stats.median, 1000, note)


def test_one_pair(benchmark, record, sample):
    def our_matches():
        return [job.symmetricMatch(slot, environment=CLOCK) for (_, job, _), (_, slot, _) in sample]

    assert our_matches() == their_matches(sample)
    peer, per_pair = [], 1e6 / len(sample)
    benchmark.pedantic(our_matches, setup=lambda: peer.append(seconds_of(their_matches, sample)), rounds=9)
    theirs = median(peer)
    record(
        "One job against one slot", theirs * per_pair, benchmark.stats.stats.median * per_pair, 1, unit="us"
    )


def test_query(benchmark, record, pool):
    classad2()
    slots, flags, runs = pool("ospool") / "slots.ads", ("-constraint", CONSTRAINT, "-af", "Name"), []
    peers = {
        "condor_status": run(
            htcondor_bin() / "condor_status", "-ads", slots, *flags, CONDOR_CONFIG="/dev/null"
        ),
        "classad2": run(sys.executable, "-c", WITH_CLASSAD2, slots, CONSTRAINT),
    }
    benchmark.pedantic(
        lambda: runs.append(run(sys.executable, "-m", "classad", "query", slots, *flags)),
        rounds=3,
        warmup_rounds=1,
    )
    ours = sorted(runs[1:], key=lambda finished: finished.seconds)[1]
    assert ours.output and ours.output == peers["condor_status"].output
    assert sorted(ours.output.split()) == sorted(peers["classad2"].output.split())
    name = min(peers, key=lambda peer: peers[peer].seconds)
    record("classad query, whole command", peers[name].seconds, ours.seconds, 3, f"peer: {name}")
