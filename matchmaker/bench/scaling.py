"""Scaling a pool up by copying its ads, so that the copies differ from each other as the real ones do."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from matchmaker.bench.text_ads import (
    TextAd,
    attr_number,
    attr_string,
    attr_text,
    read_text_ads,
    with_attrs,
    write_text_ads,
)

# These attributes decide what fits where, or tie ads together, so copies keep their values.
_NEVER_VARIED = re.compile(
    r"Cpus|Memory|Disk|GLIDEIN_To\w+|MyCurrentTime|LastHeardFrom|SlotID|DSlotId", re.IGNORECASE
)
# An attribute with more distinct values than this is taken for a measurement, and not a category.
_MAX_CATEGORIES = 40
_DECIMAL = re.compile(r"\d+\.\d+")


class SlotCopier:
    """Copies slots to other machines, and perturbs the numbers that vary from slot to slot in the sample."""

    def __init__(self, sample: Sequence[TextAd], random: Random) -> None:
        names = {name for ad in sample for name in ad if not _NEVER_VARIED.fullmatch(name)}
        self._varied = {name for name in names if len({ad.get(name) for ad in sample}) > _MAX_CATEGORIES}
        self._random = random

    def copy(self, slot: TextAd, host: str) -> TextAd:
        """Return the slot as it might be on `host`, with each varied number changed by up to a tenth."""
        machine = attr_string(slot, "Machine")
        ad = {name: text.replace(machine, host) for name, text in slot.items()} if machine else dict(slot)
        for name in sorted(self._varied & slot.keys()):
            if slot[name].isdigit():
                value = int(slot[name])
                ad[name] = str(value + self._random.randrange(1 + min(value // 10, 5000)))
            elif _DECIMAL.fullmatch(slot[name]):
                ad[name] = str(float(slot[name]) * self._random.uniform(0.9, 1.1))
        slot_name = attr_string(ad, "Name")
        return ad if host in slot_name else with_attrs(ad, Name=f'"{slot_name}@{host}"')


def scale_pool(folder: Path, scale: float, seed: int = 1) -> None:
    """Rewrite a snapshot folder with `scale` times its slots and jobs. The submitters stay the same."""
    slots, jobs = list(read_text_ads(folder / "slots.ads")), list(read_text_ads(folder / "jobs.ads"))
    random = Random(seed)
    write_text_ads(folder / "slots.ads", _scaled_slots(slots, scale, random))
    write_text_ads(folder / "jobs.ads", _scaled_jobs(jobs, scale, random))


def _scaled_slots(slots: list[TextAd], scale: float, random: Random) -> Iterator[TextAd]:
    copier = SlotCopier(slots, random)
    for copy, slot in _repeat(slots, scale, random):
        yield copier.copy(slot, f"copy{copy}-{attr_string(slot, 'Machine')}") if copy else slot


def _scaled_jobs(jobs: list[TextAd], scale: float, random: Random) -> Iterator[TextAd]:
    last_cluster = max((int(attr_number(job, "ClusterId")) for job in jobs), default=0)
    for copy, job in _repeat(jobs, scale, random):
        yield _copy_job(job, copy, last_cluster) if copy else job


def _repeat(ads: list[TextAd], scale: float, random: Random) -> Iterator[tuple[int, TextAd]]:
    """Yield the ads `scale` times, each with the number of its copy, from 0. A fraction is a random sample."""
    for copy in range(math.ceil(scale)):
        count = math.ceil(len(ads) * min(1, scale - copy))
        yield from ((copy, ads[row]) for row in sorted(random.sample(range(len(ads)), count)))


def _copy_job(job: TextAd, copy: int, last_cluster: int) -> TextAd:
    """Return the job in a new cluster that asks for a little more disk, so that autoclusters grow in number too."""
    changes: dict[str, object] = {"ClusterId": int(attr_number(job, "ClusterId")) + copy * last_cluster}
    if disk := attr_text(job, "RequestDisk"):
        changes["RequestDisk"] = int(disk) + copy if disk.isdigit() else f"({disk}) + {copy}"
    return with_attrs(job, **changes)
