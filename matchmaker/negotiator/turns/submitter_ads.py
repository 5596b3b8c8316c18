"""Submitter ads, which are what takes turns, and the `Submitter*` attributes that describe one to policy."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from classad.columnar import MISSING, KeyTuple, key_of
from classad.model import Scalar
from matchmaker.config import ROOT_GROUP, Policy
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.jobs import SubmitterQueue

SUBMITTER_ATTRS: Final = frozenset(
    """submitteruserprio submittorprio submitteruserresourcesinuse submitternegotiatinggroup
    submitterautoregroup submittergroup submittergroupquota submittergroupresourcesinuse""".split()
)
"""The attributes that the negotiator inserts into a request's ad."""


@dataclass(slots=True, eq=False)
class SubmitterAd:
    """A submitter's queue at one schedd or, under `USE_GLOBAL_JOB_PRIOS`, the part with a range of `JobPrio`."""

    queue: SubmitterQueue
    min_job_prio: float = -math.inf
    max_job_prio: float = math.inf


def make_submitter_ads(queues: Iterable[SubmitterQueue], policy: Policy) -> list[SubmitterAd]:
    """Return an ad for each queue or, under `USE_GLOBAL_JOB_PRIOS`, for each job priority in each queue."""
    if not policy.global_job_priorities:
        return [SubmitterAd(queue) for queue in queues]
    return [
        SubmitterAd(queue, priority, priority)
        for queue in queues
        for priority in sorted(set(queue.span_records["priority"].tolist()), reverse=True)
    ]


class SubmitterAttrs:
    """Works out `names`, which are those of the `SUBMITTER_ATTRS` that some expression reads."""

    def __init__(
        self, names: Sequence[str], policy: Policy, accountant: CycleAccountant, quotas: Mapping[str, float]
    ) -> None:
        self.names, self._policy, self._accountant, self._quotas = names, policy, accountant, quotas
        self.include_usage = any(name.endswith("inuse") for name in names)  # then each match changes them
        self.include_negotiating_group = not {"submitternegotiatinggroup", "submitterautoregroup"}.isdisjoint(
            names
        )

    def of(self, submitter: str, negotiating_group: str | None, *, autoregroup: bool) -> KeyTuple:
        """Return the attributes' values for a submitter at this moment, as keys in the order of `names`."""
        if not self.names:
            return ()
        accountant, policy = self._accountant, self._policy
        record = accountant[submitter]
        values: dict[str, Scalar] = {
            "submitteruserprio": record.priority,
            "submittorprio": record.priority,
            "submitteruserresourcesinuse": accountant.usage[submitter],
            "submitternegotiatinggroup": policy.groups[negotiating_group or ROOT_GROUP].name,
            "submitterautoregroup": autoregroup,
        }
        if policy.has_groups:
            values["submittergroup"] = policy.groups[record.group].name
            values["submittergroupquota"] = self._quotas[record.group]
            values["submittergroupresourcesinuse"] = accountant.group_usage[record.group]
        return tuple([key_of(values.get(name, MISSING)) for name in self.names])
