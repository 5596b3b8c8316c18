"""The share of a pool that each user is due."""

import pytest

from matchmaker.config import Config, Policy
from matchmaker.simulator.fair_share import cores_due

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
def test_shares_follow_quotas_factors_and_demand(config, demand, due):
    factors = {user: 4000 if user == "heavy" else 1000 for user in demand}
    shares = cores_due(demand, factors, 90, Policy(Config.parse(config)))
    assert [shares[user] for user in demand] == pytest.approx(due)
