"""The histogram of waits."""

import numpy as np
import pytest

from matchmaker.simulator.waits import WaitHistogram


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
