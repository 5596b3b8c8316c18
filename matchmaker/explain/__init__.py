"""Why a job is idle, and why a job is evicted, from the cycle that decides it."""

from matchmaker.explain.explanation import Explanation
from matchmaker.explain.verdict import why

__all__ = ["Explanation", "why"]
