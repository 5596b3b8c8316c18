"""One submitter's jobs at one schedd, as runs of jobs that are alike, and the requests that those make."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final

from matchmaker.config import ScheddPolicy
from matchmaker.machine import ClaimReuse

_FEW_RUNS: Final = 100


@dataclass(slots=True, eq=False)
class Schedd:
    """`room` is how many more jobs it may start. All requests of a spin are fetched at its start, on that room."""

    name: str
    policy: ScheddPolicy
    room: float
    claim_reuse: ClaimReuse
    groups_jobs: bool
    room_offered: float = 0


@dataclass(slots=True, eq=False)
class Run:
    """Neighbouring jobs of one autocluster: places `next` to `end` of `Queues.order` are not yet served."""

    autocluster: int
    priority: float
    offered: bool  # a job that NEGOTIATOR_JOB_CONSTRAINT hides can still be given another job's slot
    next: int
    end: int


class _AsNeeded:
    """Where each job is an autocluster of its own, a cycle reaches few of the runs, and serves fewer."""

    def __init__(self, fields: list[Sequence[Any]]) -> None:
        self._fields = fields
        self._made: dict[int, Run] = {}  # by the place where each starts

    def __iter__(self) -> Iterator[Run]:
        made = self._made
        for fields in zip(*self._fields, strict=True):
            yield made.get(fields[3]) or made.setdefault(fields[3], Run(*fields))

    def keep_only_served(self) -> None:
        self._made = {start: run for start, run in self._made.items() if run.next != start}


@dataclass(slots=True, eq=False)
class Queue:
    """One submitter's jobs at one schedd."""

    name: str
    schedd: Schedd
    idle: int
    running: int
    transfers: int
    weight: float = 0.0
    runs: Iterable[Run] = ()

    def set_runs(self, fields: list[Sequence[Any]]) -> None:
        """From a sequence for each field of `Run`."""
        self.runs = list(map(Run, *fields)) if len(fields[0]) <= _FEW_RUNS else _AsNeeded(fields)

    def end_turn(self) -> None:
        if type(self.runs) is _AsNeeded:
            self.runs.keep_only_served()

    def requests(self, lowest: float, highest: float) -> list[tuple[Run, int, int]]:
        """For one turn: the run, the place of the first job, and the count of each request."""
        per_turn = self.schedd.policy.jobs_per_turn
        room = min(self.schedd.room_offered, math.inf if per_turn is None else per_turn - self.transfers)
        requests: list[tuple[Run, int, int]] = []
        for run in self.runs:
            if room <= 0:
                break
            if run.next < run.end and run.offered and lowest <= run.priority <= highest:
                count = run.end - run.next if run.end - run.next <= room else int(room)
                room -= count
                if requests and requests[-1][0].autocluster == run.autocluster and self.schedd.groups_jobs:
                    requests[-1] = (*requests[-1][:2], requests[-1][2] + count)
                else:
                    requests.append((run, run.next, count))
        return requests
