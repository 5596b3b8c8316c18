"""The compiled turn: one call of a kernel, on requests that have been evaluated together beforehand."""

from __future__ import annotations

from classad.columnar import to_words, unchecked
from matchmaker.negotiator.accountant import CycleAccountant
from matchmaker.negotiator.jobs import ScheddQueues, SubmitterQueue
from matchmaker.negotiator.matching import Decisions, Turn
from matchmaker.negotiator.slots import Occupants, SlotPool
from matchmaker.negotiator.turns.decision_log import DecisionLog
from matchmaker.negotiator.turns.kernel import (
    NEEDS_MORE_REQUESTS,
    NONE,
    STAYS,
    Queue,
    Slots,
    TurnLimits,
    Workspace,
    serve_turn,
)
from matchmaker.negotiator.turns.request_batches import QueueRequests, RequestBatches
from matchmaker.negotiator.turns.runner import TurnOutcome, TurnRunner
from matchmaker.negotiator.turns.submitter_ads import SubmitterAd, SubmitterAttrs

_serve_turn = unchecked(serve_turn)


class CompiledTurns:
    """The `TurnRunner` for a cycle that `suits_compiled_turns`.

    It hands a turn back to `plain` if a request's answers may change within the cycle, as when they read usage, or
    if `RequestBatches` cannot evaluate them together. The queue's later turns are then plain too.
    """

    def __init__(
        self,
        slots: SlotPool,
        occupants: Occupants,
        accountant: CycleAccountant,
        queues: ScheddQueues,
        submitter_attrs: SubmitterAttrs,
        batches: RequestBatches,
        decisions: Decisions,
        plain: TurnRunner,
    ) -> None:
        self._slots, self._occupants, self._accountant = slots, occupants, accountant
        self._submitter_attrs, self._batches, self._plain = submitter_attrs, batches, plain
        self._handed_back: set[SubmitterQueue] = set()
        self._log = DecisionLog(slots, occupants, queues, batches.limits.names, decisions)
        self._work = Workspace.for_cycle(
            slots=slots.count, spans=len(queues.span_records), autoclusters=len(queues.autoclusters.first_job)
        )
        self._remaining = self._work.remaining.data.cast("B")
        self._matches_logged = self._max_rejections_logged = 0
        policy, (occupied, offline) = slots.policy, to_words([occupants.occupied, slots.offline], slots.count)
        self._slot_arrays = Slots(
            weights=slots.weights,
            max_weight=float(slots.weights.max()),
            name_order=slots.name_order,
            occupant=occupants.occupants.indices,
            payer=occupants.credited.indices,
            limits=batches.limits.of_slot,
            occupied=occupied,
            offline=offline,
            preemption=policy.preemption,
            weighs_slots=policy.weighs_slots,
            depth_first=policy.depth_first,
            requirements_stable=policy.requirements_stable,
            caches_matches=policy.caches_matches,
        )
        self._as_occupant = {name: number for number, name in enumerate(occupants.occupants.strings)}
        self._as_payer = {name: number for number, name in enumerate(occupants.credited.strings)}

    def begin_spin(self) -> None:
        self._plain.begin_spin()

    def skip(self, turn: Turn) -> None:
        pass

    def run(self, ad: SubmitterAd, turn: Turn) -> TurnOutcome:
        while requests := self._requests_for(turn):
            if outcome := self._serve(turn, requests):
                return outcome
            self._batches.reach_further()
        self._handed_back.add(turn.queue)
        self.flush()
        return self._plain.run(ad, turn)

    def flush(self) -> None:
        state = self._work.state
        self._log.decode(self._matches_logged, state["rejections"].item())
        state["matches"] = state["rejections"] = self._matches_logged = self._max_rejections_logged = 0

    def _requests_for(self, turn: Turn) -> QueueRequests | None:
        """Return the turn's evaluated requests, or None if it is to be handed back."""
        if (
            turn.queue in self._handed_back
            or not len(turn.queue.span_records)
            or self._accountant.usage_is_read
            or self._submitter_attrs.include_usage
            or (turn.autoregroup and self._submitter_attrs.include_negotiating_group)
        ):
            return None
        requests = self._batches.of(turn.queue)
        return None if self._accountant.usage_is_read else requests  # a function may have read it just now

    def _serve(self, turn: Turn, requests: QueueRequests) -> TurnOutcome | None:
        """Run the kernel. Return None if it needs requests from further down the queue."""
        slots, queue, schedd, limits = self._slots, turn.queue, turn.queue.schedd, self._batches.limits
        if self._max_rejections_logged + len(queue.span_records) > len(self._log.arrays.rejections):
            self.flush()
        self._max_rejections_logged += len(queue.span_records)
        offered = slots.remaining & slots.open_to(schedd.name)
        self._remaining[:] = offered.to_bytes(len(self._remaining), "little")
        limits.lend()
        ending, match_count, jobs_started = _serve_turn(
            self._slot_arrays,
            requests.batch,
            limits.arrays,
            Queue(
                queue.number,
                queue.span_records,
                requests.of_span,
                self._as_occupant.get(queue.name, NONE),
                self._as_payer.get(queue.name, NONE),
                schedd.sends_counts,
                schedd.claim_reuse.considers_limits,
                schedd.claim_reuse.limits_see_slot,
            ),
            TurnLimits(
                float(turn.limit),
                float(turn.free_limit),
                float(turn.ceiling_left),
                turn.ignore_submitter_limit,
                float(queue.jobs_offered()),
                float(schedd.room),
            ),
            self._work,
            self._log.arrays,
        )
        if ending == NEEDS_MORE_REQUESTS:
            return None
        if not match_count:
            return TurnOutcome(ending == STAYS, [])

        limits.take_back()
        schedd.room -= jobs_started
        slots.remaining ^= offered ^ int.from_bytes(self._remaining, "little")
        rows = self._log.arrays.matches["slot"][self._matches_logged : self._matches_logged + match_count]
        self._matches_logged += match_count
        costs = slots.weights.take(rows).tolist()
        payers = map(self._occupants.credited_for.__getitem__, rows.tolist())
        self._accountant.transfer(queue.name, zip(payers, costs, costs, strict=True))
        return TurnOutcome(ending == STAYS, costs)
