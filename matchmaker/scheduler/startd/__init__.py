"""The slots' side of the pool: it grants claims, runs their jobs under the slots' policy, and evicts them.

Start with `startd.py`. `local_slots.py` makes the slots of this machine from a config, and
`draining.py` empties a machine.
"""

from matchmaker.scheduler.startd.drain_attributes import advertised_vacate_time, draining_costs
from matchmaker.scheduler.startd.draining import Drainer
from matchmaker.scheduler.startd.local_slots import slot_ads
from matchmaker.scheduler.startd.startd import Placement, Startd

__all__ = ["Drainer", "Placement", "Startd", "advertised_vacate_time", "draining_costs", "slot_ads"]
