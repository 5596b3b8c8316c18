"""Why a job is idle, and why a job is evicted, told from a trace of the cycle that decides it.

Start with `diagnosis.py`, which finds each idle job's one obstacle among those in `obstacles.py`. `verdict.py` has
`why`, for a job or a slot, and `whole_queue.py` has `why_queue`.
Their records are in `explanation.py` and `summary.py`.
"""

from matchmaker.explain.explanation import Cause, Explanation
from matchmaker.explain.hindsight import Hindsight, PolicyInHindsight
from matchmaker.explain.mismatch import describe_absent
from matchmaker.explain.selection import names_one_job
from matchmaker.explain.summary import QueueExplanation
from matchmaker.explain.verdict import why
from matchmaker.explain.whole_queue import why_queue
from matchmaker.explain.wording import figure, listed, sentence

__all__ = [
    "Cause",
    "Explanation",
    "Hindsight",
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
