"""Our negotiator against the live daemons of HTCondor 23.9, on generated pools.

python -m tests.support.live --pools 500
python -m tests.support.live --keep SEED 'what it shows' >> tests/matchmaker/negotiator/cases/live.txt
"""

import argparse
import itertools
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import matchmaker
from matchmaker.bench.peer import PeerError, first_difference, real_cycle
from matchmaker.negotiator import trace_cycle
from tests.support.cases import Case
from tests.support.htcondor import htcondor_bin
from tests.support.random_pools import RandomPool


def second_cycle(programs, folder):
    """Return what HTCondor decides in a pool that is running, as opposed to one that has just started."""
    snapshot = matchmaker.Snapshot.read(folder, htcondor="23.9")
    return real_cycle(programs, Path(folder), snapshot.config, snapshot.now, first_cycle=False).outcome


def is_tie_free(seed):
    """Return False for a pool in which some turn's whole limit is what rounding left of the pie.

    Whether anything is left depends on the order in which HTCondor adds up the shares, which is that of its
    collector's hash table.
    """
    with tempfile.TemporaryDirectory() as folder:
        snapshot = matchmaker.Snapshot.read(RandomPool(seed).write(folder), htcondor="23.9")
    turns = trace_cycle(snapshot, engine="compiled").turns
    return not any((turn.matches or turn.rejections) and 0 < turn.limit < 1e-9 for turn in turns)


def disagreement(programs, seed):
    """Return the first difference between our cycle and HTCondor's on a random pool, or None."""
    with tempfile.TemporaryDirectory() as folder:
        snapshot = matchmaker.Snapshot.read(RandomPool(seed).write(folder), htcondor="23.9")
        try:
            real = second_cycle(programs, folder)
        except PeerError as error:
            return f"HTCondor failed: {error}"
    return first_difference(matchmaker.negotiate(snapshot, engine="compiled").outcome(), real)


def record_case(programs, seed, subject):
    """Return a random pool as a `Case`, with what HTCondor decides in it."""
    pool = RandomPool(seed)
    pool.config = f"# {subject}\n{pool.config}"
    for job in pool.jobs:  # only the schedd's name counts, and without the rest like jobs fit on one line
        job["GlobalJobId"] = job["GlobalJobId"].partition("#")[0] + '#0.0#1"'
    with tempfile.TemporaryDirectory() as folder:
        outcome = second_cycle(programs, pool.write(folder))
        return Case.of_folder(f"live-{seed}", Path(folder), {"23.9": outcome})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pools", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--keep", nargs=2, metavar=("SEED", "SUBJECT"), help="print one pool as a case")
    options, failures = parser.parse_args(), 0
    if options.keep:
        print(record_case(htcondor_bin(), int(options.keep[0]), options.keep[1]).text(), end="")
        return
    seeds = list(itertools.islice(filter(is_tie_free, itertools.count(options.seed)), options.pools))
    with ProcessPoolExecutor(options.workers) as workers:
        for seed, found in zip(seeds, workers.map(partial(disagreement, htcondor_bin()), seeds), strict=True):
            if found:
                failures += 1
                print(f"seed {seed}: {found}", flush=True)
    ties = sorted(set(range(options.seed, seeds[-1])) - set(seeds))
    print(f"{len(seeds) - failures} of {len(seeds)} pools agree; seeds that rest on a tie: {ties or 'none'}")
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
