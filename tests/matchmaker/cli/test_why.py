"""`matchmaker why` on a snapshot."""

import json

import pytest
from click.testing import CliRunner

from matchmaker.cli import main
from tests.support.cases import CASES
from tests.support.small_pools import jobs, machine, pool

VICTIM = "slot3@n0.example.org"


@pytest.fixture
def why(tmp_path):
    folder = CASES["rankpreempt-incident"].write(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        main, ["why", str(folder), *arguments], catch_exceptions=False
    )


def prose(result):
    return " ".join(result.stdout.split())


@pytest.mark.parametrize("subject", [["1.0"], ["--slot", VICTIM]])
def test_the_incident_in_plain_words(subject, why):
    words = prose(why(*subject))
    assert "The slot's RANK caused the eviction: it gives the new job 100 and the running one 10" in words
    assert "PREEMPT = False was not asked" in words
    assert "PREEMPTION_REQUIREMENTS = (CurrentTime - EnteredCurrentState) < 1800 was not asked" in words
    protections = words.partition("What would protect the running job")[2]
    assert all(knob in protections for knob in ("MAXJOBRETIREMENTTIME", "RANK = 0", "CONSIDER_PREEMPTION"))


def test_an_idle_job_gets_the_funnel_and_htcondors_own_reason(why):
    words = prose(why("2.1"))
    assert words.startswith("Job 2.1 waits for a busy machine")
    assert "1 free or preemptable (1 by priority; 5 refused by PREEMPTION_REQUIREMENTS)" in words
    assert "HTCondor's own words would be: PREEMPTION_REQUIREMENTS == False." in words


def test_a_job_and_a_slot_as_json(why):
    answer = json.loads(why("2.1", "--slot", VICTIM, "--format", "json").stdout)
    assert [stage["slots"] for stage in answer["funnel"]] == [6, 6, 6, 1, 0, 0, 0]
    assert answer["annotated"]["PREEMPTION_REQUIREMENTS"][0]["value"] == "false"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["9.9"], "no job 9.9"),
        (["first"], "not a job id"),
        (["--slot", "z"], "no slot z"),
        (["77"], "no cluster 77"),
        (["alise"], "did you mean alice?"),
        (["job.sub"], "job.sub"),
    ],
)
def test_an_unknown_job_or_slot_is_refused(arguments, words, why):
    result = why(*arguments)
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.parametrize("subject", [[], ["1.0"], ["2.1"], ["2.1", "--slot", VICTIM]], ids=" ".join)
def test_all_fits_in_80_columns(subject, why):
    assert 70 < max(map(len, why(*subject).stdout.splitlines())) <= 80


def test_a_cluster_or_an_owner_narrows_the_queue(why):
    whole, cluster, owner = (
        json.loads(why(*only, "--format", "json").stdout) for only in ([], ["2"], ["alice"])
    )
    assert 0 < cluster["idle_jobs"] < whole["idle_jobs"] == sum(each["jobs"] for each in whole["causes"])
    assert {user["user"] for each in owner["causes"] for user in each["users"]} == {"alice"}


def test_a_setting_changes_the_cause(why):
    hidden = why("2.1", "--set", "NEGOTIATOR_SLOT_CONSTRAINT = false", "--format", "json")
    assert json.loads(hidden.stdout)["cause"] == "hidden"


@pytest.mark.parametrize(("memory", "cause"), [("1 GB", "starts"), ("2 TB", "never")])
def test_a_submit_file_is_tried(memory, cause, tmp_path):
    slots = machine("m", 4, Disk=10**7, Arch="X86_64", OpSys="LINUX", HasFileTransfer=True)
    pool(slots, jobs(7, "ann", JobStatus=5)).write(tmp_path / "now")
    (file := tmp_path / "job.sub").write_text(f"executable = absent\nrequest_memory = {memory}\nqueue 2\n")
    result = CliRunner().invoke(main, ["why", str(tmp_path / "now"), str(file), "--format", "json"])
    answer = json.loads(result.stdout)
    assert (answer["cause"], answer["idle_jobs"]) == (cause, 2)
