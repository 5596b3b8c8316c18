"""A slot whose `SlotWeight` is infinite."""

import pytest

from classad import AdTable, ClassAd, InputError
from matchmaker import Config, Snapshot, negotiate

SLOTS = AdTable(
    ClassAd(f'[Name = "{name}"; Requirements = true; {rest}]')
    for name, rest in {
        "free": 'State = "Unclaimed"; SlotWeight = 1',
        "heavy": 'State = "Claimed"; RemoteUser = "ann@x"; SlotWeight = real("INF")',
    }.items()
)
JOBS = AdTable([{"ClusterId": 1, "ProcId": 0, "Owner": "ann", "User": "ann@x", "Requirements": True}])


def test_its_user_is_above_any_ceiling():
    priorities = AdTable([{"Name": "ann@x", "Ceiling": 5}])
    result = negotiate(Snapshot(SLOTS, JOBS, priorities, Config.parse("")))
    assert (result.matches, result.rejections) == ([], [])


def test_a_pool_with_groups_is_refused():
    with pytest.raises(InputError, match="slot 1 has an infinite SlotWeight"):
        negotiate(Snapshot(SLOTS, JOBS, AdTable(), Config.parse("GROUP_NAMES = bio")))
