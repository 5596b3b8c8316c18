"""One negotiation cycle: a snapshot in, matches and rejections out. No files, no clock, no printing."""

from matchmaker.negotiator.accountant import LEAST_PRIORITY, Accountant, aged, first_factor
from matchmaker.negotiator.autoclusterer import Autoclusterer
from matchmaker.negotiator.cycle import Negotiator, negotiate
from matchmaker.negotiator.difference import Difference, compare_cycles
from matchmaker.negotiator.queues import JOB_PRIORITIES
from matchmaker.negotiator.quotas import allocate, group_tree
from matchmaker.negotiator.results import Match, Rejection, Result, Stats
from matchmaker.negotiator.submitters import submitter_of

__all__ = [
    "JOB_PRIORITIES",
    "LEAST_PRIORITY",
    "Accountant",
    "Autoclusterer",
    "Difference",
    "Match",
    "Negotiator",
    "Rejection",
    "Result",
    "Stats",
    "aged",
    "allocate",
    "compare_cycles",
    "first_factor",
    "group_tree",
    "negotiate",
    "submitter_of",
]
