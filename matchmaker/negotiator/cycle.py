"""A negotiation cycle from top to bottom, and the negotiator that runs one after another."""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from classad import InputError
from classad._support import gc_paused
from classad.columnar import (
    Engine,
    EvaluatorFactory,
    ReferenceEvaluator,
    TableEvaluator,
    evaluator_factory,
)
from classad.model import DEFAULT_ENVIRONMENT, Environment
from matchmaker.config import Config, Policy, ScheddPolicy
from matchmaker.negotiator.accountant import Accountant
from matchmaker.negotiator.fairshare.groups import Rounds
from matchmaker.negotiator.fairshare.quotas import group_tree
from matchmaker.negotiator.fairshare.spins import Pass, submitter_ads
from matchmaker.negotiator.jobs.autoclusters import ALWAYS_SENT, policy_expressions, significant_names
from matchmaker.negotiator.jobs.queues import Queues
from matchmaker.negotiator.matching.claims import Claims
from matchmaker.negotiator.matching.concurrency import Concurrency
from matchmaker.negotiator.matching.consumption import Consumption
from matchmaker.negotiator.matching.expressions import Demands, Questions, ResourceRequest
from matchmaker.negotiator.matching.leftovers import leftover_matches
from matchmaker.negotiator.matching.matcher import Matcher, Turn
from matchmaker.negotiator.results import Match, Rejection, Result, Stats, SubmitterSummary
from matchmaker.negotiator.slots.occupants import Occupants
from matchmaker.negotiator.slots.pool import SlotMemory, Slots
from matchmaker.snapshot import Snapshot


class Watcher(Protocol):
    """Sees a cycle as it runs, and must change nothing in it."""

    def started(self, cycle: Cycle) -> None:
        """The slots and jobs are ready, and nobody has had a turn."""

    def attempted(
        self, cycle: Cycle, turn: Turn, demand: ResourceRequest, place: int, row: int | None
    ) -> None:
        """The request whose first job is at `place` has been through `cycle.matcher`, which chose `row`."""

    def turn_ended(self, cycle: Cycle, turn: Turn, stays: bool) -> None: ...


class _Memory:
    """All that stays valid from cycle to cycle under one config and one kind of evaluator."""

    def __init__(self, config: Config, factory: EvaluatorFactory) -> None:
        self.config, self.factory, self.policy = config, factory, Policy(config)
        self.schedd_policy = functools.lru_cache(maxsize=1024)(ScheddPolicy)
        self.slots = SlotMemory()
        self.jobs: TableEvaluator | None = None
        self.questions: Questions | None = None
        self.last_served: dict[str, float] = {}

    def serves(self, config: Config) -> bool:
        """A config that was read again is as good as the same one, if it says the same."""
        if config is not self.config and _meaning(config) == _meaning(self.config):
            self.config = config
        return config is self.config


def _meaning(config: Config) -> object:
    seen = config.for_subsystem("NEGOTIATOR")
    try:
        return seen.version, [(name, seen.get(name)) for name in seen.explicit_names()]
    except InputError:  # some knob cannot be worked out, so nothing can be said to agree with it
        return object()


class Cycle:
    """The stages share their state through this."""

    def __init__(
        self, snapshot: Snapshot, memory: _Memory, environment: Environment, watcher: Watcher | None
    ) -> None:
        self.snapshot, self.watcher, self._memory = snapshot, watcher, memory
        self.policy, self.now = memory.policy, snapshot.now
        self.stats = Stats(engine="reference" if memory.factory is ReferenceEvaluator else "compiled")
        self.rejections: list[Rejection] = []
        self.accountant = Accountant(snapshot.priorities, self.policy)
        functions = {**environment.functions, **self.accountant.functions()}
        self.environment = dataclasses.replace(environment, now=self.now, functions=functions)

    def run(self) -> Result:
        with self._phase("slots"):
            self._prepare_slots()
        with self._phase("jobs"):
            self._prepare_jobs()
        with self._phase("matching"):
            self._prepare_matching()
            submitters = self._summaries()
            ads = submitter_ads(self.queues.negotiating, self.policy.global_job_priorities)
            if self.watcher:
                self.watcher.started(self)
            if self.policy.has_groups:
                Rounds(self, self.groups, ads).run(self._memory.last_served)
            else:
                Pass(self).run(ads)
        return self._result(submitters)

    def _prepare_slots(self) -> None:
        memory = self._memory
        self._walked_before = memory.slots.fallback_counts()
        self.slots = Slots(self.snapshot.slots, self.policy, self.environment, memory.factory, memory.slots)
        self.significant = significant_names(self.slots)
        self.occupants = Occupants(self.slots, self.accountant)
        self.concurrency = Concurrency(self.slots)
        self.groups = group_tree(self.policy, self.slots.group_pool_size)
        self.quotas = {group.key: group.quota for group in self.groups.subtree()}
        if any(group.autoregroup for group in self.policy.groups.values()):
            self.quotas[self.groups.key] = self.slots.group_pool_size

    def _prepare_jobs(self) -> None:
        memory, snapshot = self._memory, self.snapshot
        memory.jobs = memory.jobs or memory.factory(snapshot.jobs, self.environment)
        memory.jobs.update(snapshot.jobs, self.environment)

        def policy_of(schedd: str) -> ScheddPolicy:
            return memory.schedd_policy(snapshot.schedd_configs.get(schedd, snapshot.config))

        self.queues = Queues(snapshot, memory.jobs.against(), self.policy, policy_of, self.environment)
        self.queues.form_runs(self.significant, self.slots.mentions)

    def _prepare_matching(self) -> None:
        memory, slots = self._memory, self.slots
        by_ads = slots.reach.outside | self.queues.autoclusters.outside
        by_policy = {
            name for tree in policy_expressions(self.policy) for part in slots.mentions[tree] for name in part
        }
        self.occupants.inject(self.quotas, by_ads | by_policy)
        self.questions = memory.questions = memory.questions or Questions(self.policy, slots.evaluator)
        sent = self.queues.choose_attributes((by_ads | by_policy) & ALWAYS_SENT)
        self.questions.begin_cycle(slots, sent, by_ads, by_policy)
        self.demands = Demands(self.queues.request_row, self.questions)
        self.consumption = Consumption(slots, self.questions)
        self.matcher = Matcher(
            slots, self.occupants, self.accountant, self.concurrency, self.consumption, self.questions
        )
        self.claims = Claims(
            slots,
            self.occupants,
            self.accountant,
            self.concurrency,
            self.consumption,
            self.queues,
            self.matcher,
            self.demands,
        )

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.stats.phase_seconds[name] = time.perf_counter() - started

    def _summaries(self) -> list[SubmitterSummary]:
        accounts = self.accountant
        idle = dict.fromkeys(accounts.usage, 0)
        for queue in self.queues.all:
            if queue.idle + queue.running:
                idle[queue.name] = idle.get(queue.name, 0) + queue.idle
        summaries = [
            SubmitterSummary(name, accounts[name].priority, accounts.usage[name], n)
            for name, n in idle.items()
        ]
        return sorted(
            (each for each in summaries if each.usage or each.idle_jobs), key=lambda each: each.priority
        )

    def _result(self, submitters: list[SubmitterSummary]) -> Result:
        stats, queues = self.stats, self.queues
        stats.slots, stats.idle_jobs = self.slots.visible.bit_count(), queues.idle.bit_count()
        stats.requests = len(self.claims.matches) + len(self.rejections)
        stats.autoclusters = queues.autoclusters.count_among(queues.idle)
        self.fallback_counts = self._memory.slots.fallback_counts() - self._walked_before
        stats.reference_evaluations = self.fallback_counts.total()
        leftovers: Callable[[], list[Match]] = list
        if self.policy.claims_leftovers and self.claims.pslot_matches:
            leftovers = functools.partial(
                leftover_matches, self.claims.pslot_matches, self.snapshot, queues, self.environment
            )
        return Result(
            self.now,
            self.policy.dialect.name,
            self.claims.matches,
            self.rejections,
            submitters,
            stats,
            self.slots.warnings,
            len(queues.schedds) > 1,
            leftovers,
        )


class Negotiator:
    """Runs cycles, and keeps from each the plans and results that the next can use. For one thread.

    `engine` is `"compiled"`, `"reference"`, or `"auto"`, which spares a tiny pool the wait for Numba; or
    anything that makes a `TableEvaluator`.
    `environment` can supply randomness and functions; the clock is each snapshot's.
    """

    def __init__(
        self, *, engine: Engine | EvaluatorFactory = "auto", environment: Environment = DEFAULT_ENVIRONMENT
    ) -> None:
        self._engine, self._environment = engine, environment
        self._memory: _Memory | None = None

    def cycle(self, snapshot: Snapshot, *, watcher: Watcher | None = None) -> Result:
        started, memory = time.perf_counter(), self._memory
        factory = memory.factory if memory and memory.factory is not ReferenceEvaluator else None
        engine, pairs = self._engine, len(snapshot.slots) * len(snapshot.jobs)
        factory = factory or (evaluator_factory(pairs, engine) if isinstance(engine, str) else engine)
        loaded = time.perf_counter()
        self._memory = None  # a cycle that fails leaves nothing half changed behind
        with gc_paused():
            if memory is None or not memory.serves(snapshot.config) or memory.factory is not factory:
                memory = _Memory(snapshot.config, factory)
            result = Cycle(snapshot, memory, self._environment, watcher).run()
        self._memory = memory
        result.stats.load_seconds = snapshot.load_seconds + loaded - started
        result.stats.cycle_seconds = time.perf_counter() - loaded
        return result


def negotiate(
    snapshot: Snapshot, *, engine: Engine = "auto", environment: Environment = DEFAULT_ENVIRONMENT
) -> Result:
    """One cycle of a new `Negotiator`."""
    return Negotiator(engine=engine, environment=environment).cycle(snapshot)
