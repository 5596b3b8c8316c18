"""A pool at one moment: reading it, writing it, capturing it from live daemons, and changing its policy."""

from matchmaker.snapshot.live import CaptureError, capture
from matchmaker.snapshot.snapshot import Snapshot
from matchmaker.snapshot.what_if import WhatIf, changed_knobs, what_if

__all__ = ["CaptureError", "Snapshot", "WhatIf", "capture", "changed_knobs", "what_if"]
