"""Our negotiator against the live daemons of HTCondor 23.9, on generated pools.

python -m tests.support.live --pools 500
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import matchmaker
from matchmaker.bench.peer import PeerError, first_difference, real_cycle
from tests.support.htcondor import htcondor_bin
from tests.support.random_pools import RandomPool


def disagreement(programs, seed):
    """None if the two decide the same. HTCondor's is a second cycle, as in a pool that is running."""
    with tempfile.TemporaryDirectory() as folder:
        snapshot = matchmaker.Snapshot.read(RandomPool(seed).write(folder), htcondor="23.9")
        try:
            real = real_cycle(programs, Path(folder), snapshot.config, snapshot.now, first_cycle=False)
        except PeerError as error:
            return f"HTCondor failed: {error}"
    return first_difference(matchmaker.negotiate(snapshot, engine="compiled").outcome(), real.outcome)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=4)
    options, failures = parser.parse_args(), 0
    seeds = range(options.seed, options.seed + options.pools)
    with ProcessPoolExecutor(options.workers) as workers:
        for seed, found in zip(seeds, workers.map(partial(disagreement, htcondor_bin()), seeds), strict=True):
            if found:
                failures += 1
                print(f"seed {seed}: {found}", flush=True)
    print(f"{len(seeds) - failures} of {len(seeds)} pools agree")
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
