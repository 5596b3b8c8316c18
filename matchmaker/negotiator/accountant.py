"""The accountant: each submitter's priority, and how much of the pool each submitter and group is using."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Final, NamedTuple

from classad.columnar import AdTable
from classad.model import ERROR, Datum
from matchmaker.config import Policy
from matchmaker.snapshot import error_at_ad

MIN_PRIORITY: Final = 0.5
"""The real priority of a new submitter, and the best that there is."""

_NO_CEILING: Final = -1


class PriorityRecord(NamedTuple):
    """What the accountant holds about one submitter. None of it changes during a cycle."""

    priority: float  # the effective priority, which is the real one times the factor; lower is better
    floor: int
    ceiling: int  # negative if there is none
    group: str  # a key of `Policy.groups`


def aged_priority(real_priority: float, usage: float, seconds: float, halflife: float) -> float:
    """Return what a real priority becomes after `seconds` during which the submitter held `usage`."""
    kept: float = 0.5 ** (max(seconds, 0) / halflife) if halflife > 0 else 0.0
    return max(MIN_PRIORITY, kept * real_priority + (1 - kept) * usage)


def initial_priority_factor(name: str, policy: Policy) -> float:
    """Return the priority factor that a submitter is given when the accountant first sees its name."""
    if name.startswith("nice-user"):
        factor = policy.nice_factor
    elif not (factor := policy.groups[policy.group_of(name)].priority_factor):
        remote = policy.local_domain and policy.local_domain != name.rpartition("@")[2]
        factor = policy.remote_factor if remote else policy.default_factor
    return max(1.0, factor)


class CycleAccountant(dict[str, PriorityRecord]):
    """The accountant's books for one cycle: a record for each submitter, made on demand for a new name.

    `usage` and `group_usage` are sums of slot weights. They start at 0, and the cycle charges the claimed
    slots to them. Expressions can read usage, so what was evaluated may go stale when it changes.
    """

    def __init__(self, priorities: AdTable, policy: Policy) -> None:
        self._policy = policy
        self.usage: dict[str, float] = defaultdict(float)
        self.group_usage: dict[str, float] = defaultdict(float)
        self.version = 0  # goes up with every change of usage
        self.usage_is_read = False  # by an expression, through an attribute or a function
        self.function_was_called = False  # one of `functions`
        names = priorities.column("Name").strings()
        figures = [
            [None if math.isnan(n) else n for n in priorities.column(attribute).finite_numbers().tolist()]
            for attribute in ("Priority", "PriorityFactor", "Floor", "Ceiling")
        ]
        for row, (name, priority, factor, floor, ceiling) in enumerate(zip(names, *figures, strict=True)):
            if name is None:
                raise error_at_ad(priorities, row, "priority ad", "has no Name")
            if priority is None and priorities.present("Priority")[row]:
                raise error_at_ad(priorities, row, "priority ad", "has a Priority that is no number")
            factor = max(1.0, factor) if factor else initial_priority_factor(name, policy)
            # Go through the real priority, as HTCondor does: the last bit can decide who is within a share.
            effective = max((priority or 0) / factor, MIN_PRIORITY) * factor
            ceiling = _NO_CEILING if ceiling is None else int(ceiling)
            self[name] = PriorityRecord(effective, int(floor or 0), ceiling, policy.group_of(name))

    def __missing__(self, name: str) -> PriorityRecord:
        priority = MIN_PRIORITY * initial_priority_factor(name, self._policy)
        self[name] = PriorityRecord(priority, 0, _NO_CEILING, self._policy.group_of(name))
        return self[name]

    def charge(self, name: str, weight: float) -> None:
        """Add to the usage of a submitter and of its group."""
        self.transfer(name, [(None, weight, weight)])

    def transfer(self, name: str, slots: Iterable[tuple[str | None, float, float]]) -> None:
        """Charge a submitter for slots, each given as its payer, if any, the weight to credit to that, and its cost.

        A slot that it pays for already changes nothing. They are added one by one, to round as HTCondor does.
        """
        usage, group_usage, group = self.usage, self.group_usage, self[name].group
        for payer, weight, cost in slots:
            if payer is not None:
                if payer == name:
                    continue
                payer_group = self[payer].group
                own, of_group = usage[payer] - weight, group_usage[payer_group] - weight
                usage[payer] = own if own > 0 else 0.0
                group_usage[payer_group] = of_group if of_group > 0 else 0.0
            usage[name] += cost
            group_usage[group] += cost
        self.version += 1

    def functions(self) -> dict[str, Callable[..., Datum]]:
        """Return the `usage_functions` over these books, as they stand at the moment of each call."""

        def note_call() -> None:
            self.usage_is_read = self.function_was_called = True

        return usage_functions(self.usage, self.group_usage, self._policy, on_call=note_call)


def usage_functions(
    usage: Mapping[str, float],
    group_usage: Mapping[str, float],
    policy: Policy,
    on_call: Callable[[], None] = lambda: None,
) -> dict[str, Callable[..., Datum]]:
    """Return `ResourcesInUseByUser` and `ResourcesInUseByUsersGroup`, which the negotiator adds to ClassAds."""

    def as_function(usage_of: Callable[[str], float]) -> Callable[..., Datum]:
        def function(*names: Datum) -> Datum:
            on_call()
            return usage_of(names[0]) if len(names) == 1 and isinstance(names[0], str) else ERROR

        return function

    return {
        "resourcesinusebyuser": as_function(lambda name: usage.get(name, 0.0)),
        "resourcesinusebyusersgroup": as_function(lambda name: group_usage.get(policy.group_of(name), 0.0)),
    }
