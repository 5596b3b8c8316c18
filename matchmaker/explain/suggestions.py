"""The smallest changes that would let a job match. Each is tried against the slots before it is suggested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Final, NamedTuple

from classad.columnar import Side, to_indices
from classad.interpreter import evaluate
from classad.model import COMPARISONS, Binary, Expr, Literal, Logical, Ref, Select, names_in, rewritten
from classad.syntax import unparse_spaced
from matchmaker.explain.clauses import Clause, ClauseAnalysis
from matchmaker.explain.explanation import Suggestion, UnknownName

_MAX_SUGGESTIONS: Final = 4
_MAX_CLAUSES_TRIED: Final = 40
_MAX_DOUBLINGS: Final = 20
_MAX_REAL_REQUEST: Final = 2**40


class _Edit(NamedTuple):
    description: str
    job: dict[str, Expr]  # with the change made


def suggest_changes(
    analysis: ClauseAnalysis, unknown_names: Iterable[UnknownName], job_names: Iterable[str]
) -> list[Suggestion]:
    """Return changes that make the job match, mildest first: a spelling, a request, a constant in a clause.

    Only if none of those helps are clauses dropped. `job_names` are the job's attributes as it spells them.
    """
    sole_obstacles = [
        clause for clause in analysis.clauses if clause.failing & analysis.passing_all_but(clause)
    ]
    of_job = [clause for clause in sole_obstacles[:_MAX_CLAUSES_TRIED] if clause.of_job]
    edits = [*_respell(analysis, unknown_names), *_change_numbers(analysis, job_names)]
    edits += filter(None, (_change_constant(analysis, clause) for clause in of_job))
    suggestions = _those_that_match(analysis, edits)
    if not suggestions:
        to_drop = [[clause] for clause in of_job] or [_fewest_to_drop(analysis)]
        suggestions = _those_that_match(
            analysis, (_drop(analysis, clauses) for clauses in to_drop if clauses)
        )
    return suggestions[:_MAX_SUGGESTIONS]


def _those_that_match(analysis: ClauseAnalysis, edits: Iterable[_Edit]) -> list[Suggestion]:
    tried = (Suggestion(edit.description, analysis.slots_matching(edit.job).bit_count()) for edit in edits)
    return [suggestion for suggestion in tried if suggestion.matches]


def _replace_clauses(analysis: ClauseAnalysis, replacements: Mapping[Clause, Expr]) -> dict[str, Expr]:
    """Return the job with some clauses of its `Requirements` replaced."""
    trees = [replacements.get(clause, clause.tree) for clause in analysis.job_clauses]
    return analysis.job | {"requirements": Logical("&&", (*trees, Literal(True)))}


def _respell(analysis: ClauseAnalysis, unknown_names: Iterable[UnknownName]) -> Iterator[_Edit]:
    for unknown in unknown_names:
        if unknown.likely and unknown.missing_from == "slots":
            job = {key: _rename(tree, unknown.name, unknown.likely) for key, tree in analysis.job.items()}
            yield _Edit(f"writing {unknown.likely} for {unknown.name}", job)


def _rename(tree: Expr, wrong: str, right: str) -> Expr:
    def rename_node(node: Expr) -> Expr:
        if not isinstance(node, Ref | Select) or node.name.lower() != wrong.lower():
            return node
        return Select(node.base, right) if isinstance(node, Select) else Ref(right)

    return rewritten(tree, rename_node)


def _change_numbers(analysis: ClauseAnalysis, job_names: Iterable[str]) -> Iterator[_Edit]:
    """For each number of the job's that a failing clause reads, such as `RequestMemory`, find one that matches."""
    spellings = {name.lower(): name for name in job_names}
    read = {name for clause in analysis.clauses if clause.failing for name in names_in(clause.tree)}
    for name in sorted(read & spellings.keys() & analysis.job.keys()):
        value = evaluate(analysis.job[name], analysis.job)
        if type(value) is int or (type(value) is float and abs(value) < _MAX_REAL_REQUEST):

            def job_with(number: int, name: str = name) -> dict[str, Expr]:
                return analysis.job | {name: Literal(number)}

            nearest = _nearest_integer(
                int(value), lambda number: bool(analysis.slots_matching(job_with(number)))
            )
            if nearest is not None:
                yield _Edit(
                    f"{spellings[name]} {'<=' if nearest < value else '>='} {nearest}", job_with(nearest)
                )


def _nearest_integer(start: int, works: Callable[[int], bool]) -> int | None:
    """Return an integer near `start` that works: halve, or else double, until one does, and then bisect."""
    halved = [start >> shift for shift in range(1, start.bit_length() + 1)] if start > 0 else []
    doubled = [max(start, 1) << shift for shift in range(1, _MAX_DOUBLINGS + 1)]
    good, bad = next(filter(works, halved + doubled), None), start
    while good is not None and abs(good - bad) > 1:
        middle = (good + bad) // 2
        if works(middle):
            good = middle
        else:
            bad = middle
    return good


def _change_constant(analysis: ClauseAnalysis, clause: Clause) -> _Edit | None:
    """In a clause such as `Name > 5` or `Name == "x"`, put a value from the slots that fail no other clause.

    It is the nearest if it is a number, and otherwise the commonest.
    """
    tree = clause.tree
    if not isinstance(tree, Binary) or tree.op not in (*COMPARISONS, "=?=") or tree.op == "!=":
        return None
    constant_is_left = isinstance(tree.left, Literal)
    constant, compared = (tree.left, tree.right) if constant_is_left else (tree.right, tree.left)
    if not isinstance(constant, Literal):
        return None
    wanted: Any = constant.value
    is_number = type(wanted) not in (str, bool)
    types = (int, float) if is_number else (type(wanted),)
    values = analysis.evaluator.against(analysis.job).values(compared, Side.OTHER).datums
    rows = to_indices(analysis.passing_all_but(clause))
    available = Counter[Any](values[row] for row in rows if type(values[row]) in types)
    if not available:
        return None
    best = Literal(min(available, key=lambda value: abs(value - wanted) if is_number else -available[value]))
    op = tree.op + "=" if tree.op in ("<", ">") else tree.op
    changed = Binary(op, best, compared) if constant_is_left else Binary(op, compared, best)
    return _Edit(
        f"{unparse_spaced(changed)} in place of {clause.text}", _replace_clauses(analysis, {clause: changed})
    )


def _drop(analysis: ClauseAnalysis, clauses: list[Clause]) -> _Edit:
    description = "dropping " + " and ".join(f"`{clause.text}`" for clause in clauses)
    return _Edit(description, _replace_clauses(analysis, dict.fromkeys(clauses, Literal(True))))


def _fewest_to_drop(analysis: ClauseAnalysis) -> list[Clause]:
    """Return few of the job's clauses without which it matches, keeping first those that the fewest slots fail."""
    kept, dropped = analysis.slot_clauses.copy(), []
    for clause in sorted(analysis.job_clauses, key=lambda clause: clause.failing.bit_count()):
        if analysis.passing([*kept, clause]):
            kept.append(clause)
        else:
            dropped.append(clause)
    return dropped if analysis.passing(kept) else []
