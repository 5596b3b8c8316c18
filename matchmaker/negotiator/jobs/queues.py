"""The schedds' queues as a cycle finds them: which jobs are idle, whose they are, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar import Indices, Numbers, Pairing, RowSet, group_rows, to_mask, to_row_set
from classad.interpreter import AttrRefsCache, evaluate
from classad.model import Attributes, Environment, Expr, Ref, Select, is_true, rewritten
from classad.syntax import parse
from matchmaker.config import Policy, ScheddPolicy
from matchmaker.machine import ClaimReuse
from matchmaker.negotiator.jobs.autoclusters import Autoclusters
from matchmaker.negotiator.jobs.order import JobOrder
from matchmaker.negotiator.jobs.significant import schedd_significant_attrs
from matchmaker.negotiator.jobs.submitter_constraint import SubmitterConstraint
from matchmaker.negotiator.jobs.submitter_names import ACCOUNT, USER, submitter_name
from matchmaker.negotiator.jobs.submitter_queue import ScheddState, SubmitterQueue
from matchmaker.snapshot import IS_ON_A_SLOT, Snapshot, error_at_ad

# Jobs of the scheduler, grid, parallel and local universes are placed without the negotiator.
_NEGOTIATED: Final = "!member(JobUniverse ?: 5, {7, 9, 11, 12})"
_IDLE: Final = parse(f"(JobStatus ?: 1) == 1 && {_NEGOTIATED}")
_RUNNING: Final = parse(f"{IS_ON_A_SLOT} && {_NEGOTIATED}")
_HELD: Final = parse("JobStatus == 5")
_TRANSFERRING_INPUT: Final = parse("TransferringInput")
READY: Final = parse("(CurrentHosts ?: 0) < (MaxHosts ?: 1) && (JobCoolDownExpiration ?: 0) <= time()")
"""Whether a schedd looks for a slot for an idle job."""
WEIGHT_OF_SLOT: Final = "WeightOfSlot"
"""The attribute in which our own scheduler says what a running job's slot weighs."""


class ScheddQueues:
    """The jobs of all the schedds, divided into one `SubmitterQueue` for each submitter at each schedd.

    `jobs` evaluates over the snapshot's jobs, and `significant` are the attributes that the negotiator asks for.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        jobs: Pairing,
        significant: Set[str],
        *,
        policy: Policy,
        schedd_policy: Callable[[str], ScheddPolicy],
        environment: Environment,
        refs: AttrRefsCache,
    ) -> None:
        self._snapshot, self._jobs, self._policy = snapshot, jobs, policy
        ids, count = snapshot.job_ids, len(snapshot.jobs)
        self.idle = jobs.true_rows(_IDLE)
        self.ready = self.idle & jobs.true_rows(READY)
        self.offered = self.ready  # the jobs that the negotiator gets to see
        if policy.job_constraint:
            self.offered &= jobs.true_rows(policy.job_constraint)
        is_idle, is_running = to_mask(self.idle, count), to_mask(jobs.true_rows(_RUNNING), count)
        is_active = is_idle | is_running

        running_by_schedd = np.bincount(ids.schedd[is_running], minlength=len(ids.schedds)).tolist()
        self.schedds = [
            self._schedd_state(name, schedd_policy(name), running, environment)
            for name, running in zip(ids.schedds, running_by_schedd, strict=True)
        ]
        submitters, self.queue_numbers = self._find_submitters(is_active)
        self.autoclusters = Autoclusters(
            snapshot.jobs, self._significant_rows(significant, refs), ids.schedd, refs
        )
        self.order = JobOrder(snapshot, jobs, self.ready, self.queue_numbers, self.autoclusters)

        def count_by_queue(mask: NDArray[np.bool_]) -> list[int]:
            counts: list[int] = np.bincount(self.queue_numbers[mask], minlength=len(submitters)).tolist()
            return counts

        idle, running = count_by_queue(is_idle), count_by_queue(is_running)
        transferring = count_by_queue(is_running & to_mask(jobs.true_rows(_TRANSFERRING_INPUT), count))
        demand = [0.0] * len(submitters)
        if policy.has_groups:
            demand = np.bincount(
                self.queue_numbers, self._job_weights(is_running) * is_active, len(submitters)
            ).tolist()
        self.span_records, bounds = self.order.spans(self.offered, self.schedds, len(submitters))
        self.all = [
            SubmitterQueue(
                number=n,
                name=name,
                schedd=schedd,
                idle=idle[n],
                running=running[n],
                transferring_input=transferring[n],
                weighted_demand=demand[n],
                first_span=bounds[n],
                span_records=self.span_records[bounds[n] : bounds[n + 1]],
            )
            for n, (name, schedd) in enumerate(submitters)
        ]
        # The negotiator drops the ad of a submitter who has no jobs, or a blank in the name.
        self.negotiating = [
            queue for queue in self.all if queue.idle + queue.running and len(queue.name.split()) == 1
        ]
        self.warnings: list[str] = []
        if policy.submitter_constraint is not None:
            is_held = to_mask(jobs.true_rows(_HELD), count)
            self._apply_constraint(
                SubmitterConstraint(policy.submitter_constraint, snapshot, environment),
                {"IdleJobs": is_idle, "RunningJobs": is_running, "HeldJobs": is_held},
            )

    def queue_of(self, job_row: int) -> SubmitterQueue:
        return self.all[self.queue_numbers.item(job_row)]

    def _schedd_state(
        self, name: str, policy: ScheddPolicy, running: int, environment: Environment
    ) -> ScheddState:
        ads = self._snapshot.schedds
        names = ads.column("Name").strings() if len(ads) else []
        ad: Attributes = ads.row(names.index(name)) if name in names else {}
        curbed = policy.curb is not None and is_true(evaluate(policy.curb, ad))
        claim_reuse = ClaimReuse(policy, ad, environment)
        if policy.tries_every_job and not self._policy.request_counts:
            cause = "is not supported together with USE_RESOURCE_REQUEST_COUNTS = False"
            raise policy.config.error("NEGOTIATE_ALL_JOBS_IN_CLUSTER", cause)
        return ScheddState(
            name,
            policy,
            claim_reuse,
            sends_counts=self._policy.request_counts and not policy.tries_every_job,
            room=0 if curbed else policy.max_running - running,
        )

    def _find_submitters(self, is_active: NDArray[np.bool_]) -> tuple[list[tuple[str, ScheddState]], Indices]:
        """Return the distinct pairs of a submitter's name and a schedd, and each job's index among them."""
        snapshot, schedd_of = self._snapshot, self._snapshot.job_ids.schedd
        accounts, account_of = self._jobs.values(ACCOUNT).distinct()
        users, user_of = self._jobs.values(USER).distinct()
        # Jobs of one kind agree in all that their submitter's name is made from.
        kind_of, first_jobs = group_rows([account_of, user_of, schedd_of], len(is_active))
        numbers: dict[tuple[str, ScheddState], int] = {}
        number_of_kind = []
        for kind, row in enumerate(first_jobs.tolist()):
            account, user, schedd = (
                accounts[account_of[row]],
                users[user_of[row]],
                self.schedds[schedd_of[row]],
            )
            name = submitter_name(account, user, schedd.policy, lambda: snapshot.commonest_domain)
            if name.startswith("@") and (ownerless := is_active & (kind_of == kind)).any():
                raise error_at_ad(snapshot.jobs, int(ownerless.argmax()), "job", "has no Owner")
            number_of_kind.append(numbers.setdefault((name, schedd), len(numbers)))
        return list(numbers), np.array(number_of_kind, np.intp).take(kind_of)

    def _significant_rows(self, from_negotiator: Set[str], refs: AttrRefsCache) -> dict[str, RowSet]:
        """Return, for each attribute, the idle jobs whose schedd takes it to be significant."""
        significant: dict[str, RowSet] = {}
        for number, schedd in enumerate(self.schedds):
            rows = self.idle
            if len(self.schedds) > 1:
                rows &= to_row_set(self._snapshot.job_ids.schedd == number)
            start_vanilla = schedd.claim_reuse.start_vanilla
            names = {*from_negotiator, *(refs[start_vanilla].own if start_vanilla else ())}
            for name in schedd_significant_attrs(names, schedd.policy):
                significant[name] = significant.get(name, 0) | rows
        return significant

    def _job_weights(self, is_running: NDArray[np.bool_]) -> Numbers:
        """Return what each job adds to its submitter's demand. One that runs weighs as much as its slot."""
        schedd_of = self._snapshot.job_ids.schedd
        weights = np.ones(len(schedd_of))
        for number, schedd in enumerate(self.schedds):
            at_this_schedd = np.trunc(self._jobs.numbers(job_weight(schedd.policy), default=1.0))
            recorded = "MachineAttrSlotWeight0" if schedd.policy.weighs_jobs else "MachineAttrCpus0"
            for name in (recorded, WEIGHT_OF_SLOT):
                if name in self._snapshot.jobs:
                    of_slot = self._snapshot.jobs.column(name).finite_numbers()
                    at_this_schedd = np.where(is_running & ~np.isnan(of_slot), of_slot, at_this_schedd)
            weights = np.where(schedd_of == number, at_this_schedd, weights)
        return weights

    def _apply_constraint(
        self, constraint: SubmitterConstraint, masks: Mapping[str, NDArray[np.bool_]]
    ) -> None:
        """Leave out the submitters that the constraint hides. `masks` are the jobs that each count is of."""
        weights, size = self._job_weights(masks["RunningJobs"]), len(self.all)
        counts = {name: np.bincount(self.queue_numbers[mask], minlength=size) for name, mask in masks.items()}
        for name in ("IdleJobs", "RunningJobs"):
            counts[f"Weighted{name}"] = np.bincount(self.queue_numbers, weights * masks[name], size)
        number_of = {queue: number for number, queue in enumerate(self.all)}
        self.negotiating = [
            queue
            for queue in self.negotiating
            if constraint.admits(queue, {name: each.item(number_of[queue]) for name, each in counts.items()})
        ]
        self.warnings += constraint.warnings()


def job_weight(policy: ScheddPolicy) -> Expr:
    """Return the expression by which a schedd counts an idle job toward its submitter's demand."""
    return policy.job_weight or _for_requested_size(policy.slot_weight if policy.weighs_jobs else Ref("Cpus"))


def _for_requested_size(slot_weight: Expr) -> Expr:
    """Rewrite a slot's weight so that, in a job, it gives the weight of a slot of just the requested size."""

    def as_request(node: Expr) -> Expr:
        if isinstance(node, Ref | Select) and node.name.lower() in ("cpus", "memory", "disk", "gpus"):
            return Ref(f"Request{node.name}")
        return node

    return rewritten(slot_weight, as_request)
