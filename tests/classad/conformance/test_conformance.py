"""Each evaluator gives what was recorded from HTCondor."""

import functools
import re

import pytest

from classad import AdTable, ClassAd, ParseError
from classad.builtins import BUILTINS
from classad.columnar import CompiledEvaluator
from classad.syntax import parse
from tests.classad.conformance import record
from tests.support.evaluators import EVALUATORS, closure, reference
from tests.support.oracle import spelled

MY, TARGET = ClassAd(record.MY), ClassAd(record.TARGET)
FILES = sorted(record.HERE.glob("*.txt"))
KNOWN_GAPS = {"formatTime([q = 1])": "HTCondor reads an ad as the fields of a time"}


@functools.cache
def parsed(source):
    """Return the tree, or None for a syntax error."""
    try:
        return parse(source)
    except ParseError:
        return None


def wrong_answers(path, evaluate):
    """Describe each case of a file for which `evaluate` does not give the recorded result."""
    answers = (
        (source, expected, spelled(evaluate(parsed(source))) if parsed(source) else record.REFUSED)
        for source, expected in record.cases(path)
        if source not in KNOWN_GAPS
    )
    return [
        f"{source} gave {given}, not {expected}" for source, expected, given in answers if given != expected
    ]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
@pytest.mark.parametrize("evaluate", [reference, closure])
def test_one_ad(path, evaluate):
    assert wrong_answers(path, lambda tree: evaluate(tree, MY, TARGET)) == []


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_table(path):
    pairing = CompiledEvaluator(AdTable([MY, {}])).against(TARGET.trees)
    assert wrong_answers(path, lambda tree: pairing.values(tree).datums[0]) == []


@pytest.mark.parametrize("operator", record.BINARY)
def test_each_pair_of_types_in_columns(operator):
    """Literals are folded before any kernel runs, so here the operands come from the rows."""
    recorded = dict(record.cases(record.HERE / "operators.txt"))
    pairs = [(left, right) for left in record.VALUES for right in record.VALUES]
    table = AdTable({"x": parsed(left), "y": parsed(right)} for left, right in pairs)
    values = CompiledEvaluator(table).against().values(parse(f"x {operator} y")).datums
    assert list(map(spelled, values)) == [recorded[f"{left} {operator} {right}"] for left, right in pairs]


@pytest.mark.parametrize("evaluate", EVALUATORS)
@pytest.mark.parametrize(
    "source",
    [pytest.param(source, marks=pytest.mark.xfail(reason=why)) for source, why in KNOWN_GAPS.items()],
)
def test_known_gaps(source, evaluate):
    expected = next(answer for path in FILES for case, answer in record.cases(path) if case == source)
    assert spelled(evaluate(parse(source), MY, TARGET)) == expected


def test_every_function_with_a_repeatable_answer_has_cases():
    text = "".join(path.read_text(encoding="utf-8") for path in FILES).lower()
    assert BUILTINS.keys() - set(re.findall(r"(\w+)\(", text)) <= record.UNREPEATABLE
