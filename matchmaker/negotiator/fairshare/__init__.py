"""Fair share: who may ask for how much of the pool, and in what order.

`groups.py` divides the pool among the groups, by the quotas of `quotas.py`. `spins.py` divides one group's part,
or the whole pool, among its submitters. `turns.py` takes one submitter through its requests.
"""

from matchmaker.negotiator.fairshare.groups import AllocationRounds
from matchmaker.negotiator.fairshare.quotas import GroupEntry, advertised_quotas, allocate, group_tree
from matchmaker.negotiator.fairshare.spins import GroupNegotiation
from matchmaker.negotiator.fairshare.submitter_ads import SUBMITTER_ATTRS, SubmitterAttrs, make_submitter_ads
from matchmaker.negotiator.fairshare.turns import TurnObserver, TurnRunner

__all__ = [
    "SUBMITTER_ATTRS",
    "AllocationRounds",
    "GroupEntry",
    "GroupNegotiation",
    "SubmitterAttrs",
    "TurnObserver",
    "TurnRunner",
    "advertised_quotas",
    "allocate",
    "group_tree",
    "make_submitter_ads",
]
