"""The slots' side of the pool: it grants claims, runs their jobs under the slots' policy, and evicts them.

Start with `startd.py`. `slot_layout.py` makes the slots of this machine from a config.
"""

from matchmaker.scheduler.startd.slot_layout import slot_ads
from matchmaker.scheduler.startd.startd import Placement, Startd

__all__ = ["Placement", "Startd", "slot_ads"]
