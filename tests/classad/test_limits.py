"""Text that is deep, cyclic or explosive gets a defined answer from every evaluator."""

import getpass
import pickle
import sys
from pathlib import Path

import pytest

import classad
from classad import AdTable, ClassAd, Environment, ExprTree, ParseError, Value
from classad._support import limits
from classad.columnar import CompiledEvaluator
from classad.syntax import MAX_DEPTH, MAX_LENGTH, parse
from tests.support.evaluators import EVALUATORS
from tests.support.oracle import spelled

every_evaluator = pytest.mark.parametrize("evaluate", EVALUATORS)
NESTINGS = {
    "parentheses": lambda n: "(" * n + "a" + ")" * n,
    "signs": lambda n: "~" * n + "a",
    "sum": lambda n: "a" + " * a" * n,
    "conditionals": lambda n: "a == 0 ? 0 : " * n + "a",
    "calls": lambda n: "int(" * n + "a" + ")" * n,
    # These two pass the limit on all the depths added up long before the parser's.
    "lists": lambda n: "{" * (n // 16) + "a" + "}[0]" * (n // 16),
    "ads": lambda n: "[b = " * (n // 16) + "a" + "].b" * (n // 16),
}


def chain(first, step, length):
    """Return an ad in which `a0` is `first`, and each later attribute is `step` with the one before for `@`."""
    steps = (f"a{n} = {step.replace('@', f'a{n - 1}')}" for n in range(1, length + 1))
    return ClassAd(f"[a0 = {first}; {'; '.join(steps)}]")


@pytest.mark.parametrize("nesting", NESTINGS)
def test_too_deep_an_expression_is_refused(nesting):
    with pytest.raises(ParseError, match="nested more than 1,000"):
        ExprTree(NESTINGS[nesting](10_000))


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.long
def test_the_deepest_expression_works_everywhere(nesting):
    usual = sys.getrecursionlimit()
    expression, ad = ExprTree(NESTINGS[nesting](MAX_DEPTH - 4)), ClassAd({"a": 1})
    assert {spelled(evaluate(expression.tree, ad)) for evaluate in EVALUATORS} == {"1"}
    assert ExprTree(repr(expression)) == expression == pickle.loads(pickle.dumps(expression))
    assert ExprTree(str(expression)) == expression
    assert ad.internalRefs(expression) == ["a"]
    assert spelled(ExprTree(ad.flatten(expression)).eval(ad)) == "1"
    assert sys.getrecursionlimit() == usual


@every_evaluator
def test_a_long_run_of_clauses_is_not_deep(evaluate):
    assert evaluate(parse(" || ".join(f"a == {n}" for n in range(2000))), ClassAd({"a": 1999})) is True


def test_too_long_an_expression_is_refused():
    with pytest.raises(ParseError, match="longer than"):
        ExprTree('"' + "a" * MAX_LENGTH + '"')


@every_evaluator
@pytest.mark.parametrize(
    "ad", ["[a = a]", "[a = b; b = a]", "[a = TARGET.a]", "[a = {a}[0]]", "[a = [b = a].b]"]
)
def test_a_cycle_is_undefined(evaluate, ad):
    assert evaluate(parse("a"), ClassAd(ad), ClassAd(ad)) is Value.Undefined


@every_evaluator
def test_a_cycle_that_overflows_htcondors_stack_is_an_error(evaluate):
    assert evaluate(parse("a"), ClassAd('[a = MY["a"] + 1]')) is Value.Error


@every_evaluator
@pytest.mark.parametrize(("length", "expected"), [(390, 390), (410, Value.Error)])
def test_references_stop_at_htcondors_depth(evaluate, length, expected):
    assert evaluate(parse(f"a{length}"), chain("0", "@ + 1", length)) == expected


@every_evaluator
@pytest.mark.parametrize(
    ("first", "step", "expected"),
    [("1", "@ + @", 2**60), ("true", "@ && @", True), ('"x"', "strcat(@, @)", Value.Error)],
)
def test_attributes_that_double_sixty_times(evaluate, first, step, expected):
    assert evaluate(parse("a60"), chain(first, step, 60)) == expected


@pytest.mark.long
@every_evaluator
@pytest.mark.parametrize(
    ("first", "step"), [("random(2)", "@ + @"), ("a60 ?: 1", "@ + @"), ("1", "{@}[0] + {@}[0]")]
)
def test_doubling_that_cannot_be_remembered_runs_out_of_steps(evaluate, first, step):
    assert evaluate(parse("a60"), chain(first, step, 60)) is Value.Error


def test_eval_says_which_limit_was_passed():
    with pytest.raises(classad.ClassAdException, match=f"over {limits.MAX_REFERENCE_DEPTH} deep"):
        chain("0", "@ + 1", 410).eval("a410")


@every_evaluator
def test_a_pattern_that_backtracks_without_end_is_an_error(evaluate):
    assert evaluate(parse('regexp("^(a+)+$", s)'), ClassAd({"s": "a" * 60 + "b"})) is Value.Error


def test_an_ads_text_never_reaches_generated_source():
    name, text = "x) or marker_name(", '"""; marker_text() #'
    table = AdTable.from_columns({name: list(range(50)), "n": list(range(50)), "s": [text, "b"] * 25})
    tree = parse(f"'{name}' * 2 + n + (s == {classad.quote(text)} ? 1 : 0)")
    values = CompiledEvaluator(table, fusion="always").against().values(tree).datums
    assert values == [3 * n + (n % 2 == 0) for n in range(50)]
    from classad.columnar.execute.fusion import _accounts
    from classad.columnar.kernels.codegen import _source

    sources = [_source(shape) for shape in _accounts]
    assert sources
    assert not any("marker_" in source for source in sources)


def test_the_host_is_read_only_when_allowed():
    user = getpass.getuser()
    home, mapped = ExprTree(f'userHome("{user}")'), ExprTree('userMap("groups", "ann")')
    assert home.eval() is mapped.eval() is Value.Undefined
    allowing = Environment(allow_user_home=True, user_maps={"groups": {"ann": "physics,art"}.get})
    assert home.eval(environment=allowing) == str(Path(f"~{user}").expanduser())
    assert mapped.eval(environment=allowing) == "physics,art"
