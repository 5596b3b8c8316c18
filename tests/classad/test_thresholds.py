"""No size threshold escapes `low_thresholds`, and small inputs do cross those that it lowers."""

import ast
import importlib

import numpy as np
import pytest

from classad import AdTable, ClassAd, Environment, match, thresholds
from classad.columnar import CompiledEvaluator, RowKeys, key_of
from classad.syntax import parse
from tests.support.evaluators import assert_agrees
from tests.support.shared import ROOT
from tests.support.thresholds import FREE_FUSION, LOW, low_thresholds

SOURCES = {
    path: ast.parse(path.read_text())
    for top in ("classad", "matchmaker")
    for path in (ROOT / top).rglob("*.py")
}

# Comparisons with a fixed number in `classad.columnar` that do not choose between a small and a large path.
NOT_THRESHOLDS = {
    "2 ** 53",  # the integers that a real holds exactly
    "2 ** 63",  # the range of an integer
    "MAX_LENGTH",  # a limit of the language
    "MAX_SORT_KEYS",  # the number of a kernel's parameters
    "MAX_DEPTH",  # these are what Arrow's types hold
    "_MAX_DURATION_SECONDS",
    "_MAX_EXACT_REAL",
    "_MAX_STRING_BYTES",
    "MAX_INTEGER",
    "MIN_INTEGER",
}


def constants_of(module):
    return {name for name in vars(module) if name.isupper()}


def test_every_threshold_has_a_low_value():
    homes = [path.relative_to(ROOT).with_suffix("") for path in SOURCES if path.name == "thresholds.py"]
    for module in (importlib.import_module(".".join(home.parts)) for home in homes):
        assert constants_of(module) - FREE_FUSION.keys() == LOW.get(module, {}).keys()


def test_every_threshold_is_read_at_the_moment_of_use():
    """One that was copied at import time, or is not read at all, would be lowered to no effect."""
    read = set()
    for path, tree in SOURCES.items():
        in_bodies = {
            node
            for function in ast.walk(tree)
            if isinstance(function, ast.FunctionDef)
            for statement in function.body
            for node in ast.walk(statement)
        }
        for node in ast.walk(tree):
            assert not (isinstance(node, ast.ImportFrom) and (node.module or "").endswith(".thresholds")), (
                path
            )
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "thresholds":
                assert node in in_bodies, f"{path}:{node.lineno}"
                read.add(node.attr)
    assert read == {name for module in LOW for name in constants_of(module)}


def fixed_bounds(expression, module):
    """Yield the large numbers in an operand, and the names of its module's constants that may be bounds."""
    if ast.unparse(expression) in NOT_THRESHOLDS:
        return
    match expression:
        case ast.Constant(int(number)) if number > 16:
            yield str(number)
        case ast.BinOp(ast.Constant(), ast.Pow() | ast.LShift(), ast.Constant()):
            yield ast.unparse(expression)
        case ast.BinOp(left, _, right):
            yield from fixed_bounds(left, module)
            yield from fixed_bounds(right, module)
        case ast.Name(name) if name.lstrip("_").startswith(("MAX_", "MIN_")):
            yield name
        case ast.Name(name) if name.startswith("_") and type(getattr(module, name, None)) is int:
            yield name


def test_the_columnar_code_compares_sizes_only_with_thresholds():
    found = set()
    for path, tree in SOURCES.items():
        parts = path.relative_to(ROOT).with_suffix("").parts
        if (
            parts[:2] != ("classad", "columnar")
            or "kernels" in parts
            or parts[-1] in ("__init__", "plan_listing")
        ):
            continue
        module = importlib.import_module(".".join(parts))
        for node in ast.walk(tree):
            if isinstance(node, ast.Compare) and {ast.Lt, ast.LtE, ast.Gt, ast.GtE} & set(
                map(type, node.ops)
            ):
                bounds = (
                    bound for each in (node.left, *node.comparators) for bound in fixed_bounds(each, module)
                )
                found |= {f"{path.name}:{node.lineno} {bound}" for bound in bounds}
    assert found == set(), "move these to classad/thresholds.py"


def test_the_thresholds_come_back():
    before = thresholds.MAX_SHAPES
    with low_thresholds():
        assert before > thresholds.MAX_SHAPES
    assert thresholds.MAX_SHAPES is before


# Generated cases and scanned files cross most thresholds, in their own tests. These cross the rest.


def test_an_evaluator_that_outlives_many_tables_and_jobs():
    table, tree = AdTable([{"Name": "a"}, {"Name": "b"}]), parse("Name == TARGET.Wanted")
    with low_thresholds() as crossed:
        compiled = CompiledEvaluator(table, Environment(now=0))
        for now in range(1, 50):
            table = table.with_changes({now % 2: {"Name": f"slot{now}"}})
            compiled.update(table, Environment(now=now // 25 * now))
            assert_agrees(compiled, tree, ClassAd({"Wanted": f"slot{now - 1}"}).trees)
        for now in range(50, 60):
            compiled.update(table, Environment(now=now))
            assert_agrees(compiled, tree, ClassAd({"Wanted": f"slot{now - 2}"}).trees)
    assert {"MAX_SPARE_DICTIONARY_VALUES", "MAX_SPARE_PLANS", "MAX_SPARE_STRINGS"} <= crossed


def test_an_attribute_with_many_draws():
    with low_thresholds() as crossed:
        compiled = CompiledEvaluator(AdTable([ClassAd("[Luck = random(1) + random(1)]")] * 3))
        assert_agrees(compiled, parse("Luck + 1"))
    assert "MAX_PLANNED_DRAWS" in crossed


def test_a_long_chain_of_references():
    with low_thresholds() as crossed:
        compiled = CompiledEvaluator(AdTable([ClassAd("[a = b; b = c; c = d; d = e; e = 7]")] * 3))
        assert_agrees(compiled, parse("a + 1"))
    assert "MAX_INLINED_REFERENCES" in crossed


@pytest.mark.parametrize("count", [2, 3])
def test_the_best_rows(count):
    with low_thresholds() as crossed:
        best = CompiledEvaluator(AdTable([{}] * 5)).best(0b11110, (np.array([9.0, 1, 3, 2, 3]),), count)
    assert (best, "MAX_BEST_BY_INSERTION" in crossed) == ([2, 4, 3][:count], count == 3)


def test_row_keys_that_are_decoded_on_demand():
    with low_thresholds() as crossed:
        keys = RowKeys({"n": AdTable.from_columns({"n": [5, 6.5, "x", True]}).column("n")}, np.arange(4))
    assert [keys[row] for row in range(4)] == [(key_of(value),) for value in (5, 6.5, "x", True)]
    assert "MAX_EAGERLY_DECODED_VALUES" in crossed


def test_the_smallest_work_goes_to_the_compiled_evaluator():
    with low_thresholds() as crossed:
        assert match({"Requirements": True}, {"Requirements": True}).tolist() == [[True]]
    assert "MIN_PAIRS_TO_PLAN" in crossed
