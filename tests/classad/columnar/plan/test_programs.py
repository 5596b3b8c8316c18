"""Columns in which each row has its own shape of expression, against the reference evaluator."""

import contextlib
import random
import re

import pytest

from classad import MISSING, AdTable, ClassAd, Environment, ExprTree, match
from classad.columnar import CompiledEvaluator, Side
from classad.columnar.plan import RunPrograms
from classad.syntax import parse
from tests.support.evaluators import assert_agrees
from tests.support.generator import NAMES, Generator
from tests.support.thresholds import low_thresholds

POLICY = parse("Policy")
SCALARS = ["number", "string", "boolean"]
BEYOND_SCALARS = re.compile(r"[\[{]|\bGpu|Rank|eval|countMatches", re.IGNORECASE)


def slots_with(*policies, each="[]"):
    """Return a slot for each policy, and after them enough others to give the column many shapes."""
    sources = [*policies, *(f"TARGET.Want{number} =?= true" for number in range(20))]
    return AdTable({**ClassAd(each), "Policy": ExprTree(source)} for source in sources)


@pytest.mark.parametrize("low", [False, True], ids=["usual thresholds", "low thresholds"])
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 20))])
def test_random_expressions_as_the_table_changes(seed, low):
    generator = Generator(seed)
    choice, environment = generator.random.choice, Environment(now=1000)

    def slot(text):
        return ClassAd(f"{text[:-1]}; Policy = {generator.expression(choice(list(NAMES)), depth=3)}]")

    def changed(table):
        kind = choice(list(NAMES))
        values = [MISSING, ExprTree(generator.literal(kind))]
        return table.with_changes({row: {choice(NAMES[kind]): choice(values)} for row in range(len(table))})

    table = AdTable(map(slot, generator.ads(30)))
    others = [None, *(ClassAd(text).trees for text in generator.ads(2))]
    with low_thresholds() if low else contextlib.nullcontext():
        compiled = CompiledEvaluator(table, environment)
        for change in (lambda table: table, changed, lambda table: table.drop([0, 7])):
            compiled.update(table := change(table))
            for other in others:
                assert_agrees(compiled, POLICY, other, environment)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 20))])
def test_random_expressions_over_scalars(seed):
    """Nested ads and cycles take most rows of the last test to the interpreter. Here the programs do them all."""
    generator = Generator(seed)
    draw = generator.random

    def policy():
        while BEYOND_SCALARS.search(source := generator.expression(draw.choice(SCALARS), depth=2)):
            pass
        return source

    def ad():
        kinds = {name: draw.choice([kind] * 9 + SCALARS) for kind in SCALARS for name in NAMES[kind]}
        return {
            name: ExprTree(generator.literal(kind)) for name, kind in kinds.items() if draw.random() < 0.85
        }

    compiled = CompiledEvaluator(AdTable(ad() | {"Policy": ExprTree(policy())} for _ in range(100)))
    for other in (None, *(ClassAd(ad()).trees for _ in range(4))):
        assert_agrees(compiled, POLICY, other)
    assert not compiled.fallback_counts


@pytest.mark.parametrize(
    "policy",
    [
        'TARGET.Version >= "8.9" && int(TARGET.Count) + int(Count) == 7 && "a" < "B"',
        'absTime("2020-01-01T00:00:00Z") < absTime(TARGET.Now) ? -"x" : floor("2.5")',
        "{1, 2} =?= TARGET.Listed || Listed[1] > Cpus",
        "TARGET.Memory > 2 * Cpus && Memory == 32",
        "ifThenElse(time() > CurrentTime, 1, MY.Absent ?: Cpus << 2)",
        'member(TARGET.Version, {"9.0", "9.1"}) && !regexp("^8", Version)',
    ],
)
def test_no_row_is_left_to_the_interpreter(policy):
    compiled = CompiledEvaluator(slots_with(policy, each='[Cpus = 4; Count = "4"]'), Environment(now=5))
    job = ClassAd('[Version = "9.0"; Count = "3"; Now = 2e9; Listed = {1, 5}; Memory = TARGET.Cpus * 8]')
    assert_agrees(compiled, POLICY, job.trees, Environment(now=5))
    assert not compiled.fallback_counts


@pytest.mark.parametrize(
    "policy", ["Policy ?: 7", "{Cpus} =?= {Memory}", "Cpus > 1 ? {Cpus} : 2", "TARGET.Odd =?= {Cpus}"]
)
def test_one_odd_row_does_not_take_the_others_to_the_interpreter(policy):
    compiled = CompiledEvaluator(slots_with(policy, each="[Cpus = 4; Memory = 4]"))
    assert_agrees(compiled, POLICY, ClassAd("[Want3 = true; Odd = {Cpus}; Cpus = 4]").trees)
    assert compiled.fallback_counts.total() <= 2  # that row's value and its truth


def test_each_row_may_have_attributes_of_its_own():
    form = "[Policy = Lab{0} || MY.Lab{1}; Lab{0} = Limit{0} > TARGET.Size; Limit{0} = {0} * Cpus; Cpus = 2]"
    ads = [ClassAd(form.format(number, number // 2)) for number in range(100)]
    ads[41]["Lab20"], ads[43]["Lab21"], ads[50]["Cpus"] = True, ExprTree("TARGET.Size > 1"), "many"
    del ads[30]["Lab30"]
    compiled = CompiledEvaluator(AdTable(ads))
    for job in ({"Size": 120}, {"Size": 7, "Lab30": "yes"}):
        assert_agrees(compiled, POLICY, ClassAd(job).trees)
    assert not compiled.fallback_counts


@pytest.mark.parametrize(("rows_each", "is_program"), [(2, True), (200, False)])
def test_a_dozen_shapes_get_plans_only_if_each_has_many_rows(rows_each, is_program):
    compiled = CompiledEvaluator(slots_with().take(list(range(12)) * rows_each))
    pairing = compiled.against(ClassAd({"Want1": True}).trees)
    assert (type(pairing.plan(POLICY, Side.ROWS)) is RunPrograms) == is_program
    assert pairing.true_rows(POLICY).bit_count() == rows_each


def test_calls_of_many_shapes_share_a_plan():
    policies = [f'stringListMember(TARGET.Project{n}, strcat("a,p", Lab{n % 7} ?: {n}))' for n in range(200)]
    compiled = CompiledEvaluator(slots_with(*policies, each="[Lab1 = 8]"))
    assert_agrees(compiled, POLICY, ClassAd({"Project8": "p8", "Project9": "p9", "Project10": "p"}).trees)
    assert not compiled.fallback_counts and len(compiled.planner.nodes) < 100


@pytest.mark.parametrize(
    "policy", ["random(1000000) - random(1000000)", "Own - Own", "TARGET.Its - TARGET.Its"]
)
def test_two_calls_of_random_are_two_draws(policy):
    table = slots_with(policy, each="[Own = random(1000000)]")
    compiled = CompiledEvaluator(table, Environment(random=random.Random(0)))
    assert compiled.against(ClassAd("[Its = random(1000000)]").trees).values(POLICY)[0] != 0


def test_jobs_are_told_apart_by_attributes_that_only_some_have():
    slots = slots_with().with_columns({"Requirements": [POLICY] * 20})
    wants = [[], [3], [3, 19], [], [0]]
    jobs = AdTable({"Requirements": True} | {f"Want{number}": True for number in each} for each in wants)

    def matched(jobs):
        return [row.nonzero()[0].tolist() for row in match(jobs, slots, engine="compiled")]

    assert matched(jobs) == wants
    assert matched(jobs.drop([0]).with_changes({2: {"Want5": True}})) == [[3], [3, 19], [5], [0]]


@pytest.mark.long
def test_very_deep_and_very_long_programs():
    deep = "".join(f"TARGET.Size == {n} ? {n} + Cpus : " for n in range(900)) + "-1"
    long = " || ".join(f'TARGET.Host == "h{n}"' for n in range(3000))
    compiled = CompiledEvaluator(slots_with(deep, long, each="[Cpus = 4]"))
    assert_agrees(compiled, POLICY, ClassAd({"Size": 899, "Host": "H2999"}).trees)
    assert not compiled.fallback_counts
