"""A pool at one moment: reading it, writing it, capturing it from live daemons, and changing its policy."""

from matchmaker.snapshot.job_ids import literal_numbers, problem_in
from matchmaker.snapshot.knobs import POLICY_KNOB
from matchmaker.snapshot.live_capture import CaptureError, capture
from matchmaker.snapshot.snapshot import TABLES, Snapshot
from matchmaker.snapshot.variants import Variant, swept
from matchmaker.snapshot.what_if import WhatIf, changed_knobs, running_job_rows, startd_job_attrs, what_if

__all__ = [
    "POLICY_KNOB",
    "TABLES",
    "CaptureError",
    "Snapshot",
    "Variant",
    "WhatIf",
    "capture",
    "changed_knobs",
    "literal_numbers",
    "problem_in",
    "running_job_rows",
    "startd_job_attrs",
    "swept",
    "what_if",
]
