"""The slots' side of the pool: it grants claims, runs their jobs under the slots' policy, and evicts them.

Start with `startd.py`, and then `job_control.py`. `polling.py` says when a slot's policy is asked again,
`local_slots.py` makes the slots of this machine from a config, and `draining.py` empties a machine.
"""

from matchmaker.scheduler.startd.adoption import Placement, adopt_claim, backdate_activation
from matchmaker.scheduler.startd.drain_attributes import advertised_vacate_time, draining_costs
from matchmaker.scheduler.startd.draining import Drainer
from matchmaker.scheduler.startd.local_slots import measure_disk, slot_ads
from matchmaker.scheduler.startd.polling import SlotPolls
from matchmaker.scheduler.startd.startd import Startd

__all__ = [
    "Drainer",
    "Placement",
    "SlotPolls",
    "Startd",
    "adopt_claim",
    "advertised_vacate_time",
    "backdate_activation",
    "draining_costs",
    "measure_disk",
    "slot_ads",
]
