"""`matchmaker why` on a snapshot."""

import json

import pytest
from click.testing import CliRunner

from matchmaker.cli import main
from tests.support.cases import CASES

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
    assert words.startswith("Job 2.1 stays idle")
    assert "1 free or preemptable 1 by priority; 5 refused by PREEMPTION_REQUIREMENTS" in words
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
        ([], "name a JOB"),
    ],
)
def test_an_unknown_job_or_slot_is_refused(arguments, words, why):
    result = why(*arguments)
    assert result.exit_code == 2 and words in result.stderr
