"""One submitter's turn: its schedd offers requests, and each is matched or rejected until a limit is reached."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from classad.columnar import ALL_ATTRIBUTES
from matchmaker.config import Policy
from matchmaker.negotiator import thresholds
from matchmaker.negotiator.fairshare.submitter_ads import SubmitterAd, SubmitterAttrs
from matchmaker.negotiator.jobs import OfferedJobs, ScheddQueues
from matchmaker.negotiator.matching import (
    NO_SEARCH,
    Claims,
    Matcher,
    ResourceRequest,
    ResourceRequests,
    SearchResult,
    Turn,
)
from matchmaker.negotiator.results import Rejection, new_rejection


class TurnObserver(Protocol):
    """Is told of every search and every turn, and must change nothing. With one, a cycle takes no shortcuts."""

    def searched(self, turn: Turn, request: ResourceRequest, search: SearchResult) -> None:
        """A search has ended, and the slot that it found, if any, is about to be claimed."""

    def turn_ended(self, turn: Turn) -> None:
        """A turn has ended, or has been skipped."""


class TurnOutcome(NamedTuple):
    """What a turn means for the rest of the spin."""

    stays: bool  # whether the submitter was stopped by a limit, and so takes part in the next spin
    costs: list[float]  # of its matches


class TurnRunner:
    """Runs turns. Their matches collect in `claims`, and their rejections in `rejections`."""

    def __init__(
        self,
        policy: Policy,
        queues: ScheddQueues,
        requests: ResourceRequests,
        submitter_attrs: SubmitterAttrs,
        matcher: Matcher,
        claims: Claims,
        observer: TurnObserver | None,
    ) -> None:
        self._policy, self._queues, self._requests = policy, queues, requests
        self._submitter_attrs, self._matcher, self._claims = submitter_attrs, matcher, claims
        self._observer = observer
        self._claims_singly = observer is not None or submitter_attrs.include_usage or policy.depth_first
        self.rejections: list[Rejection] = []

    def begin_spin(self) -> None:
        """Drop the match list, and note each schedd's room: it sends a whole spin's requests at the start."""
        self._matcher.forget_match_list()
        for schedd in self._queues.schedds:
            schedd.room_at_spin_start = schedd.room

    def skip(self, turn: Turn) -> None:
        """Pass over a submitter that can get nothing in this spin."""
        if self._observer:
            self._observer.turn_ended(turn)

    def run(self, ad: SubmitterAd, turn: Turn) -> TurnOutcome:
        costs: list[float] = []
        stays = self._serve_requests(ad, turn, costs)
        ad.queue.end_turn()
        if self._observer:
            self._observer.turn_ended(turn)
        return TurnOutcome(stays, costs)

    def _serve_requests(self, ad: SubmitterAd, turn: Turn, costs: list[float]) -> bool:
        """Go through the requests, adding each match's cost to `costs`. Return whether the submitter stays."""
        policy, matcher, claims, observer = self._policy, self._matcher, self._claims, self._observer
        submitter_attrs, job_at = self._submitter_attrs, self._queues.order.job_at
        submitter, schedd = ad.queue.name, ad.queue.schedd.name
        turn.submitter_attrs = submitter_attrs.of(submitter, turn.group, autoregroup=turn.autoregroup)
        offers = ad.queue.requests(ad.min_job_prio, ad.max_job_prio)
        rejected: set[int] = set()  # one rejection stands for its autocluster in the rest of the turn
        search, met_submitter_limit = NO_SEARCH, False
        repeats_rejections = observer is None and len(offers) > thresholds.MAX_REQUESTS_SEARCHED_SINGLY
        reason, same_reason_until = "", 0

        for span, position, count in offers if policy.request_counts else _without_counts(offers):
            if position < same_reason_until:
                if span.autocluster not in rejected:
                    rejected.add(span.autocluster)
                    self.rejections.append(new_rejection((job_at(position), reason, schedd, submitter)))
                continue
            request = None
            while count > 0 and span.autocluster not in rejected:
                turn.rank_only = turn.used >= turn.limit
                if (turn.rank_only and not turn.ignore_submitter_limit) or turn.used >= turn.ceiling_left:
                    return True
                if request is None:
                    request, first_job = self._requests[span.autocluster], job_at(position)

                search = matcher.find(request, turn, count, search)
                while (
                    claims.may_run_out_of_claim_ids
                    and search.row is not None
                    and claims.discard_if_out_of_claim_ids(search.row)
                ):
                    search = matcher.find(request, turn, count, search)
                if observer:
                    observer.searched(turn, request, search)

                if (row := search.row) is None:
                    _, reason = search.rejection()
                    self.rejections.append(new_rejection((first_job, reason, schedd, submitter)))
                    rejected.add(span.autocluster)
                    if search.met_submitter_limit:
                        if not policy.preemption and not policy.weighs_slots:
                            return True  # every slot costs 1, so no other request could pass the limit
                        met_submitter_limit = True
                    if repeats_rejections and matcher.rejection_would_repeat(request):
                        same_reason_until = self._next_distinguishable(position)
                    break

                rows = [row]
                if count > 1 and not self._claims_singly:
                    rows += matcher.find_more(request, turn, count - 1)
                costs += claims.claim(rows, search.candidates, request, turn, span, position, first_job)
                if policy.depth_first:
                    count -= claims.jobs_served_depth_first(row, search.candidates, request)
                else:
                    count -= len(rows)
                if submitter_attrs.include_usage:
                    turn.submitter_attrs = submitter_attrs.of(
                        submitter, turn.group, autoregroup=turn.autoregroup
                    )
        return met_submitter_limit or turn.used >= min(turn.limit, turn.ceiling_left)

    def _next_distinguishable(self, position: int) -> int:
        """Return the position of the next job that could get a different answer than the one at `position`.

        When ProcId is significant, every job is its own autocluster. If no expression has read it, the jobs in
        between would be rejected for the same reason.
        """
        expressions, queues = self._requests.expressions, self._queues
        names_read = expressions.names_read()
        job_names = (names_read & expressions.index_of.keys()) - {*expressions.layout.submitter_names}
        if ALL_ATTRIBUTES in names_read or not job_names.issubset(queues.autoclusters.names):
            return position
        return queues.order.next_different(position, {*job_names, "concurrencylimits"})


def _without_counts(offers: list[OfferedJobs]) -> Iterator[OfferedJobs]:
    """Yield the requests as a schedd sends them under `USE_RESOURCE_REQUEST_COUNTS = False`.

    Only one is fetched ahead. The schedd then starts from the top again, with the jobs that still have no slot.
    """
    yield from offers[:1]
    for span, position, count in offers:
        if span.next == position:
            yield span, position, count
