"""Reading past evictions out of HTCondor's own logs: StartLog, NegotiatorLog, job event logs and history.

Start with `evictions.py`, which has the records, and `reader.py`, which has `read_evictions`. Each kind of log
has a reader that reports what that log shows, and `merging` makes one eviction of all that show the same one.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.logs.evictions import EvictionCause, LoggedEviction, LogLine, LogReading, Rival, Source
from matchmaker.logs.times import LogTime
from matchmaker.logs.vacate_codes import cause_of

if TYPE_CHECKING:
    from matchmaker.logs.reader import read_evictions
else:
    __getattr__ = lazy_exports(__name__, {"reader": "read_evictions"})

__all__ = [
    "EvictionCause",
    "LogLine",
    "LogReading",
    "LogTime",
    "LoggedEviction",
    "Rival",
    "Source",
    "cause_of",
    "read_evictions",
]
