"""Resource requests: the ad that stands for an autocluster's jobs, and what the slots make of it."""

from __future__ import annotations

from collections import defaultdict

from classad.columnar import KeyedAd, KeyTuple, Numbers, Pairing, RowSet, Side, to_row_set
from classad.interpreter import evaluate
from matchmaker.machine import CONCURRENCY_LIMITS
from matchmaker.negotiator import thresholds
from matchmaker.negotiator.jobs import RequestAds
from matchmaker.negotiator.matching.expressions import MatchExpressions


class ResourceRequest:
    """One autocluster's resource request.

    `job_ad` is the ad that the schedd sends. `ad` adds the `Submitter*` attributes that the negotiator inserts,
    and `attrs` is the same as a tuple of keys.

    The methods answer for all slots at once. An answer is cached until the slots, or usage that they read, change.
    """

    __slots__ = (
        *("_expressions", "_job_attrs", "_job_only_attrs", "_reusable", "_reusable_version", "_slots"),
        *("attrs", "autocluster", "constant_limits", "has_limits", "submitter_attrs"),
    )

    def __init__(self, autocluster: int, job_attrs: KeyTuple, expressions: MatchExpressions) -> None:
        self.autocluster, self._expressions, self._slots = autocluster, expressions, expressions.slots
        self._job_attrs = job_attrs
        self.submitter_attrs = expressions.layout.own_submitter_attrs(job_attrs)
        self.attrs = self._job_only_attrs = job_attrs + self.submitter_attrs
        self._reusable: RowSet = 0
        self._reusable_version: object = None
        limits = self.ad.get("concurrencylimits") if "concurrencylimits" in expressions.index_of else None
        self.has_limits = limits is not None
        value = limits and evaluate(limits, self.ad, None, self._slots.environment)
        self.constant_limits = value if isinstance(value, str) else None  # None if they depend on the slot

    @property
    def ad(self) -> KeyedAd:
        return KeyedAd(self._expressions.index_of, self.attrs)

    @property
    def job_ad(self) -> KeyedAd:
        return KeyedAd(self._expressions.index_of, self._job_only_attrs)

    def set_submitter_attrs(self, submitter_attrs: KeyTuple) -> None:
        self.submitter_attrs, self.attrs = submitter_attrs, self._job_attrs + submitter_attrs

    def pairing(self) -> Pairing:
        """Pair the request with the slots, to evaluate some other expression."""
        return self._expressions.pairing(self.ad)

    def limits_by_slot(self) -> dict[str, RowSet]:
        """Return each string that the job's `ConcurrencyLimits` give, with the slots on which they give it."""
        values, value_of_row = self.pairing().values(CONCURRENCY_LIMITS, Side.OTHER).distinct()
        slots: dict[str, RowSet] = defaultdict(int)
        for index, limits in enumerate(values):
            if isinstance(limits, str):
                slots[limits] |= to_row_set(value_of_row == index)
        return slots

    def matching(self) -> RowSet:
        """Return the slots that the job accepts, and that accept it."""
        return self._expressions.matching.answer(self.attrs, self._slots.version)

    def outranks(self) -> RowSet:
        """Return the slots that rank the job above the one that they run."""
        return self._expressions.outranks.answer(self.attrs, self._slots.version)

    def ranks_no_lower(self) -> RowSet:
        """Return the slots that rank the job at least as high as the one that they run."""
        return self._expressions.ranks_no_lower.answer(self.attrs, self._slots.version)

    def may_preempt(self) -> RowSet:
        """Return the slots for which `PREEMPTION_REQUIREMENTS` is true; all of them if it has no value."""
        return self._expressions.may_preempt.answer(self.attrs, self._slots.version)

    def sort_keys(self) -> tuple[Numbers, ...]:
        """Return the keys by which the best slot is chosen."""
        return self._expressions.sort_keys.answer(self.attrs, self._slots.version)

    def reusable(self) -> RowSet:
        """Return the slots whose claim the schedd would give to one of these jobs, concurrency limits aside.

        This is `ClaimReuse.allows` for all slots at once. A schedd sees no `NegotiatorRequirements`.
        """
        expressions, slots, attrs = self._expressions, self._slots, self._job_only_attrs
        if self._reusable_version is not slots.version:
            rows = expressions.matching.answer(attrs, slots.version)
            if replaced := slots.with_negotiator_requirements:
                as_advertised = expressions.matching_as_advertised.answer(attrs, slots.version)
                rows = rows & ~replaced | as_advertised & replaced
            self._reusable = rows and rows & expressions.rank_allows_reuse.answer(attrs, slots.version)
            self._reusable_version = slots.version
        return self._reusable


class ResourceRequests(dict[int, ResourceRequest]):
    """The resource request of each autocluster, made when it is first looked up."""

    def __init__(self, ads: RequestAds, expressions: MatchExpressions) -> None:
        self._ads, self.expressions = ads, expressions

    def __missing__(self, autocluster: int) -> ResourceRequest:
        if len(self) > thresholds.MAX_CACHED_REQUESTS:
            self.clear()
        request = ResourceRequest(autocluster, self._ads.keys[autocluster], self.expressions)
        self[autocluster] = request
        return request
