"""Why a job is idle, and why a job is evicted, told from a trace of the cycle that decides it.

`verdict.py` has `why`, for a job or a slot, and `explanation.py` the records that it returns. Each folder uses only
those listed before it:

    causes/      the one obstacle of each idle job, from the cycle and from the machines as if empty
    mismatches/  why no machine would take a job
    waiting/     what a job that has machines waits for
    queue/       `why_queue`

`evictions.py` explains an eviction that the cycle makes, and `hindsight.py` one that a log shows.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.explain.explanation import Cause, Explanation
from matchmaker.explain.mismatches import describe_absent
from matchmaker.explain.queue import QueueExplanation, why_queue
from matchmaker.explain.selection import names_one_job
from matchmaker.explain.verdict import why
from matchmaker.explain.wording import figure, listed, sentence

if TYPE_CHECKING:
    from matchmaker.explain.hindsight import PolicyInHindsight
else:
    __getattr__ = lazy_exports(__name__, {"hindsight": "PolicyInHindsight"})

__all__ = [
    "Cause",
    "Explanation",
    "PolicyInHindsight",
    "QueueExplanation",
    "describe_absent",
    "figure",
    "listed",
    "names_one_job",
    "sentence",
    "why",
    "why_queue",
]
