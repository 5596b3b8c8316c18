"""Why a job is idle, and why a job is evicted, told from a trace of the cycle that decides it.

Start with `verdict.py`, which has `why`. `explanation.py` has the records that it returns.
"""

from matchmaker.explain.explanation import Explanation
from matchmaker.explain.verdict import why

__all__ = ["Explanation", "why"]
