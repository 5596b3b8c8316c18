"""`why` on a whole queue, beside `negotiate` on the same files."""

import json
import statistics

import pytest

from benchmarks.measure import MATCHMAKER, run_command


@pytest.mark.parametrize("kind", ["cluster", "ospool"])
def test_the_whole_queue(benchmark, record, pool, kind):
    rounds = []

    def run_both():
        rounds.append(
            [run_command(*MATCHMAKER, each, pool(kind), "--format", "json") for each in ("negotiate", "why")]
        )

    benchmark.pedantic(run_both, rounds=3, warmup_rounds=1)
    cycle, answer = (json.loads(run.output) for run in rounds[-1])
    counts = {each["cause"]: each["jobs"] for each in answer["causes"]}
    assert (counts["starts"], sum(counts.values())) == (
        sum(cycle["started"].values()),
        cycle["stats"]["idle_jobs"],
    )
    seconds = (statistics.median(run.seconds for run in runs) for runs in zip(*rounds[1:], strict=True))
    record(f"why for the queue, {kind}, against negotiate", *seconds, floor=1 / 3)
