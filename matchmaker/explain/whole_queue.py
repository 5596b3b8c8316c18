"""`why_queue`: the idle jobs summed by cause, and the changes that would free the most."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad._support import counted, gc_paused
from classad.columnar import compile, to_mask, to_row_set
from classad.model import Literal
from matchmaker.config import ROOT_GROUP
from matchmaker.explain.capacity import idle_capacity
from matchmaker.explain.diagnosis import Diagnosis
from matchmaker.explain.explanation import Cause
from matchmaker.explain.idle_claims import idle_claims
from matchmaker.explain.idle_job import unknowns_of
from matchmaker.explain.mismatch import Mismatch
from matchmaker.explain.obstacles import Obstacle
from matchmaker.explain.remedies import Remedy, remedies
from matchmaker.explain.selection import selected_jobs
from matchmaker.explain.standing import Standing
from matchmaker.explain.suggestions import suggest_edits
from matchmaker.explain.summary import (
    CauseCount,
    Change,
    ClusterCount,
    GroupStanding,
    QueueExplanation,
    ReasonCount,
    UserCount,
)
from matchmaker.explain.wording import all_of, listed, sentence
from matchmaker.negotiator import CycleTrace, Result
from matchmaker.snapshot import Snapshot

_Rows: TypeAlias = list[int]  # of jobs, in the order of their ids

_MAX_CLUSTERS_EXPLAINED: Final = 8
_MAX_CLUSTERS_EDITED: Final = 2
_MAX_REMEDIES_TRIED: Final = 3  # each costs a cycle
_NOT_NEGOTIATED: Final = "they are in a universe whose jobs the schedd places, so it is not known here"
_IN_THE_VERDICT: Final[dict[Cause | None, tuple[str, str]]] = {
    "starts": ("starts in the next cycle", "start in the next cycle"),
    "broken": ("is broken", "are broken"),
    "never": ("can never run here", "can never run here"),
    "hidden": ("is kept out by a constraint", "are kept out by a constraint"),
    "draining": ("waits for a drain to end", "wait for a drain to end"),
    "busy": ("waits for a busy machine", "wait for busy machines"),
    "limit": ("is held back by a limit", "are held back by a limit"),
    "quota": ("is held back by a quota", "are held back by a quota"),
    "share": ("is held back by fair share", "are held back by fair share"),
    "offers": ("is not offered by the schedd", "are not offered by the schedd"),
    None: ("is not the negotiator's to place", "are not the negotiator's to place"),
}


def why_queue(snapshot: Snapshot, only: str | None = None) -> QueueExplanation:
    """Explain all the idle jobs, or `only` those of a cluster, such as `"12"` or `"schedd#12"`, or of an owner."""
    with gc_paused():
        return _QueueSummary(snapshot, selected_jobs(snapshot, only)).explanation(is_whole=only is None)


class _QueueSummary:
    def __init__(self, snapshot: Snapshot, selected: NDArray[np.bool_]) -> None:
        self._snapshot, self._selected = snapshot, selected
        self._diagnosis = diagnosis = Diagnosis(snapshot, to_row_set(selected))
        negotiated, order = to_mask(diagnosis.trace.jobs.idle, len(selected)), snapshot.job_ids.order
        self._idle = self._where("(JobStatus ?: 1) == 1")
        self._by_obstacle: dict[Obstacle | None, _Rows] = defaultdict(list)
        for row in order[self._idle[order]].tolist():
            self._by_obstacle[diagnosis.finding(row).obstacle if negotiated[row] else None].append(row)
        self._because: dict[int, str] = {}  # by a cluster's first job
        self._edits: list[Change] = []

    def explanation(self, *, is_whole: bool) -> QueueExplanation:
        diagnosis, trace = self._diagnosis, self._diagnosis.trace
        self._look_into_hopeless_clusters()
        causes = sorted(self._causes(), key=lambda each: -each.jobs)
        waiting = [
            rows for obstacle, rows in self._by_obstacle.items() if obstacle not in (None, Obstacle.NONE)
        ]
        capacity = (
            [*idle_capacity(diagnosis, [row for rows in waiting for row in rows]), *idle_claims(diagnosis)]
            if is_whole
            else []
        )
        return QueueExplanation(
            verdict=_verdict(causes),
            htcondor=self._snapshot.dialect,
            idle_jobs=int(self._idle.sum()),
            running_jobs=int(self._where("member(JobStatus, {2, 6, 7})").sum()),
            held_jobs=int(self._where("JobStatus == 5").sum()),
            cause=causes[0].cause if len(causes) == 1 else None,
            causes=causes,
            changes=sorted([*self._remedies(), *self._edits], key=lambda each: -each.jobs),
            unit=Standing(diagnosis).unit,
            groups=list(self._groups(trace, is_whole=is_whole)) if trace.policy.has_groups else [],
            idle_capacity=capacity,
            details=list(unknowns_of(diagnosis.machines.pool)) if waiting else [],
        )

    def _where(self, condition: str) -> NDArray[np.bool_]:
        return self._selected & compile(condition).evaluate(self._snapshot.jobs).true

    def _by_cluster(self, rows: _Rows) -> dict[str, _Rows]:
        """Split jobs by cluster, the largest first."""
        ids, clusters = self._snapshot.job_ids, defaultdict[tuple[int, int], _Rows](list)
        for row, *cluster in zip(rows, ids.schedd[rows].tolist(), ids.cluster[rows].tolist(), strict=True):
            clusters[cluster[0], cluster[1]].append(row)
        prefixes = [f"{name}#" if len(ids.schedds) > 1 else "" for name in ids.schedds]
        largest_first = sorted(clusters.items(), key=lambda item: -len(item[1]))
        return {f"{prefixes[schedd]}{cluster}": rows for (schedd, cluster), rows in largest_first}

    def _look_into_hopeless_clusters(self) -> None:
        """Say what stops the largest clusters that no machine takes, and find edits that would let them run."""
        diagnosis = self._diagnosis
        for rows in self._by_cluster(self._by_obstacle.get(Obstacle.BAD_EXPRESSION, [])).values():
            self._because[rows[0]] = diagnosis.finding(rows[0]).fault
        clusters = self._by_cluster(self._by_obstacle.get(Obstacle.NO_MACHINE, []))
        for place, (cluster, rows) in enumerate(list(clusters.items())[:_MAX_CLUSTERS_EXPLAINED]):
            mismatch = Mismatch(diagnosis, rows[0])
            self._because[rows[0]] = mismatch.reason()
            if changing := mismatch.changing_inputs():
                self._because[rows[0]] += f"; that rests on {listed(changing)}, so it may not last"
            if place < _MAX_CLUSTERS_EDITED and (edits := suggest_edits(mismatch, diagnosis.machines)):
                kinds = diagnosis.machines.survey.request_of[rows]
                alike = int((kinds == kinds[0]).sum())
                effect = f"{counted(alike, 'job')} that can never run would then have a machine"
                self._edits.append(Change(f"{edits[0].change} in cluster {cluster}", alike, effect))

    def _causes(self) -> Iterator[CauseCount]:
        by_cause: dict[Cause | None, dict[str, _Rows]] = defaultdict(dict)
        for obstacle, rows in self._by_obstacle.items():
            by_cause[obstacle and obstacle.cause][obstacle.words if obstacle else _NOT_NEGOTIATED] = rows
        for cause, by_reason in by_cause.items():
            reasons = Counter({reason: len(rows) for reason, rows in by_reason.items()})
            users = self._users(sorted(row for rows in by_reason.values() for row in rows))
            yield CauseCount(
                cause, reasons.total(), [ReasonCount(*each) for each in reasons.most_common()], users
            )

    def _users(self, rows: _Rows) -> list[UserCount]:
        ids, clusters = self._snapshot.job_ids, defaultdict[str, list[ClusterCount]](list)
        for cluster, members in self._by_cluster(rows).items():
            first = members[int(ids.proc[members].argmin())]
            owner = self._snapshot.jobs.row(first).get("owner")
            user = str(owner.value) if type(owner) is Literal else self._diagnosis.queue(first).submitter
            first_job = f"{cluster}.{ids.proc[first]}"
            clusters[user].append(ClusterCount(cluster, len(members), first_job, self._because.get(first)))
        users = (UserCount(user, sum(each.jobs for each in own), own) for user, own in clusters.items())
        return sorted(users, key=lambda each: -each.jobs)

    def _remedies(self) -> Iterator[Change]:
        """Try the remedies that concern the most jobs, and yield those with which more of the selected ones start."""
        diagnosis, concerned = self._diagnosis, Counter[Remedy]()
        for obstacle, rows in self._by_obstacle.items():
            if obstacle is not None:
                _, firsts, counts = np.unique(
                    diagnosis.trace.survey.request_of[rows], return_index=True, return_counts=True
                )
                for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
                    concerned.update(dict.fromkeys(remedies(diagnosis, rows[first], obstacle), count))
        before = self._count_starts(diagnosis.trace.result)
        for remedy, _ in concerned.most_common(_MAX_REMEDIES_TRIED):
            result = remedy.try_on(self._snapshot)
            if (more := self._count_starts(result) - before) > 0:
                effect = f"{counted(more, 'more job')} would start in the next cycle"
                if (evicted := len(result.evictions) - len(diagnosis.trace.result.evictions)) > 0:
                    effect += f", and {evicted:,} more would be evicted"
                yield Change(remedy.change, more, effect)

    def _count_starts(self, result: Result) -> int:
        row_of: Mapping[tuple[str, str], int] = self._diagnosis.trace.jobs.row_of
        return int(self._selected[[row_of[match.schedd, str(match.job)] for match in result.starts]].sum())

    def _groups(self, trace: CycleTrace, *, is_whole: bool) -> Iterator[GroupStanding]:
        """Yield all the groups, or for a narrowed queue those that its jobs are in."""
        idle, allowed = Counter[str](), defaultdict[str, float](float)
        negotiated = self._idle & to_mask(trace.jobs.idle, len(self._idle))
        for number, count in enumerate(np.bincount(trace.jobs.queue_of[negotiated]).tolist()):
            idle[trace.queues[number].group] += count
        for turn in trace.turns:
            if turn.group is not None:
                allowed[turn.group] = max(allowed[turn.group], turn.quota)
        for key, policy in trace.policy.groups.items():
            group = trace.groups[key]
            if idle[key] or (is_whole and (key != ROOT_GROUP or group.demand or group.usage_before)):
                surplus = max(0.0, allowed[key] - group.quota)
                yield GroupStanding(
                    policy.name,
                    group.quota,
                    group.usage_before,
                    group.demand,
                    surplus,
                    policy.accepts_surplus,
                    idle[key],
                )


def _verdict(causes: list[CauseCount]) -> str:
    total = sum(each.jobs for each in causes)
    if not total:
        return "No job is idle."
    if len(causes) == 1 and causes[0].cause == "never" and total > 1:
        return f"None of the {total:,} idle jobs can ever run here."
    if len(causes) == 1:
        return sentence(f"{all_of(total, 'idle job')} {_IN_THE_VERDICT[causes[0].cause][total != 1]}")
    *most, last = (f"{each.jobs:,} {_IN_THE_VERDICT[each.cause][each.jobs != 1]}" for each in causes)
    return f"Of {total:,} idle jobs, {', '.join(most)} and {last}."
