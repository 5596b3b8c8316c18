"""A pool at one moment: reading it, writing it, capturing it from live daemons, and changing its policy."""

from matchmaker.snapshot.checks import literal_numbers, problem_in
from matchmaker.snapshot.knobs import POLICY_KNOB
from matchmaker.snapshot.live import CaptureError, capture
from matchmaker.snapshot.snapshot import TABLES, Snapshot
from matchmaker.snapshot.what_if import WhatIf, changed_knobs, running_job_rows, what_if

__all__ = [
    "POLICY_KNOB",
    "TABLES",
    "CaptureError",
    "Snapshot",
    "WhatIf",
    "capture",
    "changed_knobs",
    "literal_numbers",
    "problem_in",
    "running_job_rows",
    "what_if",
]
