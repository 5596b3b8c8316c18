"""Why no machine would take a job, clause by clause, and what would mend the job. Start with `mismatch.py`."""

from matchmaker.explain.mismatches.mismatch import Mismatch, describe_absent
from matchmaker.explain.mismatches.suggestions import suggest_edits

__all__ = ["Mismatch", "describe_absent", "suggest_edits"]
