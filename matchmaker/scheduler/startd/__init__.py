"""The slots' side of the pool: it grants claims, runs their jobs under the slots' policy, and evicts them.

Start with `startd.py`. `local_slots.py` makes the slots of this machine from a config.
"""

from matchmaker.scheduler.startd.local_slots import slot_ads
from matchmaker.scheduler.startd.startd import Placement, Startd

__all__ = ["Placement", "Startd", "slot_ads"]
