"""Evicted dynamic slots count one by one, against the users that lose them."""

import json

import pytest
from click.testing import CliRunner

from matchmaker import negotiate
from matchmaker.cli import main
from matchmaker.negotiator import compare_cycles
from tests.support.small_pools import busy, jobs, pool, slot

NAMES = ["slot1_1@a", "slot1_2@a", "slot1_3@a"]
PARENT = slot("slot1@a", PartitionableSlot=True, Cpus=0, Rank=1.0, ChildName=NAMES) | {
    "ChildCpus": [1, 1, 1],
    "ChildCurrentRank": [0.0, 0.0, 0.0],
    "ChildRemoteUser": ["bo@x", "bo@x", "cy@x"],
    "ChildAccountingGroup": [None, None, "lab.cy@x"],
}
CHILDREN = [busy(NAMES[0], "bo"), busy(NAMES[1], "bo"), busy(NAMES[2], "cy", AccountingGroup="lab.cy@x")]


def wanting(cpus, children=CHILDREN):
    return pool([PARENT, *children], jobs(1, "ann", RequestCpus=cpus), "ALLOW_PSLOT_PREEMPTION = True")


@pytest.mark.parametrize("children", [CHILDREN, []], ids=["with their ads", "from the parent's lists"])
def test_each_dynamic_slot_counts_against_its_submitter(children):
    printed = negotiate(wanting(3, children)).as_dict()
    assert printed["evicted"] == {"bo@x": 2, "lab.cy@x": 1}
    assert printed["matches"][0]["dslot_users"] == ["bo@x", "bo@x", "lab.cy@x"]


def test_a_diff_has_only_the_dynamic_slots_that_differ():
    change = compare_cycles(negotiate(wanting(2)), negotiate(wanting(3)))
    assert [(match.dslots, match.preempted) for match in change.evicted] == [(("slot1_3@a",), "lab.cy@x")]
    assert (change.spared, change.submitters) == ([], {"lab.cy@x": (0, 0, 0, 1)})
    assert json.dumps(change.as_dict())


def test_the_table_charges_the_real_users(tmp_path):
    wanting(3).write(tmp_path / "pool")
    text = CliRunner().invoke(main, ["negotiate", str(tmp_path / "pool"), "--matches"]).stdout
    evicts_and_evicted = {row[0]: row[5:7] for row in map(str.split, text.splitlines()) if len(row) == 8}
    assert [evicts_and_evicted[name] for name in ("ann@x", "bo@x", "lab.cy@x")] == [
        ["3", "0"],
        ["0", "2"],
        ["0", "1"],
    ]
    assert "3 evictions" in text and "lab.cy@x on slot1_3@a" in text and "various" not in text
