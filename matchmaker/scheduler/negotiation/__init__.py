"""The central manager's side of the pool: when cycles run, what the negotiator is shown, and users' priorities.

The cycle itself is `matchmaker.negotiator`. Start with `matchmaking.py`.
"""

from matchmaker.scheduler.negotiation.accountant import LiveAccount, LiveAccountant
from matchmaker.scheduler.negotiation.cycle_timer import CycleTimer
from matchmaker.scheduler.negotiation.device_lists import inline_devices
from matchmaker.scheduler.negotiation.matchmaking import Matchmaking
from matchmaker.scheduler.negotiation.slot_table import SlotTable

__all__ = ["CycleTimer", "LiveAccount", "LiveAccountant", "Matchmaking", "SlotTable", "inline_devices"]
