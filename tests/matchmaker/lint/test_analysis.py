"""Ranges and refutations never rule out what the evaluator can produce, and no input crashes a rule."""

import random

import pytest

from classad.model import UNDEFINED, is_true
from matchmaker.lint import FORMATS, Options, Samples, lint_text
from matchmaker.lint.analysis import (
    RangeAnalysis,
    evaluate_in,
    find_model,
    interval_of,
    is_unsatisfiable,
    parse_formula,
)
from matchmaker.lint.inputs import build_contexts, empty_config
from matchmaker.lint.knob_usage import POLICY_KNOBS
from matchmaker.lint.summary import eviction_paths

VALUES = {
    "job.x": [UNDEFINED, True, False, -3, 0, 1, 2, 5, 1.5, 2.0, "a", "A", "b"],
    "slot.clockmin": [UNDEFINED, 0, 1, 2, 5, 1439],
    "job.owner": [UNDEFINED, "a", "A", "b"],
}
CONSTANTS = ["0", "1", "2", "-1", "1.5", '"a"', '"A"', "true", "false", "undefined"]
OPERATORS = "&& && || || == != =?= =!= < <= > >= + - * / % ?:".split()


def random_expression(rng, leaves, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(leaves)
    a, b, c = (random_expression(rng, leaves, depth - 1) for _ in range(3))
    if depth == 1 and rng.random() < 0.6:
        return f"({a} {rng.choice(OPERATORS[4:12])} {rng.choice(CONSTANTS)})"
    return rng.choice(
        [f"({a} {rng.choice(OPERATORS)} ({b}))"] * 5
        + [f"({a} && {b})"] * 3
        + [f"(!{a})", f"(-{a})", f"({a} ? {b} : {c})"]
    )


@pytest.mark.parametrize("count", [150, pytest.param(4000, marks=pytest.mark.long)])
def test_the_analysis_is_sound(count):
    rng, refuted = random.Random(count), 0
    for _ in range(count):
        text = random_expression(rng, [*VALUES, *VALUES, *VALUES, *CONSTANTS], 3)
        tree = parse_formula(text)
        intervals, never = RangeAnalysis().values_of(tree), is_unsatisfiable(tree)
        refuted += never
        for _ in range(15):
            value = evaluate_in(tree, {name: rng.choice(values) for name, values in VALUES.items()})
            value_type = interval_of(value).type
            assert any(
                i.type == value_type and (i.low is None or i.low is value or i.low <= value <= i.high)
                for i in intervals
            ), text
            assert not (never and is_true(value)), text
    assert refuted > count / 10


def test_cases_refute_what_ranges_alone_cannot():
    assert is_unsatisfiable(parse_formula("job.x > 5 && (job.x < 2 || job.x == 3)"))
    assert is_unsatisfiable(parse_formula('job.owner == "a" && job.owner == "b"'))
    assert (
        find_model(parse_formula("job.x > 5 && job.x < 7 && slot.memory > 2 * job.requestmemory"))["job.x"]
        == 6
    )


@pytest.mark.parametrize("count", [8, pytest.param(600, marks=pytest.mark.long)])
def test_no_config_crashes_a_rule(count):
    rng = random.Random(count)
    leaves = (
        CONSTANTS
        + """Cpus TARGET.Tier MY.Lab Owner RemoteUserPrio SubmitterUserPrio TotalJobRunTime time() START
        $(M) $(M) $(NOPE) $(HOUR) {1,2} [a=1].a ImageSize RequestMemory JobStart State 1e308 9223372036854775807
        random(3) size() eval("x") TARGET["a"] MY {{hole}} User JobStatus M Rank real("NaN")""".split()
    )
    for _ in range(count):
        names = rng.sample(list(POLICY_KNOBS), 3) + rng.sample(
            ["RANK", "PREEMPT", "PREEMPTION_REQUIREMENTS", "START"], 2
        )
        text = "".join(
            f"{name} = {random_expression(rng, leaves, rng.randrange(3))}\n" for name in ["M", *names]
        )
        text += rng.choice(["", "STARTD_ATTRS = M\n", "GROUP_NAMES = a a.b\nGROUP_QUOTA_a = $(M)\n"])
        report = lint_text(text)
        assert all(0 < finding.place.line <= text.count("\n") for finding in report.findings), text
        assert all(isinstance(form(report), str) for form in FORMATS.values())
        assert all(map(eviction_paths, build_contexts([empty_config(Options()).with_text(text)], Samples())))
