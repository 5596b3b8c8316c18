"""Every trait that a built-in declares is served: the fast evaluators get the body's answers without it."""

import dataclasses

import pytest

from classad import AdTable, ClassAd, Environment
from classad.builtins import BUILTINS, Intrinsic, RowKernel, StringKernel
from classad.columnar import CompiledEvaluator
from classad.interpreter import evaluate, reference_evaluate
from classad.syntax import parse
from tests.support.oracle import spelled

ADS = [
    ClassAd({"Load": n / 4 - 5, "Site": f"site{n}", "Gpus": [{"Cap": n % 9}, {"Cap": 7}]}) for n in range(40)
]
ENVIRONMENT = Environment(now=1000)
# Arguments of the kind that each trait is meant for.
ARGUMENTS = {
    **dict.fromkeys(RowKernel, "Load"),
    StringKernel.MEMBER: 'Site, {"SITE3", "site7"}',
    StringKernel.STRING_LIST_MEMBER: 'Site, "SITE3, site7"',
    StringKernel.STRING_LIST_MEMBER_ANY_CASE: 'Site, "SITE3, site7"',
    StringKernel.REGEXP: '"^site[12]$", Site',
    Intrinsic.CONDITIONAL: "Load > 0, Site, Load",
    Intrinsic.CLOCK: "",
    Intrinsic.RANDOM: "1",
    Intrinsic.COUNT_MATCHES: "Cap > 5, Gpus",
    Intrinsic.IDENTITY: "Load",
}
DECLARED = [
    (name, trait)
    for name, function in BUILTINS.items()
    for trait in (function.intrinsic, function.row_kernel, function.string_kernel)
    if trait is not None
]


def declaring(traits):
    """Run a test for each function that declares one of some traits."""
    return pytest.mark.parametrize(("name", "trait"), [pair for pair in DECLARED if pair[1] in traits])


def reference_answers(tree):
    return [spelled(reference_evaluate(tree, ad.trees, None, ENVIRONMENT)) for ad in ADS]


def disable_body(monkeypatch, name):
    """Make a function's body give a wrong answer, so that any use of it shows."""
    monkeypatch.setitem(BUILTINS, name, dataclasses.replace(BUILTINS[name], body=lambda *_: "the body ran"))


def test_every_trait_is_declared_by_some_function():
    assert {trait for _, trait in DECLARED} == {*Intrinsic, *RowKernel, *StringKernel}


@declaring({*Intrinsic, *RowKernel, *StringKernel} - {Intrinsic.IDENTITY})
def test_a_table_is_evaluated_without_the_body(monkeypatch, name, trait):
    tree = parse(f"{name}({ARGUMENTS[trait]})")
    expected = reference_answers(tree)
    disable_body(monkeypatch, name)
    values = CompiledEvaluator(AdTable(ADS), ENVIRONMENT).against({}).values(tree).datums
    assert list(map(spelled, values)) == expected


@declaring({Intrinsic.CONDITIONAL, Intrinsic.CLOCK, RowKernel.IS_UNDEFINED})
def test_one_ad_is_evaluated_without_the_body(monkeypatch, name, trait):
    tree = parse(f"{name}({ARGUMENTS[trait]})")
    expected = reference_answers(tree)
    disable_body(monkeypatch, name)
    assert [spelled(evaluate(tree, ad.trees, None, ENVIRONMENT)) for ad in ADS] == expected


@declaring({Intrinsic.IDENTITY})
def test_an_identity_can_be_replaced_by_its_argument(name, trait):
    assert reference_answers(parse(f"{name}({ARGUMENTS[trait]})")) == reference_answers(
        parse(ARGUMENTS[trait])
    )
