"""Proves that a machine refuses a job for good: whatever the time, and whatever else the machine runs."""

from __future__ import annotations

import re
from typing import Final, TypeAlias

from classad.columnar import ALL_ATTRIBUTES, RecordingAd
from classad.model import (
    Attributes,
    Binary,
    Call,
    Conditional,
    Datum,
    Expr,
    Logical,
    Ref,
    Select,
    is_true,
    own_attribute,
    without_parens,
)
from matchmaker.machine import MEASURED_IN_A_SLOT, Carver, Overlay, resource_names, slot_accepts
from matchmaker.scheduler import PolicyEvaluator

Proof: TypeAlias = frozenset[str]
"""The attributes of a machine on which a refusal rests. Any machine that agrees in them refuses the job too."""

CHANGING_IN_A_JOB: Final = re.compile(
    r"(submitter|remote|negotiator|entered|last|num|cumulative)\w*"
    r"|clusterid|procid|globaljobid|qdate|jobstatus|totalsubmitprocs"
)
"""Matches the attributes that the queue or the negotiator gives to a job."""

_CHANGING_IN_A_SLOT: Final = re.compile(
    r"(entered|remote|preempting|child|last|drain|expectedmachine|slot\d+_|total(job|claim|time|machinedrain))\w*"
    r"|state|activity|currentrank|mycurrenttime|numdynamicslots|totalslots|accountinggroup|concurrencylimits"
    r"|(global)?jobid|jobstart|retirementtimeremaining|acceptedwhiledraining|clockmin|clockday"
    rf"|{'|'.join(MEASURED_IN_A_SLOT).lower()}"
)
_OTHER_IN_A_DYNAMIC_SLOT: Final = frozenset({"partitionableslot", "dynamicslot", "slottype", "dslotid"})
_DECIDE_WHAT_CHANGES: Final = frozenset({"partitionableslot", "machineresources"})
_REQUIREMENTS: Final = Select(Ref("MY"), "Requirements")
_MAX_STEPS: Final = 200  # attributes may refer to each other in a circle


class _Watched(RecordingAd):
    """An ad that notes the names that it is asked for. Its `ad` can be read without that."""

    def __init__(self, ad: Attributes) -> None:
        super().__init__(ad, set())
        self.ad = ad


class Prover:
    """Looks for proofs that an empty machine and a job will never match. Each method returns one, or None.

    A condition that is not true now stays so if it read nothing that changes. So does one that asks for more of
    a resource than the empty machine has. `job_names_read` collects the job's attributes that were looked at.
    """

    def __init__(self, machine: Attributes, job: Attributes, evaluator: PolicyEvaluator) -> None:
        self._machine, self._job = _Watched(machine), _Watched(job)
        self._evaluator = evaluator
        self._is_partitionable = evaluator.holds(machine.get("partitionableslot"), machine)
        self._steps = 0
        self.job_names_read: set[str] = set()

    def job_refuses(self, condition: Expr | None = _REQUIREMENTS) -> Proof | None:
        """Prove that a condition with the job as `MY`, by default its `Requirements`, is never true."""
        return self._never_true(condition, self._job, self._machine) if condition else None

    def machine_refuses(self) -> Proof | None:
        return self._never_true(_REQUIREMENTS, self._machine, self._job)

    def machine_is_hidden(self, constraint: Expr | None) -> Proof | None:
        """Prove that the machine never meets the negotiator's constraint on slots, which sees no job."""
        return self._never_true(constraint, self._machine, _Watched({})) if constraint else None

    def cannot_be_carved(self, carver: Carver) -> Proof | None:
        """Prove that the job can have no dynamic slot: for its rounded size, its devices, or that slot's START."""
        if not self._is_partitionable:
            return None
        machine, job = self._machine, self._job
        # A START that is false only for now must not hide a size that never fits.
        for pslot in (machine, Overlay(machine, {"Requirements": True})):
            self._watch()
            if not slot_accepts(pslot, job, self._evaluator.environment):
                continue
            size = carver.size_for(pslot, job)
            self.job_names_read |= job.reads
            if size is not None:
                return None
            if self._only_read_what_lasts():
                return frozenset(machine.reads)
        self.job_names_read |= job.reads
        return None

    def _never_true(self, tree: Expr, my: _Watched, target: _Watched) -> Proof | None:
        value, proof = self._evaluate(tree, my, target)
        if is_true(value):
            return None
        self._steps += 1
        # A proof from one clause holds for more machines than one from the whole.
        narrower = self._from_parts(without_parens(tree), my, target) if self._steps < _MAX_STEPS else None
        return narrower or proof

    def _from_parts(self, tree: Expr, my: _Watched, target: _Watched) -> Proof | None:
        match tree:
            case Logical("&&", operands):
                return next(filter(None, (self._never_true(each, my, target) for each in operands)), None)
            case Logical("||", operands):
                return _together(*(self._never_true(each, my, target) for each in operands))
            case Conditional() | Call(args=(_, _, _)) if _is_choice(tree):
                test, then, otherwise = tree.children
                value, proof = self._evaluate(test, my, target)
                chosen = then if is_true(value) else otherwise
                return proof and _together(proof, self._never_true(chosen, my, target))
            case Binary(">" | ">=" as op, amount, wanted) | Binary("<" | "<=" as op, wanted, amount):
                return self._too_little(amount, wanted, op, my, target)
            case Binary("==" | "=?=" as op, left, right):
                proof = self._too_little(left, right, op, my, target)
                return proof or self._too_little(right, left, op, my, target)
        if (name := own_attribute(tree)) and (definition := my.ad.get(name)):
            _, proof = self._evaluate(None, my, target, also_read=name)
            return proof and _together(proof, self._never_true(definition, my, target))
        return None

    def _too_little(
        self, amount: Expr, wanted: Expr, op: str, my: _Watched, target: _Watched
    ) -> Proof | None:
        """Prove that `amount`, which is largest on an empty machine, never reaches `wanted`."""
        counted = without_parens(amount)
        if isinstance(counted, Call) and counted.name.lower() in ("countmatches", "size") and counted.args:
            counted = counted.args[-1]
        if not isinstance(counted, Ref | Select) or (name := counted.name.lower()) not in self._amounts():
            return None
        _, wanted_is_fixed = self._evaluate(wanted, my, target)
        reaches = Binary(">" if op in ("<", ">") else ">=", amount, wanted)
        enough, proof = self._evaluate(reaches, my, target, shrinking=name)
        return None if is_true(enough) else _together(wanted_is_fixed, proof)

    def _evaluate(
        self, tree: Expr | None, my: _Watched, target: _Watched, shrinking: str = "", *, also_read: str = ""
    ) -> tuple[Datum, Proof | None]:
        """Return a value, and a proof that it stays so for as long as the attribute `shrinking` does.

        `also_read` is an attribute of `my` on which the proof rests too.
        """
        self._watch()
        if also_read:
            my.get(also_read)
        value = self._evaluator.value(tree, my, target)
        self.job_names_read |= self._job.reads
        if is_true(value) and tree is _REQUIREMENTS:
            return value, None  # no proof is wanted, and most jobs end here
        read = self._machine.reads
        if not self._only_read_what_lasts() or any(map(self._changes_with_carving, read - {shrinking})):
            return value, None
        return value, _DECIDE_WHAT_CHANGES | read

    def _watch(self) -> None:
        self._evaluator.needs_polling = False
        self._machine.reads.clear()
        self._job.reads.clear()

    def _only_read_what_lasts(self) -> bool:
        return not (
            self._evaluator.needs_polling
            or ALL_ATTRIBUTES in self._machine.reads | self._job.reads
            or any(map(_CHANGING_IN_A_SLOT.fullmatch, self._machine.reads))
            or any(map(CHANGING_IN_A_JOB.fullmatch, self._job.reads))
        )

    def _resources(self) -> list[str]:
        return [name.lower() for name in resource_names(self._machine.ad)] if self._is_partitionable else []

    def _amounts(self) -> set[str]:
        return {prefix + name for name in self._resources() for prefix in ("", "totalslot", "available")}

    def _changes_with_carving(self, name: str) -> bool:
        """Return whether an attribute may differ once the machine is partly used, or in a dynamic slot of it."""
        if not self._is_partitionable:
            return False
        if name in _OTHER_IN_A_DYNAMIC_SLOT or name in self._amounts():
            return True
        # A property in which a machine's devices differ, such as GPUs_Capability, appears in its dynamic slots.
        return any(
            name == f"assigned{resource}"
            or (name.startswith(f"{resource}_") and not self._machine.ad.get(name))
            for resource in self._resources()
        )


def _is_choice(tree: Conditional | Call) -> bool:
    return isinstance(tree, Conditional) or tree.name.lower() == "ifthenelse"


def _together(*proofs: Proof | None) -> Proof | None:
    """Return what all the proofs rest on, or None if one of them is missing."""
    return frozenset().union(*filter(None, proofs)) if all(proofs) else None
