"""Who gains and who loses between two cycles on the same pool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matchmaker.negotiator.results import Match, RefusedMatch, Result


class SubmitterChange(NamedTuple):
    """How many jobs one submitter starts, and how many slots it loses, in each of two cycles."""

    jobs_before: int
    jobs_after: int
    evicted_before: int
    evicted_after: int


@dataclass(frozen=True)
class Difference:
    """How a second cycle differs from a first. It is false if both start the same jobs and evict the same."""

    gained: list[Match]  # jobs that start only in the second
    lost: list[Match]  # jobs that start only in the first
    evicted: list[Match]  # evictions that happen only in the second, one for each job that is evicted
    spared: list[Match]  # evictions that happen only in the first
    submitters: dict[str, SubmitterChange]  # those whose counts differ
    refused: list[RefusedMatch] = field(default_factory=list)  # claims that startds refuse only in the second

    def __bool__(self) -> bool:
        return bool(self.gained or self.lost or self.evicted or self.spared)

    def as_dict(self) -> dict[str, Any]:
        """Return the difference in types that JSON can hold."""
        return {
            "gained": [match.as_dict() for match in self.gained],
            "lost": [match.as_dict() for match in self.lost],
            "evicted": [match.as_dict() for match in self.evicted],
            "spared": [match.as_dict() for match in self.spared],
            "refused": [refusal.as_dict() for refusal in self.refused],
            "submitters": {name: change._asdict() for name, change in self.submitters.items()},
        }


def compare_cycles(before: Result, after: Result) -> Difference:
    """Return how `after` differs from `before`. A job that only gets another slot is no difference."""
    started_before, started_after = _started_jobs(before), _started_jobs(after)
    evicted_before, evicted_after = _evictions(before), _evictions(after)
    counters = [  # one for each field of `SubmitterChange`
        Counter(match.submitter for match in started_before.values()),
        Counter(match.submitter for match in started_after.values()),
        Counter(str(match.preempted) for match in evicted_before.values()),
        Counter(str(match.preempted) for match in evicted_after.values()),
    ]
    submitters = {}
    for name in sorted(set().union(*counters)):
        change = SubmitterChange(*(counter[name] for counter in counters))
        if change.jobs_before != change.jobs_after or change.evicted_before != change.evicted_after:
            submitters[name] = change
    refused_before = {(match.schedd, match.job) for match, _ in before.refused_matches}
    return Difference(
        gained=_only_in(started_after, started_before),
        lost=_only_in(started_before, started_after),
        evicted=_only_in(evicted_after, evicted_before),
        spared=_only_in(evicted_before, evicted_after),
        submitters=submitters,
        refused=[
            each
            for each in after.refused_matches
            if (each.match.schedd, each.match.job) not in refused_before
        ],
    )


def _started_jobs(result: Result) -> dict[Hashable, Match]:
    return {(match.schedd, match.job): match for match in result.starts}


def _evictions(result: Result) -> dict[Hashable, Match]:
    return {match.dslots or match.slot: match for match in result.evictions}


def _only_in(ours: dict[Hashable, Match], theirs: dict[Hashable, Match]) -> list[Match]:
    return [match for key, match in ours.items() if key not in theirs]
