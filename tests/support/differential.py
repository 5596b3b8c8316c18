"""HTCondor's library, the reference evaluator and each faster path, on the same generated cases.

python -m tests.support.differential --cases 1000000 --fused 200
"""

import argparse
import itertools
import math
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import classad
from classad.columnar import CompiledEvaluator, Side, as_number, to_mask
from classad.interpreter import evaluate, reference_evaluate
from classad.model import is_true
from classad.syntax import parse
from tests.support.generator import Generator
from tests.support.oracle import classad2, spelled, their_value

ROWS, OTHERS, EXPRESSIONS = 40, 2, 25
CASES_PER_ROUND = ROWS * OTHERS * EXPRESSIONS


def disagreements(seed, tally, oracle=None, fusion="never", expressions=EXPRESSIONS):
    """One round: a table, and some expressions against each of a few other ads, all on one evaluator."""
    generator = Generator(seed)
    texts, others = generator.ads(ROWS), generator.ads(OTHERS)
    ads = [classad.ClassAd(text) for text in texts]
    their_ads = oracle and [oracle.ClassAd(text) for text in texts]
    compiled = CompiledEvaluator(classad.AdTable(ads), fusion=fusion)
    for source in [generator.expression() for _ in range(expressions)]:
        tree, side = parse(source), generator.random.choice(list(Side))
        order = 1 if side is Side.ROWS else -1
        for other_text in others:
            other = classad.ClassAd(other_text).trees
            pairs = [(ad.trees, other)[::order] for ad in ads]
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
                theirs, their_other = oracle.ExprTree(source), oracle.ClassAd(other_text)
                answers["classad2"] = (
                    expected,
                    [their_value(oracle, theirs, *(a, their_other)[::order]) for a in their_ads],
                )
            tally.update(
                value.name if isinstance(value, classad.Value) else type(value).__name__ for value in values
            )
            for path, (wanted, given) in answers.items():
                if wrong := [row for row in range(ROWS) if wanted[row] != given[row]]:
                    row = wrong[0]
                    my, target = (texts[row], other_text)[::order]
                    yield f"seed {seed}, {path}: {source} gave {given[row]}, not {wanted[row]}\n  {my}\n  {target}"


def one_round(seed, plan):
    tally = Counter()
    return list(disagreements(seed, tally, classad2(), *plan)), tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--fused", type=int, default=0, help="more expressions, each on kernels of its own")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    options, tally, found = parser.parse_args(), Counter(), 0
    rounds = [("never", EXPRESSIONS)] * math.ceil(options.cases / CASES_PER_ROUND) + [
        ("always", 1)
    ] * options.fused
    with ProcessPoolExecutor(options.workers) as pool:
        for wrong, results in pool.map(one_round, itertools.count(options.seed), rounds):
            tally += results
            found += len(wrong)
            for disagreement in wrong:
                print(disagreement, flush=True)
    print(f"{tally.total():,} cases, {found} disagreements; results: {dict(tally.most_common())}")
    raise SystemExit(found > 0)


if __name__ == "__main__":
    main()
