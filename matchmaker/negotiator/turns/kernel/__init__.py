"""The compiled turn's machine code. Importing this package loads it, or compiles it the first time.

`arrays.py` has what it works on. `turn.py` follows `PlainTurns`, `search.py` follows `Matcher`, and `schedd.py`
follows `SubmitterQueue.requests` and the way in which `Claims` picks a job.
"""

from matchmaker.negotiator.turns.kernel.arrays import (
    MATCH,
    NEEDS_MORE_REQUESTS,
    NONE,
    REASONS,
    REJECTION,
    STAYS,
    Limits,
    Log,
    Queue,
    Requests,
    SlotNumbers,
    Slots,
    SlotSets,
    TurnLimits,
    Workspace,
)
from matchmaker.negotiator.turns.kernel.turn import serve_turn

__all__ = [
    "MATCH",
    "NEEDS_MORE_REQUESTS",
    "NONE",
    "REASONS",
    "REJECTION",
    "STAYS",
    "Limits",
    "Log",
    "Queue",
    "Requests",
    "SlotNumbers",
    "SlotSets",
    "Slots",
    "TurnLimits",
    "Workspace",
    "serve_turn",
]
