"""Small changes to a job that no machine takes. Each is tried on the empty machines before it is suggested.

A job needs what it asks for. So only slips are put right, and memory or disk is trimmed by a quarter at most,
and never below what the job is known to use.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator
from typing import Final, NamedTuple

from classad._support import counted
from classad.columnar import Side, to_indices
from classad.model import Binary, Expr, Literal, Logical, Ref, Select, substituted
from classad.syntax import unparse_spaced
from matchmaker.explain.causes import EmptyMachines, probably_meant
from matchmaker.explain.explanation import Suggestion
from matchmaker.explain.mismatches.clauses import Clause
from matchmaker.explain.mismatches.mismatch import Mismatch
from matchmaker.machine import own_amount

_MAX_SUGGESTIONS: Final = 4
_MAX_CLAUSES_TRIED: Final = 40
_TRIMMED: Final = {"RequestMemory": "MemoryUsage", "RequestDisk": "DiskUsage"}
_LEAST_PART: Final = 0.75
_MAX_REQUEST: Final = 2**40


class _Edit(NamedTuple):
    description: str
    job: dict[str, Expr]  # with the change made


def suggest_edits(mismatch: Mismatch, machines: EmptyMachines) -> list[Suggestion]:
    """Return changes with which some machine would take the job: a spelling, a scope or a request."""
    suggestions = []
    for edit in (
        *_respell(mismatch),
        *_trim_requests(mismatch, machines),
        *_respell_strings(mismatch),
        *_add_target(mismatch),
    ):
        if takers := machines.takers(machines.matching(edit.job), edit.job):
            effect = f"{counted(machines.count(takers), 'machine')} could then run it"
            suggestions.append(Suggestion(edit.description, takers.bit_count(), effect))
    return suggestions[:_MAX_SUGGESTIONS]


def _respell(mismatch: Mismatch) -> Iterator[_Edit]:
    for unknown in mismatch.unknown_names:
        if unknown.likely:
            job = mismatch.absent.respelled(unknown)
            is_defined_anew = len(job) > len(mismatch.absent.whole_job)
            right, wrong = (
                (unknown.name, unknown.likely) if is_defined_anew else (unknown.likely, unknown.name)
            )
            yield _Edit(f"writing {right} for {wrong}", job)


def _trim_requests(mismatch: Mismatch, machines: EmptyMachines) -> Iterator[_Edit]:
    """Find the largest request that fits, where one only just does not, as 16 GB on a machine of 15,900 MB."""
    job = mismatch.absent.whole_job
    for name, usage in _TRIMMED.items():
        key, wanted = name.lower(), own_amount(job, name, machines.environment)
        least = max(wanted * _LEAST_PART, own_amount(job, usage, machines.environment))

        def fails(amount: int, key: str = key) -> bool:
            changed = job | {key: Literal(amount)}
            return not machines.any_takes(machines.matching(changed), changed)

        amounts = range(math.ceil(least), math.ceil(wanted)) if 0 < wanted < _MAX_REQUEST else range(0)
        if amounts and not fails(amounts[0]):
            largest = amounts[bisect.bisect_left(amounts, True, key=fails) - 1]
            yield _Edit(f"{name} <= {largest}", job | {key: Literal(largest)})


def _respell_strings(mismatch: Mismatch) -> Iterator[_Edit]:
    """In a clause such as `Name == "x"`, put what was meant, of the values in the slots that fail no other."""
    analysis = mismatch.analysis
    own = [clause for clause in analysis.job_clauses if clause.side == "job" and clause.failing]
    for clause in own[:_MAX_CLAUSES_TRIED]:
        match clause.tree:
            case Binary("==" | "=?=" as op, compared, Literal(str(wanted))) | Binary(
                "==" | "=?=" as op, Literal(str(wanted)), compared
            ):
                values = analysis.pairing.values(compared, Side.OTHER).datums
                on_offer = (values[row] for row in to_indices(analysis.passing_all_but(clause)))
                if meant := probably_meant(wanted, {value for value in on_offer if isinstance(value, str)}):
                    yield _replace(mismatch, clause, Binary(op, compared, Literal(meant)))


def _add_target(mismatch: Mismatch) -> Iterator[_Edit]:
    for clause in mismatch.analysis.job_clauses:
        if name := mismatch.shadowed_name(clause):

            def qualified(node: Expr, name: str = name) -> Expr | None:
                if isinstance(node, Select):
                    return node
                return Select(Ref("TARGET"), name) if node == Ref(name) else None

            yield _replace(mismatch, clause, substituted(clause.tree, qualified))


def _replace(mismatch: Mismatch, clause: Clause, changed: Expr) -> _Edit:
    trees = [changed if each is clause else each.tree for each in mismatch.analysis.job_clauses]
    job = mismatch.absent.whole_job | {"requirements": Logical("&&", (*trees, Literal(True)))}
    return _Edit(f"{unparse_spaced(changed)} in place of {clause.text}", job)
