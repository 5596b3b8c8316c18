"""Growing a few real ads into a large pool, in which the copies differ as the real ones do."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from matchmaker.bench.text_ads import TextAd, lookup, number, read_ads, replaced, string, write_ads

# These decide what fits where, or tie ads together, so copies keep them.
KEPT = re.compile(r"Cpus|Memory|Disk|GLIDEIN_To\w+|MyCurrentTime|LastHeardFrom|SlotID|DSlotId", re.IGNORECASE)
MANY_VALUES = 40
DECIMAL = re.compile(r"\d+\.\d+")


class SlotCopier:
    """Copies slots to other machines, and nudges the numbers that vary from slot to slot in the sample."""

    def __init__(self, sample: Sequence[TextAd], random: Random) -> None:
        names = {name for ad in sample for name in ad if not KEPT.fullmatch(name)}
        self.varied = {name for name in names if len({ad.get(name) for ad in sample}) > MANY_VALUES}
        self.random = random

    def copy(self, slot: TextAd, host: str) -> TextAd:
        machine = string(slot, "Machine")
        ad = {name: text.replace(machine, host) for name, text in slot.items()} if machine else dict(slot)
        for name in sorted(self.varied & slot.keys()):
            if slot[name].isdigit():
                value = int(slot[name])
                ad[name] = str(value + self.random.randrange(1 + min(value // 10, 5000)))
            elif DECIMAL.fullmatch(slot[name]):
                ad[name] = str(float(slot[name]) * self.random.uniform(0.9, 1.1))
        if host not in (name := string(ad, "Name")):
            return replaced(ad, Name=f'"{name}@{host}"')
        return ad


def grow(folder: Path, scale: float, seed: int = 1) -> None:
    """Rewrite a snapshot folder with `scale` times its slots and jobs. The submitters stay the same."""
    slots, jobs = list(read_ads(folder / "slots.ads")), list(read_ads(folder / "jobs.ads"))
    random = Random(seed)
    copier = SlotCopier(slots, random)
    clusters = max((int(number(job, "ClusterId")) for job in jobs), default=0)
    write_ads(
        folder / "slots.ads",
        (
            copier.copy(slot, f"copy{copy}-{string(slot, 'Machine')}") if copy else slot
            for copy, slot in _repeated(slots, scale, random)
        ),
    )
    write_ads(
        folder / "jobs.ads",
        (_resubmitted(job, copy, clusters) if copy else job for copy, job in _repeated(jobs, scale, random)),
    )


def _repeated(ads: list[TextAd], scale: float, random: Random) -> Iterator[tuple[int, TextAd]]:
    """Whole copies of the list and then an even sample of it, each ad with the number of its copy."""
    for copy in range(math.ceil(scale)):
        count = math.ceil(len(ads) * min(1, scale - copy))
        yield from ((copy, ads[row]) for row in sorted(random.sample(range(len(ads)), count)))


def _resubmitted(job: TextAd, copy: int, clusters: int) -> TextAd:
    """The job in a new cluster that asks for a little more disk, so that autoclusters grow with the pool."""
    changes: dict[str, object] = {"ClusterId": int(number(job, "ClusterId")) + copy * clusters}
    if disk := lookup(job, "RequestDisk"):
        changes["RequestDisk"] = int(disk) + copy if disk.isdigit() else f"({disk}) + {copy}"
    return replaced(job, **changes)
