import json

import pytest

from matchmaker import Snapshot, negotiate
from matchmaker.scheduler import Pool, why_in_pool, why_queue_in_pool


@pytest.fixture
def pool(virtual):
    pool = virtual("NUM_CPUS = 2")
    pool.add("arguments = $(Process)\nbatch_name = first", 3)
    pool.add("hold = true\nenvironment = SECRET=1", 2)
    pool.run(5)
    return pool


@pytest.mark.parametrize(
    "words, ids",
    [
        ("", "1.0 1.1 1.2 2.0 2.1"),
        ("2 1.1", "1.1 2.0 2.1"),
        ("-run", "1.0 1.1"),
        ("-idle", "1.2"),
        ("1 -constraint ProcId>0 -constraint JobStatus==2", "1.1"),
        ("-limit 1", "1.0"),
        ("nobody", ""),
    ],
)
def test_selectors(pool, cli, words, ids):
    assert cli("q", *words.split(), "-af:j").split() == ids.split()


def test_tables(pool, cli):
    lines = [line.split() for line in cli("q").splitlines()]
    assert lines[0] == "OWNER BATCH_NAME SUBMITTED DONE RUN IDLE HOLD TOTAL JOB_IDS".split()
    assert lines[1][-6:] == ["_", "2", "1", "_", "3", "1.0-2"] and "first" in lines[1]
    assert "submitted on hold" in cli("q", "-hold") and "slot1_2@host" in cli("q", "-run")
    assert "sleep 2" in cli("q", "-nobatch") and "Total 3, Claimed 2, Unclaimed 1" in cli("status")
    assert [ad["ProcId"] for ad in json.loads(cli("q", "2", "--format", "json"))] == [0, 1]
    assert cli("rm", "2") == "2 jobs removed\n"
    assert [line.split()[0] for line in cli("history", "-limit", "1").splitlines()] == ["ID", "2.1"]


def test_actions_say_what_they_did_and_what_they_could_not(pool, cli):
    assert "name the jobs" in cli("rm", status=2)
    assert "-constraint:1:" in cli("rm", "-constraint", "true) || (true", status=2)
    assert cli("release", "1.0", status=1) == "Job 1.0 is running, so cannot be released\n"
    assert cli("hold", "1.0", "9", status=1) == "Job 1.0 held\nJob 9 is not in the queue\n"
    assert cli("release", "-all") == "3 jobs released\n"
    assert json.loads(cli("vacate", "1.1", "--format", "json")) == {"done": ["1.1"], "refused": {}}
    pool.run()
    assert pool.job("1.1")["NumVacates"] == 1


def test_an_attribute_that_is_set_is_seen_by_matching(pool):
    pool.set_attribute("JobPrio", "5", "2.1")
    assert pool.set_attribute("jobstatus", "2", "2.0").refused
    pool.release(2)
    pool.remove("1.0")
    pool.run(5)
    assert pool.statuses("1.2", 2) == [1, 1, 2]


def test_userprio(pool, cli):
    cli("userprio", "-setfactor", "ann", "10")
    assert cli("userprio", "-af", "Name", "Priority").startswith("ann@host 5.0\n")
    assert cli("userprio").splitlines()[2].split()[-2] == "2"
    cli("userprio", "-setfactor", "ann", "nan", status=2)
    cli("userprio", "-setceiling", "ann", "1")
    assert pool.priorities()[0]["Ceiling"] == 1


def test_snapshot_and_why_on_the_live_pool(pool, cli, tmp_path):
    cli("snapshot", tmp_path / "copy")
    snapshot = Snapshot.read(tmp_path / "copy")
    assert (len(snapshot.slots), len(snapshot.jobs)) == (3, 5) and "Environment" not in snapshot.jobs
    assert [rejection.job for rejection in negotiate(snapshot, engine="reference").rejections] == ["1.2"]
    assert json.loads(cli("why", "1.2", "--format", "json"))["outcome"] == "idle"
    assert "is held, with code 15" in cli("why", "2.0") and "no job 7.0" in cli("why", "7.0", status=2)


def test_why_for_the_live_queue(pool, cli):
    whole, of_cluster = (json.loads(cli("why", *only, "--format", "json")) for only in ([], ["2"]))
    assert (whole["cause"], whole["idle_jobs"], whole["running_jobs"], whole["held_jobs"]) == (
        "busy",
        1,
        2,
        2,
    )
    assert (of_cluster["verdict"], of_cluster["held_jobs"]) == ("No job is idle.", 2)
    assert [json.loads(cli("why", job, "--format", "json"))["cause"] for job in ("1.0", "2.0")] == [
        "running",
        "held",
    ]


def test_no_job_is_called_hopeless_before_the_pool_has_slots(tmp_path):
    with Pool(tmp_path / "pool", create=True) as pool:
        pool.submit("executable = /bin/true\nqueue")
        for answer in why_in_pool(pool, "1.0"), why_queue_in_pool(pool):
            assert answer.cause is None and "not yet known" in answer.verdict
