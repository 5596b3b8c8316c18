"""Many other ads at once: what a batch shares, what it refuses, and what it leaves to single pairings."""

import math
import tracemalloc

import pytest

from classad import AdTable, ClassAd, thresholds
from classad.columnar import (
    REQUIREMENTS,
    BatchEvaluator,
    BatchTooLarge,
    CompiledEvaluator,
    Condition,
    ReferenceEvaluator,
    Side,
)
from classad.columnar.compiled_evaluator import CompiledPairing
from classad.columnar.execute.program_runner import ProgramRunner
from classad.columnar.plan import Planner
from classad.syntax import parse

SLOTS = AdTable(
    {"Memory": 10 * row, "Cpus": 1 + row % 3, "Odd": "x" if row == 7 else row} for row in range(70)
)


def jobs(requirements, count=20):
    return AdTable(
        ClassAd(f"[ProcId = {n}; Requirements = {requirements.format(n=n)}]") for n in range(count)
    )


def accepted(ads, fusion="auto"):
    batch = BatchEvaluator(CompiledEvaluator(SLOTS, fusion=fusion)).against_each(ads, math.inf)
    words, of_ad = batch.true_rows(Condition(REQUIREMENTS, Side.OTHER))
    return [int.from_bytes(words[line], "little") for line in of_ad], batch


def accepted_singly(ads):
    evaluator = CompiledEvaluator(SLOTS)
    return [evaluator.against(ads.row(ad)).true_rows(REQUIREMENTS, Side.OTHER) for ad in range(len(ads))]


@pytest.mark.parametrize(
    "requirements",
    [
        "Memory > {n} * 10 && Cpus > 1",
        "Memory < {n} * 10 || Cpus > ProcId",
        "Odd > {n} || Memory > {n}",  # the left side is `error` in one row
        "Memory / Cpus / {n} > ProcId",
        "ProcId % 2 == 0",
        "Memory > {n} * 10 && (ProcId < 9 || Requirements)",
    ],
)
def test_each_ad_gets_its_own_answer(requirements):
    ads = jobs(requirements)
    assert accepted(ads)[0] == accepted_singly(ads)


OWN_STARTS = [
    "TARGET.Want{n} =?= true || Memory > 300",
    "Size < Memory",
    "TARGET.Size * 2 > {n} ? Cpus > 1 : Want{n}",
    'TARGET.Owner < "user{n}" || Owner > "user5"',  # only Python knows the order of strings
    'regexp("[0-{n}]$", TARGET.Owner) && Cpus < 3',
    "TARGET.Size",
]
UNLIKE_SLOTS = AdTable(
    ClassAd(f"[Memory = {10 * n}; Cpus = {1 + n % 3}; Start = {OWN_STARTS[n % 6].format(n=n)}]")
    for n in range(70)
)


@pytest.mark.parametrize(
    ("size", "at_once"),
    [
        ("{n}", True),
        ("{n} * 7", True),
        ("TARGET.Cpus * {n}", True),
        ("{n} > 50 ? TARGET.Start : 1", False),  # a cycle
        ("{{ProcId}}", False),
    ],
)
def test_slots_with_their_own_shapes_serve_all_the_ads_at_once(monkeypatch, size, at_once):
    single_runs, run = [], ProgramRunner.run
    monkeypatch.setattr(ProgramRunner, "run", lambda *args: single_runs.append(args) or run(*args))
    ads = AdTable(
        ClassAd(f'[Want{n} = true; Owner = "user{n % 7}"; {f"Size = {size.format(n=n)}" if n % 9 else ""}]')
        for n in range(200)
    )
    compiled, reference, start = (
        CompiledEvaluator(UNLIKE_SLOTS),
        ReferenceEvaluator(UNLIKE_SLOTS),
        parse("Start"),
    )
    words, of_ad = BatchEvaluator(compiled).against_each(ads, math.inf).true_rows(Condition(start))
    expected = [reference.against(ads.row(ad)).true_rows(start) for ad in range(len(ads))]
    assert [int.from_bytes(words[line], "little") for line in of_ad] == expected
    assert at_once == (not single_runs)


def test_of_the_attributes_that_programs_read_only_expressions_are_planned(monkeypatch):
    plans, plan = [], CompiledPairing.plan
    monkeypatch.setattr(CompiledPairing, "plan", lambda *args: plans.append(args[1]) or plan(*args))
    ads = AdTable([*({"Size": n} for n in range(200)), ClassAd("[Size = 1 + 2]")])
    BatchEvaluator(CompiledEvaluator(UNLIKE_SLOTS)).against_each(ads, math.inf).true_rows(
        Condition(parse("Start"))
    )
    assert len(plans) == 2  # `1 + 2`, and the calls of `regexp`


def test_an_expression_that_programs_read_takes_no_room_in_the_ads_that_lack_it():
    slots = AdTable(ClassAd(f"[Start = TARGET.Want{n}]") for n in range(200))
    ads = AdTable(ClassAd(f"[Want{n % 200} = 1 < 2]") for n in range(2000))
    evaluator, start = BatchEvaluator(CompiledEvaluator(slots)), Condition(parse("Start"))
    evaluator.against_each(ads, math.inf).true_rows(start)  # so that the columns are decoded
    tracemalloc.start()
    try:
        evaluator.against_each(ads, math.inf).true_rows(start)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 30 * len(slots) * len(ads)


def test_a_batch_stays_right_after_a_later_one_has_dropped_the_plans(monkeypatch):
    ads = AdTable(ClassAd(f'[Owner = strcat("user", {n % 7}); Size = {n}]') for n in range(20))
    evaluator, start = BatchEvaluator(CompiledEvaluator(UNLIKE_SLOTS)), parse("Start")
    batch = evaluator.against_each(ads, math.inf)
    monkeypatch.setattr(thresholds, "MAX_CACHED_PLANS", -1)
    evaluator.against_each(ads, math.inf)
    words, of_ad = batch.true_rows(Condition(start))
    expected = [ReferenceEvaluator(UNLIKE_SLOTS).against(ads.row(ad)).true_rows(start) for ad in range(20)]
    assert [int.from_bytes(words[line], "little") for line in of_ad] == expected


def test_a_shape_may_run_as_one_fused_kernel():
    ads = jobs("Memory / {n} > Cpus * ProcId")
    assert accepted(ads, fusion="always")[0] == accepted_singly(ads)


def test_clauses_of_one_shape_are_planned_once(monkeypatch):
    plans, plan = [], Planner.plan_top_level
    monkeypatch.setattr(Planner, "plan_top_level", lambda *args: plans.append(args) or plan(*args))
    _, batch = accepted(jobs("Memory > {n} * 10 && Cpus <= ProcId", count=500))
    assert (len(plans), batch.reads) == (2, {"procid"})


def test_ads_that_draw_random_numbers_are_marked():
    _, batch = accepted(jobs("ProcId < 15 || random(2) < Cpus"))
    assert batch.volatile.tolist() == [False] * 15 + [True] * 5


def test_answers_that_would_not_fit_are_refused():
    evaluator, rank, needed = BatchEvaluator(CompiledEvaluator(SLOTS)), parse("Memory * ProcId"), 20 * 70 * 8
    numbers = evaluator.against_each(jobs("true"), needed).numbers(rank, default=0.0)
    assert numbers.distinct[numbers.of_ad[3], 5] == 150
    with pytest.raises(BatchTooLarge):
        evaluator.against_each(jobs("true"), needed - 1).numbers(rank, default=0.0)
