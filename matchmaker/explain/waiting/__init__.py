"""What a job that has machines waits for, and what an admin could change. Start with `occupancy.py`."""

from matchmaker.explain.waiting.funnel import funnel_stages
from matchmaker.explain.waiting.occupancy import Shortage, shortages, taken_by, why_not_in_remainders
from matchmaker.explain.waiting.remedies import Remedy, pslot_preemption, remedies_for
from matchmaker.explain.waiting.standing import Standing, describe_limit

__all__ = [
    "Remedy",
    "Shortage",
    "Standing",
    "describe_limit",
    "funnel_stages",
    "pslot_preemption",
    "remedies_for",
    "shortages",
    "taken_by",
    "why_not_in_remainders",
]
