"""Fair share: who may ask for how much of the pool, and in what order.

`groups.py` divides the pool among the groups, by the quotas of `quotas.py`. `spins.py` divides one group's part,
or the whole pool, among its submitters, and gives each its turns.
"""

from matchmaker.negotiator.fairshare.groups import AllocationRounds
from matchmaker.negotiator.fairshare.quotas import GroupEntry, advertised_quotas, allocate, group_tree
from matchmaker.negotiator.fairshare.spins import GroupNegotiation

__all__ = [
    "AllocationRounds",
    "GroupEntry",
    "GroupNegotiation",
    "advertised_quotas",
    "allocate",
    "group_tree",
]
