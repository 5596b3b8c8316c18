"""The records of a search for a slot: the turn that it is part of, the candidates, and the result."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final, NamedTuple

from classad.columnar import KeyTuple, RowSet
from matchmaker.negotiator.jobs import SubmitterQueue
from matchmaker.negotiator.matching.pslot_preemption import PslotCandidate
from matchmaker.negotiator.results import RejectionReason


@dataclass(slots=True, kw_only=True)
class Turn:
    """One submitter's turn in a spin of the pie: how much slot weight it may take, and how much it has taken."""

    queue: SubmitterQueue
    limit: float  # HTCondor's submitter limit, which bounds all matches but rank preemptions
    free_limit: float  # bounds the matches to slots with no occupant; a group's quota can make it the lower
    due: float  # the submitter's whole share in this spin
    ceiling_left: float
    ignore_submitter_limit: bool  # whether the turn goes on past `limit`, for rank preemption only
    group: str | None  # the group that is being served, if one is
    quota: float  # the usage that this group may reach
    autoregroup: bool  # whether this is the extra pass in which submitters of any group share what is left
    submitter_attrs: KeyTuple = ()
    used: float = 0.0
    used_free: float = 0.0
    rank_only: bool = False  # whether `limit` has been reached


@dataclass(slots=True)
class Candidates:
    """The slots that match a request, by what became of them. It can have `free`, `by_rank` and `by_priority`."""

    matching: RowSet = 0
    free: RowSet = 0
    by_rank: RowSet = 0
    by_priority: RowSet = 0
    refused_by_policy: RowSet = 0  # by PREEMPTION_REQUIREMENTS
    over_limit: RowSet = 0  # too heavy for what is left of the submitter's limit
    full_limits: dict[str, RowSet] = field(default_factory=dict)  # by the concurrency limit that bars them
    pslots: dict[int, PslotCandidate] = field(default_factory=dict)  # those that match by preempting dslots


class SearchResult(NamedTuple):
    """What `Matcher.find` found for a request.

    HTCondor does not reset all its notes on a rejection from one search to the next. So the last two fields may
    come from earlier searches of the turn, and each search is handed the result of the one before.
    """

    row: int | None  # the best slot
    candidates: Candidates
    full_limits: frozenset[str]  # the concurrency limits that were met
    met_submitter_limit: bool  # whether a slot was `over_limit`, in the last search that checked

    def rejection(self) -> str:
        """Return why no slot was found, in HTCondor's words."""
        candidates = self.candidates
        if full := self.full_limits or candidates.full_limits:
            reason = RejectionReason.CONCURRENCY_LIMIT
        elif candidates.refused_by_policy:
            reason = RejectionReason.PREEMPTION_REQUIREMENTS
        else:
            reason = RejectionReason.SUBMITTER_LIMIT if candidates.over_limit else RejectionReason.NO_MATCH
        return reason.text(full)


NO_LIMITS: Final[frozenset[str]] = frozenset()
NO_SEARCH: Final = SearchResult(None, Candidates(), NO_LIMITS, met_submitter_limit=False)
"""What stands for the previous result in a turn's first search."""
