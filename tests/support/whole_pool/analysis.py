"""What `why` says of a real pool's idle jobs, beside `condor_q -better-analyze`.

python -m tests.support.whole_pool.analysis FIRST_SEED POOLS      print a line for each cluster
"""

import json
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from matchmaker import why
from tests.support.whole_pool.generator import generated_plan
from tests.support.whole_pool.plan import Submission
from tests.support.whole_pool.pool import WholePool
from tests.support.whole_pool.recording import set_the_scene

# The generator's own jobs are small. These fit only an empty machine, or only some pools.
_LARGE_JOBS = ("request_cpus = 4", "request_cpus = 8", "request_memory = 7000", "request_gpus = 3")
_MATCHING = re.compile(r"(\d+) (?:match and are|match but|are able to run|are available to run)")


class Answers(NamedTuple):
    """Whether a job could ever run, by each account."""

    job: str
    verdict: str
    by_why: bool
    by_analysis: bool  # of the pool as it is
    by_analysis_if_empty: bool
    by_trial: bool | None  # it starts alone on the empty pool; tried only where `by_why` and the last differ


def answers(seed, folder):
    """Return the answers for the first job of each idle cluster in a generated pool."""
    plan = generated_plan(seed)
    large = [Submission(f"My.Tier = 1\n{request}\nqueue") for request in _LARGE_JOBS]
    plan = replace(plan, jobs=[*plan.jobs, *large])
    with WholePool(plan.startds, plan.config) as pool:
        set_the_scene(pool, plan)
        snapshot = pool.capture(folder)
        idle = pool.run(
            "condor_q", "-allusers", "-constraint", "JobStatus == 1 && ProcId == 0", "-af", "ClusterId"
        )
        jobs = [f"{cluster}.0" for cluster in idle.split()]
        as_it_is = {job: _matches(pool, job) for job in jobs}
        _empty(pool, jobs)
        if_empty = {job: _matches(pool, job) for job in jobs}
        pool.run("condor_hold", "-constraint", "JobStatus == 1")
        found = []
        for job in jobs:
            said = why(snapshot, job)
            could_run = said.cause != "never"
            trial = None if could_run == if_empty[job] else _starts(pool, job)
            found.append(Answers(job, said.verdict, could_run, as_it_is[job], if_empty[job], trial))
        return found


def _matches(pool, job):
    summary = pool.run("condor_q", "-better-analyze", job).rpartition("Run analysis summary")[2]
    counts = _MATCHING.findall(summary)
    assert counts, summary
    return any(map(int, counts))


def _empty(pool, kept):
    clusters = ", ".join(job.partition(".")[0] for job in kept)
    pool.submit()  # so that condor_rm has something to remove
    pool.run("condor_hold", "-constraint", "JobStatus == 1")  # or they would take over the claims
    pool.run("condor_rm", "-constraint", f"ProcId != 0 || !member(ClusterId, {{{clusters}}})")
    for machine in {slot["Machine"] for slot in pool.slots().values() if "Draining" in slot}:
        pool.run("condor_drain", "-cancel", json.loads(machine))
    _wait_until_empty(pool)
    pool.run("condor_release", *kept)


def _starts(pool, job):
    pool.run("condor_release", job)
    pool.cycle()
    started = job in pool.running()
    pool.run("condor_rm", job)
    _wait_until_empty(pool)
    return started


def _wait_until_empty(pool):
    pool.wait_for(
        "an empty pool", lambda: all(slot["State"] == '"Unclaimed"' for slot in pool.slots().values())
    )
    pool.settle()


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as scratch:
            for each in answers(seed, Path(scratch, "now")):
                print(seed, *each[2:], each.verdict, flush=True)
