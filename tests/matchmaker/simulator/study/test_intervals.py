"""Confidence intervals over seeds, and telling a change from noise."""

from random import Random

import numpy as np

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
