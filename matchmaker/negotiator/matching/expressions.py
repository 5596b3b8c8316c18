"""The expressions that the negotiator evaluates between a resource request and all the slots."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, Final, NamedTuple

from cachetools import LRUCache

from classad.columnar import REQUIREMENTS, KeyTuple, Numbers, Pairing, RowSet, Side, matching_rows
from classad.model import UNDEFINED, Conditional, Expr, Literal, Ref, Select
from classad.syntax import parse
from matchmaker.config import Policy
from matchmaker.machine import RANK_ALLOWS_REUSE
from matchmaker.negotiator import thresholds
from matchmaker.negotiator.matching.answer_cache import AnswerCache
from matchmaker.negotiator.slots import OCCUPIED, SAVED_REQUIREMENTS, SlotPool

JOB_RANK: Final = parse("Rank")
"""With a job as `MY`: its rank of a slot. The name is bare, so a job with no `Rank` borrows the slot's."""
OUTRANKS: Final = parse("MY.Rank > MY.CurrentRank")
"""With a slot as `MY`: it prefers the job to the one that it runs, which allows rank preemption."""
_BY_CPUS, _BY_MEMORY = (f"int(TARGET.{name}) / int(MY.Request{name})" for name in ("Cpus", "Memory"))
JOBS_THAT_FIT: Final = parse(
    f"(({_BY_CPUS} > {_BY_MEMORY}) ?: isUndefined({_BY_CPUS})) ? {_BY_MEMORY} : {_BY_CPUS}"
)
"""With a job as `MY`: how many like it the slot has room for, by those of its cores and memory that are known."""

# Where in a tuple of sort keys each one is. The last two exist only with preemption on.
PRE_JOB_RANK_KEY, JOB_RANK_KEY, POST_JOB_RANK_KEY, PREEMPTION_STATE_KEY, PREEMPTION_RANK_KEY = range(5)
# The values of the preemption state, from worst to best.
PRIORITY_PREEMPTION, RANK_PREEMPTION, NO_PREEMPTION = range(3)

RANKS_NO_LOWER: Final = parse("MY.Rank >= MY.CurrentRank")
ADVERTISED_REQUIREMENTS: Final = Select(Ref("MY"), SAVED_REQUIREMENTS)
_UNDEFINED: Final = Literal(UNDEFINED)
_PREEMPTION_STATE: Final = Conditional(
    Ref(OCCUPIED),
    parse(f"(MY.Rank > MY.CurrentRank) =?= true ? {RANK_PREEMPTION} : {PRIORITY_PREEMPTION}"),
    Literal(NO_PREEMPTION),
)


class Rank(NamedTuple):
    """A number by which slots are compared. The negotiator's own are rounded to single precision."""

    expr: Expr
    my: Side = Side.ROWS
    default: float = -math.inf
    single: bool = True

    def of(self, pairing: Pairing) -> Numbers:
        return pairing.numbers(self.expr, self.my, default=self.default, single=self.single)


class Ranks(NamedTuple):
    """The ranks of a policy, in the order in which they count."""

    pre_job: Rank
    job: Rank
    post_job: Rank
    preemption: Rank

    @classmethod
    def of(cls, policy: Policy) -> Ranks:
        return cls(
            pre_job=Rank(policy.pre_job_rank or _UNDEFINED),
            job=Rank(
                _UNDEFINED if policy.ignores_job_ranks else JOB_RANK, Side.OTHER, default=0.0, single=False
            ),
            post_job=Rank(policy.post_job_rank or _UNDEFINED),
            preemption=Rank(
                Conditional(Ref(OCCUPIED), policy.preemption_rank or _UNDEFINED, Literal(0))
                if policy.preemption
                else _UNDEFINED
            ),
        )


class RequestLayout(NamedTuple):
    """The attributes of a cycle's request ads, in lower case. An ad is a tuple of keys in this order."""

    job_names: tuple[str, ...]  # what the schedds send
    submitter_names: tuple[str, ...]  # what the negotiator adds

    def own_submitter_attrs(self, job_attrs: KeyTuple) -> KeyTuple:
        """Return what a job itself has under `submitter_names`, which is seldom anything."""
        names = self.job_names
        return tuple(
            [job_attrs[names.index(name)] if name in names else None for name in self.submitter_names]
        )


class MatchExpressions:
    """The tests and ranks of matchmaking, each with a cache of its answers. `ResourceRequest` says what each is.

    This lives from cycle to cycle, and so do the plans that the evaluator has made for each request.
    """

    def __init__(
        self,
        slots: SlotPool,
        layout: RequestLayout,
        pairings: LRUCache[tuple[object, ...], Pairing] | None = None,
    ) -> None:
        policy, evaluator = slots.policy, slots.evaluator
        self.slots, self.layout = slots, layout
        self.index_of = {name: at for at, name in enumerate([*layout.job_names, *layout.submitter_names])}
        self._pairings = LRUCache(thresholds.MAX_CACHED_PAIRINGS) if pairings is None else pairings
        self._ranks = Ranks.of(policy)
        self._caches: list[AnswerCache[Any]] = []

        def cached(compute: Callable[[Pairing], Any]) -> AnswerCache[Any]:
            self._caches.append(AnswerCache(evaluator, self.index_of, compute))
            return self._caches[-1]

        self.matching: AnswerCache[RowSet] = cached(matching_rows)
        self.matching_as_advertised: AnswerCache[RowSet] = cached(_matching_as_advertised)
        self.outranks: AnswerCache[RowSet] = cached(lambda pairing: pairing.true_rows(OUTRANKS))
        self.ranks_no_lower: AnswerCache[RowSet] = cached(lambda pairing: pairing.true_rows(RANKS_NO_LOWER))
        self.rank_allows_reuse: AnswerCache[RowSet] = cached(
            lambda pairing: pairing.true_rows(RANK_ALLOWS_REUSE)
        )
        self.may_preempt: AnswerCache[RowSet] = cached(self._may_preempt)
        self.sort_keys: AnswerCache[tuple[Numbers, ...]] = cached(self.compute_sort_keys)

    def for_next_cycle(self, slots: SlotPool, layout: RequestLayout) -> MatchExpressions:
        """Return the expressions for a later cycle under the same policy: these, unless the layout has changed."""
        if layout != self.layout:
            return MatchExpressions(slots, layout, self._pairings)
        for cache in self._caches:
            cache.prune(self.slots.version)
        self.slots = slots
        return self

    def names_read(self) -> set[str]:
        """Return the requests' attributes on which any cached answer has depended."""
        return set[str]().union(*(cache.names_read for cache in self._caches))

    def pairing(self, ad: Mapping[str, Expr]) -> Pairing:
        """Pair any ad with the slots, to evaluate something that has no cache here."""
        key = (*ad, *ad.values())
        if key not in self._pairings:
            self._pairings[key] = self.slots.evaluator.against(ad)
        return self._pairings[key]

    def _may_preempt(self, pairing: Pairing) -> RowSet:
        requirements = self.slots.policy.preemption_requirements
        return self.slots.all_rows if requirements is None else pairing.true_rows(requirements, strict=True)

    def compute_sort_keys(self, pairing: Pairing) -> tuple[Numbers, ...]:
        """Return the keys by which slots are compared, in order; larger wins. The slot's name settles a tie."""
        slots, ranks = self.slots, self._ranks
        ranker = slots.without_job if slots.policy.ignores_job_ranks else pairing
        keys = ranks.pre_job.of(ranker), ranks.job.of(pairing), ranks.post_job.of(ranker)
        if not slots.policy.preemption:
            return *keys, slots.name_order
        preemption_state = pairing.numbers(_PREEMPTION_STATE, default=PRIORITY_PREEMPTION)
        return *keys, preemption_state, ranks.preemption.of(pairing), slots.name_order


def _matching_as_advertised(pairing: Pairing) -> RowSet:
    """Return the slots that match by their own `Requirements`, among those with `NegotiatorRequirements`."""
    return pairing.true_rows(REQUIREMENTS, Side.OTHER) & pairing.true_rows(ADVERTISED_REQUIREMENTS)
