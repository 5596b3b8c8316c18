"""Evaluating matchmaking's expressions for a table of resource requests."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad.columnar import (
    REQUIREMENTS,
    AdTable,
    Answers,
    BatchEvaluator,
    Condition,
    Indices,
    Side,
    to_words,
)
from matchmaker.machine import RANK_ALLOWS_REUSE
from matchmaker.negotiator.matching import (
    ADVERTISED_REQUIREMENTS,
    JOBS_THAT_FIT,
    OUTRANKS,
    RANKS_NO_LOWER,
    Ranks,
)
from matchmaker.negotiator.slots import Occupants, SlotPool
from matchmaker.negotiator.turns.kernel import CONDITIONS, RANKS, REQUEST, Requests

_JOB_ACCEPTS = Condition(REQUIREMENTS, Side.OTHER)


class EvaluatedRequests(NamedTuple):
    """What the slots make of some requests."""

    arrays: Requests
    reads: set[str]  # the requests' attributes on which that depends
    volatile: NDArray[np.bool_]  # the requests for which it means nothing, as they call `random()`


class RequestEvaluator:
    """Does for a table of requests what the methods of `ResourceRequest` do for one."""

    def __init__(self, slots: SlotPool, occupants: Occupants, evaluator: BatchEvaluator) -> None:
        self._slots, self._evaluator = slots, evaluator
        self._may_preempt = bool(occupants.occupied & slots.matchable)

    def evaluate(
        self, job_ads: AdTable, ads: AdTable, limits: Indices, max_bytes: float
    ) -> EvaluatedRequests:
        """`job_ads` are what the schedds send, and `ads` add the `Submitter*` attributes. May raise `BatchTooLarge`."""
        slots, policy = self._slots, self._slots.policy
        batch = self._evaluator.against_each(ads, max_bytes)
        everywhere = Answers(to_words([slots.all_rows], slots.count), np.zeros(len(ads), np.intp))
        # The ranks come first, as they are the likeliest to be too large.
        ranks = [
            batch.numbers(rank.expr, rank.my, default=rank.default, single=rank.single)
            for rank in Ranks.of(policy)
        ]
        ranks.append(
            batch.numbers(JOBS_THAT_FIT, Side.OTHER, default=1.0) if policy.depth_first else ranks[0]
        )
        sets = dict.fromkeys(CONDITIONS, everywhere)
        sets["matching"] = batch.true_rows(_JOB_ACCEPTS, Condition(REQUIREMENTS))
        sets["rank_allows_reuse"] = batch.true_rows(Condition(RANK_ALLOWS_REUSE))
        # The schedd sees no `Submitter*` attributes, but that seldom makes a difference.
        in_schedd = batch
        if any(name not in job_ads for name in batch.reads):
            in_schedd = self._evaluator.against_each(job_ads, max_bytes)
            sets["acceptable"] = in_schedd.true_rows(_JOB_ACCEPTS, Condition(REQUIREMENTS))
            sets["rank_allows_reuse"] = in_schedd.true_rows(Condition(RANK_ALLOWS_REUSE))
        else:
            sets["acceptable"] = sets["matching"]
        if replaced := slots.with_negotiator_requirements:
            advertised = in_schedd.true_rows(_JOB_ACCEPTS, Condition(ADVERTISED_REQUIREMENTS))
            sets["acceptable"] = _choose(to_words([replaced], slots.count), advertised, sets["acceptable"])
        if self._may_preempt:
            sets["outranks"] = batch.true_rows(Condition(OUTRANKS))
            sets["ranks_no_lower"] = batch.true_rows(Condition(RANKS_NO_LOWER))
            if policy.preemption_requirements is not None:
                sets["may_preempt"] = batch.true_rows(Condition(policy.preemption_requirements, strict=True))

        records = np.empty(len(ads), REQUEST)
        records["limits"] = limits
        arrays = Requests(
            records, _stack(sets, records), _stack(dict(zip(RANKS, ranks, strict=True)), records)
        )
        return EvaluatedRequests(arrays, batch.reads | in_schedd.reads, batch.volatile | in_schedd.volatile)


def _choose(where: NDArray[np.int64], then: Answers, otherwise: Answers) -> Answers:
    words = then.distinct[then.of_ad] & where | otherwise.distinct[otherwise.of_ad] & ~where
    return Answers(words, np.arange(len(words)))


def _stack(answers: dict[str, Answers], records: NDArray[np.void]) -> NDArray[Any]:
    """Return the answers as one array, and put each request's lines of it into its record."""
    blocks = {id(each.distinct): each.distinct for each in answers.values()}
    first_line = dict(zip(blocks, np.cumsum([0, *map(len, blocks.values())]).tolist(), strict=False))
    for name, each in answers.items():
        records[name] = each.of_ad + first_line[id(each.distinct)]
    return np.concatenate(list(blocks.values()))
