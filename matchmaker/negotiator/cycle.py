"""A negotiation cycle from top to bottom, and the negotiator that runs one cycle after another.

This is what happens to an idle job. `prepare_cycle` takes the first three steps, and `run_cycle` the rest.

1. The slots are weighed and trimmed, and the claimed ones are charged to their users (`SlotPool`, `Occupants`).
2. The job falls into an autocluster, by the attributes that the slots and the policy read. Its schedd puts it in
   line with its submitter's other jobs (`ScheddQueues`).
3. Its autocluster's ad becomes a resource request (`ResourceRequests`).
4. The pool is divided among the groups (`AllocationRounds`), and each group's part among its submitters, in spins
   of the pie (`GroupNegotiation`).
5. In its submitter's turn, the schedd offers the request (`PlainTurns`).
6. The negotiator finds the best slot that matches, is free or can be preempted, and is within the submitter's
   limit (`Matcher`). If there is none, it rejects the request.
7. The schedd picks a job for the slot, and the submitter is charged (`Claims`).
8. After the cycle, a job that got no slot may still fit into the rest of a partitionable one (`leftover_matches`).

In a large pool `CompiledTurns` takes steps 5 to 7 in one kernel, with the same outcome.
"""

from __future__ import annotations

import dataclasses
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from classad._support import gc_paused
from classad.columnar import Engine, EvaluatorFactory, ReferenceEvaluator, evaluator_factory
from classad.model import DEFAULT_ENVIRONMENT, Environment, Expr
from matchmaker.config import ScheddPolicy
from matchmaker.negotiator import thresholds, turns
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.cache import CycleCache
from matchmaker.negotiator.fairshare import (
    AllocationRounds,
    GroupEntry,
    GroupNegotiation,
    advertised_quotas,
    group_tree,
)
from matchmaker.negotiator.jobs import (
    RequestAds,
    ScheddQueues,
    negotiator_significant_attrs,
    policy_expressions,
)
from matchmaker.negotiator.matching import (
    Claims,
    ConcurrencyLimits,
    ConsumptionPolicies,
    Decisions,
    Matcher,
    PslotClaims,
    RequestLayout,
    ResourceRequests,
)
from matchmaker.negotiator.results import Result, Stats, SubmitterSummary
from matchmaker.negotiator.slots import Occupants, SlotPool
from matchmaker.negotiator.turns import (
    SUBMITTER_ATTRS,
    PlainTurns,
    SubmitterAttrs,
    TurnRunner,
    make_submitter_ads,
    suits_compiled_turns,
)
from matchmaker.snapshot import Snapshot


def negotiate(
    snapshot: Snapshot, *, engine: Engine = "auto", environment: Environment = DEFAULT_ENVIRONMENT
) -> Result:
    """Run one negotiation cycle on a snapshot. The options are those of `Negotiator`."""
    return Negotiator(engine=engine, environment=environment).cycle(snapshot)


class Negotiator:
    """Runs cycles, and keeps from each the plans and results that the next can use. It is for one thread.

    `engine` is `"compiled"`, `"reference"`, or `"auto"`, which spares a tiny pool the wait for Numba; or
    anything that makes a `TableEvaluator`.
    `environment` can supply randomness and functions; the clock is each snapshot's.
    """

    def __init__(
        self, *, engine: Engine | EvaluatorFactory = "auto", environment: Environment = DEFAULT_ENVIRONMENT
    ) -> None:
        self._engine, self._environment = engine, environment
        self._cache: CycleCache | None = None

    def cycle(self, snapshot: Snapshot) -> Result:
        """Run one negotiation cycle."""
        started, cache = time.perf_counter(), self._cache
        if cache and cache.factory is not ReferenceEvaluator:
            factory = cache.factory  # once Numba is loaded, it serves small pools too
        else:
            factory = choose_evaluator(self._engine, snapshot)
        if (
            factory is not ReferenceEvaluator
            and len(snapshot.jobs) >= thresholds.MIN_REQUESTS_FOR_COMPILED_TURNS
        ):
            turns.load_kernels()  # so that this counts as loading, and not as the cycle
        loaded = time.perf_counter()
        self._cache = None  # so that a cycle that fails leaves nothing half changed behind
        with gc_paused():
            if cache is None or not cache.adopt(snapshot.config) or cache.factory is not factory:
                cache = CycleCache(snapshot.config, factory)
            result = run_cycle(prepare_cycle(snapshot, cache, self._environment))
        self._cache = cache
        result.stats.load_seconds = snapshot.load_seconds + loaded - started
        result.stats.cycle_seconds = time.perf_counter() - loaded
        return result


def choose_evaluator(engine: Engine | EvaluatorFactory, snapshot: Snapshot) -> EvaluatorFactory:
    """Return the maker of evaluators that an engine stands for, in a pool of this size."""
    pairs = len(snapshot.slots) * len(snapshot.jobs)
    return evaluator_factory(pairs, engine) if isinstance(engine, str) else engine


@dataclass(frozen=True, kw_only=True)
class PreparedCycle:
    """The parts of a cycle, ready for the first turn. Each has been handed the other parts that it uses."""

    snapshot: Snapshot
    cache: CycleCache
    accountant: CycleAccountant
    slots: SlotPool
    occupants: Occupants
    concurrency: ConcurrencyLimits
    root_group: GroupEntry
    quotas: dict[str, float]
    queues: ScheddQueues
    request_ads: RequestAds
    requests: ResourceRequests
    consumption: ConsumptionPolicies
    submitter_attrs: SubmitterAttrs
    matcher: Matcher
    claims: Claims
    decisions: Decisions
    phase_seconds: dict[str, float]
    earlier_fallbacks: Counter[Expr]

    def fallback_counts(self) -> Counter[Expr]:
        """Return how often each expression has gone to the reference evaluator in this cycle."""
        return self.cache.slots.fallback_counts() - self.earlier_fallbacks


def prepare_cycle(snapshot: Snapshot, cache: CycleCache, environment: Environment) -> PreparedCycle:
    """Do all that comes before the first turn."""
    policy, earlier_fallbacks = cache.policy, cache.slots.fallback_counts()
    phase_seconds: dict[str, float] = {}
    accountant = CycleAccountant(snapshot.priorities, policy)
    functions = {**environment.functions, **accountant.functions()}
    environment = dataclasses.replace(environment, now=snapshot.now, functions=functions)

    with _timed(phase_seconds, "slots"):
        slots = SlotPool(snapshot.slots, policy, environment, cache.factory, cache.slots)
        significant = negotiator_significant_attrs(slots)
        occupants = Occupants(slots, accountant)
        concurrency = ConcurrencyLimits(slots)
        root_group = group_tree(policy, slots.group_pool_size)
        quotas = advertised_quotas(root_group, slots.group_pool_size)

    def schedd_policy(name: str) -> ScheddPolicy:
        return cache.schedd_policy(snapshot.schedd_configs.get(name, snapshot.config))

    with _timed(phase_seconds, "jobs"):
        queues = ScheddQueues(
            snapshot,
            cache.job_evaluator(snapshot.jobs, environment).against(),
            significant,
            policy=policy,
            schedd_policy=schedd_policy,
            environment=environment,
            refs=slots.refs,
        )

    with _timed(phase_seconds, "matching"):
        # Of the attributes that the negotiator adds to ads, we work out only those that something reads.
        names_read = _names_read(slots, queues)
        occupants.inject(quotas, names_read)
        ads = RequestAds(queues, snapshot.job_ids.schedd, names_read)
        layout = RequestLayout(tuple(ads.keys.names), tuple(sorted(names_read & SUBMITTER_ATTRS)))
        submitter_attrs = SubmitterAttrs(layout.submitter_names, policy, accountant, quotas)
        expressions = cache.match_expressions(slots, layout)
        requests = ResourceRequests(ads, expressions)
        consumption = ConsumptionPolicies(slots, expressions)
        matcher = Matcher(slots, occupants, accountant, concurrency, consumption, expressions)
        decisions = Decisions()
        claims = Claims(
            slots, occupants, accountant, concurrency, consumption, matcher, requests, queues.order, decisions
        )

    return PreparedCycle(
        snapshot=snapshot,
        cache=cache,
        accountant=accountant,
        slots=slots,
        occupants=occupants,
        concurrency=concurrency,
        root_group=root_group,
        quotas=quotas,
        queues=queues,
        request_ads=ads,
        requests=requests,
        consumption=consumption,
        submitter_attrs=submitter_attrs,
        matcher=matcher,
        claims=claims,
        decisions=decisions,
        phase_seconds=phase_seconds,
        earlier_fallbacks=earlier_fallbacks,
    )


def run_cycle(cycle: PreparedCycle, runner: TurnRunner | None = None) -> Result:
    """Give the submitters their turns, and return what came of them."""
    snapshot, slots, queues, accountant = cycle.snapshot, cycle.slots, cycle.queues, cycle.accountant
    policy, decisions = slots.policy, cycle.decisions

    with _timed(cycle.phase_seconds, "matching"):
        submitters = _summarise_submitters(accountant, queues)
        ads = make_submitter_ads(queues.negotiating, policy)
        runner = runner or choose_turns(cycle)
        if policy.has_groups:
            rounds = AllocationRounds(cycle.root_group, ads, slots, accountant, runner)
            spins = rounds.run(cycle.cache.groups_last_served, snapshot.now)
        else:
            spins = GroupNegotiation(slots, accountant, runner).run(ads)
        runner.flush()

    pslot_claims = PslotClaims(
        decisions.pslot_matches,
        snapshot,
        queues.order,
        slots.environment,
        slots.factory,
    )
    carving_warnings = cycle.cache.carving_warnings(snapshot.startds) if decisions.pslot_matches else []
    stats = Stats(
        spins=spins,
        requests=len(decisions.matches) + len(decisions.rejections),
        slots=slots.visible.bit_count(),
        idle_jobs=queues.idle.bit_count(),
        autoclusters=queues.autoclusters.count_among(queues.idle),
        engine="reference" if slots.factory is ReferenceEvaluator else "compiled",
        reference_evaluations=cycle.fallback_counts().total(),
        phase_seconds=cycle.phase_seconds,
    )
    return Result(
        now=snapshot.now,
        htcondor=policy.dialect.name,
        matches=decisions.matches,
        rejections=decisions.rejections,
        submitters=submitters,
        stats=stats,
        warnings=slots.warnings + queues.warnings + carving_warnings,
        _several_schedds=len(queues.schedds) > 1,
        _find_leftovers=pslot_claims.leftovers,
        _find_refusals=pslot_claims.refusals,
        _claim_from=pslot_claims.claim_from,
    )


def plain_turns(cycle: PreparedCycle) -> PlainTurns:
    return PlainTurns(
        cycle.slots.policy,
        cycle.queues,
        cycle.requests,
        cycle.submitter_attrs,
        cycle.matcher,
        cycle.claims,
        cycle.decisions,
    )


def choose_turns(cycle: PreparedCycle) -> TurnRunner:
    """Return compiled turns if they can serve the cycle, and it has enough requests to gain by them."""
    slots, occupants, accountant, queues = cycle.slots, cycle.occupants, cycle.accountant, cycle.queues
    attrs, decisions, plain = cycle.submitter_attrs, cycle.decisions, plain_turns(cycle)
    likely_matches = min(queues.idle.bit_count(), (slots.remaining & ~occupants.occupied).bit_count())
    if len(queues.span_records) + likely_matches // 4 < thresholds.MIN_REQUESTS_FOR_COMPILED_TURNS:
        return plain
    evaluator = cycle.cache.batch_evaluator(slots)
    if evaluator is None or not suits_compiled_turns(slots, cycle.consumption):
        return plain
    batches = turns.RequestBatches(
        slots, occupants, accountant, cycle.concurrency, queues, cycle.request_ads, attrs, evaluator
    )
    return turns.CompiledTurns(slots, occupants, accountant, queues, attrs, batches, decisions, plain)


def _names_read(slots: SlotPool, queues: ScheddQueues) -> set[str]:
    """Return the names that the policy refers to, and those that an ad refers to without having them."""
    names = slots.references.external | queues.autoclusters.external
    for tree in policy_expressions(slots.policy):
        names.update(*slots.refs[tree])
    return names


def _summarise_submitters(accountant: CycleAccountant, queues: ScheddQueues) -> list[SubmitterSummary]:
    """Return the submitters that hold slots or have idle jobs, best priority first."""
    idle_jobs = dict.fromkeys(accountant.usage, 0)
    for queue in queues.all:
        if queue.idle + queue.running:
            idle_jobs[queue.name] = idle_jobs.get(queue.name, 0) + queue.idle
    summaries = [
        SubmitterSummary(name, accountant[name].priority, accountant.usage[name], idle)
        for name, idle in idle_jobs.items()
        if idle or accountant.usage[name]
    ]
    return sorted(summaries, key=lambda summary: summary.priority)


@contextmanager
def _timed(phase_seconds: dict[str, float], phase: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    phase_seconds[phase] = phase_seconds.get(phase, 0.0) + time.perf_counter() - started
