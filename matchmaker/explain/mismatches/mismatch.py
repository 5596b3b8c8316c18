"""Saying in one phrase why no machine would take a job, even if it were empty."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Final

import numpy as np

from classad._support import counted
from classad.columnar import RowSet, Side, to_indices, to_row_set
from classad.model import COMPARISONS, Binary, Literal, Ref, Select, names_in, own_attribute, walk
from classad.syntax import show, unparse_spaced
from matchmaker.explain.causes import DeviceTest, Diagnosis, device_test
from matchmaker.explain.explanation import UnknownName
from matchmaker.explain.mismatches.absent import AbsentNames
from matchmaker.explain.mismatches.changing import changing_inputs
from matchmaker.explain.mismatches.clauses import Clause, ClauseAnalysis
from matchmaker.explain.wording import amount_of, figure, is_number, listed
from matchmaker.machine import Refusal, own_amount

_MAX_CLAUSE_LENGTH: Final = 120
_ONCE_MODIFIED: Final = "its request no longer fits once MODIFY_REQUEST_EXPR_* has changed it"


class Mismatch:
    """One idle job against the empty machines, clause by clause."""

    def __init__(self, diagnosis: Diagnosis, row: int) -> None:
        self._diagnosis, self._machines, self._row = diagnosis, diagnosis.machines, row
        start_vanilla = diagnosis.queue(row).schedd.claim_reuse.start_vanilla
        self.analysis = ClauseAnalysis(self._machines, self._machines.request(row).ad, start_vanilla)
        self.absent = AbsentNames(self.analysis, diagnosis.devices, diagnosis.snapshot.jobs, row)
        self._matches = bool(self._machines.matching(self.analysis.job))
        self._blockers = [] if self._matches or not self._machines.all else self.analysis.blockers()

    @cached_property
    def unknown_names(self) -> list[UnknownName]:
        """If the job matches, only its own clauses count: slots often test for what few jobs have."""
        own = [clause for clause in self.analysis.job_clauses if clause.failing]
        return self.absent.in_clauses([*self._blockers, *own])

    def reason(self) -> str:
        """Return the end of a sentence that begins "It can never run here:"."""
        if not self._machines.all:
            return "the pool has no slots"
        if self._matches or not self._blockers:
            return self._refusal()
        if shortfall := next(self._shortfalls(), None):
            absent = [each for each in self.unknown_names if each.missing_from == "devices"]
            return "; ".join([shortfall, *describe_absent(absent)])
        reason = self._unmet(self._blockers[0])
        phrases = describe_absent(self.absent.in_clauses(self._blockers[:1]))
        return "; ".join([reason, *phrases[:1]])

    def changing_inputs(self) -> list[str]:
        """Return what changes by itself among the inputs of the clauses that are all that some slots fail."""
        return [] if self._matches else changing_inputs(self.analysis, self._machines)

    def shadowed_name(self, clause: Clause) -> str | None:
        """Return a bare name that finds the job's own attribute, in a clause that seems meant for the slot's."""
        analysis = self.analysis
        if clause.side != "job" or clause.failing != analysis.slots or "target" in names_in(clause.tree):
            return None
        bare = (node.name for node in walk(clause.tree) if isinstance(node, Ref))
        return next(
            (name for name in bare if name.lower() in analysis.job and name in analysis.evaluator.table), None
        )

    def _refusal(self) -> str:
        """Say why the machines that match would not carve a slot for the job."""
        machines, job = self._machines, self._diagnosis.snapshot.jobs.row(self._row)
        refusals = Counter[Refusal | None]()
        for rows, refusal in machines.answers(
            machines.request(self._row).fitting & machines.partitionable, job
        ):
            refusals[refusal] += len(rows)
        commonest = max(refusals, key=refusals.__getitem__, default=None)
        if commonest is None:
            return "it does not fit the consumption policy of any machine that it matches"
        because = _ONCE_MODIFIED if commonest is Refusal.REQUIREMENTS else commonest.value
        return f"every startd that it matches refuses the claim, because {because}"

    def _shortfalls(self) -> Iterator[str]:
        """Yield what the job wants more of than there is: of a resource, or of a device."""
        for clause in self._blockers:
            test = None if clause.side == "slot" else device_test(clause.tree, self.analysis.job)
            if test and (shortfall := self._diagnosis.devices.shortfall(test, self.absent.whole_job)):
                yield shortfall
            if test and clause.failing == self.analysis.slots and (shortfall := self._too_few(test)):
                yield shortfall
            for resource in dict.fromkeys([*self._machines.resources, "GPUs"]):
                if f"request{resource.lower()}" in names_in(clause.tree) and (
                    shortfall := self._too_little(resource)
                ):
                    yield shortfall

    def _too_few(self, test: DeviceTest) -> str | None:
        """Say how many devices that pass a test the best machine has, if the job asks for more."""
        analysis = self.analysis
        most = analysis.pairing.numbers(test.call, Side.OTHER, default=0.0)[to_indices(analysis.slots)].max()
        wanted = own_amount(analysis.job, f"Request{test.resource}", self._machines.environment)
        if wanted <= most:
            return None
        return (
            f"it asks for {amount_of(test.resource, wanted)} with `{unparse_spaced(test.condition)}`, "
            f"and no {self._noun(analysis.slots)} has more than {figure(most)} such"
        )

    def _too_little(self, resource: str) -> str | None:
        analysis, request = self.analysis, f"Request{resource}"
        wanted = analysis.pairing.numbers(Select(Ref("MY"), request), Side.OTHER, default=0.0)
        there = analysis.pairing.numbers(Select(Ref("MY"), resource), default=0.0)
        suitable = analysis.passing(c for c in analysis.clauses if request.lower() not in names_in(c.tree))
        for slots, which in ((analysis.slots, ""), (suitable, " that otherwise suits it")):
            rows = to_indices(slots)
            if len(rows) and (wanted[rows] > there[rows]).all():
                largest = rows[np.argmax(there[rows])]
                asks = f"it asks for {amount_of(resource, wanted[largest])}"
                rest = self._against_large_enough(analysis.slots & to_row_set(wanted <= there))
                if not there[largest]:
                    return f"{asks}, and no {self._noun(slots)}{which} has any{rest}"
                return (
                    f"{asks}, and the largest {self._noun(slots)}{which} has {figure(there[largest])}{rest}"
                )
        return None

    def _against_large_enough(self, slots: RowSet) -> str:
        """Name the clause that rules out the most of the slots that do have enough, if there are such."""
        if not slots:
            return ""
        clause = max(self.analysis.clauses, key=lambda each: (each.failing & slots).bit_count())
        count, failing = self._machines.count(slots), self._machines.count(clause.failing & slots)
        some = "" if failing == count else f"{failing:,} of "
        which = "the one machine" if count == 1 else f"the {counted(count, 'machine')}"
        return f"; {_quoted(clause)} rules out {some}{which} with enough"

    def _noun(self, slots: RowSet) -> str:
        """A machine that is cut into several slots has more than any one job can get."""
        return "machine" if self._machines.count(slots) == slots.bit_count() else "slot"

    def _unmet(self, clause: Clause) -> str:
        analysis = self.analysis
        if clause.side != "slot" and clause.failing == analysis.slots:
            if type(value := analysis.job.get(own_attribute(clause.tree) or "")) is Literal:
                return f"it requires its own {_quoted(clause)}, which is {unparse_spaced(value)}"
            whose = "its" if clause.side == "job" else "the schedd's START_VANILLA_UNIVERSE,"
            return f"no machine meets {whose} {_quoted(clause)}{self._values_on_offer(clause)}"
        if not analysis.job_accepts and (conflicts := analysis.conflicts(analysis.job_clauses)):
            return f"no machine meets {listed(map(_quoted, conflicts[0]))} together"
        accepted = self._machines.count(analysis.job_accepts)
        refusing = max(
            analysis.slot_clauses, key=lambda each: (each.failing & analysis.job_accepts).bit_count()
        )
        count = self._machines.count(refusing.failing & analysis.job_accepts)
        requirement = _quoted(refusing)
        if name := own_attribute(refusing.tree):  # as a START that is a constant
            slot = analysis.evaluator.table.row((refusing.failing & analysis.job_accepts).bit_length() - 1)
            if type(value := slot.get(name)) is Literal:
                requirement += f", which is {unparse_spaced(value)}"
        if accepted == 1:
            return f"the one machine that it accepts requires {requirement}"
        refusal = f"the {counted(accepted, 'machine')} that it accepts all refuse it"
        if count == accepted:
            return f"{refusal}, as they require {requirement}"
        return f"{refusal}; {count:,} of them require{'s' if count == 1 else ''} {requirement}"

    def _values_on_offer(self, clause: Clause) -> str:
        """For a clause that compares one of the slots' attributes, say what values that has."""
        tree = clause.tree
        if name := self.shadowed_name(clause):
            return f" ({name} is the job's own, which is {unparse_spaced(self.analysis.job[name.lower()])})"
        if not isinstance(tree, Binary) or tree.op not in (*COMPARISONS, "=?="):
            return ""
        for side in (tree.left, tree.right):
            if isinstance(side, Ref | Select) and own_attribute(side) not in self.analysis.job:
                values, _ = self.analysis.pairing.values(side, Side.OTHER).distinct()
                numbers = sorted(filter(is_number, values))
                words = sorted(show(value, old=True) for value in values if isinstance(value, str | bool))
                if words:
                    return f" (their {side.name} is {listed(words, 'or')})"
                if numbers:
                    span = dict.fromkeys(show(number, old=True) for number in (numbers[0], numbers[-1]))
                    return f" (their {side.name} is {' to '.join(span)})"
        return ""


def describe_absent(names: list[UnknownName]) -> list[str]:
    """Return a phrase for each absent attribute. One that both sides lack has one for both."""
    phrases: dict[str, str] = {}
    for unknown in names:
        name = unknown.name
        phrase = {
            "slots": f"no slot has {name}",
            "job": f"the job has no {name}",
            "devices": f"no device has {name}",
            "request": f"the job has {name}, but its schedd does not count that as significant, or send it",
        }[unknown.missing_from]
        if name in phrases:
            phrase = f"neither the job nor any slot has {name}"
        if unknown.likely:
            phrase += f" (but there is {unknown.likely})"
        phrases[name] = phrase
    return list(phrases.values())


def _quoted(clause: Clause) -> str:
    text = clause.text
    return f"`{text if len(text) <= _MAX_CLAUSE_LENGTH else text[:_MAX_CLAUSE_LENGTH] + '...'}`"
