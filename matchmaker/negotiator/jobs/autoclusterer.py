"""Autoclustering one job at a time, for a queue that lives from cycle to cycle.

`Autoclusters` groups a whole table by the attributes that are significant in one cycle. A live queue cannot
regroup its jobs whenever a slot changes, so it groups them by every attribute that some cycle may read. Both
take those names from the same rules, so that a job which is cut down to them is negotiated just as if it were whole.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache

from classad.columnar import AdTable
from classad.interpreter import AttrRefsCache, has_computed_refs
from classad.model import DEFAULT_ENVIRONMENT, Attributes, Expr, and_operands
from matchmaker.config import Config, Policy, ScheddPolicy
from matchmaker.machine import ClaimReuse, StartdConfigs, possible_resources, request_modifiers
from matchmaker.negotiator.jobs.order import JOB_PRIORITIES
from matchmaker.negotiator.jobs.queues import READY, job_weight
from matchmaker.negotiator.jobs.significant import policy_expressions, schedd_significant_attrs
from matchmaker.negotiator.jobs.submitter_names import ACCOUNT, USER


class Autoclusterer:
    """Works out which attributes a cycle on these slots may read under this config. All names are in lower case.

    `schedds` has the config and the ad of each schedd. `computes_names` is set once some expression may read an
    attribute that it does not name, as `eval` can.
    """

    def __init__(
        self,
        slots: AdTable,
        config: Config,
        startds: StartdConfigs,
        schedds: Iterable[tuple[Config, Attributes]],
    ) -> None:
        self._refs = AttrRefsCache()
        self._has_computed_refs = lru_cache(maxsize=4096)(has_computed_refs)  # jobs share their clauses
        self._referenced: set[str] = set()
        self.computes_names = False
        trees = [*_slot_expressions(slots), *_config_expressions(config)]
        self._roots = _request_attrs(slots)
        for schedd_config, ad in schedds:
            schedd = ScheddPolicy(schedd_config)
            start_vanilla = ClaimReuse(schedd, ad, DEFAULT_ENVIRONMENT).start_vanilla
            trees += [tree for tree in (job_weight(schedd), start_vanilla) if tree is not None]
            self._roots |= schedd_significant_attrs(set(), schedd)
        for slot_config in startds.of_each_slot_type():
            trees += request_modifiers(slot_config).trees.values()
        self._roots |= self._record_refs(trees)
        self._roots |= {
            name.lower() for name in ("Requirements", "ConcurrencyLimits", "JobUniverse", *JOB_PRIORITIES)
        }

    def add_slot_expression(self, tree: Expr) -> bool:
        """Take note of an expression that a slot has gained. Return whether more of a job may be read from now on."""
        new = self._record_refs([tree]) - self._roots
        self._roots |= new
        return bool(new)

    def job_attributes(self, expressions: Mapping[str, Expr]) -> set[str]:
        """Return the attributes that may be read of a job. `expressions` are those of its own that are no literals."""
        names = set(self._roots)
        pending = names.intersection(expressions)
        while pending:
            referred = self._record_refs([expressions[pending.pop()]]) - names
            names |= referred
            pending |= referred.intersection(expressions)
        return names

    def unread_slot_attributes(self, names: Iterable[str]) -> set[str]:
        """Return those of `names` that no expression can read: not of a slot, the config, or any job so far."""
        return set() if self.computes_names else set(names) - self._referenced

    def _record_refs(self, trees: Iterable[Expr]) -> set[str]:
        """Return the names that these expressions refer to, and remember that they can be read."""
        names: set[str] = set()
        for tree in trees:
            names.update(*self._refs[tree])
            self.computes_names = self.computes_names or self._may_compute_names(tree)
        self._referenced |= names
        return names

    def _may_compute_names(self, tree: Expr) -> bool:
        return any(map(self._has_computed_refs, and_operands(tree) or (tree,)))


def _slot_expressions(slots: AdTable) -> list[Expr]:
    return [tree for name in slots.names_with_expressions() for _, tree in slots.column(name).expressions()]


def _config_expressions(config: Config) -> list[Expr]:
    """Return every expression that the negotiator evaluates besides those in the ads."""
    policy = Policy(config)
    trees = (
        *policy_expressions(policy),
        *policy.match_exprs.values(),
        policy.job_constraint,
        policy.slot_constraint,
        policy.pool_size_constraint,
        policy.slot_weight,
        ACCOUNT,
        USER,
        READY,
    )
    return [tree for tree in trees if tree is not None]


def _request_attrs(slots: AdTable) -> set[str]:
    """Return the `Request*` and `Require*` attributes by which any of the slots may be carved."""
    listings = {listed or "" for listed in slots.column("MachineResources").strings()}
    resources = {name.lower() for listed in listings | {""} for name in possible_resources(listed)}
    return {verb + name for verb in ("request", "require") for name in resources}
