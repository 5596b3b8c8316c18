"""Looking closer at the largest parts of a queue: what stops them, and which changes would free the most jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad._support import counted
from classad.columnar import Indices
from matchmaker.explain.causes import Diagnosis, Obstacle
from matchmaker.explain.mismatches import Mismatch, suggest_edits
from matchmaker.explain.queue.summary import Change
from matchmaker.explain.waiting import Remedy, pslot_preemption, remedies_for
from matchmaker.explain.wording import listed
from matchmaker.negotiator import Result

_MAX_CLUSTERS_EXPLAINED: Final = 8
_MAX_CLUSTERS_EDITED: Final = 2
_MAX_REMEDIES_TRIED: Final = 3  # each costs a cycle


class HopelessClusters(NamedTuple):
    """What is known of the clusters that no machine takes."""

    because: dict[int, str]  # by the row of a job that stands for the most of its cluster
    edits: list[Change]
    is_for_good: bool  # all have been looked into, and no refusal rests on what changes


def look_into(diagnosis: Diagnosis, clusters: Mapping[str, list[int]]) -> HopelessClusters:
    """Explain the first few of some clusters, each given as the rows of its jobs that no machine takes."""
    because, edits, is_for_good = {}, [], len(clusters) <= _MAX_CLUSTERS_EXPLAINED
    for place, (cluster, rows) in enumerate(list(clusters.items())[:_MAX_CLUSTERS_EXPLAINED]):
        row, alike = max(_kinds(rows, diagnosis.machines.survey.request_of), key=lambda kind: kind[1])
        mismatch = Mismatch(diagnosis, row)
        because[row] = mismatch.reason()
        if changing := mismatch.changing_inputs():
            because[row] += f"; that rests on {listed(changing)}, so it may not last"
        if others := len(rows) - alike:
            because[row] += f"; {others:,} of the cluster's jobs ask for something else"
        is_for_good &= not (changing or others)
        if place < _MAX_CLUSTERS_EDITED and (found := suggest_edits(mismatch, diagnosis.machines)):
            effect = f"{counted(alike, 'job')} that no machine takes would then have one"
            edits.append(Change(f"{found[0].change} in cluster {cluster}", alike, effect))
    return HopelessClusters(because, edits, is_for_good)


def tried_remedies(
    diagnosis: Diagnosis, waiting: Mapping[Obstacle, list[int]], selected: NDArray[np.bool_]
) -> Iterator[Change]:
    """Try the remedies that concern the most jobs, and yield those with which more of the selected ones start."""
    trace, concerned = diagnosis.trace, Counter[Remedy]()
    commonest = max(waiting, key=lambda obstacle: len(waiting[obstacle]), default=None)
    for obstacle, rows in waiting.items():
        kinds = _kinds(rows, trace.survey.request_of)
        for row, count in kinds:
            concerned.update(dict.fromkeys(remedies_for(diagnosis, row, obstacle), count))
        if obstacle is commonest is Obstacle.NO_ROOM:  # a cycle in which partitionable slots preempt is slow
            row, count = max(kinds, key=lambda kind: kind[1])
            concerned.update(dict.fromkeys(filter(None, [pslot_preemption(diagnosis, row)]), count))

    def count_starts(result: Result) -> int:
        return int(selected[[trace.jobs.row_of_match(match) for match in result.starts]].sum())

    starts = count_starts(trace.result)
    for remedy, _ in concerned.most_common(_MAX_REMEDIES_TRIED):
        result = remedy.try_on(diagnosis.snapshot)
        if (more := count_starts(result) - starts) > 0:
            effect = f"{counted(more, 'more job')} would start in the next cycle"
            if (evicted := len(result.evictions) - len(trace.result.evictions)) > 0:
                effect += f", and {evicted:,} more would be evicted"
            yield Change(remedy.change, more, effect)


def _kinds(rows: list[int], request_of: Indices) -> list[tuple[int, int]]:
    """Return the first of these jobs that has each request, and how many have it."""
    _, firsts, counts = np.unique(request_of[rows], return_index=True, return_counts=True)
    return [(rows[first], count) for first, count in zip(firsts.tolist(), counts.tolist(), strict=True)]
