"""The schedds' side of a cycle: each submitter's jobs in order, as requests, and which job gets a slot."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Callable, Set
from functools import cached_property
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar import (
    Indices,
    Keys,
    Numbers,
    Pairing,
    Rows,
    all_rows,
    group_rows,
    run_bounds,
    sorted_rows,
    to_mask,
    to_rows,
    tree_of_key,
)
from classad.interpreter import AttrRefsCache, evaluate
from classad.model import Environment, Expr, Literal, Logical, Ref, Scalar, Select, is_true, rewritten
from classad.syntax import parse
from matchmaker.config import Policy, ScheddPolicy
from matchmaker.machine import ClaimReuse
from matchmaker.negotiator.jobs.autoclusters import Autoclusters, schedd_names
from matchmaker.negotiator.jobs.submitter_names import ACCOUNT, USER, submitter_name
from matchmaker.negotiator.jobs.submitter_queue import Queue, Schedd
from matchmaker.negotiator.matching.answer_cache import RequestRows
from matchmaker.snapshot import Snapshot, problem_in

# Local, scheduler, grid and parallel jobs go other ways.
_NEGOTIATED: Final = "!member(JobUniverse ?: 5, {7, 9, 11, 12})"
IDLE: Final = parse(f"(JobStatus ?: 1) == 1 && {_NEGOTIATED}")
RUNNING: Final = parse(f"member(JobStatus, {{2, 6, 7}}) && {_NEGOTIATED}")
READY: Final = parse("(CurrentHosts ?: 0) < (MaxHosts ?: 1) && (JobCoolDownExpiration ?: 0) <= time()")
_TRANSFERRING: Final = parse("TransferringInput")
JOB_PRIORITIES: Final = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")
"""A schedd serves a submitter's jobs by these, highest first, and then by id."""
_PRIORITIES: Final = {name: parse(name) for name in reversed(JOB_PRIORITIES)}


class Queues:
    def __init__(
        self,
        snapshot: Snapshot,
        jobs: Pairing,
        policy: Policy,
        schedd_policies: Callable[[str], ScheddPolicy],
        environment: Environment,
    ) -> None:
        self._environment = environment
        self._snapshot, self._jobs, self._policy = snapshot, jobs, policy
        self.ids, count = snapshot.job_ids, len(snapshot.jobs)
        self.idle = jobs.true_rows(IDLE)
        self.ready = self.offered = self.idle & jobs.true_rows(READY)
        if policy.job_constraint:
            self.offered &= jobs.true_rows(policy.job_constraint)
        idle, running = to_mask(self.idle, count), to_mask(jobs.true_rows(RUNNING), count)
        busy = np.bincount(self.ids.schedd[running], minlength=len(self.ids.schedds)).tolist()
        self.schedds = [
            self._schedd(name, schedd_policies(name), busy[at]) for at, name in enumerate(self.ids.schedds)
        ]
        names, self.queue_of = self._submitters(idle | running)
        transferring = running & to_mask(jobs.true_rows(_TRANSFERRING), count)
        tallies = [
            np.bincount(self.queue_of[mask], minlength=len(names)).tolist()
            for mask in (idle, running, transferring)
        ]
        self.all = [
            Queue(name, schedd, *figures) for (name, schedd), *figures in zip(names, *tallies, strict=True)
        ]
        if policy.has_groups or policy.submitter_constraint:
            weights = np.bincount(self.queue_of, self._weights() * (idle | running), len(names))
            for queue, weight in zip(self.all, weights.tolist(), strict=True):
                queue.weight = weight
        self.negotiating = [queue for queue in self.all if self._negotiates(queue)]

    def _schedd(self, name: str, policy: ScheddPolicy, running: int) -> Schedd:
        ad = next((ad.trees for ad in self._snapshot.schedds if ad.get("Name") == name), {})
        curbed = policy.curb is not None and is_true(evaluate(policy.curb, ad))
        reuse = ClaimReuse(policy, ad, self._environment)
        if policy.tries_every_job and not self._policy.request_counts:
            cause = "is not supported together with USE_RESOURCE_REQUEST_COUNTS = False"
            raise policy.config.error("NEGOTIATE_ALL_JOBS_IN_CLUSTER", cause)
        groups_jobs = self._policy.request_counts and not policy.tries_every_job
        return Schedd(name, policy, 0 if curbed else policy.max_running - running, reuse, groups_jobs)

    def _submitters(self, counted: NDArray[np.bool_]) -> tuple[list[tuple[str, Schedd]], NDArray[np.intp]]:
        (accounts, account_of), (users, user_of) = (
            self._jobs.values(tree).distinct() for tree in (ACCOUNT, USER)
        )
        kinds, firsts = group_rows([account_of, user_of, self.ids.schedd], len(counted))
        numbers: dict[tuple[str, Schedd], int] = {}
        queue_of_kind = []
        for kind, row in enumerate(firsts.tolist()):
            account, user, schedd = (
                accounts[account_of[row]],
                users[user_of[row]],
                self.schedds[self.ids.schedd[row]],
            )
            name = submitter_name(account, user, schedd.policy, lambda: self._usual_domain)
            if name.startswith("@") and (nameless := counted & (kinds == kind)).any():
                raise problem_in(self._snapshot.jobs, int(nameless.argmax()), "job", "has no Owner")
            queue_of_kind.append(numbers.setdefault((name, schedd), len(numbers)))
        return list(numbers), np.array(queue_of_kind, np.intp).take(kinds)

    @cached_property
    def _usual_domain(self) -> str:
        """Where neither the config nor the job says, the users that the pool already knows do."""
        names = (
            self._snapshot.priorities.column("Name").strings()
            + self._snapshot.slots.column("RemoteUser").strings()
        )
        domains = Counter(name.rpartition("@")[2] for name in names if name and "@" in name)
        return max(domains, key=domains.__getitem__, default="localhost")

    def _weights(self) -> Numbers:
        weights = np.ones(len(self.queue_of))
        for number, schedd in enumerate(self.schedds):
            tree = job_weight(schedd.policy)
            weights = np.where(
                self.ids.schedd == number, np.trunc(self._jobs.numbers(tree, default=1.0)), weights
            )
        return weights

    def _negotiates(self, queue: Queue) -> bool:
        if not queue.idle + queue.running or len(queue.name.split()) > 1:
            return False
        facts: dict[str, Scalar] = {
            "name": queue.name,
            "scheddname": queue.schedd.name,
            "mytype": "Submitter",
        }
        facts |= {"idlejobs": queue.idle, "runningjobs": queue.running}
        constraint = self._policy.submitter_constraint
        return constraint is None or is_true(evaluate(constraint, {k: Literal(v) for k, v in facts.items()}))

    def form_runs(self, significant: Set[str], mentions: AttrRefsCache) -> None:
        count = len(self.queue_of)
        roots: dict[str, Rows] = {}
        for number, schedd in enumerate(self.schedds):
            rows = self.idle & (
                to_rows(self.ids.schedd == number) if len(self.schedds) > 1 else all_rows(count)
            )
            extra = mentions[schedd.claim_reuse.start_vanilla].own if schedd.claim_reuse.start_vanilla else ()
            for name in schedd_names({*significant, *extra}, schedd.policy):
                roots[name] = roots.get(name, 0) | rows
        self.autoclusters = Autoclusters(self._snapshot.jobs, roots, self.ids.schedd, mentions)
        order = self.ids.order[to_mask(self.ready, count).take(self.ids.order)]
        priorities = {
            name: np.trunc(self._jobs.numbers(tree, default=0.0).take(order))
            for name, tree in _PRIORITIES.items()
            if name in self._snapshot.jobs
        }
        queue_of = self.queue_of.take(order)
        ranked = sorted_rows([*(-numbers for numbers in priorities.values()), queue_of])
        self.order = order.take(ranked)
        priority = priorities["JobPrio"].take(ranked) if "JobPrio" in priorities else np.zeros(len(order))
        self._cut_into_runs(queue_of.take(ranked), priority)
        self._changes: dict[str, list[int]] = {}
        self._places, self._clusters, self._procs = self.order.data, self.ids.cluster.data, self.ids.proc.data

    def _cut_into_runs(self, queue_of: Indices, priority: Numbers) -> None:
        order, offered = self.order, to_mask(self.offered, len(self.queue_of))
        labels = [self.autoclusters.of_job.take(order), priority, offered.take(order)]
        alone = np.array([not schedd.groups_jobs for schedd in self.schedds], np.bool_)
        apart = [np.where(alone[self.ids.schedd[order]], order, -1)] if alone.any() else []
        bounds = run_bounds([queue_of, *labels, *apart], len(order))
        starts = bounds[:-1]
        fields = [array.data for array in (*(label.take(starts) for label in labels), starts, bounds[1:])]
        firsts = queue_of.take(starts).searchsorted(np.arange(len(self.all) + 1)).tolist()
        for queue, (first, last) in zip(self.all, itertools.pairwise(firsts), strict=True):
            if first < last:
                queue.set_runs([values[first:last] for values in fields])

    def choose_attributes(self, also: Set[str]) -> list[str]:
        """Those that requests will have: the significant ones, and these."""
        self._rows = RequestRows(self.autoclusters.sent(also), self.autoclusters.first_job)
        self._adds_requirements = "requirements" in self._rows.names and any(
            schedd.claim_reuse.start_vanilla for schedd in self.schedds
        )
        return self._rows.names

    def request_row(self, autocluster: int) -> Keys:
        """With the condition that the schedd adds to its jobs' `Requirements`."""
        row = self._rows[autocluster]
        if not self._adds_requirements:
            return row
        if extra := self.schedds[
            self.ids.schedd[self.autoclusters.first_job[autocluster]]
        ].claim_reuse.start_vanilla:
            at = self._rows.names.index("requirements")
            return *row[:at], Logical("&&", (tree_of_key(row[at]) or Literal(False), extra)), *row[at + 1 :]
        return row

    def next_unlike(self, place: int, names: set[str]) -> int:
        """The place of the first later job that differs in one of these attributes."""
        nearest = len(self.order)
        for name in names.intersection(self.autoclusters.names):
            if name not in self._changes:
                codes = self.autoclusters.codes(name).take(self.order)
                self._changes[name] = run_bounds([codes], len(codes)).tolist()
            nearest = min(nearest, self._changes[name][bisect.bisect(self._changes[name], place)])
        return nearest

    def job_at(self, place: int) -> str:
        row = self._places[place]
        return f"{self._clusters[row]}.{self._procs[row]}"


def job_weight(policy: ScheddPolicy) -> Expr:
    """Return the expression by which a schedd counts a job toward its submitter's demand."""
    return policy.job_weight or _with_requests(policy.slot_weight if policy.weighs_jobs else Ref("Cpus"))


def _with_requests(slot_weight: Expr) -> Expr:
    """A slot's weight, as it would be for a slot of just the size that a job asks for."""

    def request(node: Expr) -> Expr:
        asked = isinstance(node, Ref | Select) and node.name.lower() in ("cpus", "memory", "disk", "gpus")
        return Ref(f"Request{node.name}") if asked and isinstance(node, Ref | Select) else node

    return rewritten(slot_weight, request)
