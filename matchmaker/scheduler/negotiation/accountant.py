"""Each submitter's usage, and the priority that ages with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from matchmaker.config import Policy
from matchmaker.negotiator import LEAST_PRIORITY, aged, first_factor
from matchmaker.scheduler.model.clock import Clock
from matchmaker.scheduler.storage.store import Store


@dataclass(slots=True)
class Account:
    """As it stood at `updated`. `usage` is the weight of the slots held, and `total` its integral."""

    updated: float
    factor: float
    real: float = LEAST_PRIORITY
    usage: float = 0.0
    total: float = 0.0
    floor: int = 0
    ceiling: int = -1


class Accountant:
    """Usage is constant between two charges, so ageing over that span is exact and needs no timer."""

    def __init__(self, policy: Policy, clock: Clock, store: Store) -> None:
        self._policy, self._clock, self._store = policy, clock, store
        self.accounts: dict[str, Account] = {}
        self._unsaved: set[str] = set()

    def load(self) -> None:
        self.accounts |= {name: Account(**fields) for name, fields in self._store.records("account").items()}

    def account(self, name: str) -> Account:
        """Brought up to the present, and opened if it is new. Its fields may be set."""
        now = self._clock.now
        account = self.accounts.get(name)
        if account is None:
            account = self.accounts[name] = Account(now, first_factor(name, self._policy))
        elif (seconds := now - account.updated) > 0:
            account.real = aged(account.real, account.usage, seconds, self._policy.halflife)
            account.total += account.usage * seconds
            account.updated = now
        return account

    def charge(self, name: str, weight: float) -> None:
        account = self.account(name)
        account.usage = max(0.0, account.usage + weight)
        self._unsaved.add(name)

    def save(self) -> None:
        for name in self._unsaved:
            self._store.put("account", name, asdict(self.accounts[name]))
        self._unsaved.clear()

    def ads(self) -> list[dict[str, Any]]:
        """Priority ads, under what the administrator has set."""
        settings = self._store.records("account-setting")
        return [self._ad(name, settings.get(name, {})) for name in {**self.accounts, **settings}]

    def _ad(self, name: str, setting: Mapping[str, float]) -> dict[str, Any]:
        account = self.account(name)
        factor = float(setting.get("factor", account.factor))
        return {
            "Name": name,
            "Priority": account.real * factor,
            "PriorityFactor": factor,
            "Floor": setting.get("floor", account.floor),
            "Ceiling": setting.get("ceiling", account.ceiling),
            "WeightedResourcesUsed": account.usage,
            "WeightedAccumulatedUsage": account.total,
        }
