"""The ads with which this machine's slots begin."""

from __future__ import annotations

import shutil
from pathlib import Path

from matchmaker.config import Config, host_name
from matchmaker.machine import first_ads
from matchmaker.scheduler.model import Entry, dedicated_scheduler_name

_LEAST_DISK_BYTES = 1 << 30


def measure_disk(folder: Path) -> int:
    """Return the KiB that slots may share in a folder. A full disk still has some, so that jobs match and then wait."""
    usage = shutil.disk_usage(folder)
    return max(usage.free, min(usage.total or _LEAST_DISK_BYTES, _LEAST_DISK_BYTES)) >> 10


def slot_ads(config: Config, disk_kib: int) -> list[dict[str, Entry]]:
    """Return the ads of this machine's slots. They share `disk_kib`, unless the config has a `DISK`."""
    dedicated = dedicated_scheduler_name(host_name(config.for_subsystem("STARTD")))
    return first_ads(config, disk_kib, {"DedicatedScheduler": dedicated})
