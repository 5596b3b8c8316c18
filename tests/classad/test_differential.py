"""Generated expressions on ragged ads: HTCondor and every evaluator agree in type and value."""

import contextlib
from collections import Counter

import pytest

from tests.support.differential import CASES_PER_ROUND, POLICY, batch_disagreements, disagreements
from tests.support.thresholds import low_thresholds

# The paths that generated cases take on 40 rows only because the thresholds are low.
LARGE_PATHS = {
    "MAX_ROWS_GROUPED_DIRECTLY",
    "MAX_SPARE_GROUP_KEYS",
    "MAX_VALUES_DECODED_SINGLY",
    "MAX_EXPRESSIONS_PLANNED_SINGLY",
    "MAX_SHAPES",
    "MAX_SHAPE_DEPTH",
    "MAX_INLINED_DEPTH",
    "MAX_FOLDED_STRING",
    "MAX_CHAINED_OPERANDS",
    "MAX_EXPANSIONS_PER_CONDITION",
    "MAX_CACHED_PLANS",
    "MIN_RESULT_CACHE_BYTES",
    "MAX_EAGERLY_CACHED_VALUES",
    "MAX_INTERPRETATIONS_PER_FRAGMENT",
    "MAX_STRINGS_CALLED_SINGLY",
    "MIN_FUSED_ROWS",
    "MIN_FUSED_ROW_STEPS",
    "MAX_FUSED_STEPS",
}


@pytest.mark.parametrize("seed", range(6))
def test_generated_cases(seed, oracle):
    tally = Counter()
    assert list(disagreements(seed, tally, oracle)) == []
    assert tally.total() == CASES_PER_ROUND
    assert tally["Error"] + tally["Undefined"] < 0.7 * CASES_PER_ROUND


def test_generated_cases_with_low_thresholds():
    with low_thresholds() as crossed:
        for seed in range(10, 13):
            assert list(disagreements(seed, Counter(), fusion="auto")) == []
        assert list(disagreements(13, Counter(), fusion="auto", form=POLICY)) == []
    assert LARGE_PATHS - crossed == set()


def test_generated_cases_on_fused_kernels():
    assert list(disagreements(6, Counter(), fusion="always", expressions=4)) == []


@pytest.mark.long
@pytest.mark.parametrize("first", range(100, 200, 25))
def test_many_generated_cases(first, oracle):
    for seed in range(first, first + 25):
        assert list(disagreements(seed, Counter(), oracle)) == []
    assert list(disagreements(first, Counter(), oracle, "always")) == []


@pytest.mark.long
def test_many_generated_cases_with_low_thresholds(oracle):
    with low_thresholds():
        for seed in range(200, 240):
            assert list(disagreements(seed, Counter(), oracle, "auto")) == []
            assert list(disagreements(seed, Counter(), oracle, "auto", expressions=5, form=POLICY)) == []
    with low_thresholds(fuse=True):
        assert list(disagreements(240, Counter(), oracle, "auto", expressions=6)) == []


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 30))])
def test_an_ad_gets_the_same_answers_in_a_batch(seed):
    with low_thresholds() if seed % 2 else contextlib.nullcontext():
        assert not list(batch_disagreements(seed))
