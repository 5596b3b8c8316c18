"""The manual states every limit, and its function reference is the one that the declarations give."""

import pytest

from classad import ClassAd
from classad._support import limits
from classad.builtins import BUILTINS
from classad.syntax import parse
from tests.support import function_reference
from tests.support.evaluators import EVALUATORS
from tests.support.oracle import spelled, their_value
from tests.support.shared import ROOT

EXAMPLES = [example for function in BUILTINS.values() for example in function.examples.items()]


def manual(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_guide_states_every_limit():
    stated = vars(limits)
    assert [
        n for n, v in stated.items() if n.startswith("MAX_") and f"| {v:,} " not in manual("embedding.md")
    ] == []


def test_the_function_reference_is_fresh():
    assert manual("functions.md") == function_reference.text(), (
        "run python -m tests.support.function_reference"
    )


def test_every_function_is_described():
    assert [
        function.name for function in BUILTINS.values() if not (function.body.__doc__ and function.examples)
    ] == []


@pytest.mark.parametrize("evaluate", EVALUATORS)
def test_the_functions_examples(evaluate):
    assert [(source, spelled(evaluate(parse(source), ClassAd()))) for source, _ in EXAMPLES] == EXAMPLES


def test_htcondor_agrees_with_the_functions_examples(oracle):
    assert [(source, their_value(oracle, source, oracle.ClassAd())) for source, _ in EXAMPLES] == EXAMPLES
