"""Computes the share of the pool that each user is due, given what everyone wants."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

from matchmaker.config import Policy
from matchmaker.negotiator import allocate, group_tree


def cores_due(
    demand: Mapping[str, float], factors: Mapping[str, float], cores: float, policy: Policy
) -> dict[str, float]:
    """Return the cores that each user would hold in the long run, if `demand` stayed as it is.

    Groups get what their quotas allocate, and the users of a group share that by their priority factors.
    A share goes as 1 / (factor x real priority), and a real priority tends to the cores in use. So shares
    settle at 1 / sqrt(factor): four times the factor gives half the cores, not a quarter.
    """
    members: dict[str, dict[str, float]] = defaultdict(dict)
    for user, wanted in demand.items():
        if wanted > 0:
            members[policy.group_of(user)][user] = wanted
    root = group_tree(policy, cores)
    for group in root.subtree():
        group.unmet = sum(members[group.key].values())
    allocate(root)
    # Quotas may promise more than there is.
    scale = cores / max(cores, sum(group.allocated for group in root.subtree()))
    weights = {user: 1 / math.sqrt(factors[user]) for user in demand}
    due: dict[str, float] = {}
    for group in root.subtree():
        due |= _max_min_shares(group.allocated * scale, members[group.key], weights)
    autoregroup_demand = {
        user: wanted - due[user]
        for key, users in members.items()
        for user, wanted in users.items()
        if policy.groups[key].autoregroup
    }
    surplus = _max_min_shares(max(0.0, cores - sum(due.values())), autoregroup_demand, weights)
    return {user: share + surplus.get(user, 0.0) for user, share in due.items()}


def _max_min_shares(
    cores: float, demand: Mapping[str, float], weights: Mapping[str, float]
) -> dict[str, float]:
    """Divide the cores by weight, and pass what one user does not want on to the others."""
    shares = {}
    weight_left = sum(weights[user] for user in demand)
    for user in sorted(demand, key=lambda user: demand[user] / weights[user]):
        shares[user] = min(demand[user], cores * weights[user] / max(weight_left, weights[user]))
        cores -= shares[user]
        weight_left -= weights[user]
    return shares
