"""What a `Negotiator` carries from one cycle to the next."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from classad import InputError, columnar
from classad.columnar import AdTable, EvaluatorFactory, ReferenceEvaluator, TableEvaluator
from classad.model import Environment
from matchmaker.config import Config, Policy, ScheddPolicy
from matchmaker.machine import StartdConfigs, request_modifiers
from matchmaker.negotiator.matching import MatchExpressions, RequestLayout
from matchmaker.negotiator.slots import SlotCache, SlotPool


class CycleCache:
    """All that stays valid from cycle to cycle, under one config and one kind of evaluator.

    Only `groups_last_served` can change what a cycle decides. The rest saves time.
    """

    def __init__(self, config: Config, factory: EvaluatorFactory) -> None:
        self._config, self.factory = config, factory
        self.policy = Policy(config)
        self.schedd_policy = functools.lru_cache(maxsize=1024)(ScheddPolicy)
        self.slots = SlotCache()
        self.groups_last_served: dict[str, float] = {}
        self._carving_warnings: tuple[Mapping[str, Config], list[str]] | None = None
        self._job_evaluator: TableEvaluator | None = None
        self._batch_evaluator: columnar.BatchEvaluator | None = None
        self._match_expressions: MatchExpressions | None = None

    def adopt(self, config: Config) -> bool:
        """Go on with a config if it is the same, or was read again and says the same. Return whether it is."""
        if config is not self._config and _say_the_same(config, self._config):
            self._config = config
        return config is self._config

    def carving_warnings(self, startds: StartdConfigs) -> list[str]:
        """Return a warning for each knob by which partitionable slots are carved that has to be guessed."""
        if self._carving_warnings is None or self._carving_warnings[0] != startds.own:
            errors = (
                error for slot in startds.of_each_slot_type() for error in request_modifiers(slot).unreadable
            )
            warnings = dict.fromkeys(f"{error}; leftover matches assume its default" for error in errors)
            self._carving_warnings = startds.own, list(warnings)
        return self._carving_warnings[1]

    def job_evaluator(self, jobs: AdTable, environment: Environment) -> TableEvaluator:
        """Return the evaluator over the jobs, moved on to this cycle's."""
        self._job_evaluator = self._job_evaluator or self.factory(jobs, environment)
        self._job_evaluator.update(jobs, environment)
        return self._job_evaluator

    def batch_evaluator(self, slots: SlotPool) -> columnar.BatchEvaluator | None:
        """Return what evaluates many requests at a time against the slots, if their evaluator is the compiled one."""
        if self.factory is ReferenceEvaluator or not isinstance(slots.evaluator, columnar.CompiledEvaluator):
            return None
        self._batch_evaluator = self._batch_evaluator or columnar.BatchEvaluator(slots.evaluator)
        return self._batch_evaluator

    def match_expressions(self, slots: SlotPool, layout: RequestLayout) -> MatchExpressions:
        """Return the expressions of matchmaking, moved on to this cycle's slots and request ads."""
        if self._match_expressions is None:
            self._match_expressions = MatchExpressions(slots, layout)
        else:
            self._match_expressions = self._match_expressions.for_next_cycle(slots, layout)
        return self._match_expressions


def _say_the_same(one: Config, other: Config) -> bool:
    try:
        return one.version == other.version and _explicit_values(one) == _explicit_values(other)
    except InputError:  # some knob's value is unknown, and so may differ
        return False


def _explicit_values(config: Config) -> list[tuple[str, str | None]]:
    config = config.for_subsystem("NEGOTIATOR")
    return [(name, config.get(name)) for name in config.explicit_names()]
