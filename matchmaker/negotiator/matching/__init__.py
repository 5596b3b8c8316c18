"""Finding the best slot for one resource request, and making the match. Start with `matcher.py`."""

from matchmaker.negotiator.matching.claim_screen import ClaimScreen
from matchmaker.negotiator.matching.claims import Claims
from matchmaker.negotiator.matching.concurrency import ConcurrencyLimits, parse_limits
from matchmaker.negotiator.matching.consumption import ConsumptionPolicies
from matchmaker.negotiator.matching.expressions import JOB_RANK, OUTRANKS, MatchExpressions, RequestLayout
from matchmaker.negotiator.matching.leftovers import PslotClaims
from matchmaker.negotiator.matching.matcher import Matcher
from matchmaker.negotiator.matching.requests import ResourceRequest, ResourceRequests
from matchmaker.negotiator.matching.search import NO_SEARCH, Candidates, SearchResult, Turn

__all__ = [
    "JOB_RANK",
    "NO_SEARCH",
    "OUTRANKS",
    "Candidates",
    "ClaimScreen",
    "Claims",
    "ConcurrencyLimits",
    "ConsumptionPolicies",
    "MatchExpressions",
    "Matcher",
    "PslotClaims",
    "RequestLayout",
    "ResourceRequest",
    "ResourceRequests",
    "SearchResult",
    "Turn",
    "parse_limits",
]
