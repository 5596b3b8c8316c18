"""One negotiation cycle: a snapshot in, matches and rejections out. No files, no clock, no printing."""

from matchmaker.negotiator.cycle import Negotiator, negotiate
from matchmaker.negotiator.results import Match, Rejection, Result, Stats

__all__ = ["Match", "Negotiator", "Rejection", "Result", "Stats", "negotiate"]
