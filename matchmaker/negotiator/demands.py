"""What one autocluster makes of every slot. Answers are kept until the slots or the usage they read change."""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from typing import Final

from cachetools import LRUCache

from classad.closures import evaluate
from classad.columnar.matching import REQUIREMENTS, matching_rows
from classad.columnar.protocol import EVERYTHING, Numbers, Pairing, Rows, Side, TableEvaluator
from classad.syntax import parse, walk
from classad.syntax.tree import Call, Conditional, Expr, Literal, Logical, Ref, Select
from classad.values import UNDEFINED
from matchmaker.config import Policy
from matchmaker.negotiator.occupants import OCCUPIED
from matchmaker.negotiator.slots import SAVED_REQUIREMENTS, Slots

OUTRANKS: Final = parse("MY.Rank > MY.CurrentRank")
RANKS_NO_LOWER: Final = parse("MY.Rank >= MY.CurrentRank")
RANKS_LOWER: Final = parse("MY.Rank < (MY.CurrentRank ?: 0)")
JOB_RANK: Final = parse("Rank")  # bare, so a job with no Rank borrows the slot's
LIMITS: Final = parse("ConcurrencyLimits")  # likewise
FREE, BY_RANK, BY_PRIORITY = 2, 1, 0
SUBMITTER_NAMES: Final = frozenset(
    """submitteruserprio submittorprio submitteruserresourcesinuse submitternegotiatinggroup submitterautoregroup
    submittergroup submittergroupquota submittergroupresourcesinuse""".split()
)
_SAVED: Final = Select(Ref("MY"), SAVED_REQUIREMENTS)
_NOTHING: Final = Literal(UNDEFINED)


class Questions:
    """The expressions that a cycle asks, and whether each may read a `Submitter*` attribute."""

    def __init__(self, policy: Policy) -> None:
        self.permits = policy.preemption_requirements
        self.permits_by_chance = self.permits is not None and any(
            isinstance(node, Call) and node.name.lower() == "random" for node in walk(self.permits)
        )
        self.pre_job, self.post_job = policy.pre_job_rank or _NOTHING, policy.post_job_rank or _NOTHING
        self.kind = Conditional(
            Ref(OCCUPIED),
            parse(f"(MY.Rank > MY.CurrentRank) =?= true ? {BY_RANK} : {BY_PRIORITY}"),
            Literal(FREE),
        )
        self.victim_rank = policy.preemption_rank or _NOTHING
        self.victim_order = Conditional(Ref(OCCUPIED), self.victim_rank, Literal(0))
        self.personal: tuple[str, ...] = ()
        self.ads_are_personal = self.ranks_are_personal = False

    def note_reads(self, slots: Slots, by_ads: Set[str], by_policy: Set[str]) -> None:
        by_ranks = {
            name
            for tree in (self.pre_job, self.post_job, self.victim_rank)
            for part in slots.mentions[tree]
            for name in part
        }
        self.personal = tuple(sorted(SUBMITTER_NAMES & {*by_ads, *by_policy}))
        self.ads_are_personal = not SUBMITTER_NAMES.isdisjoint(by_ads)
        self.ranks_are_personal = self.ads_are_personal or not SUBMITTER_NAMES.isdisjoint(by_ranks)


class Pairings:
    """The pairing of each request ad with the slots. It keeps the ad's plans from one cycle to the next."""

    def __init__(self, evaluator: TableEvaluator) -> None:
        self.evaluator = evaluator
        self._now: dict[tuple[object, ...], Pairing] = {}
        self._before: dict[tuple[object, ...], Pairing] = {}
        self._passing: LRUCache[tuple[object, ...], Pairing] = LRUCache(4096)
        self.permitted: dict[tuple[object, ...], tuple[dict[str, Expr | None], Rows]] = {}

    def next_cycle(self) -> None:
        self._before, self._now, self.permitted = self._now, {}, {}

    def of(self, ad: dict[str, Expr]) -> Pairing:
        key = (*ad, *ad.values())
        pairing = self._now[key] = self._before.get(key) or self._now.get(key) or self.evaluator.against(ad)
        return pairing

    def passing(self, ad: dict[str, Expr]) -> Pairing:
        """For an ad that may not come again."""
        key = (*ad, *ad.values())
        if key not in self._passing:
            self._passing[key] = self.evaluator.against(ad)
        return self._passing[key]


class Demand:
    """Call `prepare` before each attempt. Every other method then answers for the pool as it is now."""

    __slots__ = (
        *(
            "_accepted",
            "_keys",
            "_pairings",
            "_personal",
            "_plain",
            "_preemptable",
            "_preferring",
            "_questions",
            "_reusable",
        ),
        *("_slots", "_told", "_version", "ad", "constant_limits", "has_limits", "number", "own_ad"),
    )

    def __init__(
        self,
        number: int,
        ad: dict[str, Expr],
        extra: Expr | None,
        slots: Slots,
        questions: Questions,
        pairings: Pairings,
    ) -> None:
        """`extra` is a condition that the schedd adds to the job's `Requirements`."""
        if extra and "requirements" in ad:
            ad["requirements"] = Logical("&&", (ad["requirements"], extra))
        self.number, self.ad, self.own_ad = number, ad, ad
        self._slots, self._questions, self._pairings = slots, questions, pairings
        self._plain = pairings.of(ad)
        self._told: Mapping[str, Expr] | None = None
        self._personal: Pairing | None = None
        self._version = -1
        limits = ad.get("concurrencylimits")
        value = None if limits is None else evaluate(limits, ad, None, slots.environment)
        self.has_limits = limits is not None
        self.constant_limits = value if isinstance(value, str) else None

    def prepare(self, told: Mapping[str, Expr]) -> None:
        """`told` holds those `Submitter*` attributes that something reads."""
        if told is not self._told and told != self._told:
            self._told, self._personal, self._version = told, None, -1
            self.ad = {**self.own_ad, **told} if told else self.own_ad
        self._refresh()

    def _refresh(self) -> None:
        if self._version != self._slots.version:
            self._version = self._slots.version
            self._accepted: Rows | None = None
            self._reusable: Rows | None = None
            self._preferring: Rows | None = None
            self._preemptable: tuple[Rows, Rows, Rows] | None = None
            self._keys: tuple[Numbers, ...] | None = None

    def pairing(self, personal: bool = True) -> Pairing:
        if not personal or not self._told:
            return self._plain
        if self._personal is None:
            self._personal = self._pairings.evaluator.against(self.ad)
        return self._personal

    def accepted(self) -> Rows:
        """The slots that match both ways."""
        if self._accepted is None:
            self._accepted = matching_rows(self.pairing(self._questions.ads_are_personal))
        return self._accepted

    def preemptable(self) -> tuple[Rows, Rows, Rows]:
        """The slots that prefer the job, that `PREEMPTION_REQUIREMENTS` permits, and that rank it no lower."""
        if self._preemptable is None:
            ads = self.pairing(self._questions.ads_are_personal)
            self._preemptable = self.preferring(), self._permitted(), ads.true_rows(RANKS_NO_LOWER)
        return self._preemptable

    def preferring(self) -> Rows:
        """The first part of `preemptable`, which is all that a submitter past its share needs."""
        if self._preferring is None:
            self._preferring = self.pairing(self._questions.ads_are_personal).true_rows(OUTRANKS)
        return self._preferring

    def _permitted(self) -> Rows:
        """The policy mostly reads only the submitter, so a submitter's requests can share one answer."""
        permits, ad = self._questions.permits, self.ad
        if permits is None:
            return self._slots.everyone
        if not self._told or self._questions.permits_by_chance:
            return self.pairing().true_rows(permits, strict=True)
        key = self._version, *self._told.values()
        read, rows = self._pairings.permitted.get(key, (None, 0))
        if read is None or any(ad.get(name) != tree for name, tree in read.items()):
            rows = self.pairing().true_rows(permits, strict=True)
            if EVERYTHING not in (names := self.pairing().reads):
                self._pairings.permitted[key] = {name: ad.get(name) for name in names}, rows
        return rows

    def keys(self) -> tuple[Numbers, ...]:
        """What slots are compared by, in order. The last is the slot's name, which settles ties."""
        if self._keys is None:
            self._keys = sort_keys(
                self.pairing(self._questions.ranks_are_personal), self._slots, self._questions
            )
        return self._keys

    def reusable(self) -> Rows:
        """The slots that the schedd would give one of these jobs, concurrency limits aside."""
        if self._version != self._slots.version:
            self._refresh()
        if self._reusable is None:
            plain, slots = self._plain, self._slots
            rows = (
                matching_rows(plain)
                if self._questions.ads_are_personal or self._accepted is None
                else self._accepted
            )
            if slots.overridden:
                as_written = plain.true_rows(REQUIREMENTS, Side.OTHER) & plain.true_rows(_SAVED)
                rows = rows & ~slots.overridden | as_written & slots.overridden
            self._reusable = rows and rows & ~plain.true_rows(RANKS_LOWER)
        return self._reusable


def sort_keys(pairing: Pairing, slots: Slots, questions: Questions) -> tuple[Numbers, ...]:
    ignores = slots.policy.ignores_job_ranks
    ranker = slots.alone if ignores else pairing
    keys = (
        ranker.numbers(questions.pre_job, default=-math.inf, single=True),
        pairing.numbers(_NOTHING if ignores else JOB_RANK, Side.OTHER, default=0.0),
        ranker.numbers(questions.post_job, default=-math.inf, single=True),
    )
    if not slots.policy.preemption:
        return *keys, slots.name_order
    kind = pairing.numbers(questions.kind, default=BY_PRIORITY)
    return (
        *keys,
        kind,
        pairing.numbers(questions.victim_order, default=-math.inf, single=True),
        slots.name_order,
    )
