"""Sentences on how an idle job stands: its submitter's share, its group's quota, and its concurrency limits."""

from __future__ import annotations

import math
from collections.abc import Iterator

from matchmaker.negotiator import CycleTrace, JobTrace


def describe_standing(trace: CycleTrace, job: JobTrace) -> Iterator[str]:
    yield _share(trace, job)
    if trace.policy.has_groups:
        yield _quota(trace, job.submitter.group)
    for limit in job.concurrency_limits:
        yield (
            f"It needs {limit.needed:g} of the concurrency limit {limit.name}, "
            f"of which {limit.in_use:,g} of {limit.maximum:,.0f} are taken."
        )


def _share(trace: CycleTrace, job: JobTrace) -> str:
    submitter, turns, pool_size = job.submitter, job.submitter.turns, trace.slots.pool_size
    words = (
        f"{submitter.name} has priority {submitter.priority:,.0f} (lower is better) and holds "
        f"{submitter.usage_before:,g} of the pool's weight of {pool_size:,g}."
    )
    if turns and turns[0].limit < math.inf:
        words += (
            f" Its share left it {min(turns[0].limit, pool_size):,.4g} more in its first turn,"
            f" and it took {sum(turn.used for turn in turns):,g} in this cycle."
        )
    return words


def _quota(trace: CycleTrace, key: str) -> str:
    policy, group = trace.policy.groups[key], trace.groups[key]
    accepts = "accepts" if policy.accepts_surplus else "does not accept"
    return (
        f"Its group {policy.name} holds {group.usage_before:,g} of a quota of {group.quota:,.4g}, "
        f"and {accepts} surplus."
    )
