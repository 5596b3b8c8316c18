"""Writing the ClassAd logs from which a schedd loads its queue, and a negotiator its priorities."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from matchmaker.bench.text_ads import TextAd, attr_number, attr_string, attr_text

_NEW_AD, _SET_ATTRIBUTE = 101, 103  # operation codes


def _ad_entries(key: str, types: str, ad: Mapping[str, object]) -> Iterator[str]:
    """Yield the log entries that create an ad. `types` is its MyType and TargetType."""
    yield f"{_NEW_AD} {key} {types}\n"
    yield from (f"{_SET_ATTRIBUTE} {key} {name} {value}\n" for name, value in ad.items())


def job_queue_log(jobs: Iterable[TextAd]) -> str:
    """Return a `job_queue.log`. What all the jobs of a cluster share goes in the cluster's ad."""
    clusters: dict[int, list[TextAd]] = defaultdict(list)
    for job in jobs:
        clusters[int(attr_number(job, "ClusterId"))].append(job)
    lines = list(_ad_entries("0.0", "Job Machine", {"NextClusterNum": max(clusters, default=0) + 1}))
    for cluster, procs in clusters.items():
        common = {
            name: value
            for name, value in procs[0].items()
            if name.lower() not in ("procid", "jobstatus") and all(job.get(name) == value for job in procs)
        }
        lines += _ad_entries(f"0{cluster}.-1", "Job Machine", common)
        for job in procs:
            own = {name: value for name, value in job.items() if name not in common}
            lines += _ad_entries(f"{cluster}.{attr_text(job, 'ProcId')}", "Job Machine", own)
    return "".join(lines)


def accountant_log(priorities: Iterable[TextAd]) -> str:
    """Return an `Accountantnew.log`. It holds real priorities, where the ads have effective ones."""
    lines = list(_ad_entries("Accountant.", "* *", {"LastUpdateTime": int(time.time())}))
    for ad in priorities:
        factor = attr_number(ad, "PriorityFactor", 1000.0)
        stored = {"Priority": attr_number(ad, "Priority") / factor, "PriorityFactor": factor}
        bounds = {name: int(attr_number(ad, name)) for name in ("Floor", "Ceiling") if attr_text(ad, name)}
        lines += _ad_entries(f"Customer.{attr_string(ad, 'Name')}", "* *", stored | bounds)
    return "".join(lines)
