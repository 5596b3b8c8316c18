"""Reports and differences count the jobs that really start, and each job that is really evicted."""

import json

import pytest
from click.testing import CliRunner

from classad import ExprTree
from matchmaker import negotiate
from matchmaker.cli import main
from matchmaker.negotiator import compare_cycles
from tests.support.small_pools import busy, jobs, pool, slot

pytestmark = pytest.mark.usefixtures("wide_terminal")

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
    assert [each["preempted"] for each in printed["evictions"]] == ["bo@x", "bo@x", "lab.cy@x"]


def test_a_diff_has_only_the_dynamic_slots_that_differ():
    change = compare_cycles(negotiate(wanting(2)), negotiate(wanting(3)))
    assert [(match.dslots, match.preempted) for match in change.evicted] == [(("slot1_3@a",), "lab.cy@x")]
    assert (change.spared, change.submitters) == ([], {"lab.cy@x": (0, 0, 0, 1)})
    assert json.dumps(change.as_dict())


@pytest.mark.parametrize("children", [CHILDREN, []], ids=["with their ads", "from the parent's lists"])
def test_the_table_charges_the_real_users(tmp_path, children):
    wanting(3, children).write(tmp_path / "pool")
    text = CliRunner().invoke(main, ["negotiate", str(tmp_path / "pool"), "--matches"]).stdout
    evicts_and_evicted = {row[0]: row[2:4] for row in map(str.split, text.splitlines()) if len(row) == 5}
    assert [evicts_and_evicted[name] for name in ("ann@x", "bo@x", "lab.cy@x")] == [
        ["3", "0"],
        ["0", "2"],
        ["0", "1"],
    ]
    assert "3 evictions" in text and "lab.cy@x on slot1_3@a" in text and "various" not in text


def test_a_match_that_the_schedd_has_no_job_for_evicts_nobody():
    slots = [busy(name, "bo", Rank=1.0) for name in "ab"]
    result = negotiate(pool(slots, jobs(1, "ann") + jobs(2, "cy"), "MAX_JOBS_RUNNING = 1"))
    assert [(match.job, match.preemption) for match in result.matches] == [("1.0", "rank"), (None, "rank")]
    assert result.evictions == result.starts == result.matches[:1]


@pytest.fixture
def machine(tmp_path):
    """A folder with a partitionable slot of 8 cores and 8 GiB, and eight jobs of 1 GiB."""
    fits = ExprTree("START && TARGET.RequestMemory <= MY.Memory")
    pslot = slot("slot1@a", PartitionableSlot=True, Cpus=8, Memory=8192, Requirements=fits)
    pool([pslot], jobs(1, "ann", 8)).write(tmp_path / "pool")
    return str(tmp_path / "pool")


def printed_by(*words):
    return CliRunner().invoke(main, ["negotiate", *words], catch_exceptions=False).stdout


ROUNDED = ["--set=MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {4096})"]
ROUNDED += ["--set=MUST_MODIFY_REQUEST_EXPRS = True"]
NO_SMALL_SLOT = "--set=START = Memory > 2000"
REASON = "the dynamic slot that it would carve does not accept the job"


def test_the_jobs_that_start_are_counted_after_their_requests_are_rounded(machine):
    assert json.loads(printed_by(machine, "--format=json"))["started"] == {"ann@x": 8}
    assert json.loads(printed_by(machine, *ROUNDED, "--format=json"))["started"] == {"ann@x": 2}
    lines = [" ".join(line.split()) for line in printed_by(machine, *ROUNDED).splitlines()]
    assert {"2 jobs start", "+1 more jobs then fit into the rest of partitionable slots"} <= set(lines)
    assert {"Submitter Matched Starts Rejected", "ann@x 1 2 1"} <= set(lines)


def test_a_refused_match_starts_no_job(machine):
    printed = json.loads(printed_by(machine, NO_SMALL_SLOT, "--format=json"))
    assert (printed["matches"][0]["job"], printed["started"]) == (None, {})
    assert printed["refused_matches"] == [printed["matches"][0] | {"job": "1.0", "reason": REASON}]
    text = printed_by(machine, NO_SMALL_SLOT, "--matches")
    assert "0 jobs start" in text and f"-1  refused by the startd, because {REASON}" in text
    assert text.count(REASON) == 2


def test_a_diff_loses_the_jobs_that_a_startd_now_refuses(machine):
    change = json.loads(printed_by(machine, NO_SMALL_SLOT, "--diff", "--format=json"))
    assert len(change["lost"]) == 8 and [each["job"] for each in change["refused"]] == ["1.0"]
    assert REASON in printed_by(machine, NO_SMALL_SLOT, "--diff").partition("startds now refuse: 1")[2]
