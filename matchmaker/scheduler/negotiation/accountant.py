"""Keeps each submitter's usage over time, and the priority that follows from it.

The negotiator's own `Accountant` only reads priorities as they stand in a snapshot. This one produces them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matchmaker.config import Policy
from matchmaker.negotiator import MIN_PRIORITY, aged_priority, initial_priority_factor
from matchmaker.scheduler.model import Clock
from matchmaker.scheduler.storage import QueueStore, RecordKind


@dataclass(slots=True)
class LiveAccount:
    """A submitter's account as it stood at the time `updated`.

    `usage` is the weight of the slots that the submitter holds, and `total_usage` its integral over time.
    A `ceiling` of -1 is none.
    """

    updated: float
    factor: float
    real_priority: float = MIN_PRIORITY
    usage: float = 0.0
    total_usage: float = 0.0
    floor: int = 0
    ceiling: int = -1


# The field of `LiveAccount` that each key of a stored account holds. The keys are part of the queue's format.
_STORED_FIELDS = {
    "updated": "updated",
    "factor": "factor",
    "real": "real_priority",
    "usage": "usage",
    "total": "total_usage",
    "floor": "floor",
    "ceiling": "ceiling",
}


class LiveAccountant:
    """The accounts of all submitters. Usage is constant between two charges, so ageing is exact and needs no timer."""

    def __init__(self, policy: Policy, clock: Clock, store: QueueStore) -> None:
        self._policy = policy
        self._clock = clock
        self._store = store
        self._unsaved: set[str] = set()
        self.accounts: dict[str, LiveAccount] = {}

    def load(self) -> None:
        """Read the stored accounts."""
        for name, record in self._store.records(RecordKind.ACCOUNT).items():
            account = LiveAccount(**{field: record[key] for key, field in _STORED_FIELDS.items()})
            account.updated = min(account.updated, self._clock.now)  # the clock may have been set back
            self.accounts[name] = account

    def save(self) -> None:
        """Store the accounts that were charged since the last call."""
        for name in self._unsaved:
            record = {key: getattr(self.accounts[name], field) for key, field in _STORED_FIELDS.items()}
            self._store.put(RecordKind.ACCOUNT, name, record)
        self._unsaved.clear()

    def account(self, name: str) -> LiveAccount:
        """Return a submitter's account, aged to the present, and opened if it is new. Its fields may be set."""
        now = self._clock.now
        account = self.accounts.get(name)
        if account is None:
            account = self.accounts[name] = LiveAccount(now, initial_priority_factor(name, self._policy))
        elif (seconds := now - account.updated) > 0:
            account.real_priority = aged_priority(
                account.real_priority, account.usage, seconds, self._policy.halflife
            )
            account.total_usage += account.usage * seconds
            account.updated = now
        return account

    def charge(self, name: str, weight: float) -> None:
        """Add to a submitter's usage from now on. A negative weight takes a charge back."""
        account = self.account(name)
        account.usage = max(0.0, account.usage + weight)
        self._unsaved.add(name)

    def clear_usage(self) -> None:
        """Take back every charge from now on."""
        for name, account in self.accounts.items():
            self.charge(name, -account.usage)

    def ads(self) -> list[dict[str, Any]]:
        """Return each submitter's priority ad. What an administrator has set with `userprio` wins."""
        settings = self._store.records(RecordKind.ACCOUNT_SETTING)
        return [self._ad(name, settings.get(name, {})) for name in {**self.accounts, **settings}]

    def _ad(self, name: str, setting: Mapping[str, float]) -> dict[str, Any]:
        account = self.account(name)
        factor = float(setting.get("factor", account.factor))
        return {
            "Name": name,
            "Priority": account.real_priority * factor,
            "PriorityFactor": factor,
            "Floor": setting.get("floor", account.floor),
            "Ceiling": setting.get("ceiling", account.ceiling),
            "WeightedResourcesUsed": account.usage,
            "WeightedAccumulatedUsage": account.total_usage,
        }
