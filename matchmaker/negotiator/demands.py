"""What one autocluster makes of every slot. Answers are kept until the slots, or usage that they read, change."""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from typing import Final

from cachetools import LRUCache

from classad.closures import evaluate
from classad.columnar.matching import REQUIREMENTS, matching_rows
from classad.columnar.protocol import Numbers, Pairing, Rows, Side, TableEvaluator
from classad.syntax import parse
from classad.syntax.tree import Conditional, Expr, Literal, Ref, Select
from classad.values import UNDEFINED
from matchmaker.config import Policy
from matchmaker.negotiator.occupants import OCCUPIED
from matchmaker.negotiator.requests import Catalogue, RequestAd, Shared
from matchmaker.negotiator.slots import SAVED_REQUIREMENTS, Slots

OUTRANKS: Final = parse("MY.Rank > MY.CurrentRank")
RANKS_NO_LOWER: Final = parse("MY.Rank >= MY.CurrentRank")
RANKS_LOWER: Final = parse("MY.Rank < (MY.CurrentRank ?: 0)")
JOB_RANK: Final = parse("Rank")  # bare, so a job with no Rank borrows the slot's
LIMITS: Final = parse("ConcurrencyLimits")  # likewise
FREE, BY_RANK, BY_PRIORITY = 2, 1, 0
SUBMITTER_NAMES: Final = frozenset(
    """submitteruserprio submittorprio submitteruserresourcesinuse submitternegotiatinggroup
    submitterautoregroup submittergroup submittergroupquota submittergroupresourcesinuse""".split()
)
_SAVED: Final = Select(Ref("MY"), SAVED_REQUIREMENTS)
_NOT_BELOW: Final = parse("(MY.Rank < (MY.CurrentRank ?: 0)) =!= true")
_NOTHING: Final = Literal(UNDEFINED)
_KIND: Final = Conditional(
    Ref(OCCUPIED), parse(f"(MY.Rank > MY.CurrentRank) =?= true ? {BY_RANK} : {BY_PRIORITY}"), Literal(FREE)
)


class Questions:
    """What cycles ask about each request. This lives from cycle to cycle, and with it the requests' plans."""

    def __init__(self, policy: Policy, evaluator: TableEvaluator) -> None:
        self._evaluator, self.catalogue = evaluator, Catalogue()
        self.permits = policy.preemption_requirements
        self._pre_job, self._post_job = policy.pre_job_rank or _NOTHING, policy.post_job_rank or _NOTHING
        self._victim_order = Conditional(Ref(OCCUPIED), policy.preemption_rank or _NOTHING, Literal(0))
        self.places: dict[str, int] | None = None
        self._passing: LRUCache[tuple[object, ...], Pairing] = LRUCache(4096)

    def begin_cycle(self, slots: Slots, names: list[str], by_ads: Set[str], by_policy: Set[str]) -> None:
        """`names` are the attributes in a request's row. The `Submitter*` ones that are read come after them."""
        self.personal = tuple(sorted(SUBMITTER_NAMES & {*by_ads, *by_policy}))
        self.untold = (0,) * len(self.personal)
        places = {name: place for place, name in enumerate([*names, *self.personal])}
        if places != self.places:
            self.places, evaluator = places, self._evaluator
            self.accepted = Shared(evaluator, places, matching_rows)
            self.as_written = Shared(evaluator, places, _as_written)
            self.preferences = Shared(evaluator, places, _preferences)
            self.permitted = Shared(evaluator, places, self._permitted)
            self.keys = Shared(evaluator, places, self.sort_keys)
        else:
            for shared in (self.accepted, self.as_written, self.preferences, self.permitted, self.keys):
                shared.prune(self.slots.version)
        self.slots: Slots = slots

    def told(self, facts: Mapping[str, Expr]) -> tuple[int, ...]:
        return tuple(self.catalogue.number(facts.get(name)) for name in self.personal)

    def ad(self, row: tuple[int, ...]) -> RequestAd:
        return RequestAd(self.places or {}, row, self.catalogue.trees)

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


def _preferences(pairing: Pairing) -> tuple[Rows, Rows, Rows]:
    return pairing.true_rows(OUTRANKS), pairing.true_rows(RANKS_NO_LOWER), pairing.true_rows(_NOT_BELOW)


def _as_written(pairing: Pairing) -> Rows:
    return pairing.true_rows(REQUIREMENTS, Side.OTHER) & pairing.true_rows(_SAVED)


class Demand:
    """`own_ad` is the job as its schedd sees it; `ad` also has what `tell` said of its submitter."""

    __slots__ = (
        *("_questions", "_reusable", "_reusable_at", "_row", "_slots"),
        *("ad", "constant_limits", "has_limits", "number", "own_ad", "told"),
    )

    def __init__(self, number: int, row: tuple[int, ...], questions: Questions) -> None:
        self.number, self._row, self._questions, self._slots = number, row, questions, questions.slots
        self.told = questions.untold
        self.ad = self.own_ad = questions.ad(row + self.told)
        self._reusable_at: object = None
        limits = self.ad.get("concurrencylimits")
        self.has_limits = limits is not None
        value = limits and evaluate(limits, self.ad, None, self._slots.environment)
        self.constant_limits = value if isinstance(value, str) else None

    def tell(self, told: tuple[int, ...]) -> None:
        self.told, self.ad = told, self._questions.ad(self._row + told)

    def pairing(self) -> Pairing:
        return self._questions.passing(self.ad)

    def accepted(self) -> Rows:
        """The slots that match both ways."""
        return self._questions.accepted.answer(self.ad, self._slots.version)

    def preferences(self) -> tuple[Rows, Rows, Rows]:
        """The slots that rank the job above their own, those that rank it no lower, and all but those below."""
        return self._questions.preferences.answer(self.ad, self._slots.version)

    def permitted(self) -> Rows:
        """By `PREEMPTION_REQUIREMENTS`."""
        return self._questions.permitted.answer(self.ad, self._slots.version)

    def keys(self) -> tuple[Numbers, ...]:
        return self._questions.keys.answer(self.ad, self._slots.version)

    def reusable(self) -> Rows:
        """The slots that the schedd would give one of these jobs, concurrency limits aside."""
        questions, slots = self._questions, self._slots
        if self._reusable_at is not slots.version:
            rows = questions.accepted.answer(self.own_ad, slots.version)
            if slots.overridden:
                as_written = questions.as_written.answer(self.own_ad, slots.version)
                rows = rows & ~slots.overridden | as_written & slots.overridden
            self._reusable = rows and rows & questions.preferences.answer(self.own_ad, slots.version)[2]
            self._reusable_at = slots.version
        return self._reusable
