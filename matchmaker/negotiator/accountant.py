"""Priorities, and who is using how much."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from classad.columnar import AdTable
from classad.model import ERROR, Datum
from matchmaker.config import Policy
from matchmaker.snapshot import literal_numbers, problem_in

LEAST_PRIORITY: Final = 0.5


class Account(NamedTuple):
    """`priority` is the effective one: lower is better. A ceiling below 0 is none."""

    priority: float
    floor: int
    ceiling: int
    group: str


def aged(real_priority: float, usage: float, seconds: float, halflife: float) -> float:
    """A real priority after `seconds` during which the user held `usage` on average."""
    kept: float = 0.5 ** (max(seconds, 0) / halflife) if halflife > 0 else 0.0
    return max(LEAST_PRIORITY, kept * real_priority + (1 - kept) * usage)


def first_factor(name: str, policy: Policy) -> float:
    """The priority factor that a name is given when it is first seen."""
    if name.startswith("nice-user"):
        factor = policy.nice_factor
    elif not (factor := policy.groups[policy.group_of(name)].priority_factor):
        remote = policy.local_domain and policy.local_domain != name.rpartition("@")[2]
        factor = policy.remote_factor if remote else policy.default_factor
    return max(1.0, factor)


class Accountant(dict[str, Account]):
    """Each name's account. `version` goes up with every change of usage.

    `is_watched` is set once an expression reads usage, and `was_called` if it did so through `functions`.
    """

    def __init__(self, priorities: AdTable, policy: Policy) -> None:
        self._policy = policy
        self.usage: dict[str, float] = defaultdict(float)
        self.group_usage: dict[str, float] = defaultdict(float)
        self.version = 0
        self.is_watched = self.was_called = False
        names = priorities.column("Name").strings()
        figures = [
            [None if math.isnan(number) else number for number in literal_numbers(priorities, name).tolist()]
            for name in ("Priority", "PriorityFactor", "Floor", "Ceiling")
        ]
        for row, (name, priority, factor, floor, ceiling) in enumerate(zip(names, *figures, strict=True)):
            if name is None:
                raise problem_in(priorities, row, "priority ad", "has no Name")
            if priority is None and priorities.column("Priority").codes[row]:
                raise problem_in(priorities, row, "priority ad", "has a Priority that is no number")
            factor = max(1.0, factor) if factor else first_factor(name, policy)
            # Through the real priority, as HTCondor holds it: the last bit can decide who is within a share.
            effective = max((priority or 0) / factor, LEAST_PRIORITY) * factor
            ceiling = -1 if ceiling is None else int(ceiling)
            self[name] = Account(effective, int(floor or 0), ceiling, policy.group_of(name))

    def functions(self) -> dict[str, Callable[..., Datum]]:
        """Those that the negotiator adds to the language."""

        def asked(usage_of: Callable[[str], float], *names: Datum) -> Datum:
            self.is_watched = self.was_called = True
            return usage_of(names[0]) if len(names) == 1 and isinstance(names[0], str) else ERROR

        return {
            "resourcesinusebyuser": partial(asked, self.usage.__getitem__),
            "resourcesinusebyusersgroup": partial(
                asked, lambda name: self.group_usage[self._policy.group_of(name)]
            ),
        }

    def __missing__(self, name: str) -> Account:
        policy = self._policy
        self[name] = Account(LEAST_PRIORITY * first_factor(name, policy), 0, -1, policy.group_of(name))
        return self[name]

    def charge(self, name: str, weight: float) -> None:
        self.usage[name] += weight
        self.group_usage[self[name].group] += weight
        self.version += 1

    def credit(self, name: str, weight: float) -> None:
        group = self[name].group
        own, of_group = self.usage[name] - weight, self.group_usage[group] - weight
        self.usage[name] = own if own > 0 else 0.0
        self.group_usage[group] = of_group if of_group > 0 else 0.0
        self.version += 1
