"""The plain turn, which does what HTCondor does, request by request and match by match."""

from __future__ import annotations

from collections.abc import Iterator

from matchmaker.config import Policy
from matchmaker.negotiator.jobs import OfferedJobs, ScheddQueues
from matchmaker.negotiator.matching import (
    NO_SEARCH,
    Claims,
    Decisions,
    Matcher,
    ResourceRequest,
    ResourceRequests,
    SearchResult,
    Turn,
)
from matchmaker.negotiator.results import Rejection
from matchmaker.negotiator.turns.runner import TurnOutcome
from matchmaker.negotiator.turns.submitter_ads import SubmitterAd, SubmitterAttrs


class PlainTurns:
    """The `TurnRunner` that has every feature, and needs no Numba."""

    def __init__(
        self,
        policy: Policy,
        queues: ScheddQueues,
        requests: ResourceRequests,
        submitter_attrs: SubmitterAttrs,
        matcher: Matcher,
        claims: Claims,
        decisions: Decisions,
    ) -> None:
        self._policy, self._queues, self._requests = policy, queues, requests
        self._submitter_attrs, self._matcher, self._claims = submitter_attrs, matcher, claims
        self._decisions = decisions

    def begin_spin(self) -> None:
        """Drop the match list, and note each schedd's room: it sends a whole spin's requests at the start."""
        self._matcher.forget_match_list()
        for schedd in self._queues.schedds:
            schedd.room_at_spin_start = schedd.room

    def skip(self, turn: Turn) -> None:
        pass

    def run(self, ad: SubmitterAd, turn: Turn) -> TurnOutcome:
        costs: list[float] = []
        return TurnOutcome(self._serve_requests(ad, turn, costs), costs)

    def flush(self) -> None:
        """Do nothing, as each decision is recorded when it is made."""

    def _serve_requests(self, ad: SubmitterAd, turn: Turn, costs: list[float]) -> bool:
        """Go through the requests, adding each match's cost to `costs`. Return whether the submitter stays."""
        policy, claims, queue = self._policy, self._claims, ad.queue
        self._insert_submitter_attrs(turn)
        offers = queue.requests(ad.min_job_prio, ad.max_job_prio)
        rejected: set[int] = set()  # one rejection stands for its autocluster in the rest of the turn
        search, met_submitter_limit = NO_SEARCH, False

        for span, position, count in offers if policy.request_counts else _without_counts(offers):
            while count > 0 and span.autocluster not in rejected:
                turn.rank_only = turn.used >= turn.limit
                if (turn.rank_only and not turn.ignore_submitter_limit) or turn.used >= turn.ceiling_left:
                    return True

                request = self._requests[span.autocluster]
                search = self._search(request, turn, search)
                if search.row is None:
                    job, reason = self._queues.order.job_at(position), search.rejection()
                    self._decisions.rejections.append(Rejection(job, reason, queue.schedd.name, queue.name))
                    rejected.add(span.autocluster)
                    if search.met_submitter_limit and not policy.preemption and not policy.weighs_slots:
                        return True  # every slot costs 1, so no other request could pass the limit
                    met_submitter_limit |= search.met_submitter_limit
                    break

                costs.append(claims.claim(search.row, search.candidates, request, turn, span, position))
                count -= claims.jobs_served(search.row, search.candidates, request)
                if self._submitter_attrs.include_usage:
                    self._insert_submitter_attrs(turn)
        return met_submitter_limit or turn.used >= min(turn.limit, turn.ceiling_left)

    def _insert_submitter_attrs(self, turn: Turn) -> None:
        turn.submitter_attrs = self._submitter_attrs.of(
            turn.queue.name, turn.group, autoregroup=turn.autoregroup
        )

    def _search(self, request: ResourceRequest, turn: Turn, previous: SearchResult) -> SearchResult:
        """Find the best slot that still has a claim id."""
        search = self._matcher.find(request, turn, previous)
        while search.row is not None and self._claims.discard_if_out_of_claim_ids(search.row):
            search = self._matcher.find(request, turn, search)
        return search


def _without_counts(offers: list[OfferedJobs]) -> Iterator[OfferedJobs]:
    """Yield the requests as a schedd sends them under `USE_RESOURCE_REQUEST_COUNTS = False`.

    Only one is fetched ahead. The schedd then starts from the top again, with the jobs that still have no slot.
    """
    yield from offers[:1]
    for span, position, count in offers:
        if span.next == position:
            yield span, position, count
