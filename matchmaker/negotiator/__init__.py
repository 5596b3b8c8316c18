"""HTCondor's negotiation cycle: a snapshot goes in, and matches and rejections come out.

Start with `cycle.py`, which follows a job through a cycle, and `results.py`, which is what a cycle returns.
Nothing here reads a file, asks for the date or prints. Each folder uses only those listed before it:

    slots/      the slot ads as the negotiator prepares them, and who occupies each slot
    jobs/       the schedds' side: autoclusters, and each submitter's idle jobs in order
    matching/   finding the best slot for one resource request, and making the match
    turns/      one submitter's turn, plain and compiled
    fairshare/  who may ask for how much, and when: group quotas and spins of the pie

`trace_cycle` runs a cycle and returns a frozen record of how it went, for explaining or timing it.
"""

from matchmaker.negotiator.accountant import (
    MIN_PRIORITY,
    CycleAccountant,
    aged_priority,
    initial_priority_factor,
)
from matchmaker.negotiator.cycle import Negotiator, negotiate
from matchmaker.negotiator.difference import Difference, compare_cycles
from matchmaker.negotiator.fairshare import allocate, group_tree
from matchmaker.negotiator.jobs import (
    JOB_PRIORITIES,
    SUBMITTER_ATTRIBUTES,
    WEIGHT_OF_SLOT,
    Autoclusterer,
    is_schedd_figure,
    submitter_of,
)
from matchmaker.negotiator.matching import JOB_RANK, OUTRANKS, ClaimScreen, parse_limits
from matchmaker.negotiator.results import Match, RefusedMatch, Rejection, RejectionReason, Result, Stats
from matchmaker.negotiator.survey import survey_jobs
from matchmaker.negotiator.trace import CycleTrace, LimitTrace, QueueTrace, RequestTrace, Survey, TurnTrace
from matchmaker.negotiator.tracing import trace_cycle

__all__ = [
    "JOB_PRIORITIES",
    "JOB_RANK",
    "MIN_PRIORITY",
    "OUTRANKS",
    "SUBMITTER_ATTRIBUTES",
    "WEIGHT_OF_SLOT",
    "Autoclusterer",
    "ClaimScreen",
    "CycleAccountant",
    "CycleTrace",
    "Difference",
    "LimitTrace",
    "Match",
    "Negotiator",
    "QueueTrace",
    "RefusedMatch",
    "Rejection",
    "RejectionReason",
    "RequestTrace",
    "Result",
    "Stats",
    "Survey",
    "TurnTrace",
    "aged_priority",
    "allocate",
    "compare_cycles",
    "group_tree",
    "initial_priority_factor",
    "is_schedd_figure",
    "negotiate",
    "parse_limits",
    "submitter_of",
    "survey_jobs",
    "trace_cycle",
]
