"""The parts of a scheduler, which are named after HTCondor's daemons, and what each is handed."""

from __future__ import annotations

from collections.abc import Mapping

from classad.columnar import AdTable, Engine
from matchmaker.config import Config, Policy
from matchmaker.machine import StartdConfigs
from matchmaker.negotiator import Autoclusterer
from matchmaker.scheduler.defrag import Defrag, runs_defrag
from matchmaker.scheduler.execution import TaskExecutor
from matchmaker.scheduler.model import (
    DaemonEvent,
    Job,
    JobId,
    PolicyEvaluator,
    Slot,
    Timers,
    dedicated_scheduler_name,
)
from matchmaker.scheduler.negotiation import (
    CycleTimer,
    LiveAccountant,
    Matchmaking,
    SlotTable,
    inline_devices,
)
from matchmaker.scheduler.schedd import (
    ClaimTable,
    DedicatedScheduler,
    JobQueue,
    JobTable,
    MemberSchedds,
    PeriodicPolicy,
    Schedd,
    Shadows,
)
from matchmaker.scheduler.startd import Drainer, SlotPolls, Startd
from matchmaker.scheduler.storage import QueueStore


class Parts:
    """Makes the parts. They decide, and none of them knows the `Router` that passes events between them.

    `Scheduler` explains the arguments.
    """

    def __init__(
        self,
        config: Config,
        slot_ads: AdTable,
        *,
        evaluator: PolicyEvaluator,
        store: QueueStore,
        executor: TaskExecutor,
        seed: int | None,
        engine: Engine,
        cycle_delay: float | None,
        host: str | None,
        domain: str | None,
        startds: StartdConfigs,
        members: MemberSchedds,
    ) -> None:
        policy = Policy(config)
        self.timers = timers = Timers[DaemonEvent]()
        self.evaluator, clock = evaluator, evaluator.clock
        slot_ads = _with_slot_weight(slot_ads, policy)
        inlined = inline_devices(slot_ads)
        self.autoclusterer = autoclusterer = Autoclusterer(
            inlined.ads, config, startds, [(each.config, each.ad) for each in members]
        )

        self.startd = Startd(slot_ads, policy, startds, evaluator)
        self.slots: Mapping[str, Slot] = self.startd.slots
        self.polls = SlotPolls(self.startd.policy, evaluator, timers)
        self.drainer = Drainer(self.startd, startds, evaluator, timers)
        self.defrag = (
            Defrag(config, self.slots, self.startd.absent, evaluator, timers, seed)
            if runs_defrag(config)
            else None
        )

        self.jobs: dict[JobId, Job] = {}
        self.queue = queue = JobQueue(
            config, evaluator, store.next_id, host=host, domain=domain, schedds=members
        )
        self.periodic_policy = PeriodicPolicy(config, queue, evaluator, timers)
        self.job_table = JobTable(
            autoclusterer, members, with_weights=policy.has_groups or policy.submitter_constraint is not None
        )
        self.claims = claims = ClaimTable(config, members, evaluator, timers, store.next_id)
        self.dedicated = DedicatedScheduler(
            dedicated_scheduler_name(queue.host), policy, startds, claims, evaluator, timers
        )
        self.schedd = Schedd(members, self.job_table, claims, self.dedicated, evaluator, engine)
        self.shadows = Shadows(queue, executor, evaluator, timers)

        self.slot_table = SlotTable(
            self.slots, inlined, autoclusterer, with_child_lists=policy.pslot_preemption
        )
        self.accountant = LiveAccountant(policy, clock, store)
        self.matchmaking = Matchmaking(policy, members, startds, self.accountant, evaluator, engine)
        self.cycle_timer = CycleTimer(config, clock, timers, cycle_delay)


def _with_slot_weight(ads: AdTable, policy: Policy) -> AdTable:
    """Give the slots a `SlotWeight` if none has one, which the negotiator would otherwise do in every cycle."""
    return ads if "SlotWeight" in ads else ads.with_columns({"SlotWeight": [policy.slot_weight] * len(ads)})
