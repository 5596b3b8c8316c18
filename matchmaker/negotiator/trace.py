"""The frozen records that `trace_cycle` returns: how a cycle went, for those who explain or time it.

Nothing here refers back to the running cycle. A `RowSet` is a set of slots, by their rows in the snapshot.
Amounts of slots are in slot weight.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from classad.columnar import AdTable, Codes, EvaluatorFactory, RowSet
from classad.model import Attributes, Environment, Expr
from matchmaker.config import Policy
from matchmaker.negotiator.results import Match, RejectionReason, Result


@dataclass(frozen=True, kw_only=True)
class SlotsTrace:
    """The slots of a cycle."""

    ads: AdTable  # as they were before the first turn, with the attributes that the negotiator adds
    names: tuple[str, ...]
    visible: RowSet  # those that the negotiator fetched
    claimed: RowSet
    occupied: RowSet  # those on which a match would be a preemption
    unmatched: RowSet  # those that were still on offer when the cycle ended
    pool_size: float
    min_weight: float


@dataclass(frozen=True, kw_only=True)
class TurnTrace:
    """One submitter's turn in one spin. A turn that was skipped has no searches."""

    submitter: str
    group: str | None  # the group that was being served, as a key of `Policy.groups`
    limit: float  # what the submitter's share let it take
    free_limit: float  # how much of that could be slots with no occupant
    ceiling_left: float
    used: float
    searches: int
    seconds: float  # since the turn before it ended


@dataclass(frozen=True, kw_only=True)
class CandidatesTrace:
    """The slots that match a request, and on what grounds each could or could not be had."""

    matching: RowSet
    free: RowSet
    by_rank: RowSet
    by_priority: RowSet
    refused_by_policy: RowSet  # by PREEMPTION_REQUIREMENTS
    at_concurrency_limit: RowSet  # those on which a limit that depends on the slot is full
    by_preempting_dslots: RowSet  # partitionable slots that match only with some children's resources

    @property
    def obtainable(self) -> RowSet:
        return self.free | self.by_rank | self.by_priority


@dataclass(frozen=True, kw_only=True)
class SearchTrace:
    """One search for a slot, for the traced job's autocluster."""

    turn: TurnTrace  # as it stood at the time
    remaining: RowSet  # the slots that were still on offer
    candidates: CandidatesTrace
    reason: RejectionReason | None  # None if a slot was found
    reason_text: str | None  # as HTCondor prints it


@dataclass(frozen=True, kw_only=True)
class MatchTrace:
    """A match, with the two ads as the negotiator saw them when it chose the slot."""

    match: Match
    slot_ad: Attributes
    request_ad: Attributes
    priority: float  # the submitter's
    victim_priority: float | None  # None if the slot was free, or if dynamic slots were preempted


@dataclass(frozen=True, kw_only=True)
class SubmitterTrace:
    """The submitter of the traced job."""

    name: str
    priority: float
    ceiling: int  # negative if there is none
    usage_before: float  # when the cycle began
    occupies: RowSet
    group: str  # a key of `Policy.groups`
    turns: tuple[TurnTrace, ...]  # those of its queue at the job's schedd


@dataclass(frozen=True, kw_only=True)
class GroupTrace:
    """An accounting group's quota, and its usage before and after the cycle."""

    quota: float
    usage_before: float
    usage_after: float


@dataclass(frozen=True, kw_only=True)
class LimitTrace:
    """A concurrency limit that the traced job needs."""

    name: str
    needed: float
    in_use: float  # when the cycle ended
    maximum: float


@dataclass(frozen=True, kw_only=True)
class JobTrace:
    """What a cycle did about one idle job."""

    request_ad: Mapping[str, Expr]  # its autocluster's, as the negotiator saw it before the first turn
    is_ready: bool  # it is not cooling down, and does not have all its hosts
    passes_job_constraint: bool
    passes_submitter_constraint: bool
    schedd: str
    schedd_is_full: bool  # when the cycle ended: it was at MAX_JOBS_RUNNING, or curbed
    jobs_per_turn: int | None  # the schedd's cap on what it offers in one turn
    submitter: SubmitterTrace
    concurrency_limits: tuple[LimitTrace, ...]
    offered_slots: RowSet  # those that were on offer to its schedd before the first turn
    initial_candidates: CandidatesTrace  # among those, with no limit applied
    searches: tuple[SearchTrace, ...]


@dataclass(frozen=True, kw_only=True)
class CycleTrace:
    """A cycle's result, and how it came about."""

    result: Result
    policy: Policy
    environment: Environment  # for evaluating as the cycle did; usage is as the cycle left it
    evaluator_factory: EvaluatorFactory
    slots: SlotsTrace
    groups: Mapping[str, GroupTrace]  # by the keys of `Policy.groups`
    turns: tuple[TurnTrace, ...]
    matches: tuple[MatchTrace, ...]  # one for each of `result.matches`
    # None unless the job that was asked about is idle, and in a universe that negotiates.
    job: JobTrace | None
    # For each attribute, a number for each idle job, which is equal for those that agree in it.
    significant_values: Mapping[str, Codes]
    fallback_counts: Mapping[Expr, int]  # how often each expression went to the reference evaluator
