"""The compiled evaluator against the reference, where it remembers, batches or takes a shortcut."""

import random
import weakref
from unittest.mock import Mock

import numpy as np
import pytest

from classad import MISSING, AdTable, ClassAd, Environment, ExprTree
from classad._support import gc_paused
from classad.columnar import CompiledEvaluator, Side, to_mask
from classad.columnar import compiled_evaluator as engine
from classad.columnar.execute import executor, fusion
from classad.columnar.execute import operations as applying
from classad.columnar.execute import string_kernels as shortcuts
from classad.interpreter import reference_evaluate
from classad.model import is_true
from classad.syntax import parse
from tests.support.generator import NAMES, Generator
from tests.support.oracle import spelled


def assert_agrees(compiled, tree, other=None, environment=Environment()):  # noqa: B008
    table = compiled.table
    expected = [reference_evaluate(tree, ad.trees, other, environment) for ad in table]
    pairing = compiled.against(other)
    assert list(map(spelled, pairing.values(tree, Side.ROWS).datums)) == list(map(spelled, expected))
    assert to_mask(pairing.true_rows(tree), len(table)).tolist() == list(map(is_true, expected))


@pytest.mark.parametrize("seed", range(4))
def test_nothing_stale_survives_an_update(seed):
    generator = Generator(seed)
    choice = generator.random.choice
    table, other = AdTable(map(ClassAd, generator.ads(20))), ClassAd(generator.ads(1)[0]).trees
    trees = [parse(generator.expression(depth=2)) for _ in range(10)] + [parse("time() - Cpus > 3")]

    def changed(table):
        kind = choice(list(NAMES))
        values = [MISSING, ExprTree(generator.literal(kind)), ExprTree(generator.expression(kind, 1))]
        return table.with_changes(
            {row: {choice(NAMES[kind]): choice(values)} for row in range(0, len(table), 2)}
        )

    def grown(table):
        return table.append(map(ClassAd, generator.ads(3)))

    compiled = CompiledEvaluator(table)
    for now, change in enumerate([changed, changed, grown, changed, lambda t: t.drop([0, 5]), lambda t: t]):
        compiled.update(table := change(table), environment := Environment(now=now))
        for tree in trees:
            assert_agrees(compiled, tree, other, environment)


WORDS = ["a", "A", "ab", "b", "a,b", "B, c", " a ", "a;b", "é", "É", "a.b", "1", "12", "", ",", "a\r", "b-a"]
STRINGS = [*WORDS, *(word + "x" for word in WORDS), 7, None, MISSING]
PATTERNS = [
    "a",
    "^a",
    "b$",
    "^$",
    "",
    "a|^b",
    r"a\\.b",
    r"\\d+$",
    "[a-c]x?$",
    "^.$",
    "a.*",
    r"\\ba",
    "(",
    "x*",
    "é",
]
UNBOUND_PATTERNS = ["[^a]", r"a\\s", "(?s)a.", r"\\Aa", r"a\\z", r"[\\t-z]b", "a(?!.)"]
CALLS = [
    *(f'regexp("{p}", S{options})' for p in PATTERNS + UNBOUND_PATTERNS for options in ("", ', "i"')),
    *(
        f"stringList{case}Member({arguments}{delimiters})"
        for case in ("", "I")
        for arguments in ('S, "a, b;ab,É"', '"a", S', '"", S', 'S, ""', '" a", S')
        for delimiters in ("", ', ";"', ', ""', ", 1")
    ),
    *(
        f"member(S, {items})"
        for items in ('{"a", "É", 7}', "{}", '{undefined, "b", error}', '{strcat("a", "b")}')
    ),
    'member(S, {T, "b"})',
    'regexp(S, "ab")',
]


@pytest.mark.parametrize("more", [[], ["a\nb"]], ids=["lines", "a line break"])
def test_shortcuts_over_many_distinct_strings(monkeypatch, more):
    taken = set()

    def watched(find):
        def finding(name, *arguments):
            if (found := find(name, *arguments)) is not None:
                taken.add(name)
            return found

        return finding

    monkeypatch.setattr(shortcuts, "SHORTCUTS", {name: watched(f) for name, f in shortcuts.SHORTCUTS.items()})
    compiled = CompiledEvaluator(AdTable.from_columns({"S": (STRINGS + more) * 2}))
    for source in CALLS:
        assert_agrees(compiled, parse(source), ClassAd({"T": "ab"}).trees)
    assert taken == shortcuts.SHORTCUTS.keys() - ({"regexp"} if more else set())


@pytest.mark.parametrize("shapes", [3, 20, pytest.param(120, marks=pytest.mark.long)])
def test_a_column_of_many_different_expressions(shapes):
    generator = Generator(shapes)
    forms = [generator.expression("boolean", 2) for _ in range(shapes)]
    ads = [
        ClassAd(f'{text[:-1]}; Policy = {forms[row % shapes]} || TARGET.Cpus > {row} || Site == "{row}"]')
        for row, text in enumerate(generator.ads(120))
    ]
    compiled = CompiledEvaluator(AdTable(ads))
    for other in generator.ads(3):
        assert_agrees(compiled, parse("Policy"), ClassAd(other).trees)


def test_random_is_drawn_for_each_row_and_each_time():
    compiled = CompiledEvaluator(AdTable([{"a": 1}] * 50), Environment(random=random.Random(0)))
    draws = [compiled.against().values(parse("a + random(1000000000)")).datums for _ in range(2)]
    assert len({*draws[0], *draws[1]}) == 100


@pytest.mark.parametrize("count", [0, 1, 5, 200])
def test_the_best_rows(count):
    keys = tuple(np.random.default_rng(0).integers(0, 3, (2, 300)).astype(float))
    rows = random.Random(0).getrandbits(300)
    expected = sorted((r for r in range(300) if rows >> r & 1), key=lambda r: (-keys[0][r], -keys[1][r]))
    assert CompiledEvaluator(AdTable([{}] * 300)).best(rows, keys, count) == expected[:count]


def test_devices_are_counted_again_under_the_same_plans():
    def slots(*capabilities):
        return AdTable({"Gpus": [{"Cap": cap} for cap in caps]} for caps in capabilities)

    tree, job = parse("countMatches(TARGET.Wants, MY.Gpus)"), ClassAd({"Wants": ExprTree("Cap >= 8")}).trees
    compiled = CompiledEvaluator(slots([7, 8], [9, 9]))
    planner = compiled.planner
    assert compiled.against(job).values(tree).datums == [1, 2]
    for capabilities, counts in [(([8, 8], [7]), [2, 0]), (([], [9], [7, 8, 9]), [0, 1, 2])]:
        compiled.update(slots(*capabilities))
        assert compiled.against(job).values(tree).datums == counts
    assert compiled.planner is planner and not compiled.fallback_counts
    compiled.update(AdTable([{"Gpus": [{"Cap": 8}, {"Other": 1}], "Cap": 9}]))
    assert_agrees(compiled, tree, job)


def test_a_function_is_not_called_again_for_values_that_it_has_seen(monkeypatch):
    calls = []
    monkeypatch.setattr(
        executor, "per_distinct", lambda *args: calls.append(1) or applying.per_distinct(*args)
    )
    tree, sites = parse('toUpper(Site) == "B"'), ["a", "b", "c", "b"]
    compiled = CompiledEvaluator(AdTable({"Site": site} for site in sites))
    assert_agrees(compiled, tree)
    for reordered in (sites[::-1], sites[1:] + sites * 2, ["c", "b"]):
        compiled.update(AdTable({"Site": site} for site in reordered))
        assert_agrees(compiled, tree)
    assert len(calls) == 1
    compiled.update(AdTable({"Site": site} for site in ["d", "B"]))
    assert_agrees(compiled, tree)
    assert len(calls) == 2


def test_plans_do_not_pile_up_as_the_clock_runs(monkeypatch):
    monkeypatch.setattr(engine, "_SPARE_PLANS", 20)
    table, tree = AdTable({"Prio": prio} for prio in range(5)), parse("Prio > TARGET.Bar")
    compiled = CompiledEvaluator(table, Environment(now=0))
    first, kept = weakref.ref(compiled.planner), compiled.against(ClassAd({"Bar": 3}).trees)
    assert kept.true_rows(tree) == 0b10000
    with gc_paused():
        for now in range(1, 200):
            compiled.update(table, Environment(now=now))
            assert compiled.against(ClassAd({"Bar": 2 + now / 1000}).trees).true_rows(tree) == 0b11000
            assert len(compiled.planner.nodes) < 40
        assert first() is None
    assert kept.true_rows(tree) == 0b10000


@pytest.mark.parametrize(("rows", "fuses"), [(100, False), (50_000, True)])
def test_only_a_large_table_waits_for_a_fused_kernel(monkeypatch, rows, fuses):
    load = Mock(return_value=None)
    monkeypatch.setattr(fusion, "_load", load)
    monkeypatch.setattr(fusion, "_candidates", {})
    monkeypatch.setattr(fusion, "_SAVED_PER_ROW_AND_STEP", 1.0)
    table = AdTable.from_columns({"a": np.arange(rows), "b": np.arange(rows) % 7})
    assert CompiledEvaluator(table).against().true_rows(
        parse("a + b != a * b + 1 || a < b")
    ).bit_count() == sum(a != 1 and a % 7 != 1 for a in range(rows))
    assert load.called == fuses


def test_a_value_that_another_table_brought_is_not_taken_for_one_already_seen():
    before = AdTable([{"x": 1}, {"x": 2}])
    compiled = CompiledEvaluator(before)
    compiled.against().values(parse("x"))
    after = before.with_changes({0: {"x": 50}})  # it adds to the dictionary that both tables share
    assert compiled.against().values(parse("x + 1")).datums == [2, 3]
    compiled.update(after)
    assert compiled.against().values(parse("x + 1")).datums == [51, 3]


@pytest.mark.parametrize("more", ["isUndefined(MY.Gpus)", "isList(MY.Gpus)", "(MY.Gpus =?= undefined)"])
def test_one_slot_s_count_is_not_kept_for_the_next(more):
    slots = AdTable([{"Gpus": [{"Cap": 9}]}, {}, {"Gpus": [{"Cap": 7}]}])
    tree, compiled = parse(f"countMatches(Cap >= 8, MY.Gpus) + {more}"), CompiledEvaluator(slots.take([0]))
    for row in (0, 2, 1, 0, 2):
        compiled.update(slots.take([row]))
        assert_agrees(compiled, tree)


def test_a_device_test_calls_the_present_environment():
    table, tree = (
        AdTable([{"Gpus": [{"Cap": 7}, {"Cap": 9}]}] * 2),
        parse("countMatches(Cap > bar(), MY.Gpus)"),
    )
    compiled = CompiledEvaluator(table, Environment(functions={"bar": lambda: 8}))
    assert compiled.against().values(tree).datums == [1, 1]
    compiled.update(table, Environment(functions={"bar": lambda: 0}))
    assert compiled.against().values(tree).datums == [2, 2]


def test_a_row_may_say_that_an_attribute_is_missing():
    table = AdTable([{"x": MISSING, "y": 1}, {"x": 2}])
    assert list(table[0]) == ["y"]
    assert CompiledEvaluator(table).against().values(parse("x ?: 0")).datums == [0, 2]
