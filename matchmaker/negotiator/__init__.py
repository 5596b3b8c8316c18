"""One negotiation cycle: a snapshot in, matches and rejections out. No files, no clock, no printing."""

from matchmaker.negotiator.accountant import LEAST_PRIORITY, Accountant, aged, first_factor
from matchmaker.negotiator.cycle import Negotiator, negotiate
from matchmaker.negotiator.difference import Difference, compare_cycles
from matchmaker.negotiator.fairshare.quotas import allocate, group_tree
from matchmaker.negotiator.jobs.autoclusterer import Autoclusterer
from matchmaker.negotiator.jobs.queues import JOB_PRIORITIES
from matchmaker.negotiator.jobs.submitter_names import submitter_of
from matchmaker.negotiator.results import Match, Rejection, Result, Stats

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
