"""Evaluating an expression for a batch of other ads: by shape where that pays, and otherwise ad by ad."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from classad import thresholds
from classad._support import with_stack_headroom
from classad.columnar.batch.answers import Answers, BatchTooLarge, Condition, Form, Reals, TrueRows
from classad.columnar.batch.catalog import TreeCatalog
from classad.columnar.batch.clauses import Clauses, members, own_clauses
from classad.columnar.batch.other_ads import Keys, OtherAds, TemplateAd
from classad.columnar.batch.program_inputs import ProgramInputs, program_inputs
from classad.columnar.compiled_evaluator import CompiledEvaluator, CompiledPairing
from classad.columnar.execute import PairExecutor
from classad.columnar.inputs import ALL_ATTRIBUTES, Side
from classad.columnar.kernels import intersect_lines
from classad.columnar.plan import Node, Programs, TemplatePlan, TemplatePlanner
from classad.columnar.storage import ColumnTable, Indices, RowSet, Vector, group_rows, to_words
from classad.model import Expr

# Takes an ad's pairing, and the ad's place in a list.
_Answerer: TypeAlias = Callable[[CompiledPairing, int], Any]

_CLAUSE: Final = "<clause>"  # the source of the parameters in a clause itself, as opposed to in an attribute


class BatchEvaluator:
    """Adds batches to a compiled evaluator, and keeps their plans for as long as that keeps its own."""

    def __init__(self, evaluator: CompiledEvaluator) -> None:
        self.evaluator = evaluator
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._generation, self._most_ads = self.evaluator.generation, 0
        self._planner = TemplatePlanner(self.evaluator.planner)
        self._catalog = TreeCatalog(self.evaluator.executor.interned)

    def against_each(self, ads: ColumnTable, max_bytes: float) -> BatchPairing:
        """Pair every row with each of `ads`. Neither table may be empty, nor change while the pairing is used."""
        evaluator = self.evaluator
        evaluator.drop_excess_plans()
        if self._generation is not evaluator.generation or self._is_cluttered():
            self._start_afresh()
        self._planner.environment = evaluator.environment
        self._most_ads = max(self._most_ads, len(ads))
        return BatchPairing(evaluator, self._planner, self._catalog, ads, max_bytes)

    def _is_cluttered(self) -> bool:
        """Return whether the trees of ads that have left have piled up."""
        held = len(self._catalog) + self._planner.plans_cached
        return held - 16 * self._most_ads > thresholds.MAX_SPARE_PLANS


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
        self,
        evaluator: CompiledEvaluator,
        planner: TemplatePlanner,
        catalog: TreeCatalog,
        ads: ColumnTable,
        max_bytes: float,
    ) -> None:
        self._evaluator, self._planner, self._catalog = evaluator, planner, catalog
        self._bytes, self._max_bytes = 0, max_bytes
        self._executor, self._row_count = evaluator.executor, len(evaluator.table)
        self._ads = OtherAds(ads, catalog, evaluator.executor.interned)
        self._all = np.arange(len(ads))
        self._needs_whole = np.zeros(len(ads), np.bool_)  # for the condition in hand
        self._program_inputs: dict[Programs, ProgramInputs | None] = {}
        self.reads: set[str] = set()
        self.volatile = np.zeros(len(ads), np.bool_)

    def numbers(self, expr: Expr, my: Side = Side.ROWS, *, default: float, single: bool = False) -> Answers:
        clauses = Clauses(self._all, expr)
        return self._joined(self._evaluate(clauses, my, Reals(default, single)))

    def true_rows(self, *conditions: Condition) -> Answers:
        """Return, for each ad, the words of the set of rows in which all the conditions hold."""
        self._needs_whole[:] = False
        parts = (part for condition in conditions for part in self._conjuncts(condition))
        line_of_ad = self._all  # ads that have clauses of their own seldom have them all in common
        if all(condition.my is Side.ROWS for condition in conditions):
            whole = [part.answers for part in parts]
            line_of_ad, firsts = group_rows([each.of_ad for each in whole], len(self._all))
            lines = np.arange(len(firsts))
            parts = (_Part(lines, Answers(each.distinct, each.of_ad.take(firsts))) for each in whole)
        count = int(line_of_ad.max()) + 1
        self._reserve(count, TrueRows(strict=False))
        words = to_words([self._executor.all_rows], self._row_count).repeat(count, axis=0)
        for ads, (distinct, of_ad) in parts:
            intersect_lines(words, ads, distinct, of_ad)
        answers = Answers(words, line_of_ad)
        if not self._needs_whole.any():
            return answers
        return self._joined([_Part(self._all, answers), self._unsplit(conditions)])

    def _conjuncts(self, condition: Condition) -> Iterator[_Part]:
        """Yield the sets of rows whose intersection, ad by ad, is where a condition holds."""
        expr, my, strict = condition
        if my is Side.OTHER:
            table = self._ads.table
            split = [Clauses(self._all, expr)] if strict else own_clauses(expr, table, self._catalog)
            for clauses in split:
                yield from self._evaluate(clauses, my, TrueRows(strict))
            return
        for tree, is_strict, guard in with_stack_headroom(self._evaluator.conjuncts.in_rows, expr, strict):
            parts = self._evaluate(Clauses(self._all, tree), my, TrueRows(is_strict))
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
        parts = list(parts)
        if len(parts) == 1 and parts[0].ads is self._all:
            return parts[0].answers
        of_ad, blocks, lines = np.empty(len(self._all), np.intp), [], 0
        for ads, answers in parts:
            of_ad[ads] = answers.of_ad + lines
            blocks.append(answers.distinct)
            lines += len(answers.distinct)
        return Answers(np.concatenate(blocks), of_ad)

    def _evaluate(self, clauses: Clauses, side: Side, form: Form) -> Iterator[_Part]:
        """Yield the answers for clauses of one shape: a part for each shape of the attributes that they read."""
        if len(clauses.ads) <= thresholds.MAX_ADS_PLANNED_SINGLY:
            yield self._singly(clauses, side, form)
            return
        tree = (
            clauses.first if clauses.trees is None else self._catalog.template(clauses.trees.item(0), _CLAUSE)
        )

        def plan(place: int) -> tuple[TemplatePlan | None, Set[str]]:
            return with_stack_headroom(
                self._planner.plan, tree, side, TemplateAd(self._ads, clauses.ads.item(place))
            )

        groups, plans, _ = self._ads.visit_distinct(clauses.ads, [], self._ads.shapes, plan)
        if len(plans) == 1:
            yield (
                self._by_shape(clauses, side, form, plans[0])
                if plans[0]
                else self._singly(clauses, side, form)
            )
            return
        unshared = []
        for pairs, each in zip(members(groups), plans, strict=True):
            if each is not None and len(pairs) > thresholds.MAX_ADS_PLANNED_SINGLY:
                yield self._by_shape(clauses.take(pairs), side, form, each)
            else:
                unshared.append(pairs)
        if unshared:
            yield self._singly(clauses.take(np.concatenate(unshared)), side, form)

    def _by_shape(self, clauses: Clauses, side: Side, form: Form, plan: TemplatePlan) -> _Part:
        """Run one plan for clauses that differ only in its parameters, once for each distinct set of those."""
        ads = self._ads
        inputs = {node: each for node in plan.programs if (each := self._inputs_of(node.programs))}
        if len(inputs) < len(plan.programs):
            return self._singly(clauses, side, form)
        self.reads.update(ads.names.intersection(plan.reads), *(each.reads for each in inputs.values()))
        sources = {node.parameter.source for node in plan.parameters}
        keys = [
            key.take(clauses.ads) for name in sources - {_CLAUSE} if (key := ads.values(name)) is not None
        ]
        keys += [each.groups.take(clauses.ads) for each in inputs.values()]
        if clauses.trees is not None and _CLAUSE in sources:
            keys.append(clauses.trees)
        groups, firsts = group_rows(keys, len(clauses.ads))
        distinct = clauses.take(firsts)
        if len(firsts) <= thresholds.MAX_ADS_PLANNED_SINGLY:
            answer = self._answerer(distinct, side, form)
            found = [answer(self._pairing(ad), place) for place, ad in enumerate(distinct.ads.tolist())]
            return self._as_part(clauses.ads, groups, found, form)
        self._reserve(len(firsts), form)
        parameters: dict[Node, Vector] = {
            node: self._catalog.literals(distinct.trees, node.parameter.index)
            if distinct.trees is not None and node.parameter.source == _CLAUSE
            else ads.arguments(node.parameter, distinct.ads)
            for node in plan.parameters
        }
        arguments = {node: each.arguments for node, each in inputs.items()}
        executor = PairExecutor(self._executor, distinct.ads, parameters, arguments)
        answers = with_stack_headroom(form.of_parameters, executor, plan.node)
        return _Part(clauses.ads, Answers(answers.distinct, answers.of_ad.take(groups)))

    def _inputs_of(self, programs: Programs) -> ProgramInputs | None:
        if self._evaluator.executor is not self._executor:  # it has started afresh, and numbers strings anew
            return None
        if programs not in self._program_inputs:
            self._program_inputs[programs] = program_inputs(
                programs, self._evaluator, self._ads, self._max_bytes
            )
        return self._program_inputs[programs]

    def _singly(self, clauses: Clauses, side: Side, form: Form) -> _Part:
        """Evaluate clauses ad by ad. Each gets a plan of its own, in which its literals are folded."""
        keys = [] if clauses.trees is None else [clauses.trees]
        return self._ad_by_ad(clauses.ads, keys, self._answerer(clauses, side, form), form)

    def _answerer(self, clauses: Clauses, side: Side, form: Form) -> _Answerer:
        trees, numbers = self._catalog.trees, clauses.trees
        return lambda pairing, place: form.of_ad(
            pairing, clauses.first if numbers is None else trees[numbers.item(place)], side
        )

    def _pairing(self, ad: int) -> CompiledPairing:
        return CompiledPairing(self._evaluator, self._ads.table.row(ad))

    def _ad_by_ad(self, ads: Indices, keys: list[Keys], answer: _Answerer, form: Form) -> _Part:
        """Call `answer` for one place in `ads` of each group that agrees in `keys` and in all that it reads."""

        def visit(place: int) -> tuple[tuple[Any, bool], Set[str]]:
            self._reserve(1, form)
            pairing = self._pairing(ads.item(place))
            found, reads = answer(pairing, place), pairing.reads
            return (found, ALL_ATTRIBUTES in reads), reads

        groups, results, reads = self._ads.visit_distinct(ads, keys, self._ads.values, visit)
        self.reads |= reads
        found, volatile = zip(*results, strict=True)
        if any(volatile):
            self.volatile[ads[np.take(volatile, groups)]] = True
        return self._as_part(ads, groups, found, form)

    def _as_part(self, ads: Indices, groups: Indices, found: Sequence[Any], form: Form) -> _Part:
        """Return the part in which each group of `ads` has what `Form.of_ad` has found for it."""
        if any(undecided := [each is None for each in found]):
            self._needs_whole[ads[np.take(undecided, groups)]] = True
        return _Part(ads, Answers(form.stacked(found, self._row_count), groups))

    def _reserve(self, count: int, form: Form) -> None:
        self._bytes += count * form.size(self._row_count)
        if self._bytes > self._max_bytes:
            raise BatchTooLarge
