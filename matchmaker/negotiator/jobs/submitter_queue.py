"""One submitter's idle jobs at one schedd, and the resource requests that the schedd makes of them in a turn."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from matchmaker.config import Policy, ScheddPolicy
from matchmaker.machine import ClaimReuse


@dataclass(slots=True, eq=False)
class ScheddState:
    """A schedd during a cycle."""

    name: str
    policy: ScheddPolicy
    claim_reuse: ClaimReuse
    sends_counts: bool  # whether one request may stand for several jobs
    room: float  # how many more jobs it may start under MAX_JOBS_RUNNING
    room_at_spin_start: float = 0  # what limits its requests, which are all fetched when a spin starts


@dataclass(slots=True, eq=False)
class JobSpan:
    """Jobs of one autocluster that follow each other in a submitter's queue.

    Those at the positions from `next` up to `end` in the cycle's `JobOrder` have no slot yet.
    """

    autocluster: int
    priority: float  # JobPrio
    offered: bool  # false if NEGOTIATOR_JOB_CONSTRAINT hides them; they can still get another job's slot
    next: int
    end: int


SPAN: Final = np.dtype(
    [
        ("autocluster", np.int64),
        ("priority", np.float64),
        ("offered", np.bool_),
        ("next", np.int64),
        ("end", np.int64),
    ],
    align=True,
)
"""A `JobSpan` as a record in an array."""

OfferedJobs: TypeAlias = tuple[JobSpan, int, int]
"""A resource request as a schedd lists it: its first job's span and position, and the number of jobs."""


@dataclass(eq=False)
class SubmitterQueue:
    """One submitter's jobs at one schedd. The counts are those at the start of the cycle."""

    number: int  # among the cycle's queues
    name: str
    schedd: ScheddState
    idle: int
    running: int
    transferring_input: int
    weighted_demand: float  # of its idle and running jobs together; worked out only if there are groups
    first_span: int  # among those of all the queues
    span_records: NDArray[np.void]

    @cached_property
    def spans(self) -> list[JobSpan]:
        """The spans as objects. Compiled turns work on `span_records`, which go stale once these are made."""
        return list(itertools.starmap(JobSpan, self.span_records.tolist()))

    def demand(self, policy: Policy) -> float:
        """Return what the queue adds to its group's demand."""
        return self.weighted_demand if policy.weighs_demand else self.idle + self.running

    @property
    def jobs_per_turn(self) -> int | None:
        """The schedd's cap on this submitter's jobs in one turn. Those that are fetching input count against it."""
        cap = self.schedd.policy.jobs_per_turn
        return None if cap is None else cap - self.transferring_input

    def jobs_offered(self) -> float:
        """Return how many jobs the schedd offers at most in one turn."""
        cap = self.jobs_per_turn
        return min(self.schedd.room_at_spin_start, math.inf if cap is None else cap)

    def requests(self, min_priority: float, max_priority: float) -> list[OfferedJobs]:
        """Return the requests that the schedd makes in one turn, for jobs whose `JobPrio` is in this range."""
        schedd, room = self.schedd, self.jobs_offered()
        requests: list[OfferedJobs] = []
        last_autocluster = None
        for span in self.spans:
            if room <= 0:
                break
            if span.next < span.end and span.offered and min_priority <= span.priority <= max_priority:
                count = span.end - span.next if span.end - span.next <= room else int(room)
                room -= count
                if span.autocluster == last_autocluster and schedd.sends_counts:
                    first_span, position, earlier = requests[-1]
                    requests[-1] = first_span, position, earlier + count
                else:
                    requests.append((span, span.next, count))
                    last_autocluster = span.autocluster
        return requests
