"""The frozen records that `trace_cycle` returns: how a cycle went, for those who explain or time it.

Nothing here refers back to the running cycle. A `RowSet` is a set of slots or jobs, by their rows in the snapshot.
Amounts of slots are in slot weight.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from classad.columnar import AdTable, Codes, EvaluatorFactory, Indices, Numbers, RowSet, TableEvaluator
from classad.model import Attributes, Environment, Expr
from matchmaker.config import Policy, ScheddPolicy
from matchmaker.machine import ClaimReuse
from matchmaker.negotiator.results import Match, Rejection, Result


@dataclass(frozen=True, kw_only=True)
class CandidatesTrace:
    """The slots that match a request, and on what grounds each could or could not be had, limits aside."""

    matching: RowSet
    free: RowSet
    by_rank: RowSet
    by_priority: RowSet
    refused_by_policy: RowSet  # by PREEMPTION_REQUIREMENTS

    @property
    def obtainable(self) -> RowSet:
        return self.free | self.by_rank | self.by_priority


@dataclass(frozen=True, kw_only=True, eq=False)
class RequestTrace:
    """The request for some jobs of one submitter that no slot tells apart, before the first turn."""

    ad: Mapping[str, Expr]  # as the negotiator sees it
    fitting: RowSet  # the slots that match it, even if they are hidden or offered to nobody
    candidates: CandidatesTrace  # among those that are on offer to its schedd
    costs: Numbers  # what the submitter would be charged for each slot


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What the slots make of some idle jobs before the first turn."""

    slots: AdTable  # with the attributes that the negotiator adds
    visible: RowSet  # those that the negotiator fetched
    environment: Environment
    evaluator_factory: EvaluatorFactory
    requests: tuple[RequestTrace, ...]
    request_of: Indices  # for each job its index in `requests`, or -1 if it is not surveyed

    @cached_property
    def evaluator(self) -> TableEvaluator:
        return self.evaluator_factory(self.slots, self.environment)

    def request(self, job_row: int) -> RequestTrace:
        return self.requests[self.request_of.item(job_row)]


@dataclass(frozen=True, kw_only=True)
class SlotsTrace:
    """The slots of a cycle."""

    names: tuple[str, ...]
    claimed: RowSet
    occupied: RowSet  # those on which a match would be a preemption
    offline: RowSet
    unmatched: RowSet  # those that were still on offer when the cycle ended
    remainders: Mapping[int, Attributes]  # by row, what the claims leave of the matched partitionable slots
    min_weight: float


@dataclass(frozen=True, kw_only=True)
class TurnTrace:
    """One submitter's turn in one spin."""

    submitter: str
    group: str | None  # the group that was being served, as a key of `Policy.groups`
    quota: float  # the usage that this group could reach
    due: float  # the submitter's whole share
    limit: float  # what that let it take
    free_limit: float  # how much of that could be slots with no occupant
    ceiling_left: float
    skipped: bool
    matches: tuple[Match, ...]
    rejections: Mapping[int, Rejection]  # by autocluster
    remaining: RowSet  # the slots that were still on offer when it ended
    seconds: float  # since the turn before it ended

    @property
    def used(self) -> float:
        return sum(match.cost for match in self.matches)

    def could_pay(self, cost: float, *, free: bool) -> bool:
        """Return whether one more slot, which is free or taken by priority, would have been within the limit."""
        used = sum(match.cost for match in self.matches if not (free and match.preemption))
        limit = self.free_limit if free else self.limit
        return used <= 0 < limit or used + cost <= limit


@dataclass(frozen=True, kw_only=True)
class ScheddTrace:
    """A schedd, when the cycle ended."""

    name: str
    policy: ScheddPolicy
    claim_reuse: ClaimReuse
    is_full: bool  # it was at MAX_JOBS_RUNNING, or curbed


@dataclass(frozen=True, kw_only=True, eq=False)
class QueueTrace:
    """One submitter's jobs at one schedd."""

    submitter: str
    schedd: ScheddTrace
    negotiates: bool  # whether the negotiator takes the submitter's ad
    jobs_per_turn: int | None  # the schedd's cap on what it offers in one turn
    priority: float
    ceiling: int  # negative if there is none
    usage_before: float
    usage_after: float
    occupies: RowSet
    group: str  # a key of `Policy.groups`
    turns: tuple[TurnTrace, ...]


@dataclass(frozen=True, kw_only=True)
class JobsTrace:
    """The jobs of a cycle. Each array has an item for each job."""

    idle: RowSet  # in a universe that negotiates
    ready: RowSet  # those of them that are not cooling down, and do not have all their hosts
    offered: RowSet  # those of them that NEGOTIATOR_JOB_CONSTRAINT admits
    row_of: Mapping[tuple[str, str], int]  # by a schedd's name and a job's id
    queue_of: Indices  # in `CycleTrace.queues`
    autocluster_of: Indices
    ahead_of: Indices  # how many of its submitter's ready jobs the schedd serves first

    def row_of_match(self, match: Match) -> int:
        """Return the row of the job that the schedd runs on a match, which must have one."""
        return self.row_of[match.schedd, str(match.job)]


@dataclass(frozen=True, kw_only=True)
class GroupTrace:
    """An accounting group's quota, what its own submitters ask for, and what they use."""

    quota: float
    cap: float  # on the group and all below it together, if it accepts no surplus
    demand: float  # of their idle and running jobs together
    usage_before: float
    usage_after: float


@dataclass(frozen=True, kw_only=True)
class LimitTrace:
    """A concurrency limit that a request needs, when the cycle ended."""

    name: str
    needed: float
    in_use: float
    maximum: float
    slots: RowSet  # on which the request needs it
    is_full: bool  # there is no room for what is needed


@dataclass(frozen=True, kw_only=True)
class PreemptionTrace:
    """A match that evicts, with the request's ad as the negotiator saw it before the first turn."""

    request_ad: Attributes
    priority: float  # the submitter's
    victim_priority: float | None  # None if dynamic slots were preempted


@dataclass(frozen=True, kw_only=True)
class CycleTrace:
    """A cycle's result, and how it came about."""

    result: Result
    policy: Policy
    survey: Survey
    slots: SlotsTrace
    jobs: JobsTrace
    queues: tuple[QueueTrace, ...]
    groups: Mapping[str, GroupTrace]  # by the keys of `Policy.groups`
    limits: tuple[tuple[LimitTrace, ...], ...]  # for each of the survey's requests
    turns: tuple[TurnTrace, ...]
    preemptions: Mapping[Match, PreemptionTrace]
    # For each attribute, a number for each idle job, which is equal for those that agree in it.
    significant_values: Mapping[str, Codes]
    fallback_counts: Mapping[Expr, int]  # how often each expression went to the reference evaluator
