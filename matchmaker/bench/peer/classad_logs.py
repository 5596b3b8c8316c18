"""The files in which a schedd keeps its queue and a negotiator its priorities."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from matchmaker.bench.text_ads import TextAd, lookup, number, string

NEW_AD, SET_ATTRIBUTE = 101, 103


def _record(key: str, types: str, ad: Mapping[str, object]) -> Iterator[str]:
    yield f"{NEW_AD} {key} {types}\n"
    yield from (f"{SET_ATTRIBUTE} {key} {name} {value}\n" for name, value in ad.items())


def job_queue(jobs: Iterable[TextAd]) -> str:
    clusters: dict[int, list[TextAd]] = defaultdict(list)
    for job in jobs:
        clusters[int(number(job, "ClusterId"))].append(job)
    lines = list(_record("0.0", "Job Machine", {"NextClusterNum": max(clusters, default=0) + 1}))
    for cluster, procs in clusters.items():
        common = {
            name: value
            for name, value in procs[0].items()
            if name.lower() not in ("procid", "jobstatus") and all(job.get(name) == value for job in procs)
        }
        lines += _record(f"0{cluster}.-1", "Job Machine", common)
        for job in procs:
            own = {name: value for name, value in job.items() if name not in common}
            lines += _record(f"{cluster}.{lookup(job, 'ProcId')}", "Job Machine", own)
    return "".join(lines)


def accountant_log(priorities: Iterable[TextAd]) -> str:
    lines = list(_record("Accountant.", "* *", {"LastUpdateTime": int(time.time())}))
    for ad in priorities:
        factor = number(ad, "PriorityFactor", 1000.0)
        stored = {"Priority": number(ad, "Priority") / factor, "PriorityFactor": factor}
        bounds = {name: int(number(ad, name)) for name in ("Floor", "Ceiling") if lookup(ad, name)}
        lines += _record(f"Customer.{string(ad, 'Name')}", "* *", stored | bounds)
    return "".join(lines)
