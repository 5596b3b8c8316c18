"""Our negotiator and scheduler against whole real pools that seeds generate.

python -m tests.support.whole_pool --pools 100                 record in a temporary folder, and compare
python -m tests.support.whole_pool --pools 100 --folder DIR    keep the recordings, and make only those that it lacks
"""

import argparse
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from matchmaker.bench.peer import PeerError
from tests.support.whole_pool.comparison import differences
from tests.support.whole_pool.generator import generated_plan
from tests.support.whole_pool.recording import Recording, record


def check(home, seed):
    """Return how we differ from the real pool of this seed, which is recorded first if need be."""
    folder = home / str(seed)
    if not (folder / "facts.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        try:
            record(generated_plan(seed), folder)
        except PeerError as error:
            return [f"HTCondor failed: {error}"]
    return differences(Recording.read(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pools", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--workers", type=int, default=2, help="how many pools run at once")
    parser.add_argument("--lines", type=int, default=5, help="the most differences to print for one pool")
    options = parser.parse_args()
    seeds, failures = range(options.seed, options.seed + options.pools), 0
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(options.workers) as workers:
        results = workers.map(partial(check, options.folder or Path(scratch)), seeds)
        for seed, found in zip(seeds, results, strict=True):
            failures += bool(found)
            for difference in found[: options.lines]:
                print(f"seed {seed}: {difference}", flush=True)
    print(f"{len(seeds) - failures} of {len(seeds)} pools agree")
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
