"""One negotiation cycle: a snapshot in, matches and rejections out. No files, no clock, no printing."""

from matchmaker.negotiator.accountant import LEAST_PRIORITY, Accountant, aged, first_factor
from matchmaker.negotiator.autoclusters import policy_expressions
from matchmaker.negotiator.cycle import Negotiator, negotiate
from matchmaker.negotiator.difference import Difference, compare_cycles
from matchmaker.negotiator.quotas import allocate, group_tree
from matchmaker.negotiator.results import Match, Rejection, Result, Stats

__all__ = [
    "LEAST_PRIORITY",
    "Accountant",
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
    "policy_expressions",
]
