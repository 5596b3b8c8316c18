"""The group tree: each group's quota, and what it is allocated once surplus has been shared out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from matchmaker.config import ROOT_GROUP, GroupPolicy, Policy


@dataclass(slots=True, eq=False)
class Group:
    """`unmet` is the group's own demand less what it is allocated, and `want` adds that of the subtree."""

    key: str
    policy: GroupPolicy
    parent: Group | None
    children: list[Group] = field(default_factory=list)
    quota: float = 0.0
    subtree_quota: float = 0.0
    allocated: float = 0.0
    unmet: float = 0.0
    want: float = 0.0
    last_served: float = 0.0
    subtree_served: float = 0.0
    dealt_to: bool = False

    def subtree(self) -> Iterator[Group]:
        """Level by level."""
        groups = [self]
        for group in groups:
            yield group
            groups += group.children

    def accepting(self) -> list[Group]:
        return [child for child in self.children if child.policy.accepts_surplus and child.want > 0]


def group_tree(policy: Policy, pool_size: float) -> Group:
    groups = {ROOT_GROUP: Group(ROOT_GROUP, policy.groups[ROOT_GROUP], None)}
    for key, group in list(policy.groups.items())[1:]:
        parent = groups[policy.parent_of(key)]
        groups[key] = Group(key, group, parent)
        parent.children.append(groups[key])
    _assign_quotas(groups[ROOT_GROUP], pool_size, policy.oversubscription)
    return groups[ROOT_GROUP]


def _assign_quotas(group: Group, received: float, oversubscription: bool) -> None:
    if received <= 0:
        return
    static = _total(child.policy.quota for child in group.children if child.policy.static)
    fractions = _total(child.policy.quota for child in group.children if not child.policy.static)
    for_static = static if oversubscription else min(static, received)
    for_dynamic, given = max(0.0, received - for_static), 0.0
    for child in group.children:
        scale = for_static / (static or 1) if child.policy.static else for_dynamic / max(1.0, fractions)
        _assign_quotas(child, child.policy.quota * scale, oversubscription)
        given += child.policy.quota * scale
    group.subtree_quota = received
    group.quota = received if oversubscription and group.parent else max(0.0, received - given)


def _total(numbers: Iterator[float] | list[float]) -> float:
    """Added from left to right, as HTCondor adds. Python's `sum` is more exact from 3.12 on."""
    total = 0.0
    for number in numbers:
        total += number
    return total


def allocate(group: Group) -> float:
    """From the leaves up. `unmet` holds each group's demand on entry. Returns the surplus that is left."""
    group.allocated, group.dealt_to = min(group.unmet, group.quota), False
    group.unmet -= group.allocated
    surplus = _total([group.quota - group.allocated, *map(allocate, group.children)])
    group.want = _total([group.unmet, *(child.want for child in group.accepting())])
    return _share_surplus(group, surplus) if group.children else surplus


def _share_surplus(group: Group, surplus: float) -> float:
    if surplus <= 0 or group.want <= 0:
        return max(surplus, 0.0)
    children = group.accepting()
    wants = [*(child.want for child in children), group.unmet]
    if surplus >= group.want:
        won, surplus, group.want = wants, surplus - group.want, 0.0
    else:
        won = [0.0] * len(wants)
        for weights in ([*(child.subtree_quota for child in children), group.quota], [1.0] * len(wants)):
            surplus = _divide(group, surplus, weights, wants, won)
    for child, amount in zip(children, won, strict=False):
        _share_surplus(child, amount)
    group.allocated += won[-1]
    group.unmet -= won[-1]
    return surplus


def _divide(
    group: Group, surplus: float, weights: list[float], wants: list[float], won: list[float]
) -> float:
    """In proportion to `weights`, and again with whatever a claimant did not want."""
    while (
        surplus > 0 and (whole := _total([w for w, want in zip(weights, wants, strict=True) if want > 0])) > 0
    ):
        given, capped = 0.0, False
        for at, want in enumerate(wants):
            if want > 0:
                share = surplus * (weights[at] / whole)
                capped |= share > want
                won[at], wants[at], given = (
                    won[at] + min(share, want),
                    want - min(share, want),
                    given + min(share, want),
                )
        group.want -= given
        surplus = max(0.0, surplus - given) if capped else 0.0
    return surplus


def make_whole(group: Group) -> float:
    """With weights off: round allocations down, and deal the fractions out again as whole slots."""
    fraction = group.allocated - math.floor(group.allocated)
    group.allocated, group.unmet = math.floor(group.allocated), math.floor(group.unmet + fraction + 0.5)
    surplus = _total([fraction, *map(make_whole, group.children)])
    group.want = group.unmet + sum(child.want for child in group.accepting())
    own = group.last_served if group.unmet > 0 else math.inf
    group.subtree_served = min([own, *(child.subtree_served for child in group.accepting())])
    return _deal(group, surplus) if group.children else surplus


def _deal(group: Group, surplus: float) -> float:
    if group.want <= 0 or surplus < 1:
        return surplus
    wants = {child: child.want for child in group.accepting()} | {group: group.unmet}
    places = {child: (child.subtree_served, -child.subtree_quota, -child.want) for child in group.accepting()}
    places[group] = group.last_served, -group.quota, -group.unmet
    won = dict.fromkeys(sorted(wants, key=places.__getitem__), 0.0)
    while surplus >= 1 and (claimants := [claimant for claimant in won if wants[claimant] > won[claimant]]):
        most = max(1, math.floor(surplus / len(claimants)))
        for claimant in claimants:
            amount = min(wants[claimant] - won[claimant], most)
            won[claimant], surplus, claimant.dealt_to = won[claimant] + amount, surplus - amount, True
            if surplus < most:
                break
    group.want -= sum(won.values())
    group.allocated += won[group]
    group.unmet -= won.pop(group)
    for child, amount in won.items():
        _deal(child, amount)
    return surplus
