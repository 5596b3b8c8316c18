"""Generators of the benchmark pools. `python -m benchmarks.pools KIND DIR` writes one.

Each kind is a module whose `generate(rng, scale)` returns a `GeneratedPool`. Outcomes that were recorded from
HTCondor depend on these ads, and so on the order in which random numbers are drawn.
"""

from pathlib import Path
from random import Random

from benchmarks.pools import bespoke, campus, cluster, groups, ospool, shapes
from benchmarks.pools.common import NOW
from matchmaker.bench import write_text_ads

KINDS = {
    "campus": campus,
    "ospool": ospool,
    "bespoke": bespoke,
    "groups": groups,
    "cluster": cluster,
    "shapes": shapes,
}

__all__ = ["KINDS", "NOW", "write_pool"]


def write_pool(kind, folder, scale=1.0, seed=1, **options):
    """Write a snapshot folder. The same arguments give the same bytes."""
    pool = KINDS[kind].generate(Random(seed), scale, **options)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "condor_config").write_text("UID_DOMAIN = example.org\n" + pool.config)
    # The ads are drawn as they are written, so this order is part of the seed's meaning.
    write_text_ads(folder / "slots.ads", pool.slots)
    write_text_ads(folder / "jobs.ads", pool.jobs)
    if pool.workload:
        (folder / "jobs.toml").write_text("".join(pool.workload))
    write_text_ads(folder / "priorities.ads", pool.priorities)
    return folder
