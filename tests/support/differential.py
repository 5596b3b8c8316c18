"""Comparing HTCondor's library, the reference evaluator and each faster path on the same generated cases.

python -m tests.support.differential --cases 1000000 --fused 200
python -m tests.support.differential --cases 1000000 --low-thresholds
"""

import argparse
import contextlib
import itertools
import math
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import classad
from classad._support import MAX_REFERENCE_DEPTH, stack_headroom
from classad.columnar import BatchEvaluator, CompiledEvaluator, Condition, Side, to_mask
from classad.errors import EvaluationError
from classad.interpreter import Evaluation, evaluate, reference_evaluate
from classad.model import (
    DEFAULT_ENVIRONMENT,
    ERROR,
    UNDEFINED,
    AdValue,
    EvalScope,
    ListExpr,
    Literal,
    RelTime,
    as_number,
    is_true,
    rewritten,
    scope_of,
)
from classad.syntax import parse, unparse
from tests.support.generator import Generator
from tests.support.oracle import classad2, spelled, their_value
from tests.support.thresholds import low_thresholds

ROWS, OTHERS, EXPRESSIONS = 40, 2, 25
CASES_PER_ROUND = ROWS * (OTHERS + 1) * EXPRESSIONS
# The shape of a real policy, which the generator seldom hits on by itself. Each B is a condition.
OTHER_LITERALS = [
    0,
    1,
    2**53 + 1,
    -0.0,
    2.5,
    math.nan,
    True,
    False,
    "",
    "a",
    "A",
    UNDEFINED,
    ERROR,
    RelTime(2.0),
]
POLICY = "B && (B && (B && Start)) && (B || B || B || B)"


def my_and_target(side, row, other):
    return (row, other) if side is Side.ROWS else (other, row)


class Crash(Exception):
    """HTCondor could not survive this case."""


class CrashWatch(Evaluation):
    """Raises `Crash` where HTCondor would overflow its stack, or use a list or an ad that it has freed."""

    def _call(self, tree, where):
        value = super()._call(tree, where)
        if tree.name == "evalInEachContext" and any(type(i) is ListExpr for i in getattr(value, "items", ())):
            raise Crash
        return value

    def subscript(self, base, index):
        value = super().subscript(base, index)
        if getattr(base, "computed", False) and isinstance(value, AdValue):
            raise Crash
        return value

    def _select(self, base, name, where):
        if getattr(base, "computed", False) and base.items:
            raise Crash
        return super()._select(base, name, where)

    def _apart(self, max_open, still_open):
        if max_open < MAX_REFERENCE_DEPTH - 60:  # a generated case that ends is far shallower
            raise Crash
        return CrashWatch(self.environment, self._budget, max_open, still_open)


def crashes_htcondor(tree, my, target):
    try:
        with stack_headroom(), contextlib.suppress(EvaluationError):
            CrashWatch(DEFAULT_ENVIRONMENT).enter(tree, EvalScope.inside(scope_of(my, target)))
    except Crash:
        return True
    return False


def disagreements(seed, tally, oracle=None, fusion="never", expressions=EXPRESSIONS, form=None):
    """Run one round, and yield a report of each disagreement. `tally` counts the results by type.

    A round is a table, and some expressions against a few other ads and against none, all on one evaluator. With a
    `form`, each expression has that shape.
    """
    generator = Generator(seed, endless=True)
    texts, others = generator.ads(ROWS), generator.ads(OTHERS)
    ads = [classad.ClassAd(text) for text in texts]
    their_ads = oracle and [oracle.ClassAd(text) for text in texts]
    compiled = CompiledEvaluator(classad.AdTable(ads), fusion=fusion)

    def safe_cases():
        while True:
            source = generator.fill_holes(form, 1) if form else generator.expression()
            tree, side = parse(source), generator.random.choice(list(Side))
            sides = [*((side, text, classad.ClassAd(text).trees) for text in others), (Side.ROWS, None, None)]
            pairs = (my_and_target(side, ad.trees, other) for side, _, other in sides for ad in ads)
            if not any(crashes_htcondor(tree, *pair) for pair in pairs):
                yield source, tree, sides

    for source, tree, sides in itertools.islice(safe_cases(), expressions):
        for side, other_text, other in sides:
            pairs = [my_and_target(side, ad.trees, other) for ad in ads]
            values = [reference_evaluate(tree, *pair) for pair in pairs]
            pairing = compiled.against(other)
            expected = [spelled(value) for value in values]
            answers = {
                "closures": (expected, [spelled(evaluate(tree, *pair)) for pair in pairs]),
                "columns": (expected, [spelled(value) for value in pairing.values(tree, side).datums]),
                "clauses": ([is_true(v) for v in values], to_mask(pairing.true_rows(tree, side), ROWS)),
                "strict": (
                    [v is True for v in values],
                    to_mask(pairing.true_rows(tree, side, strict=True), ROWS),
                ),
                "numbers": (
                    np.nan_to_num([as_number(v, -math.pi, True) for v in values]),
                    np.nan_to_num(pairing.numbers(tree, side, default=-math.pi, single=True)),
                ),
            }
            if oracle:
                theirs, their_other = oracle.ExprTree(source), other_text and oracle.ClassAd(other_text)
                answers["classad2"] = (
                    expected,
                    [their_value(oracle, theirs, *my_and_target(side, a, their_other)) for a in their_ads],
                )
            tally.update(
                value.name if isinstance(value, classad.Value) else type(value).__name__ for value in values
            )
            for path, (wanted, given) in answers.items():
                if wrong := [row for row in range(ROWS) if wanted[row] != given[row]]:
                    row = wrong[0]
                    my, target = my_and_target(side, texts[row], other_text)
                    yield f"seed {seed}, {path}: {source} gave {given[row]}, not {wanted[row]}\n  {my}\n  {target}"


def batch_disagreements(seed, expressions=EXPRESSIONS, fusion="never"):
    """Yield a report of each answer in a batch that the same ad does not get on its own.

    The other ads are a few, each many times over with other literals, as the jobs of a queue are.
    """
    generator = Generator(seed)
    table = classad.AdTable(classad.ClassAd(text) for text in generator.ads(ROWS))
    originals = [classad.ClassAd(text) for text in generator.ads(3)]
    compiled = CompiledEvaluator(table, fusion=fusion)
    batches, alone = BatchEvaluator(compiled), CompiledEvaluator(table, fusion="never")
    for number in range(expressions):
        source = generator.fill_holes(POLICY, 1) if number % 5 == 0 else generator.expression()
        tree = parse(comparisons(table, generator) if number % 5 == 1 else source)
        others = classad.AdTable(
            {
                name: with_other_literals(part, generator)
                for name, part in [*ad.spelled_trees(), ("Asked", tree)]
            }
            for ad in originals * 8
        )
        for asked, side in (tree, generator.random.choice(list(Side))), (parse("MY.Asked"), Side.OTHER):
            batch = batches.against_each(others, math.inf)
            conditions = [batch.true_rows(Condition(asked, side, strict)) for strict in (False, True)]
            numbers = batch.numbers(asked, side, default=-math.pi, single=True)
            for ad in np.flatnonzero(~batch.volatile):
                pairing = alone.against(others.row(ad))
                wanted = [pairing.true_rows(asked, side, strict=strict) for strict in (False, True)]
                given = [int.from_bytes(words[of_ad[ad]], "little") for words, of_ad in conditions]
                reals = pairing.numbers(asked, side, default=-math.pi, single=True)
                if wanted != given or not np.array_equal(reals, numbers.distinct[numbers.of_ad[ad]], True):
                    yield f"seed {seed}, batch: {unparse(asked)} in {side.name} against {others[ad]!r}"


def comparisons(table, generator):
    """Return a condition that only compares the table's attributes with numbers, as most jobs' clauses do."""
    choice = generator.random.choice
    parts = [
        f"TARGET.{choice(table.names)} {choice(['<', '>=', '=='])} {choice([0, 1, 2.5])}" for _ in range(3)
    ]
    return f"(({parts[0]} {choice(['&&', '||'])} {parts[1]}) || {parts[2]})"


def with_other_literals(tree, generator):
    """Return a tree in which some literals have been replaced, most numbers by a neighbour."""

    def replace(node):
        chance = generator.random.random()
        if type(node) is not Literal or chance < 0.5:
            return node
        if chance < 0.9 and type(node.value) in (int, float) and abs(node.value) < 2**62:
            return Literal(node.value + generator.random.randint(-2, 2))
        return Literal(generator.random.choice(OTHER_LITERALS))

    return rewritten(tree, replace)


def run_round(seed, settings, lower_thresholds):
    tally = Counter()
    with low_thresholds() if lower_thresholds else contextlib.nullcontext():
        singly = list(disagreements(seed, tally, classad2(), **settings))
        return [*singly, *batch_disagreements(seed, **settings)], tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--fused", type=int, default=0, help="more expressions, each on kernels of its own")
    parser.add_argument("--low-thresholds", action="store_true", help="take the paths of large inputs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    options, tally, found = parser.parse_args(), Counter(), 0
    rounds = [{"fusion": "never"}] * math.ceil(options.cases / CASES_PER_ROUND)
    rounds += [{"fusion": "always", "expressions": 1}] * options.fused
    seeds, lowered = itertools.count(options.seed), itertools.repeat(options.low_thresholds)
    with ProcessPoolExecutor(options.workers) as pool:
        for wrong, results in pool.map(run_round, seeds, rounds, lowered):
            tally += results
            found += len(wrong)
            for disagreement in wrong:
                print(disagreement, flush=True)
    print(f"{tally.total():,} cases, {found} disagreements; results: {dict(tally.most_common())}")
    raise SystemExit(found > 0)


if __name__ == "__main__":
    main()
