"""Finds the jobs that a command names, by id, cluster, owner or constraint."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from classad import InputError
from classad.syntax import parse
from matchmaker.scheduler.model import Job, JobId, PolicyEvaluator
from matchmaker.scheduler.storage.sqlite_store import MAX_ID, SqliteStore

Target: TypeAlias = str | int | JobId
"""Names jobs as a command does: by id (`"12.0"`), by cluster (`12`), or by owner."""


class JobFilter:
    """Matches the jobs that any target names and that satisfy the constraint. No target at all names every job."""

    def __init__(self, targets: Iterable[Target], constraint: str | None, evaluator: PolicyEvaluator) -> None:
        self.ids: set[JobId] = set()
        self.clusters: set[int] = set()
        self.owners: set[str] = set()
        self._evaluator = evaluator
        self._constraint = None if constraint is None else parse(constraint, old=True)
        for text in map(str, targets):
            if re.fullmatch(r"[0-9]{1,18}\.?", text):
                self.clusters.add(int(text.rstrip(".")))
            elif re.fullmatch(r"[0-9.]*", text):
                self.ids.add(JobId.parse(text))
            elif text.startswith("-"):
                raise InputError(f"{text!r} is neither an option nor a job, a cluster or an owner")
            else:
                self.owners.add(text)
        self._has_targets = bool(self.ids or self.clusters or self.owners)

    def matches(self, job: Job) -> bool:
        named = not self._has_targets or job.id in self.ids or job.id.cluster in self.clusters
        if not named and self.owners.isdisjoint((job.text("Owner"), job.text("User"))):
            return False
        return self._constraint is None or self._evaluator.holds(self._constraint, job)

    def in_queue(self, store: SqliteStore, after: JobId | None = None) -> Iterator[Job]:
        """Yield the matching jobs of the queue, in the order of their ids."""
        first = (after.cluster, after.proc + 1) if after else (0, 0)
        spans: list[tuple[tuple[int, int], tuple[int, int] | None]] = [(first, None)]
        if self._has_targets and not self.owners:
            spans = [(job, job) for job in self.ids if job.cluster not in self.clusters]
            spans += [((cluster, 0), (cluster, MAX_ID)) for cluster in self.clusters]
        for start, end in sorted(spans):
            yield from filter(self.matches, store.jobs(max(start, first), end))

    def in_history(self, store: SqliteStore, after: JobId | None = None) -> Iterator[Job]:
        """Yield the matching jobs of the history, the newest first."""
        clusters = self.clusters | {job.cluster for job in self.ids}
        only = clusters.pop() if len(clusters) == 1 and not self.owners else None
        return filter(self.matches, store.history(after, only))

    def not_found(self, found: Iterable[JobId]) -> list[str]:
        """Return the targets, other than owners, that name none of these jobs."""
        ids = set(found)
        return [
            *map(str, sorted(self.ids - ids)),
            *map(str, sorted(self.clusters - {job.cluster for job in ids})),
        ]
