"""The language, beside HTCondor's own library and `condor_status`, on real slot ads.

The library's rounds alternate with ours, so that a machine whose speed drifts favours neither.
"""

import gc
import itertools
import sys
from random import Random
from statistics import median
from typing import NamedTuple

import pytest

import classad
from benchmarks.measure import CLASSAD, median_run, run_command, time_call
from benchmarks.pools import NOW
from matchmaker.bench.peer import freeze_clock
from tests.support.htcondor import htcondor_bin
from tests.support.oracle import classad2

STOPPED_CLOCK = classad.Environment(now=NOW)
CONSTRAINT = 'Memory >= 4096 && State == "Unclaimed" && OSGVO_OS_STRING == "RHEL 9"'
CLASSAD2_QUERY_SCRIPT = """
import sys, classad2, htcondor2
constraint = classad2.ExprTree(sys.argv[2])
with open(sys.argv[1]) as file:
    for text in file.read().split("\\n\\n"):  # far quicker than its own ways of reading a file
        ad = classad2.parseNext(text, classad2.ParserType.Old)
        if ad and constraint.eval(ad) is True:
            print(ad["Name"])
"""


class SampledAd(NamedTuple):
    """One row of a table, as our ad and as HTCondor's."""

    row: int
    ours: classad.ClassAd
    theirs: object


def read_tables(folder):
    """Return a table with one job of each cluster, and one with all the slots."""
    jobs = classad.AdTable.read(folder / "jobs.ads")
    _, first_of_each_cluster = jobs.group_by(["ClusterId"])
    return jobs.take(first_of_each_cluster), classad.AdTable.read(folder / "slots.ads")


@pytest.fixture(scope="module")
def pairs(pool):
    """Every pair of 60 random jobs and 60 random slots. HTCondor's clock can be stopped only in the ads' text."""
    oracle, rng = classad2(), Random(1)

    def sample(table):
        rows = rng.sample(range(len(table)), min(60, len(table)))
        return [
            SampledAd(row, table[row], oracle.parseOne(freeze_clock(table[row].printOld(), NOW)))
            for row in rows
        ]

    jobs, slots = read_tables(pool("ospool"))
    return list(itertools.product(sample(jobs), sample(slots)))


def their_matches(pairs):
    return [job.theirs.symmetricMatch(slot.theirs) for job, slot in pairs]


def our_matches(pairs):
    return [job.ours.symmetricMatch(slot.ours, environment=STOPPED_CLOCK) for job, slot in pairs]


def test_match(benchmark, record, pool, pairs):
    """We match every job against every slot. The peer's time is extrapolated from the sampled pairs."""
    classad.match(*read_tables(pool("campus", 0.02)), engine="compiled")  # loads the machine code
    peer_times = []

    def setup():
        peer_times.append(time_call(their_matches, pairs))
        tables = read_tables(pool("ospool"))
        gc.collect()  # the last round's tables are no part of this one's work
        return tables, {"environment": STOPPED_CLOCK}

    matches = benchmark.pedantic(classad.match, setup=setup, rounds=9)
    assert [matches[job.row, slot.row] for job, slot in pairs] == their_matches(pairs)
    theirs = median(peer_times) / len(pairs) * matches.size
    jobs, slots = matches.shape
    note = f"{jobs:,} jobs by {slots:,} slots; peer sampled on {len(pairs):,} pairs"
    record("classad.match", theirs, benchmark.stats.stats.median, floor=1000, note=note)


def test_one_pair(benchmark, record, pairs):
    assert our_matches(pairs) == their_matches(pairs)
    peer_times = []

    def setup():
        peer_times.append(time_call(their_matches, pairs))
        return (pairs,), {}

    benchmark.pedantic(our_matches, setup=setup, rounds=9)
    theirs, ours = (
        1e6 * seconds / len(pairs) for seconds in (median(peer_times), benchmark.stats.stats.median)
    )
    record("One job against one slot", theirs, ours, floor=1, unit="us")


def test_query(benchmark, record, pool):
    """The peer is the faster of `condor_status` and a script on `classad2`."""
    classad2()  # skips the benchmark if it is not installed
    slots, flags = pool("ospool") / "slots.ads", ("-constraint", CONSTRAINT, "-af", "Name")
    peers = {
        "condor_status": run_command(
            htcondor_bin() / "condor_status", "-ads", slots, *flags, CONDOR_CONFIG="/dev/null"
        ),
        "classad2": run_command(sys.executable, "-c", CLASSAD2_QUERY_SCRIPT, slots, CONSTRAINT),
    }
    ours = median_run(benchmark, *CLASSAD, "query", slots, *flags)
    assert ours.output and ours.output == peers["condor_status"].output
    assert sorted(ours.output.split()) == sorted(peers["classad2"].output.split())
    fastest = min(peers, key=lambda name: peers[name].seconds)
    record(
        "classad query, whole command", peers[fastest].seconds, ours.seconds, floor=3, note=f"peer: {fastest}"
    )
