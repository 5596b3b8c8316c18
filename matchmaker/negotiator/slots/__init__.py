"""The slot ads as the negotiator prepares them for a cycle, and who occupies each slot. Start with `pool.py`."""

from matchmaker.negotiator.slots.occupants import OCCUPIED, Occupants
from matchmaker.negotiator.slots.pool import SAVED_REQUIREMENTS, SlotCache, SlotPool

__all__ = ["OCCUPIED", "SAVED_REQUIREMENTS", "Occupants", "SlotCache", "SlotPool"]
