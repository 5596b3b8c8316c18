"""The cases of plans.txt: each expression has the plan that is written there, and the reference's meaning."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from classad import AdTable, ClassAd, Environment
from classad.columnar import CompiledEvaluator, Side, plan_steps, to_mask
from classad.interpreter import reference_evaluate
from classad.model import is_true
from classad.syntax import parse
from tests.support.oracle import spelled

ENVIRONMENT = Environment(now=1000)


class Case(NamedTuple):
    source: str
    ads: list[ClassAd]
    other: dict
    my: Side
    steps: list[str]

    def evaluator(self):
        return CompiledEvaluator(AdTable(self.ads), ENVIRONMENT)


def ads_of(line):
    count, text = re.fullmatch(r"(?:(\d+) \* )?(.*)", line).groups()
    return [ClassAd(text.replace("$n", str(number))) for number in range(int(count or 1))]


def read_cases(path):
    tables = {}
    for block in path.read_text().split("\n\n"):
        lines = [line for line in block.splitlines() if not line.startswith("#")]
        fields = dict(line.split(": ", 1) for line in lines if not line.startswith(" "))
        body = [line.strip() for line in lines if line.startswith(" ")]
        if "table" in fields:
            tables[fields["table"]] = [ad for line in body for ad in ads_of(line)]
        elif fields:
            other, my = ClassAd(fields.get("other", "[]")).trees, Side[fields.get("my", "rows").upper()]
            yield Case(fields["plan"], tables[fields["on"]], other, my, body)


def listing(case):
    steps = list(plan_steps(case.evaluator(), parse(case.source), case.other, case.my))
    return [f"{step.step:<4}{step.work:<52}  {step.method}" for step in steps]


every_case = pytest.mark.parametrize(
    "case", list(read_cases(Path(__file__).with_name("plans.txt"))), ids=lambda case: case.source
)


@every_case
def test_the_plan_is_as_written(case):
    steps = listing(case)
    assert steps == case.steps, "the plan is:\n    " + "\n    ".join(steps)


@every_case
def test_the_plan_means_what_the_expression_does(case):
    tree = parse(case.source)
    pairs = [(ad.trees, case.other) if case.my is Side.ROWS else (case.other, ad.trees) for ad in case.ads]
    expected = [reference_evaluate(tree, my, target, ENVIRONMENT) for my, target in pairs]
    pairing = case.evaluator().against(case.other)
    assert list(map(spelled, pairing.values(tree, case.my).datums)) == list(map(spelled, expected))
    assert to_mask(pairing.true_rows(tree, case.my), len(pairs)).tolist() == list(map(is_true, expected))


@every_case
def test_planning_evaluates_nothing_on_the_columns(case):
    evaluator = case.evaluator()
    evaluator.against(case.other).plan(parse(case.source), case.my)
    cache = evaluator.executor.cache
    assert not (evaluator.fallback_counts or cache.vectors or cache.true_rows)
