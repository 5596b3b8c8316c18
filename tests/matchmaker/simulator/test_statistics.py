from random import Random

import numpy as np
import pytest

from matchmaker.config import Config, Policy
from matchmaker.simulator.fair_share import cores_due
from matchmaker.simulator.outcome import WaitHistogram
from matchmaker.simulator.study.intervals import critical_t, difference, estimate


def test_critical_values_are_those_of_the_tables():
    table = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 9: 2.262, 30: 2.042, 120: 1.980}
    assert {freedom: round(critical_t(freedom), 3) for freedom in table} == table


def test_one_comparison_in_twenty_mistakes_noise_for_a_change():
    random = Random(0)
    trials = [[[random.gauss(10, 3) for _ in range(5)] for _ in range(2)] for _ in range(2000)]
    assert 0.035 < np.mean([difference(*pair).verdict != "noise" for pair in trials]) < 0.065


def test_pairing_finds_a_change_that_is_smaller_than_the_spread_between_seeds():
    before, after = [10, 50, 90], [11, 51.1, 90.9]
    assert estimate(before).margin > 50
    assert [
        difference(*pair).verdict for pair in ((before, after), (after, before), (before, before), ([1], [2]))
    ] == ["higher", "lower", "same", "unknown"]


def test_percentiles_are_within_one_percent_in_bounded_space():
    samples, waits = np.random.default_rng(0).lognormal(7, 2, 50_000).round(), WaitHistogram()
    for sample in samples.tolist():
        waits.add(sample)
    for percent in (50, 90, 99, 100):
        assert waits.percentile(percent) == pytest.approx(
            np.percentile(samples, percent, method="inverted_cdf"), rel=0.01
        )
    assert waits.mean == pytest.approx(samples.mean())
    assert len(waits.buckets) < 800


GROUPS = "GROUP_NAMES = x, y\nGROUP_QUOTA_x = 20\nGROUP_QUOTA_y = 70\n"


@pytest.mark.parametrize(
    ("config", "demand", "due"),
    [
        ("", {"a": 500, "heavy": 500}, [60, 30]),
        ("", {"a": 10, "heavy": 500}, [10, 80]),
        (GROUPS, {"x.a": 500, "x.b": 500, "y.c": 30}, [10, 10, 30]),
        (GROUPS + "GROUP_ACCEPT_SURPLUS = True", {"x.a": 500, "x.b": 500, "y.c": 30}, [30, 30, 30]),
        (GROUPS + "GROUP_AUTOREGROUP_x = True", {"x.a": 500, "y.c": 30}, [60, 30]),
    ],
)
def test_what_is_due(config, demand, due):
    factors = {user: 4000 if user == "heavy" else 1000 for user in demand}
    shares = cores_due(demand, factors, 90, Policy(Config.parse(config)))
    assert [shares[user] for user in demand] == pytest.approx(due)
