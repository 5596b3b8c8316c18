"""Finds the jobs of a workload that no machine of the pool could ever run."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import filterfalse
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.model import Attributes, Environment, Expr, Logical, Paren
from classad.syntax import parse
from matchmaker.config import Policy, ScheddPolicy
from matchmaker.machine import Carver, ClaimReuse, Overlay, own_amount, resource_names
from matchmaker.negotiator import parse_limits
from matchmaker.scheduler import Ad, MemberSchedd, PolicyEvaluator, Slot, VirtualClock
from matchmaker.simulator.refusals import CHANGING_IN_A_JOB, Proof, Prover
from matchmaker.simulator.workloads import TAKES_NO_SLOT
from matchmaker.snapshot import Snapshot

_MAX_REMEMBERED: Final = 100_000
_TAKES_NO_SLOT: Final = parse(TAKES_NO_SLOT)
_RESOURCE_WORDS: Final = {"Cpus": "cores", "Memory": "memory", "Disk": "disk"}
_OBSTACLES: Final = (
    "has Requirements that no machine meets",
    "is refused by every machine that it accepts",
    "is kept by START_VANILLA_UNIVERSE from every machine that it matches",
    "matches only machines that NEGOTIATOR_SLOT_CONSTRAINT hides",
)


class JobScreen:
    """Tests jobs against the machines as they would be if empty. A job passes unless all are proved to refuse it.

    Jobs that agree in every attribute that has been read share one answer, and machines share proofs.
    """

    def __init__(
        self, slots: Iterable[Slot], snapshot: Snapshot, policy: Policy, schedd: MemberSchedd, domain: str
    ) -> None:
        self._evaluator = PolicyEvaluator(VirtualClock(snapshot.now), seed=0)
        environment = self._evaluator.environment
        self._carver = Carver(snapshot.startds, environment)
        self._policy, self._schedd_policy = policy, ScheddPolicy(schedd.config)
        self._start_vanilla = ClaimReuse(self._schedd_policy, schedd.ad, environment).start_vanilla
        draining_start = snapshot.config.for_subsystem("DEFRAG").expression("DEFRAG_DRAINING_START_EXPR")
        self._machines = [
            _at_its_most_willing(slot, draining_start, environment) for slot in slots if slot.pslot is None
        ]
        self._domain = domain
        self._last_willing = 0
        self._kinds: dict[Proof, NDArray[np.intp]] = {}
        self._job_names: tuple[str, ...] = ("owner", "concurrencylimits", "jobuniverse")
        self._answers: dict[tuple[object, ...], str | None] = {}

    def obstacle(self, job: Ad) -> str | None:
        """Return why no machine could ever run the job, or None if one might."""
        try:
            return self._answers[self._key(job)]
        except KeyError:
            pass
        names_read = set(self._job_names)
        queued = Ad({"User": job.get("user") or f"{job.text('Owner')}@{self._domain}"}, job)
        answer = self._wrong_universe(job) or self._limit_exceeded(job) or self._search(queued, names_read)
        new_names = [*filterfalse(CHANGING_IN_A_JOB.fullmatch, names_read.difference(self._job_names))]
        if new_names or len(self._answers) >= _MAX_REMEMBERED:
            self._job_names += tuple(new_names)
            self._answers.clear()
        self._answers[self._key(job)] = answer
        return answer

    def _key(self, job: Ad) -> tuple[object, ...]:
        entries = tuple(map(job.entry, self._job_names))
        return entries, tuple(map(type, entries))  # to Python, 1 and True are the same

    def _wrong_universe(self, job: Ad) -> str | None:
        return "is in a universe that takes no slot" if self._evaluator.holds(_TAKES_NO_SLOT, job) else None

    def _limit_exceeded(self, job: Ad) -> str | None:
        """Find a concurrency limit that has no room for the job even when nothing else runs."""
        limits = job.entry("concurrencylimits")
        # A schedd that ignores limits may start the job on a claim that was made for another.
        if isinstance(limits, str) and self._schedd_policy.reuse_considers_limits:
            for name, amount in parse_limits(limits):
                if amount > self._policy.concurrency_limit(name):
                    return f"wants more of the concurrency limit {name} than there is"
        return None

    def _search(self, job: Ad, names_read: set[str]) -> str | None:
        """Try one machine after another, passing over those to which an earlier proof applies."""
        untried = np.ones(len(self._machines), np.bool_)
        index, furthest_step = self._last_willing, 0
        while untried[index]:
            prover = Prover(self._machines[index], job, self._evaluator)
            refusal = next(((step, proof) for step, proof in enumerate(self._proofs(prover)) if proof), None)
            names_read |= prover.job_names_read
            if refusal is None:
                self._last_willing = index
                return None
            step, proof = refusal
            furthest_step = max(furthest_step, step)
            kinds = self._kinds_under(proof)
            untried &= kinds != kinds[index]
            index = int(untried.argmax())
        names_read.update(f"request{name.lower()}" for name in self._largest_amounts)
        for name, largest in self._largest_amounts.items():
            if job.number(f"Request{name}") > largest:
                return f"wants more {_RESOURCE_WORDS.get(name, name)} than any slot has"
        return _OBSTACLES[furthest_step]

    def _proofs(self, prover: Prover) -> Iterator[Proof | None]:
        """Try to prove each of `_OBSTACLES` in turn, for one machine."""
        yield prover.job_refuses()
        yield prover.machine_refuses() or prover.cannot_be_carved(self._carver)
        yield prover.job_refuses(self._start_vanilla)
        yield prover.machine_is_hidden(self._policy.slot_constraint)

    def _kinds_under(self, names: Proof) -> NDArray[np.intp]:
        """Return a number for each machine, which is the same for those that agree in these attributes."""
        if names not in self._kinds:
            numbers: dict[object, int] = {}
            keys = (tuple(map(machine.get, names)) for machine in self._machines)
            self._kinds[names] = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
        return self._kinds[names]

    @cached_property
    def _largest_amounts(self) -> dict[str, float]:
        largest: dict[str, float] = dict.fromkeys((*_RESOURCE_WORDS, "GPUs"), 0)
        for machine in self._machines:
            for name in resource_names(machine):
                largest[name] = max(
                    largest.get(name, 0), own_amount(machine, name, self._evaluator.environment)
                )
        return largest


def _at_its_most_willing(slot: Slot, draining_start: Expr | None, environment: Environment) -> Attributes:
    """Return a lasting copy of a slot as if it were empty, with a START that allows all that it ever may."""
    unchanging = copy.copy(slot)
    unchanging.own = dict(slot.own)
    machine = unchanging.as_if_empty(environment)
    if slot.value("Draining") is True:  # what it advertises lasts only as long as the drain
        return Overlay(machine, {"Start": True, "Requirements": True})
    if draining_start and (start := machine.get("start")):
        return Overlay(machine, {"Start": Logical("||", (Paren(start), Paren(draining_start)))})
    return machine
