"""`matchmaker why --log`."""

import json

import pytest
from click.testing import CliRunner

from matchmaker.cli import main
from tests.matchmaker.logs.record import RECORDINGS
from tests.matchmaker.logs.test_other_versions import (
    DRAIN,
    EXPIRES,
    PREEMPT,
    RANK,
    RETIRES,
    RUNS,
    VACATES,
    start_log,
)

POOL, MACHINES = RECORDINGS / "every_ending", RECORDINGS / "whole_machines"
STATIC = ["--log", "StartLog.static", "--log", "NegotiatorLog"]


@pytest.fixture
def why(monkeypatch):
    monkeypatch.chdir(POOL)
    monkeypatch.setenv("COLUMNS", "80")
    return lambda *arguments, **options: CliRunner().invoke(
        main, ["why", *map(str, arguments)], catch_exceptions=False, **options
    )


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "condor_config").write_text(
        "PREEMPT = False\nRANK = Tier\nPREEMPTION_REQUIREMENTS = X\n"
    )
    return path


def prose(result):
    assert max(map(len, result.stdout.splitlines())) <= 80
    return " ".join(result.stdout.split())


def test_one_job_in_words(why):
    words = prose(why(*STATIC, "1.0"))
    assert words.startswith("Job 1.0 of nobody@example.org was evicted from slot1@static.example.org on 20")
    assert "Job 23.0 of nobody@example.org took the slot" in words
    assert "The slot ranked the new job 5 and this one 0." in words
    assert "slot1: State change: preempting claim based on machine rank" in words
    assert "had no say" not in words


def test_json_is_oldest_first_and_sums_up(why):
    answer = json.loads(why(*STATIC, "--log", "job.log", "--format", "json").stdout)
    times = [eviction["time"] for eviction in answer["evictions"]]
    assert len(times) == 14 and times == sorted(times)
    causes = {row["cause"]: row["evictions"] for row in answer["by_cause"]}
    assert causes == {"policy": 5, None: 5, "rank": 2, "priority": 2}
    assert [row["evictions"] for row in answer["by_machine"]] == [7, 7]


def test_the_summary(why, config):
    words = prose(why(*STATIC, "--config", config))
    assert words.startswith("These logs show 6 evictions")
    assert "4 policy, 1 rank, 1 priority" in words
    assert "The longest run that ended by rank" in words


def test_a_config_adds_what_was_not_asked_and_what_would_have_helped(why, config):
    words = prose(why(*STATIC, "--config", config, "1.0"))
    assert "The policy given has RANK = Tier" in words
    assert "PREEMPT = False was not asked" in words and "PREEMPTION_REQUIREMENTS = X was not asked" in words
    protections = words.partition("What would have protected")[2]
    assert (
        "MAXJOBRETIREMENTTIME = 86400" in protections and "PREEMPTION_REQUIREMENTS = False" not in protections
    )


def test_a_config_that_cannot_have_been_the_machines(why, config):
    assert "PREEMPT = False, which evicts no job" in prose(why(*STATIC, "--config", config, "8.0"))


def test_what_a_config_already_has_is_not_advised(why, config):
    config.write_text("MAXJOBRETIREMENTTIME = 7 * 86400\nNEGOTIATOR_CONSIDER_PREEMPTION = False\n")
    words = prose(why(*STATIC, "--config", config, "1.0"))
    assert "MAXJOBRETIREMENTTIME = 7 * 86400, as in the policy given" in words
    assert "NEGOTIATOR_CONSIDER_PREEMPTION = False, as in the policy given" in words


def test_a_start_log_is_asked_for_only_if_none_was_given(why):
    assert "StartLog would show more" in prose(why("--log", "job.log", "3.0"))
    words = prose(why(*STATIC, "--log", "job.log", "3.0"))
    assert "would show more" not in words and "as by condor_vacate_job" in words


@pytest.mark.parametrize(("machine", "asked"), [("graceful", True), ("quick", False), ("fast", False)])
def test_only_a_graceful_drain_asks_for_retirement(machine, asked, why, config):
    result = why("--log", MACHINES / f"StartLog.{machine}", "--config", config, "--format", "json")
    eviction = json.loads(result.stdout)["evictions"][0]
    assert any("MAXJOBRETIREMENTTIME" in text for text in eviction["not_asked"]) != asked
    assert eviction["protections"][0].startswith("A graceful drain") != asked


def test_no_rule_is_called_idle_where_two_told_the_job_to_go(why, config):
    log = start_log(RUNS, RANK, RETIRES, PREEMPT, EXPIRES, VACATES)
    words = prose(why("--log", "-", "--config", config, "7.0", input=log))
    assert "also told to go because the slot's PREEMPT expression became true" in words
    assert "MAXJOBRETIREMENTTIME = " in words and "not asked" not in words and "RANK = 0" not in words


def test_preempt_was_asked_if_a_drained_job_was_held(why, config):
    log = start_log(RUNS, DRAIN, RETIRES, EXPIRES, VACATES, "State change: WANT_HOLD is TRUE")
    words = prose(why("--log", "-", "--config", config, "7.0", input=log))
    assert "RANK = Tier was not asked" in words and "PREEMPT = False was not asked" not in words


def test_a_snapshot_has_each_slots_own_policy(why, tmp_path):
    (tmp_path / "slots.ads").write_text(
        'Name = "slot1@dynamic.example.org"\nRank = Own\nMyType = "Machine"\n'
    )
    (tmp_path / "jobs.ads").write_text("")
    assert "has RANK = Own" in prose(why("--log", "StartLog.dynamic", tmp_path, "12.0"))


@pytest.mark.parametrize(("slot", "count"), [("slot1@dynamic", 6), ("slot1_1", 1), ("static.example.org", 6)])
def test_a_slot_or_a_machine_narrows_it(slot, count, why):
    assert prose(why(*STATIC, "--log", "StartLog.dynamic", "--slot", slot)).count("was evicted") == count


def test_what_is_unknown_is_said(why):
    assert "for a cause that these logs do not show" in prose(why("--log", "job.log", "1.0"))
    words = prose(why("--log", "-", "7.0", input=(MACHINES / "StartLog.outranked").read_text()))
    assert "Unknown: whether by rank or by priority." in words


@pytest.mark.parametrize(
    ("log", "job", "remark"),
    [
        ("StartLog.static", "4.0", "looks like a hold or a removal"),
        ("StartLog.static", "999.0", "Nor do they show a run of that job."),
        ("NegotiatorLog", "1.0", "never names the evicted job"),
    ],
)
def test_no_eviction(log, job, remark, why):
    words = prose(why("--log", log, job))
    assert words.startswith(f"These logs show no eviction of job {job}.") and remark in words


def test_a_logs_text_stays_text(why):
    log = (POOL / "StartLog.static").read_text().replace("nobody@", "\x1b[2Jnobody@")
    for job in ([], ["1.0"]):
        printed = why("--log", "-", *job, input=log, color=True).stdout
        assert "\x1b[2J" not in printed and r"\x1b[2Jnobody" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--log", "evictions.json"], "evictions.json: this is no StartLog"),
        (["--log", "absent"], "absent: No such file"),
        (["--log", "."], "Is a directory"),
        (["--log", "job.log", "twelve"], "expected a job's id"),
        (["--log", "job.log", "history"], "history is a file; each log needs a --log"),
    ],
)
def test_bad_input(arguments, message, why):
    result = why(*arguments)
    assert result.exit_code == 2 and message in result.stderr
