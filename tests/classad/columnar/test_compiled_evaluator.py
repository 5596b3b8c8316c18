"""The compiled evaluator against the reference, where it caches, is updated, or falls back."""

import contextlib
import random
import weakref

import numpy as np
import pytest

from classad import MISSING, AdTable, ClassAd, Environment, ExprTree, thresholds
from classad._support import gc_paused
from classad.columnar import CompiledEvaluator, Side, evaluator_factory
from classad.columnar.execute import executor, operations
from classad.syntax import parse
from tests.support.evaluators import assert_agrees
from tests.support.generator import NAMES, Generator
from tests.support.thresholds import low_thresholds


@pytest.fixture(params=["usual thresholds", "low thresholds"])
def either_thresholds(request):
    with low_thresholds() if request.param == "low thresholds" else contextlib.nullcontext():
        yield


@pytest.mark.usefixtures("either_thresholds")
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


@pytest.mark.parametrize("shapes", [2, 20, pytest.param(120, marks=pytest.mark.long)])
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


@pytest.mark.usefixtures("either_thresholds")
def test_devices_are_counted_again_under_the_same_plans():
    def slots(*capabilities):
        return AdTable({"Gpus": [{"Cap": cap} for cap in caps]} for caps in capabilities)

    tree, job = parse("countMatches(MY.Wants, TARGET.Gpus)"), ClassAd({"Wants": ExprTree("Cap >= 8")}).trees
    compiled = CompiledEvaluator(slots([7, 8], [9, 9]))
    planner = compiled.planner
    assert compiled.against(job).values(tree, Side.OTHER).datums == [1, 2]
    for capabilities, counts in [(([8, 8], [7]), [2, 0]), (([], [9], [7, 8, 9]), [0, 1, 2])]:
        compiled.update(slots(*capabilities))
        assert compiled.against(job).values(tree, Side.OTHER).datums == counts
    assert compiled.planner is planner and not compiled.fallback_counts
    compiled.update(AdTable([{"Gpus": [{"Cap": 8}, {"Other": 1}], "Cap": 9}]))
    assert compiled.against(job).values(tree, Side.OTHER).datums == [2]


def test_a_function_is_not_called_again_for_values_that_it_has_seen(monkeypatch):
    calls = []
    monkeypatch.setattr(
        executor, "apply_per_distinct", lambda *args: calls.append(1) or operations.apply_per_distinct(*args)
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
    monkeypatch.setattr(thresholds, "MAX_SPARE_PLANS", 20)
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


def test_a_value_that_another_table_brought_is_not_taken_for_one_already_seen():
    before = AdTable([{"x": 1}, {"x": 2}])
    compiled = CompiledEvaluator(before)
    compiled.against().values(parse("x"))
    after = before.with_changes({0: {"x": 50}})  # it adds to the dictionary that both tables share
    assert compiled.against().values(parse("x + 1")).datums == [2, 3]
    compiled.update(after)
    assert compiled.against().values(parse("x + 1")).datums == [51, 3]


@pytest.mark.parametrize("more", ["isUndefined(MY.Gpus)", "isList(MY.Gpus)", "(MY.Gpus =?= undefined)"])
def test_one_slots_count_is_not_kept_for_the_next(more):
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


def test_a_fragment_is_interpreted_once_for_the_jobs_that_agree_in_what_it_reads():
    tree = parse("Gpus[TARGET.Which].Cap > TARGET.Least")
    compiled = CompiledEvaluator(AdTable([{"Gpus": [{"Cap": 7}, {"Cap": 9}]}, {"Gpus": [{"Cap": 9}]}] * 5))
    for least in range(5, 10):
        assert_agrees(compiled, tree, ClassAd({"Which": 0, "Least": least}).trees)
    assert compiled.fallback_counts.total() == 2
    pairing = compiled.against(ClassAd({"Which": 0, "Least": 8}).trees)
    assert pairing.true_rows(tree) == 0b1010101010 and "which" in pairing.reads
    assert_agrees(compiled, tree, ClassAd({"Which": 1, "Least": 8}).trees)
    assert compiled.fallback_counts.total() == 4


@pytest.mark.parametrize("source", ["Gpu.Cap + 1", "size(MY) + 1", 'eval("time()") + Gpu.Cap', "Later.Cap"])
def test_a_fragment_is_interpreted_again_when_what_it_read_changes(source):
    tree, table = parse(source), AdTable([{"Gpu": {"Cap": 7}}, {"Gpu": {"Cap": 8}}])
    compiled = CompiledEvaluator(table, Environment(now=0))
    for now, changes in enumerate([{}, {"Gpu": {"Cap": 9}}, {"Later": {"Cap": 1}}, {}]):
        compiled.update(table := table.with_changes({0: changes}), environment := Environment(now=now))
        assert_agrees(compiled, tree, environment=environment)


@pytest.mark.parametrize(
    "source", ["isUndefined(TARGET)", "isUndefined(TARGET) + Gpu.Cap", "{TARGET, Gpu}[Gpu.Cap].x"]
)
@pytest.mark.parametrize("others", [(None, {}), ({}, None)])
def test_having_no_other_ad_is_not_taken_for_having_an_empty_one(source, others):
    compiled = CompiledEvaluator(AdTable([{"Gpu": {"Cap": 0}, "x": 1}, {"Gpu": {"Cap": 1}}]))
    for other in others:
        assert_agrees(compiled, parse(source), other)


def test_once_numba_is_loaded_less_work_repays_the_compiled_evaluator():
    assert evaluator_factory(thresholds.MIN_PAIRS_TO_PLAN) is CompiledEvaluator
    assert evaluator_factory(thresholds.MIN_PAIRS_TO_PLAN - 1) is not CompiledEvaluator
