"""Who gains and who loses between two cycles on the same pool."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from matchmaker.negotiator.results import Match, Result


class Counts(NamedTuple):
    jobs_before: int
    jobs_after: int
    evicted_before: int
    evicted_after: int


@dataclass(frozen=True)
class Difference:
    """`gained` and `evicted` are matches of the second cycle; `lost` and `spared` are of the first."""

    gained: list[Match]
    lost: list[Match]
    evicted: list[Match]
    spared: list[Match]
    submitters: dict[str, Counts]

    def __bool__(self) -> bool:
        return bool(self.gained or self.lost or self.evicted or self.spared)

    def as_dict(self) -> dict[str, Any]:
        lists = {
            name: [m.as_dict() for m in getattr(self, name)]
            for name in ("gained", "lost", "evicted", "spared")
        }
        return lists | {"submitters": {name: counts._asdict() for name, counts in self.submitters.items()}}


def compare_cycles(before: Result, after: Result) -> Difference:
    started = [
        {(m.schedd, m.job): m for m in (*r.matches, *r.leftover_matches) if m.job} for r in (before, after)
    ]
    evictions = [{(m.slot, m.dslots): m for m in r.matches if m.preemption} for r in (before, after)]
    tallies = [Counter(m.submitter for m in matches.values()) for matches in started]
    tallies += [Counter(str(m.preempted) for m in matches.values()) for matches in evictions]
    counts = {name: Counts(*(tally[name] for tally in tallies)) for name in sorted(set().union(*tallies))}

    def only_in(ours: dict[Any, Match], theirs: dict[Any, Match]) -> list[Match]:
        return [match for key, match in ours.items() if key not in theirs]

    return Difference(
        only_in(*reversed(started)),
        only_in(*started),
        only_in(*reversed(evictions)),
        only_in(*evictions),
        {
            name: c
            for name, c in counts.items()
            if (c.jobs_before, c.evicted_before) != (c.jobs_after, c.evicted_after)
        },
    )
