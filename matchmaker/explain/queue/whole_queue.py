"""`why_queue`: the idle jobs summed by cause, and the changes that would free the most."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad._support import gc_paused
from classad.columnar import compile, to_mask, to_row_set
from classad.model import Literal
from matchmaker.config import ROOT_GROUP
from matchmaker.explain.causes import Diagnosis, Obstacle
from matchmaker.explain.explanation import Cause
from matchmaker.explain.queue.capacity import idle_capacity
from matchmaker.explain.queue.idle_claims import idle_claims
from matchmaker.explain.queue.queue_changes import look_into, tried_remedies
from matchmaker.explain.queue.summary import (
    CauseCount,
    ClusterCount,
    GroupStanding,
    QueueExplanation,
    ReasonCount,
    UserCount,
)
from matchmaker.explain.selection import selected_jobs
from matchmaker.explain.waiting import Standing
from matchmaker.explain.wording import all_of, sentence
from matchmaker.negotiator import CycleTrace
from matchmaker.snapshot import IS_ON_A_SLOT, Snapshot

_Rows: TypeAlias = list[int]  # of jobs, in the order of their ids

_NOT_NEGOTIATED: Final = "they are in a universe whose jobs the schedd places, so it is not known here"
_NEVER_AS_THINGS_STAND: Final = ("would never run as things stand",) * 2
_OFFLINE: Final = ("waits for a machine to wake", "wait for machines to wake")
_IN_THE_VERDICT: Final[dict[Cause | None, tuple[str, ...]]] = {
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
        self._hopeless = look_into(
            diagnosis, self._by_cluster(self._by_obstacle.get(Obstacle.NO_MACHINE, []))
        )

    def explanation(self, *, is_whole: bool) -> QueueExplanation:
        diagnosis, trace = self._diagnosis, self._diagnosis.trace
        causes = sorted(self._causes(), key=lambda each: -each.jobs)
        waiting: dict[Obstacle, _Rows] = {
            each: rows for each, rows in self._by_obstacle.items() if each and each is not Obstacle.NONE
        }
        changes = [*tried_remedies(diagnosis, waiting, self._selected), *self._hopeless.edits]
        capacity = []
        if is_whole:
            capacity = [*idle_capacity(diagnosis, [*chain(*waiting.values())]), *idle_claims(diagnosis)]
        return QueueExplanation(
            verdict=_verdict(causes, is_never_for_good=self._hopeless.is_for_good),
            htcondor=self._snapshot.dialect,
            idle_jobs=int(self._idle.sum()),
            running_jobs=int(self._where(IS_ON_A_SLOT).sum()),
            held_jobs=int(self._where("JobStatus == 5").sum()),
            cause=causes[0].cause if len(causes) == 1 else None,
            causes=causes,
            changes=sorted(changes, key=lambda each: -each.jobs),
            unit=Standing(diagnosis).unit,
            groups=list(self._groups(trace, is_whole=is_whole)) if trace.policy.has_groups else [],
            idle_capacity=capacity,
            details=list(diagnosis.machines.guesses()) if waiting else [],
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

    def _causes(self) -> Iterator[CauseCount]:
        by_cause: dict[Cause | None, dict[str, _Rows]] = defaultdict(dict)
        for obstacle, rows in self._by_obstacle.items():
            by_cause[obstacle and obstacle.cause][obstacle.words if obstacle else _NOT_NEGOTIATED] = rows
        for cause, by_reason in by_cause.items():
            reasons = Counter({reason: len(rows) for reason, rows in by_reason.items()})
            users = self._users([*chain(*by_reason.values())], cause)
            yield CauseCount(
                cause, reasons.total(), [ReasonCount(*each) for each in reasons.most_common()], users
            )

    def _users(self, rows: _Rows, cause: Cause | None) -> list[UserCount]:
        diagnosis, explained = self._diagnosis, self._hopeless.because
        clusters = defaultdict[str, list[ClusterCount]](list)
        for cluster, members in self._by_cluster(rows).items():
            row = next(filter(explained.__contains__, members), members[0])
            because = diagnosis.finding(row).fault or None if cause == "broken" else explained.get(row)
            owner = self._snapshot.jobs.row(row).get("owner")
            user = str(owner.value) if type(owner) is Literal else diagnosis.queue(row).submitter
            example = f"{cluster}.{self._snapshot.job_ids.proc[row]}"
            clusters[user].append(ClusterCount(cluster, len(members), example, because))
        users = (UserCount(user, sum(each.jobs for each in own), own) for user, own in clusters.items())
        return sorted(users, key=lambda each: -each.jobs)

    def _groups(self, trace: CycleTrace, *, is_whole: bool) -> Iterator[GroupStanding]:
        """Yield all the groups, or for a narrowed queue those that its jobs are in."""
        idle = Counter[str]()
        negotiated = self._idle & to_mask(trace.jobs.idle, len(self._idle))
        for number, count in enumerate(np.bincount(trace.jobs.queue_of[negotiated]).tolist()):
            idle[trace.queues[number].group] += count
        for key, policy in trace.policy.groups.items():
            group = trace.groups[key]
            if idle[key] or (is_whole and (key != ROOT_GROUP or group.demand or group.usage_before)):
                surplus = max(0.0, group.usage_before - group.quota)
                yield GroupStanding(
                    policy.name,
                    group.quota,
                    group.usage_before,
                    group.demand,
                    surplus,
                    policy.accepts_surplus,
                    idle[key],
                )


def _verdict(causes: list[CauseCount], *, is_never_for_good: bool) -> str:
    total = sum(each.jobs for each in causes)
    predicates = _IN_THE_VERDICT if is_never_for_good else _IN_THE_VERDICT | {"never": _NEVER_AS_THINGS_STAND}
    if not total:
        return "No job is idle."
    busy = {reason.reason for each in causes if each.cause == "busy" for reason in each.reasons}
    if busy == {Obstacle.OFFLINE.words}:
        predicates = predicates | {"busy": _OFFLINE}
    if len(causes) > 1:
        *most, last = (f"{each.jobs:,} {predicates[each.cause][each.jobs != 1]}" for each in causes)
        return f"Of {total:,} idle jobs, {', '.join(most)} and {last}."
    if causes[0].cause == "never" and is_never_for_good and total > 1:
        return f"None of the {total:,} idle jobs can ever run here."
    return sentence(f"{all_of(total, 'idle job')} {predicates[causes[0].cause][total != 1]}")
