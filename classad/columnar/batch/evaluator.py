"""Evaluating an expression for a batch of other ads: by shape where that pays, and otherwise ad by ad."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classad import thresholds
from classad._support import with_stack_headroom
from classad.columnar.batch.answers import Answers, BatchTooLarge, Condition, Form, Reals, TrueRows
from classad.columnar.batch.clauses import Clauses, members, own_clauses
from classad.columnar.batch.other_ads import OtherAds, TemplateAd, literals_at
from classad.columnar.compiled_evaluator import CompiledEvaluator, CompiledPairing
from classad.columnar.execute import PairExecutor
from classad.columnar.inputs import ALL_ATTRIBUTES, Side
from classad.columnar.kernels import intersect_lines
from classad.columnar.plan import Node, TemplatePlan, TemplatePlanner
from classad.columnar.storage import ColumnTable, Indices, RowSet, Vector, group_rows, to_words
from classad.model import Expr

_CLAUSE: Final = "<clause>"  # the source of the parameters in a clause itself, as opposed to in an attribute


class BatchEvaluator:
    """Adds batches to a compiled evaluator, and keeps their plans for as long as that keeps its own."""

    def __init__(self, evaluator: CompiledEvaluator) -> None:
        self.evaluator = evaluator
        self._generation: object = None

    def against_each(self, ads: ColumnTable, max_bytes: float) -> BatchPairing:
        """Pair every row with each of `ads`. Neither table may be empty, nor change while the pairing is used."""
        evaluator = self.evaluator
        evaluator.drop_excess_plans()
        if (
            self._generation is not evaluator.generation
            or self._planner.plans_cached > thresholds.MAX_CACHED_PLANS
        ):
            self._generation = evaluator.generation
            self._planner: TemplatePlanner = TemplatePlanner(evaluator.planner)
        self._planner.environment = evaluator.environment
        return BatchPairing(evaluator, self._planner, ads, max_bytes)


class _Part(NamedTuple):
    """The answers for some of a batch's ads."""

    ads: Indices
    answers: Answers


class BatchPairing:
    """Every row of a table paired with each ad of another. Its methods are those of `Pairing`, for all the ads.

    They raise `BatchTooLarge` rather than let the answers, all told, pass `max_bytes`. `reads` has the ads'
    attributes on which the answers so far depend. `volatile` marks the ads whose answers mean nothing, as they
    call `random()` or read a whole ad: those have to be paired with the rows one by one.
    """

    def __init__(
        self, evaluator: CompiledEvaluator, planner: TemplatePlanner, ads: ColumnTable, max_bytes: float
    ) -> None:
        self._evaluator, self._planner, self._bytes_left = evaluator, planner, max_bytes
        self._executor, self._row_count = evaluator.executor, len(evaluator.table)
        self._ads = OtherAds(ads, planner, evaluator.executor.interned)
        self._all = np.arange(len(ads))
        self._needs_whole = np.zeros(len(ads), np.bool_)  # for the condition in hand
        self.reads: set[str] = set()
        self.volatile = np.zeros(len(ads), np.bool_)

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Answers:
        clauses = Clauses.of_one_tree(expr, self._all)
        return self._joined(self._evaluate(clauses, my, Reals(default, single)))

    def true_rows(self, *conditions: Condition) -> Answers:
        """Return, for each ad, the words of the set of rows in which all the conditions hold."""
        self._needs_whole[:] = False
        parts = [part for condition in conditions for part in self._conjuncts(condition)]
        if len(parts) == 1 and len(parts[0].ads) == len(self._all) and (parts[0].ads == self._all).all():
            answers = parts[0].answers
        else:
            self._reserve(len(self._all), TrueRows(strict=False))
            words = to_words([self._executor.all_rows], self._row_count).repeat(len(self._all), axis=0)
            for ads, (distinct, of_ad) in parts:
                intersect_lines(words, ads, distinct, of_ad)
            answers = Answers(words, self._all)
        if not self._needs_whole.any():
            return answers
        return self._joined([_Part(self._all, answers), self._unsplit(conditions)])

    def _conjuncts(self, condition: Condition) -> Iterator[_Part]:
        """Yield the sets of rows whose intersection, ad by ad, is where a condition holds."""
        expr, my, strict = condition
        if my is Side.OTHER:
            table = self._ads.table
            split = (
                [Clauses.of_one_tree(expr, self._all)] if strict else own_clauses(expr, table, self._planner)
            )
            for clauses in split:
                yield from self._evaluate(clauses, my, TrueRows(strict))
            return
        for tree, is_strict, guard in with_stack_headroom(self._evaluator.conjuncts.in_rows, expr, strict):
            parts = self._evaluate(Clauses.of_one_tree(tree, self._all), my, TrueRows(is_strict))
            answers = self._joined(parts)
            if guard is not None:
                answers.distinct[:] |= to_words(
                    [self._executor.all_rows ^ self._rows_of(guard)], self._row_count
                )
            yield _Part(self._all, answers)

    def _rows_of(self, node: Node) -> RowSet:
        return with_stack_headroom(self._executor.true_rows, node)

    def _unsplit(self, conditions: Iterable[Condition]) -> _Part:
        """Answer for the ads of which some conjunct, such as one in a cycle, means nothing on its own."""

        def answer(pairing: CompiledPairing, _: int) -> RowSet:
            rows = self._executor.all_rows
            for expr, my, strict in conditions:
                rows &= pairing.true_rows(expr, my, strict=strict)
            return rows

        return self._ad_by_ad(np.flatnonzero(self._needs_whole), [], answer, TrueRows(strict=False))

    def _joined(self, parts: Iterable[_Part]) -> Answers:
        """Put together parts that cover all the ads. Where they overlap, the last one counts."""
        of_ad, blocks, lines = np.empty(len(self._all), np.intp), [], 0
        for ads, answers in parts:
            of_ad[ads] = answers.of_ad + lines
            blocks.append(answers.distinct)
            lines += len(answers.distinct)
        return Answers(blocks[0] if len(blocks) == 1 else np.concatenate(blocks), of_ad)

    def _evaluate(self, clauses: Clauses, side: Side, form: Form) -> Iterator[_Part]:
        """Yield the answers for clauses of one shape: a part for each shape of the attributes that they read."""
        if len(clauses.ads) <= thresholds.MAX_ADS_PLANNED_SINGLY:
            yield self._singly(clauses, side, form)
            return
        planner, tree = self._planner, clauses.trees[clauses.tree_of[0]]
        if (clauses.tree_of != clauses.tree_of[0]).any():
            tree = planner.template(_CLAUSE, planner.shaped(tree))

        def plan(place: int) -> tuple[tuple[TemplatePlan | None, Set[str]], Set[str]]:
            ad = TemplateAd(self._ads, clauses.ads.item(place))
            found, reads = with_stack_headroom(planner.plan, tree, side, ad)
            return (found, reads), reads

        groups, plans = self._ads.visit_distinct(clauses.ads, [], self._ads.shapes, plan)
        unshared = []
        for pairs, (each, reads) in zip(members(groups), plans, strict=True):
            if each is not None and len(pairs) > thresholds.MAX_ADS_PLANNED_SINGLY:
                self.reads |= self._ads.held(reads)
                yield self._by_shape(clauses.take(pairs), side, form, each)
            else:
                unshared.append(pairs)
        if unshared:
            yield self._singly(clauses.take(np.concatenate(unshared)), side, form)

    def _by_shape(self, clauses: Clauses, side: Side, form: Form, plan: TemplatePlan) -> _Part:
        """Run one plan for clauses that differ only in its parameters, once for each distinct set of those."""
        ads, interned = self._ads, self._executor.interned
        sources = {node.parameter.source for node in plan.parameters}
        keys: list[NDArray[Any]] = [clauses.tree_of] if _CLAUSE in sources else []
        keys += [
            key.take(clauses.ads) for name in sources - {_CLAUSE} if (key := ads.values(name)) is not None
        ]
        groups, firsts = group_rows(keys, len(clauses.ads))
        distinct = clauses.take(firsts)
        if len(firsts) <= thresholds.MAX_ADS_PLANNED_SINGLY:
            answers = self._singly(distinct, side, form).answers
        else:
            self._reserve(len(firsts), form)
            shaped = (
                [self._planner.shaped(clauses.trees[tree]) for tree in distinct.tree_of.tolist()]
                if _CLAUSE in sources
                else []
            )
            arguments: dict[Node, Vector] = {
                node: literals_at(node.parameter.index, shaped, interned)
                if node.parameter.source == _CLAUSE
                else ads.arguments(node.parameter, distinct.ads)
                for node in plan.parameters
            }
            executor = PairExecutor(self._executor, arguments, len(firsts))
            answers = with_stack_headroom(form.of_parameters, executor, plan.node)
        return _Part(clauses.ads, Answers(answers.distinct, answers.of_ad.take(groups)))

    def _singly(self, clauses: Clauses, side: Side, form: Form) -> _Part:
        """Evaluate clauses ad by ad. Each gets a plan of its own, in which its literals are folded."""
        trees, tree_of = clauses.trees, clauses.tree_of.data

        def answer(pairing: CompiledPairing, place: int) -> Any:
            return form.of_ad(pairing, trees[tree_of[place]], side)

        return self._ad_by_ad(clauses.ads, [clauses.tree_of], answer, form)

    def _ad_by_ad(
        self, ads: Indices, keys: list[Indices], answer: Callable[[CompiledPairing, int], Any], form: Form
    ) -> _Part:
        """Call `answer` for one place in `ads` of each group that agrees in `keys` and in all that it reads."""
        table, ad_at = self._ads.table, ads.data

        def visit(place: int) -> tuple[tuple[Any, bool], Set[str]]:
            self._reserve(1, form)
            pairing = CompiledPairing(self._evaluator, table.row(ad_at[place]))
            found, reads = answer(pairing, place), pairing.reads
            self.reads |= self._ads.held(reads)
            return (found, ALL_ATTRIBUTES in reads), reads

        groups, results = self._ads.visit_distinct(ads, keys, self._ads.values, visit)
        answers, volatile = zip(*results, strict=True)
        if any(volatile):
            self.volatile[ads[np.take(volatile, groups)]] = True
        if any(undecided := [each is None for each in answers]):
            self._needs_whole[ads[np.take(undecided, groups)]] = True
        return _Part(ads, Answers(form.stacked(answers, self._row_count), groups))

    def _reserve(self, count: int, form: Form) -> None:
        self._bytes_left -= count * form.size(self._row_count)
        if self._bytes_left < 0:
            raise BatchTooLarge
