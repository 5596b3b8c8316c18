"""What one autocluster makes of every slot. Answers are kept until the slots, or usage that they read, change."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Set
from typing import Any, Final

from cachetools import LRUCache

from classad.columnar import (
    REQUIREMENTS,
    KeyedAd,
    Keys,
    Numbers,
    Pairing,
    Rows,
    Side,
    TableEvaluator,
    matching_rows,
)
from classad.interpreter import evaluate
from classad.model import UNDEFINED, Conditional, Expr, Literal, Ref, Select
from classad.syntax import parse
from matchmaker.config import Policy
from matchmaker.machine import RANK_ALLOWS_REUSE
from matchmaker.negotiator.matching.answer_cache import Answer, Shared
from matchmaker.negotiator.slots.occupants import OCCUPIED
from matchmaker.negotiator.slots.pool import SAVED_REQUIREMENTS, Slots

OUTRANKS: Final = parse("MY.Rank > MY.CurrentRank")
RANKS_NO_LOWER: Final = parse("MY.Rank >= MY.CurrentRank")
JOB_RANK: Final = parse("Rank")  # bare, so a job with no Rank borrows the slot's
FREE, BY_RANK, BY_PRIORITY = 2, 1, 0
SUBMITTER_NAMES: Final = frozenset(
    """submitteruserprio submittorprio submitteruserresourcesinuse submitternegotiatinggroup
    submitterautoregroup submittergroup submittergroupquota submittergroupresourcesinuse""".split()
)
_MOST_DEMANDS: Final = 8192
_SAVED: Final = Select(Ref("MY"), SAVED_REQUIREMENTS)
_NOTHING: Final = Literal(UNDEFINED)
_KIND: Final = Conditional(
    Ref(OCCUPIED), parse(f"(MY.Rank > MY.CurrentRank) =?= true ? {BY_RANK} : {BY_PRIORITY}"), Literal(FREE)
)


class Questions:
    """What cycles ask about each request. This lives from cycle to cycle, and with it the requests' plans."""

    def __init__(self, policy: Policy, evaluator: TableEvaluator) -> None:
        self._evaluator = evaluator
        self.permits = policy.preemption_requirements
        self._pre_job, self._post_job = policy.pre_job_rank or _NOTHING, policy.post_job_rank or _NOTHING
        self._victim_order = Conditional(Ref(OCCUPIED), policy.preemption_rank or _NOTHING, Literal(0))
        self.places: dict[str, int] = {}
        self._shared: list[Shared[Any]] = []
        self._passing: LRUCache[tuple[object, ...], Pairing] = LRUCache(4096)

    def begin_cycle(self, slots: Slots, names: list[str], by_ads: Set[str], by_policy: Set[str]) -> None:
        """`names` are the attributes in a request's row. The `Submitter*` ones that are read come after them."""
        self.personal = tuple(sorted(SUBMITTER_NAMES & {*by_ads, *by_policy}))
        self.untold = (None,) * len(self.personal)
        self.tells_usage = any(name.endswith("inuse") for name in self.personal)
        places = {name: place for place, name in enumerate([*names, *self.personal])}
        if places != self.places or not self._shared:
            self.places, self._shared = places, []
            self.accepted, self.as_written = self._share(matching_rows), self._share(_as_written)
            self.outranks, self.ranks_no_lower, self.not_below = (
                self._share(_truth_of(test)) for test in (OUTRANKS, RANKS_NO_LOWER, RANK_ALLOWS_REUSE)
            )
            self.permitted, self.keys = self._share(self._permitted), self._share(self.sort_keys)
        else:
            for shared in self._shared:
                shared.prune(self.slots.version)
        self.slots: Slots = slots

    def _share(self, ask: Callable[[Pairing], Answer]) -> Shared[Answer]:
        self._shared.append(Shared(self._evaluator, self.places, ask))
        return self._shared[-1]

    def read(self) -> set[str]:
        """The attributes of requests that any answer so far has depended on."""
        return set().union(*(shared.read for shared in self._shared))

    def passing(self, ad: Mapping[str, Expr]) -> Pairing:
        """For an ad that may not come again."""
        key = (*ad, *ad.values())
        if key not in self._passing:
            self._passing[key] = self._evaluator.against(ad)
        return self._passing[key]

    def _permitted(self, pairing: Pairing) -> Rows:
        return self.slots.everyone if self.permits is None else pairing.true_rows(self.permits, strict=True)

    def sort_keys(self, pairing: Pairing) -> tuple[Numbers, ...]:
        """What slots are compared by, in order. The last is the slot's name, which settles ties."""
        slots, ignores = self.slots, self.slots.policy.ignores_job_ranks
        ranker = slots.alone if ignores else pairing
        keys = (
            ranker.numbers(self._pre_job, default=-math.inf, single=True),
            pairing.numbers(_NOTHING if ignores else JOB_RANK, Side.OTHER, default=0.0),
            ranker.numbers(self._post_job, default=-math.inf, single=True),
        )
        if not slots.policy.preemption:
            return *keys, slots.name_order
        kind = pairing.numbers(_KIND, default=BY_PRIORITY)
        return (
            *keys,
            kind,
            pairing.numbers(self._victim_order, default=-math.inf, single=True),
            slots.name_order,
        )


def _truth_of(test: Expr) -> Callable[[Pairing], Rows]:
    return lambda pairing: pairing.true_rows(test)


def _as_written(pairing: Pairing) -> Rows:
    return pairing.true_rows(REQUIREMENTS, Side.OTHER) & pairing.true_rows(_SAVED)


class ResourceRequest:
    """`own_row` is the job as its schedd sees it; `row` also has what `tell` said of its submitter."""

    __slots__ = (
        *("_questions", "_reusable", "_reusable_at", "_sent", "_slots"),
        *("constant_limits", "has_limits", "number", "own_row", "row", "told"),
    )

    def __init__(self, number: int, sent: Keys, questions: Questions) -> None:
        self.number, self._sent, self._questions, self._slots = number, sent, questions, questions.slots
        self.told: Keys = questions.untold
        self.row = self.own_row = sent + self.told
        self._reusable_at: object = None
        limits = self.ad.get("concurrencylimits") if "concurrencylimits" in questions.places else None
        self.has_limits = limits is not None
        value = limits and evaluate(limits, self.ad, None, self._slots.environment)
        self.constant_limits = value if isinstance(value, str) else None

    @property
    def ad(self) -> KeyedAd:
        return KeyedAd(self._questions.places, self.row)

    @property
    def own_ad(self) -> KeyedAd:
        return KeyedAd(self._questions.places, self.own_row)

    def tell(self, told: Keys) -> None:
        self.told, self.row = told, self._sent + told

    def pairing(self) -> Pairing:
        return self._questions.passing(self.ad)

    def accepted(self) -> Rows:
        """The slots that match both ways."""
        return self._questions.accepted.answer(self.row, self._slots.version)

    def outranks(self) -> Rows:
        """The slots that rank the job above the one that they run."""
        return self._questions.outranks.answer(self.row, self._slots.version)

    def ranks_no_lower(self) -> Rows:
        return self._questions.ranks_no_lower.answer(self.row, self._slots.version)

    def permitted(self) -> Rows:
        """By `PREEMPTION_REQUIREMENTS`."""
        return self._questions.permitted.answer(self.row, self._slots.version)

    def keys(self) -> tuple[Numbers, ...]:
        return self._questions.keys.answer(self.row, self._slots.version)

    def reusable(self) -> Rows:
        """The slots that the schedd would give one of these jobs, concurrency limits aside."""
        questions, slots = self._questions, self._slots
        if self._reusable_at is not slots.version:
            rows = questions.accepted.answer(self.own_row, slots.version)
            if slots.overridden:
                as_written = questions.as_written.answer(self.own_row, slots.version)
                rows = rows & ~slots.overridden | as_written & slots.overridden
            self._reusable: Rows = rows and rows & questions.not_below.answer(self.own_row, slots.version)
            self._reusable_at = slots.version
        return self._reusable


class Demands(dict[int, ResourceRequest]):
    """Each autocluster's, made when it is first asked for."""

    def __init__(self, row_of: Callable[[int], Keys], questions: Questions) -> None:
        self._row_of, self._questions = row_of, questions

    def __missing__(self, autocluster: int) -> ResourceRequest:
        if len(self) >= _MOST_DEMANDS:  # then most are asked for once, and refused
            self.clear()
        demand = self[autocluster] = ResourceRequest(autocluster, self._row_of(autocluster), self._questions)
        return demand
