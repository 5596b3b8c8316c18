"""Finding the best slot for one resource request, and making the match. Start with `matcher.py`."""

from matchmaker.negotiator.matching.claim_screen import ClaimScreen
from matchmaker.negotiator.matching.claims import Claims
from matchmaker.negotiator.matching.concurrency import ConcurrencyLimits, parse_limits
from matchmaker.negotiator.matching.consumption import ConsumptionPolicies
from matchmaker.negotiator.matching.decisions import Decisions, PslotMatch
from matchmaker.negotiator.matching.expressions import (
    ADVERTISED_REQUIREMENTS,
    JOB_RANK,
    JOBS_THAT_FIT,
    OUTRANKS,
    RANKS_NO_LOWER,
    MatchExpressions,
    Ranks,
    RequestLayout,
)
from matchmaker.negotiator.matching.leftovers import PslotClaims
from matchmaker.negotiator.matching.matcher import Matcher
from matchmaker.negotiator.matching.predicted_startds import PredictedStartds
from matchmaker.negotiator.matching.requests import ResourceRequest, ResourceRequests
from matchmaker.negotiator.matching.search import NO_SEARCH, Candidates, SearchResult, Turn

__all__ = [
    "ADVERTISED_REQUIREMENTS",
    "JOBS_THAT_FIT",
    "JOB_RANK",
    "NO_SEARCH",
    "OUTRANKS",
    "RANKS_NO_LOWER",
    "Candidates",
    "ClaimScreen",
    "Claims",
    "ConcurrencyLimits",
    "ConsumptionPolicies",
    "Decisions",
    "MatchExpressions",
    "Matcher",
    "PredictedStartds",
    "PslotClaims",
    "PslotMatch",
    "Ranks",
    "RequestLayout",
    "ResourceRequest",
    "ResourceRequests",
    "SearchResult",
    "Turn",
    "parse_limits",
]
