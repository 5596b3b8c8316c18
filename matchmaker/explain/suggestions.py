"""Small changes to a job that no machine takes. Each is tried on the empty machines before it is suggested.

A job needs what it asks for. So no clause is dropped, no amount is halved, and no device is a lesser one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from classad._support import counted
from classad.columnar import Side, to_indices
from classad.interpreter import evaluate
from classad.model import Binary, Expr, Literal, Logical, Ref, Select, names_in, substituted
from classad.syntax import unparse_spaced
from matchmaker.explain.clauses import Clause
from matchmaker.explain.explanation import Suggestion
from matchmaker.explain.machines import EmptyMachines
from matchmaker.explain.mismatch import Mismatch
from matchmaker.explain.spelling import probably_meant
from matchmaker.explain.wording import is_number

_MAX_SUGGESTIONS: Final = 4
_MAX_CLAUSES_TRIED: Final = 40
_MAX_DOUBLINGS: Final = 20
_MAX_REAL_REQUEST: Final = 2**40
_NOT_THE_USERS: Final = frozenset(
    {"clusterid", "procid", "jobuniverse", "jobstatus", "qdate", "numjobstarts"}
)


class _Edit(NamedTuple):
    description: str
    job: dict[str, Expr]  # with the change made


def suggest_edits(mismatch: Mismatch, machines: EmptyMachines) -> list[Suggestion]:
    """Return changes with which some machine would take the job: a spelling, an amount, a constant in a clause."""
    suggestions = []
    for edit in (
        *_respell(mismatch),
        *_change_amounts(mismatch, machines),
        *_change_constants(mismatch),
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


def _change_amounts(mismatch: Mismatch, machines: EmptyMachines) -> Iterator[_Edit]:
    """For each number of the job's that a failing clause reads, such as `RequestMemory`, find the nearest that does."""
    analysis, job = mismatch.analysis, mismatch.absent.whole_job
    read = {name for clause in analysis.clauses if clause.failing for name in names_in(clause.tree)}
    for name in mismatch.absent.job_names:
        if (key := name.lower()) not in read or key not in analysis.job or key in _NOT_THE_USERS:
            continue
        value = evaluate(job[key], job)
        if type(value) is int or (type(value) is float and abs(value) < _MAX_REAL_REQUEST):

            def works(number: int, key: str = key) -> bool:
                changed = job | {key: Literal(number)}
                return machines.any_takes(machines.matching(changed), changed)

            if (nearest := _nearest_integer(int(value), works)) is not None:
                yield _Edit(
                    f"{name} {'<=' if nearest < value else '>='} {nearest}", job | {key: Literal(nearest)}
                )


def _nearest_integer(start: int, works: Callable[[int], bool]) -> int | None:
    """Return the integer nearest to `start`, and more than half of it, that works. It is found by bisection."""
    doubled = [max(start, 1) << shift for shift in range(1, _MAX_DOUBLINGS + 1)]
    good, bad = next(filter(works, [start // 2 + 1, *doubled] if start > 2 else doubled), None), start
    while good is not None and abs(good - bad) > 1:
        middle = (good + bad) // 2
        if works(middle):
            good = middle
        else:
            bad = middle
    return good


def _change_constants(mismatch: Mismatch) -> Iterator[_Edit]:
    analysis = mismatch.analysis
    own = [clause for clause in analysis.job_clauses if clause.side == "job" and clause.failing]
    for clause in own[:_MAX_CLAUSES_TRIED]:
        if changed := _with_nearest_constant(mismatch, clause):
            yield _replace(mismatch, clause, changed)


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


def _with_nearest_constant(mismatch: Mismatch, clause: Clause) -> Expr | None:
    """In `Name > 5` or `Name == "x"`, put the nearest bound or spelling of the slots that fail no other clause."""
    analysis, tree = mismatch.analysis, clause.tree
    if not isinstance(tree, Binary):
        return None
    constant_is_left = isinstance(tree.left, Literal)
    constant, compared = (tree.left, tree.right) if constant_is_left else (tree.right, tree.left)
    if not isinstance(constant, Literal) or any("gpu" in name for name in names_in(compared)):
        return None
    wanted, values = constant.value, analysis.pairing.values(compared, Side.OTHER).datums
    on_offer = [values[row] for row in to_indices(analysis.passing_all_but(clause))]
    nearest: str | float | None = None
    if tree.op in ("==", "=?=") and isinstance(wanted, str):
        nearest = probably_meant(wanted, {value for value in on_offer if isinstance(value, str)})
    elif tree.op in ("<", "<=", ">", ">=") and is_number(wanted):
        numbers = (value for value in on_offer if is_number(value) and value > wanted / 2)
        nearest = min(numbers, key=lambda value: abs(value - wanted), default=None)
    if nearest is None:
        return None
    op = tree.op + "=" if tree.op in ("<", ">") else tree.op
    return (
        Binary(op, Literal(nearest), compared) if constant_is_left else Binary(op, compared, Literal(nearest))
    )
