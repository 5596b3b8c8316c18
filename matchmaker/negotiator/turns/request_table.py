"""Evaluating matchmaking's expressions for a table of resource requests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar import (
    REQUIREMENTS,
    AdTable,
    BatchEvaluator,
    BatchPairing,
    Column,
    Condition,
    Indices,
    Side,
    Words,
    to_words,
)
from classad.model import Literal
from matchmaker.machine import RANK_ALLOWS_REUSE
from matchmaker.negotiator.matching import (
    ADVERTISED_REQUIREMENTS,
    JOBS_THAT_FIT,
    OUTRANKS,
    RANKS_NO_LOWER,
    Ranks,
)
from matchmaker.negotiator.slots import Occupants, SlotPool
from matchmaker.negotiator.turns.kernel import Requests, SlotNumbers, SlotSets

_JOB_ACCEPTS: Final = Condition(REQUIREMENTS, Side.OTHER)
_MATCHING: Final = _JOB_ACCEPTS, Condition(REQUIREMENTS)
_ONE: Final = Literal(1)


class EvaluatedRequests(NamedTuple):
    """What the slots make of some requests."""

    arrays: Requests
    size: int  # in bytes
    reads: set[str]  # the requests' attributes on which that depends
    volatile: NDArray[np.bool_]  # the requests for which it means nothing, as in `BatchPairing`


class RequestEvaluator:
    """Does for a table of requests what the methods of `ResourceRequest` do for one."""

    def __init__(self, slots: SlotPool, occupants: Occupants, evaluator: BatchEvaluator) -> None:
        self._slots, self._evaluator = slots, evaluator
        self._any_occupied = bool(occupants.occupied & slots.matchable)

    def evaluate(
        self, job_ads: AdTable, submitter_attrs: Mapping[str, Column], limits: Indices, max_bytes: float
    ) -> EvaluatedRequests:
        """Evaluate the ads that the schedds send, plus what the negotiator adds. May raise `BatchTooLarge`."""
        slots, policy = self._slots, self._slots.policy
        batch = self._evaluator.against_each(job_ads.with_columns(submitter_attrs), max_bytes)
        # The ranks come first, as they are the likeliest to be too large.
        pre_job, job, post_job, preemption = (
            SlotNumbers(*batch.numbers(rank.expr, rank.my, default=rank.default, single=rank.single))
            for rank in Ranks.of(policy)
        )
        jobs_that_fit = batch.numbers(JOBS_THAT_FIT if policy.depth_first else _ONE, Side.OTHER, default=1.0)
        matching, rank_allows_reuse = _where(batch, *_MATCHING), _where(batch, Condition(RANK_ALLOWS_REUSE))

        # The schedd sees neither the added attributes, which seldom matters, nor `NegotiatorRequirements`.
        in_schedd, matching_in_schedd = batch, matching
        if not batch.reads.isdisjoint(submitter_attrs):
            in_schedd = self._evaluator.against_each(job_ads, max_bytes)
            matching_in_schedd = _where(in_schedd, *_MATCHING)
            rank_allows_reuse = _where(in_schedd, Condition(RANK_ALLOWS_REUSE))
        if replaced := slots.with_negotiator_requirements:
            advertised = _where(in_schedd, _JOB_ACCEPTS, Condition(ADVERTISED_REQUIREMENTS))
            matching_in_schedd = _choose(to_words([replaced], slots.count), advertised, matching_in_schedd)

        outranks = ranks_no_lower = may_preempt = _where(batch)
        if self._any_occupied:
            outranks = _where(batch, Condition(OUTRANKS))
            ranks_no_lower = _where(batch, Condition(RANKS_NO_LOWER))
            if policy.preemption_requirements is not None:
                may_preempt = _where(batch, Condition(policy.preemption_requirements, strict=True))

        arrays = Requests(
            limits=limits,
            matching=matching,
            outranks=outranks,
            may_preempt=may_preempt,
            ranks_no_lower=ranks_no_lower,
            matching_in_schedd=matching_in_schedd,
            rank_allows_reuse=rank_allows_reuse,
            pre_job_rank=pre_job,
            job_rank=job,
            post_job_rank=post_job,
            preemption_rank=preemption,
            jobs_that_fit=SlotNumbers(*jobs_that_fit),
        )
        size = sum({id(each.distinct): each.distinct.nbytes for each in arrays[1:]}.values())
        return EvaluatedRequests(
            arrays, size, batch.reads | in_schedd.reads, batch.volatile | in_schedd.volatile
        )


def _where(batch: BatchPairing, *conditions: Condition) -> SlotSets:
    return SlotSets(*batch.true_rows(*conditions))


def _choose(where: Words, then: SlotSets, otherwise: SlotSets) -> SlotSets:
    words = then.distinct[then.of_request] & where | otherwise.distinct[otherwise.of_request] & ~where
    return SlotSets(words, np.arange(len(words)))
