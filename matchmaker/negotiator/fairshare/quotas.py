"""Hierarchical group quotas: each group's quota, and its allocation once the surplus has been shared out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from matchmaker.config import ROOT_GROUP, GroupPolicy, Policy


@dataclass(slots=True, eq=False)
class GroupEntry:
    """A node in the tree of accounting groups. Amounts are in slot weight."""

    key: str  # in `Policy.groups`
    policy: GroupPolicy
    parent: GroupEntry | None
    children: list[GroupEntry] = field(default_factory=list)
    quota: float = 0.0  # for the group's own submitters
    subtree_quota: float = 0.0  # for the group and all below it
    allocated: float = 0.0
    unmet: float = 0.0  # the demand of the group's own submitters, less what is allocated to them
    subtree_unmet: float = 0.0  # the same, with that of the groups below it that accept surplus
    # With slot weights off, the remainders of rounding go first to the groups that have waited longest.
    last_served: float = 0.0  # when the group last got some, or needed none
    subtree_last_served: float = 0.0
    got_remainder: bool = False

    @property
    def cap(self) -> float:
        """What the group and all below it may use together, if it accepts no surplus."""
        return self.policy.quota if self.policy.static else self.subtree_quota

    def subtree(self) -> Iterator[GroupEntry]:
        """Yield this group and all below it, level by level."""
        groups = [self]
        for group in groups:
            yield group
            groups += group.children

    def claimants(self) -> list[GroupEntry]:
        """Return the children that accept surplus and have a use for it."""
        return [child for child in self.children if child.policy.accepts_surplus and child.subtree_unmet > 0]


def group_tree(policy: Policy, pool_size: float) -> GroupEntry:
    """Return the root of the tree of groups, with the quotas that they have in a pool of this size."""
    root = GroupEntry(ROOT_GROUP, policy.groups[ROOT_GROUP], None)
    groups = {ROOT_GROUP: root}
    for key, group_policy in policy.groups.items():
        if key != ROOT_GROUP:
            parent = groups[policy.parent_of(key)]
            groups[key] = GroupEntry(key, group_policy, parent)
            parent.children.append(groups[key])
    _assign_quotas(root, pool_size, oversubscription=policy.oversubscription)
    return root


def advertised_quotas(root: GroupEntry, pool_size: float) -> dict[str, float]:
    """Return each group's quota as `SubmitterGroupQuota` and `RemoteGroupQuota` give it."""
    groups = list(root.subtree())
    quotas = {group.key: group.quota for group in groups}
    if any(group.policy.autoregroup for group in groups):
        quotas[root.key] = pool_size
    return quotas


def _assign_quotas(group: GroupEntry, received: float, *, oversubscription: bool) -> None:
    """Divide what a group receives among its children: static quotas first, then fractions of the rest."""
    if received <= 0:
        return
    static = _plain_sum(child.policy.quota for child in group.children if child.policy.static)
    fractions = _plain_sum(child.policy.quota for child in group.children if not child.policy.static)
    for_static = static if oversubscription else min(static, received)
    for_dynamic, given = max(0.0, received - for_static), 0.0
    for child in group.children:
        scale = for_static / (static or 1) if child.policy.static else for_dynamic / max(1.0, fractions)
        _assign_quotas(child, child.policy.quota * scale, oversubscription=oversubscription)
        given += child.policy.quota * scale
    group.subtree_quota = received
    group.quota = received if oversubscription and group.parent else max(0.0, received - given)


def _plain_sum(numbers: Iterable[float]) -> float:
    """Add from left to right, as HTCondor does. Python's `sum` is more exact from 3.12 on."""
    total = 0.0
    for number in numbers:
        total += number
    return total


def allocate(group: GroupEntry) -> float:
    """Set `allocated` throughout a subtree, from the leaves up, and return the surplus that nobody in it claims.

    On entry, `unmet` must hold each group's whole demand.
    """
    group.allocated = min(group.unmet, group.quota)
    group.unmet -= group.allocated
    group.got_remainder = False
    surplus = _plain_sum([group.quota - group.allocated, *map(allocate, group.children)])
    group.subtree_unmet = _plain_sum([group.unmet, *(child.subtree_unmet for child in group.claimants())])
    return _share_surplus(group, surplus) if group.children else surplus


def _share_surplus(group: GroupEntry, surplus: float) -> float:
    """Share surplus between a group's children and its own submitters, and return what is left."""
    if surplus <= 0 or group.subtree_unmet <= 0:
        return max(surplus, 0.0)
    children = group.claimants()
    wants = [*(child.subtree_unmet for child in children), group.unmet]
    if surplus >= group.subtree_unmet:
        won = wants
        surplus -= group.subtree_unmet
        group.subtree_unmet = 0.0
    else:
        won = [0.0] * len(wants)
        quotas = [*(child.subtree_quota for child in children), group.quota]
        surplus = _divide(group, surplus, quotas, wants, won)
        surplus = _divide(group, surplus, [1.0] * len(wants), wants, won)  # among those with no quota
    *won_by_children, won_by_group = won
    for child, amount in zip(children, won_by_children, strict=True):
        _share_surplus(child, amount)
    group.allocated += won_by_group
    group.unmet -= won_by_group
    return surplus


def _divide(
    group: GroupEntry, surplus: float, weights: list[float], wants: list[float], won: list[float]
) -> float:
    """Move surplus from each claimant's `wants` to its `won`, in proportion to `weights`. Return what is left.

    Where a share is more than its claimant wants, the excess is divided again among the others.
    """
    while surplus > 0:
        total_weight = _plain_sum([weight for weight, want in zip(weights, wants, strict=True) if want > 0])
        if not total_weight > 0:
            break
        given, any_excess = 0.0, False
        for index, want in enumerate(wants):
            if want > 0:
                share = surplus * (weights[index] / total_weight)
                any_excess |= share > want
                amount = min(share, want)
                won[index] += amount
                wants[index] -= amount
                given += amount
        group.subtree_unmet -= given
        surplus = max(0.0, surplus - given) if any_excess else 0.0
    return surplus


def round_to_whole_slots(group: GroupEntry) -> float:
    """Round a subtree's allocations down, and deal the remainders out as whole slots. Return what is left."""
    remainder = group.allocated - math.floor(group.allocated)
    group.allocated = math.floor(group.allocated)
    group.unmet = math.floor(group.unmet + remainder + 0.5)
    surplus = _plain_sum([remainder, *map(round_to_whole_slots, group.children)])
    children = group.claimants()
    group.subtree_unmet = group.unmet + sum(child.subtree_unmet for child in children)
    last_served = group.last_served if group.unmet > 0 else math.inf
    group.subtree_last_served = min([last_served, *(child.subtree_last_served for child in children)])
    return _deal_round_robin(group, surplus) if group.children else surplus


def _deal_round_robin(group: GroupEntry, surplus: float) -> float:
    """Deal whole slots to a group's children and its own submitters, and return what is left.

    The one that has waited longest comes first, then the larger quota, then the larger demand.
    """
    if group.subtree_unmet <= 0 or surplus < 1:
        return surplus
    children = group.claimants()
    wants = {child: child.subtree_unmet for child in children} | {group: group.unmet}
    sort_keys = {
        child: (child.subtree_last_served, -child.subtree_quota, -child.subtree_unmet) for child in children
    }
    sort_keys[group] = group.last_served, -group.quota, -group.unmet
    won = dict.fromkeys(sorted(wants, key=sort_keys.__getitem__), 0.0)
    while surplus >= 1 and (claimants := [claimant for claimant in won if wants[claimant] > won[claimant]]):
        portion = max(1, math.floor(surplus / len(claimants)))
        for claimant in claimants:
            amount = min(wants[claimant] - won[claimant], portion)
            won[claimant] += amount
            surplus -= amount
            claimant.got_remainder = True
            if surplus < portion:
                break
    group.subtree_unmet -= sum(won.values())
    group.allocated += won[group]
    group.unmet -= won.pop(group)
    for child, amount in won.items():
        _deal_round_robin(child, amount)
    return surplus
