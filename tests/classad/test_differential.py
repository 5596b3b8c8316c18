"""Generated expressions on ragged ads: HTCondor and every evaluator agree in type and value."""

from collections import Counter

import pytest

from tests.support.differential import CASES_PER_ROUND, disagreements


@pytest.mark.parametrize("seed", range(6))
def test_generated_cases(seed, oracle):
    tally = Counter()
    assert list(disagreements(seed, tally, oracle)) == []
    assert tally.total() == CASES_PER_ROUND
    assert tally["Error"] + tally["Undefined"] < 0.7 * CASES_PER_ROUND


def test_generated_cases_on_fused_kernels():
    assert list(disagreements(6, Counter(), fusion="always", expressions=4)) == []


@pytest.mark.long
@pytest.mark.parametrize("first", range(100, 200, 25))
def test_many_generated_cases(first, oracle):
    for seed in range(first, first + 25):
        assert list(disagreements(seed, Counter(), oracle)) == []
    assert list(disagreements(first, Counter(), oracle, "always")) == []
