"""How priorities age, and which factor a new submitter gets."""

import pytest

from matchmaker.config import Config, Policy
from matchmaker.negotiator import aged_priority, initial_priority_factor


def test_a_priority_goes_half_way_to_the_usage_in_one_half_life():
    assert aged_priority(100, 20, 3600, 3600) == 60
    assert aged_priority(aged_priority(100, 20, 1000, 3600), 20, 2600, 3600) == pytest.approx(60)


def test_a_priority_stops_at_a_half_and_ignores_a_clock_that_goes_back():
    assert aged_priority(100, 0, 10**9, 3600) == 0.5
    assert aged_priority(100, 0, -50, 3600) == 100


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        ("ann@home", 1000),
        ("ann@away", 1e7),
        ("nice-user.ann@home", 1e10),
        ("bio.ann@away", 20),
        ("art.ann@home", 1000),
    ],
)
def test_a_new_name_takes_the_first_factor_that_applies(name, factor):
    text = "ACCOUNTANT_LOCAL_DOMAIN = home\nGROUP_NAMES = bio, art\nGROUP_PRIO_FACTOR_bio = 20"
    assert initial_priority_factor(name, Policy(Config.parse(text))) == factor
