"""The benchmark pools. `python -m benchmarks.pools --help` writes one."""

from pathlib import Path
from random import Random

from benchmarks.pools import bespoke, campus, groups, ospool
from benchmarks.pools.common import NOW
from matchmaker.bench.text_ads import write_ads

KINDS = {"campus": campus, "ospool": ospool, "bespoke": bespoke, "groups": groups}

__all__ = ["KINDS", "NOW", "write_pool"]


def write_pool(kind, folder, scale=1.0, seed=1, **options):
    """Write a snapshot folder. The same arguments give the same bytes."""
    pool = KINDS[kind].make(Random(seed), scale, **options)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "condor_config").write_text("UID_DOMAIN = example.org\n" + pool.config)
    # The ads are drawn as they are written, so this order is part of the seed's meaning.
    write_ads(folder / "slots.ads", pool.slots)
    write_ads(folder / "jobs.ads", pool.jobs)
    write_ads(folder / "priorities.ads", pool.priorities)
    return folder
