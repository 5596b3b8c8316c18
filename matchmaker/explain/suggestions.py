"""The smallest changes that would let a job match. Each is tried against the slots before it is offered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Final

from classad.columnar import Side, to_indices
from classad.interpreter import evaluate
from classad.model import COMPARISONS, Binary, Expr, Literal, Logical, Ref, Select, rewritten
from classad.syntax import spacious, walk
from matchmaker.explain.clauses import Clause, Clauses
from matchmaker.explain.explanation import Suggestion, UnknownName

_MOST: Final = 4
_MOST_CLAUSES_TRIED: Final = 40


def suggestions(
    clauses: Clauses, unknown: Iterable[UnknownName], spellings: Mapping[str, str]
) -> list[Suggestion]:
    """From the least invasive: a spelling, a request, a constant, and only then dropping clauses."""
    obstacles = [clause for clause in clauses.all if clause.failing & clauses.without(clause)][
        :_MOST_CLAUSES_TRIED
    ]
    changes = [
        *_respelled(clauses, unknown),
        *_other_requests(clauses, spellings),
        *(
            change
            for clause in obstacles
            if clause.side is Side.OTHER
            for change in _other_constant(clauses, clause)
        ),
    ]
    tried = [Suggestion(words, clauses.matches(job).bit_count()) for words, job in changes]
    found = [suggestion for suggestion in tried if suggestion.matches]
    if not found:
        dropped = [[clause] for clause in obstacles if clause.side is Side.OTHER] or _fewest_to_drop(clauses)
        for group in dropped:
            words = "dropping " + " and ".join(f"`{clause.text}`" for clause in group)
            job = _with_clauses(clauses, dict.fromkeys(group, Literal(True)))
            found += [Suggestion(words, count)] if (count := clauses.matches(job).bit_count()) else []
    return found[:_MOST]


def _with_clauses(clauses: Clauses, replacements: Mapping[Clause, Expr]) -> dict[str, Expr]:
    trees = [replacements.get(clause, clause.tree) for clause in clauses.all if clause.side is Side.OTHER]
    return clauses.job | {"requirements": Logical("&&", (*trees, Literal(True)))}


def _respelled(clauses: Clauses, unknown: Iterable[UnknownName]) -> Iterator[tuple[str, dict[str, Expr]]]:
    for name in unknown:
        if name.likely and name.missing_from == "slots":
            job = {key: _renamed(tree, name.name, name.likely) for key, tree in clauses.job.items()}
            yield f"writing {name.likely} for {name.name}", job


def _renamed(tree: Expr, wrong: str, right: str) -> Expr:
    def rename(node: Expr) -> Expr:
        if not isinstance(node, Ref | Select) or node.name.lower() != wrong.lower():
            return node
        return Select(node.base, right) if isinstance(node, Select) else Ref(right)

    return rewritten(tree, rename)


def _nearest_that(works: Callable[[int], object], start: int) -> int | None:
    """The whole number nearest to `start` that works: steps that halve or double, then a bisection."""
    lower = [start >> shift for shift in range(1, start.bit_length() + 1)] if start > 0 else []
    good = next(filter(works, [*lower, *(max(start, 1) << shift for shift in range(1, 21))]), None)
    while good is not None and abs(good - start) > 1:
        middle = (good + start) // 2
        good, start = (middle, start) if works(middle) else (good, middle)
    return good


def _other_requests(clauses: Clauses, spellings: Mapping[str, str]) -> Iterator[tuple[str, dict[str, Expr]]]:
    failing = (clause.tree for clause in clauses.all if clause.failing)
    names = {node.name.lower() for tree in failing for node in walk(tree) if isinstance(node, Ref | Select)}
    for name in sorted(names & spellings.keys() & clauses.job.keys()):
        value = evaluate(clauses.job[name], clauses.job)
        if type(value) is int or (type(value) is float and abs(value) < 2**40):

            def changed(number: int, name: str = name) -> dict[str, Expr]:
                return clauses.job | {name: Literal(number)}

            nearest = _nearest_that(lambda number: clauses.matches(changed(number)), int(value))
            if nearest is not None:
                yield f"{spellings[name]} {'<=' if nearest < value else '>='} {nearest}", changed(nearest)


def _other_constant(clauses: Clauses, clause: Clause) -> Iterator[tuple[str, dict[str, Expr]]]:
    """For `Name > 5` or `Name == "x"`: the nearest value among the slots that fail nothing else."""
    tree = clause.tree
    if not isinstance(tree, Binary) or tree.op not in (*COMPARISONS, "=?=") or tree.op == "!=":
        return
    flipped = isinstance(tree.left, Literal)
    measured, constant = tree.children[::-1] if flipped else tree.children
    if not isinstance(constant, Literal):
        return
    values = clauses.evaluator.against(clauses.job).values(measured, Side.OTHER).datums
    kinds = (
        (str,)
        if isinstance(constant.value, str)
        else (bool,)
        if type(constant.value) is bool
        else (int, float)
    )
    offered = Counter[Any](
        values[row] for row in to_indices(clauses.without(clause)) if type(values[row]) in kinds
    )
    if offered:
        wanted: Any = constant.value
        best = min(offered, key=lambda value: abs(value - wanted) if int in kinds else -offered[value])
        op = tree.op + "=" if tree.op in "<>" else tree.op
        eased = Binary(op, Literal(best), measured) if flipped else Binary(op, measured, Literal(best))
        yield f"{spacious(eased)} in place of {clause.text}", _with_clauses(clauses, {clause: eased})


def _fewest_to_drop(clauses: Clauses) -> list[list[Clause]]:
    kept = [clause for clause in clauses.all if clause.side is Side.ROWS]
    dropped: list[Clause] = []
    for clause in sorted(
        (c for c in clauses.all if c.side is Side.OTHER), key=lambda c: c.failing.bit_count()
    ):
        (kept if clauses.passing([*kept, clause]) else dropped).append(clause)
    return [dropped] if dropped and clauses.passing(kept) else []
