"""`negotiate`, `simulate` and `compare` check a change of policy alike, and say the same about it."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from classad import ExprTree
from matchmaker.cli import main
from tests.support.simulation import busy, job, pool, slot

pytestmark = pytest.mark.usefixtures("wide_terminal")

CONFIG = "BONUS = 1\nRANK = $(BONUS) * (TARGET.Tier ?: 0)\n"
ONE_RUN = ["--hours", "0.01"]
ONE_SEED = [*ONE_RUN, "--seeds", "1", "--processes", "1"]

# Each command line ends where the change goes. `compare` needs a second config, which a harmless sweep gives it.
WITH_SETTINGS = {
    "negotiate": ["negotiate", "pool"],
    "simulate": ["simulate", "pool", *ONE_RUN],
    "compare": ["compare", "pool", *ONE_SEED, "--sweep", "DB_LIMIT=1,2"],
}
AGAINST_THE_POOL = {"negotiate": ["negotiate", "pool", "--diff"], "compare": ["compare", "pool", *ONE_SEED]}
WITH_A_FILE = {
    "negotiate": ["negotiate", "pool", "--diff"],
    "simulate": ["simulate", "pool", *ONE_RUN, "--config"],
    "compare": ["compare", "pool", *ONE_SEED],
}
for_each_command = pytest.mark.parametrize("command", WITH_SETTINGS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A pool of one slot, whose RANK makes bo's job evict ann's."""
    monkeypatch.chdir(tmp_path)
    ann = job(1, "ann", JobStatus=2, RemoteHost="slot1@node")
    pool(
        [slot(1, Rank=ExprTree("TARGET.Tier ?: 0"), **busy("ann", 1800))], jobs=[ann, job(2, "bo", Tier=1)]
    ).write("pool")
    (tmp_path / "pool" / "condor_config").write_text("UID_DOMAIN = x\n" + CONFIG)
    return tmp_path


def run(*words):
    return CliRunner().invoke(main, [*words, "--format", "json"], catch_exceptions=False)


def run_with_settings(command, settings):
    return run(*WITH_SETTINGS[command], *(f"--set={setting}" for setting in settings))


def evictions(result):
    """Count the evictions under the last policy that a command tried."""
    assert result.exit_code == 0, result.stderr
    printed = json.loads(result.stdout)
    printed = printed.get("after", printed)
    if "matches" in printed:
        return sum(bool(match["preemption"]) for match in printed["matches"])
    return printed["configs"][-1]["runs"][0]["evictions"] if "configs" in printed else printed["evictions"]


def notes(result):
    """A cycle's notes go to standard error, and a simulation's are among its assumptions."""
    return result.stderr + "\n".join(json.loads(result.stdout).get("assumptions", ()))


@for_each_command
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], 1),
        (["RANK = 0"], 0),
        (["rank=0"], 0),
        (["RANK ="], 0),
        (["START ="], 1),
        (["RANK = $(RANK) * 0"], 0),
        (["SLOT_TYPE_0_RANK = 0"], 0),
        (["STARTD.RANK = 0"], 0),
        (["startd.Rank = 0"], 0),
        (["SCHEDD.RANK = 0"], 1),
        (["NEGOTIATOR.NEGOTIATOR_CONSIDER_PREEMPTION = False"], 0),
        (["BONUS = 0"], 0),
        (["FLAT = 0", "RANK = $(FLAT)"], 0),
        (["RANK = $(FLAT)", "flat = 0"], 0),
        (["RANK = 0", "RANK = TARGET.Tier ?: 0"], 1),
        (["Closed = True", "STARTD_ATTRS = Closed", "RANK = MY.Closed ? 0 : TARGET.Tier ?: 0"], 0),
        (["MEMORY_LIMIT = 2 * Memory", "RANK = $(MEMORY_LIMIT)"], 0),
        (["MAXJOBRETIREMENTTIME = 9999"], 0),
        (["PREEMPT =", "SLOT_WEIGHT =", "MAXJOBRETIREMENTTIME ="], 1),
    ],
    ids=str,
)
def test_a_setting_has_the_same_effect(command, settings, expected):
    assert evictions(run_with_settings(command, settings)) == expected


@for_each_command
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["RANKK = 0"], "--set:1:1: nothing reads RANKK; did you mean RANK?"),
        (["rankk = 0"], "--set:1:1: nothing reads RANKK; did you mean RANK?"),
        (["STARTD.RANKK = 0"], "--set:1:1: nothing reads STARTD.RANKK; did you mean RANK?"),
        (["STARTDD.RANK = 0"], "--set:1:1: nothing reads STARTDD.RANK"),
        (["RANKK = $(RANKK) + 1"], "--set:1:1: nothing reads RANKK; did you mean RANK?"),
        (["SLOT1_RANKK = 0"], "--set:1:1: nothing reads SLOT1_RANKK; did you mean SLOT1_RANK?"),
        (["GROUP_ACCEPT_SURPLUSS = True"], "--set:1:1: nothing reads GROUP_ACCEPT_SURPLUSS; did you mean"),
        (["GROUP_QUOTAA_a = 1"], "--set:1:1: nothing reads GROUP_QUOTAA_A"),
        (["SYSTEM_PERIODIC_HOLDD = True"], "--set:1:1: nothing reads SYSTEM_PERIODIC_HOLDD; did you mean"),
        (
            ["GROUP_NAMES = physics", "GROUP_QUOTA_physcs = 1"],
            "--set:2:1: nothing reads GROUP_QUOTA_PHYSCS: GROUP_NAMES has no PHYSCS; did you mean physics?",
        ),
        (["RANK = 0", "FLAT = 0"], "--set:2:1: nothing reads FLAT"),
        (["RANK = ("], "--set:1:8: in RANK: "),
        (["BONUS = 1 + *"], "--set:1:13: in RANK: "),
        (["PREEMPT_VANILLA = ("], "--set:1:19: in PREEMPT_VANILLA: "),
        (["SCHEDD.SYSTEM_PERIODIC_HOLD = ("], "--set:1:31: in SYSTEM_PERIODIC_HOLD: "),
        (["NEGOTIATOR_INTERVAL = -5"], "--set:1:23: NEGOTIATOR_INTERVAL must be at least"),
        (["POLLING_INTERVAL = often"], "--set:1:20: POLLING_INTERVAL must be a number"),
        (["ALLOW_PSLOT_PREEMPTION = perhaps"], "--set:1:26: ALLOW_PSLOT_PREEMPTION must be True or False"),
        (
            ["GROUP_NAMES = a", "GROUP_QUOTA_DYNAMIC_a = 40"],
            "--set:2:25: GROUP_QUOTA_DYNAMIC_a must be a fraction",
        ),
        (["RANK"], "--set:1:"),
        (["RANK 0"], "--set:1:"),
        ([""], "--set: expected KNOB = value"),
        (["# RANK = 0"], "--set: expected KNOB = value"),
    ],
    ids=str,
)
def test_a_wrong_setting_gets_the_same_refusal(command, settings, message):
    result = run_with_settings(command, settings)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(message)


@for_each_command
@pytest.mark.parametrize(
    ("setting", "note"),
    [
        ("num_cpus = 64", "those of the snapshot, so the effect of changing NUM_CPUS is not known."),
        ("STARTD.SLOT_TYPE_1 = cpus=2", "so the effect of changing STARTD.SLOT_TYPE_1 is not known."),
        ("START = False", "START changes nothing on 1 slot, whose Requirements do not refer to it."),
    ],
)
def test_a_setting_that_is_not_applied_gets_the_same_note(command, setting, note):
    assert notes(run_with_settings(command, [setting])).count(note) == 1


@for_each_command
def test_a_file_gets_the_same_effect_warning_and_note(command, folder):
    (folder / "other.conf").write_text("RANK = 0\nPREMPT = True\n")
    result = run(*WITH_A_FILE[command], "other.conf")
    assert evictions(result) == 0
    assert result.stderr.count("warning: other.conf:2:1: nothing reads PREMPT; did you mean PREEMPT?\n") == 1
    assert "The config takes the place of the snapshot's own, which also set BONUS." in notes(result)


@for_each_command
@pytest.mark.parametrize(
    ("name", "message"),
    [("other.conf", "other.conf:1:27: in PREEMPTION_REQUIREMENTS: "), ("", "the name of a config is empty")],
)
def test_a_wrong_file_gets_the_same_refusal(command, name, message, folder):
    (folder / "other.conf").write_text("PREEMPTION_REQUIREMENTS = (\n")
    result = run(*WITH_A_FILE[command], name)
    assert result.exit_code == 2 and result.stderr.startswith(message)


@for_each_command
def test_a_fault_in_a_file_stops_only_the_commands_that_read_that_knob(command, folder):
    (folder / "other.conf").write_text("SYSTEM_PERIODIC_HOLD = (\n")
    result = run(*WITH_A_FILE[command], "other.conf")
    assert "other.conf:1:24: in SYSTEM_PERIODIC_HOLD: " in result.stderr
    assert result.exit_code == (0 if command == "negotiate" else 2)


@for_each_command
@pytest.mark.parametrize("setting", ["RANK = 0", "NEGOTIATOR_CONSIDER_PREEMPTION = False", "OWN = 0"])
def test_settings_are_added_to_a_file_too(command, setting, folder):
    (folder / "other.conf").write_text("RANK = $(OWN:1) * (TARGET.Tier ?: 0)\n")
    assert evictions(run(*WITH_A_FILE[command], "other.conf")) == 1
    assert evictions(run(*WITH_A_FILE[command], "other.conf", "--set", setting)) == 0


@pytest.mark.parametrize("values", ["0", "0,1"])
def test_a_misspelt_sweep_is_refused_however_many_values_it_has(values):
    result = run("compare", "pool", *ONE_SEED, "--sweep", f"RANKK={values}")
    assert (result.exit_code, result.stderr) == (2, "--sweep:1:1: nothing reads RANKK; did you mean RANK?\n")


def text_of(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_settings_can_be_compared_with_the_pool_as_it_is():
    change = json.loads(run(*AGAINST_THE_POOL["negotiate"], "--set", "RANK = 0").stdout)
    assert [match["preempted"] for match in change["spared"]] == ["ann@x"] and change["unknown_effects"] == []
    configs = json.loads(run(*AGAINST_THE_POOL["compare"], "--set", "RANK = 0").stdout)["configs"]
    assert [(each["name"], each["runs"][0]["evictions"]) for each in configs] == [
        ("as it is", 1),
        ("RANK = 0", 0),
    ]


@pytest.mark.parametrize("command", AGAINST_THE_POOL)
def test_there_is_nothing_to_compare_without_a_change(command):
    result = run(*AGAINST_THE_POOL[command])
    assert result.exit_code == 2 and "--set" in result.stderr


def test_a_difference_has_the_warnings_of_its_second_cycle():
    result = run("negotiate", "pool", "--set", 'NEGOTIATOR_SUBMITTER_CONSTRAINT = Site == "a"', "--diff")
    (warning,) = json.loads(result.stdout)["after"]["warnings"]
    assert warning.startswith("NEGOTIATOR_SUBMITTER_CONSTRAINT reads Site") and warning in result.stderr


def test_why_takes_settings_too():
    assert json.loads(run("why", "pool", "2.0").stdout)["outcome"] == "matched"
    assert json.loads(run("why", "pool", "2.0", "--set", "RANK = 0").stdout)["outcome"] == "idle"


@pytest.mark.parametrize("command", AGAINST_THE_POOL)
@pytest.mark.parametrize(
    "setting",
    [
        "NUM_CPUS = 64",
        "JOB_START_DELAY = 600",
        "START_BACKFILL = true",
        "SYSTEM_PERIODIC_VACATE_old = true",
        "SLOT_TYPE_1_CONSUMPTION_POLICY = true",
        "CGROUP_MEMORY_LIMIT_POLICY = hard",
        "ARC_GAHP_COMMAND_LIMIT = 1",
        "DEFRAG_DRAINING_MACHINES_PER_HOUR = 9",
        "PREEMPT = KeyboardIdle < 60",
        "SYSTEM_PERIODIC_HOLD = MemoryUsage > RequestMemory",
        "CLAIM_WORKLIFE = 7200",  # the pool's own is not known
    ],
)
def test_what_is_not_modelled_is_never_said_to_have_no_effect(command, setting):
    verdict = next(
        line
        for line in text_of(*AGAINST_THE_POOL[command], "--set", setting).splitlines()
        if "Not known" in line
    )
    assert setting.split()[0].upper() in verdict


@pytest.mark.parametrize(("command", "verdict"), [("negotiate", "no difference"), ("compare", "no effect")])
def test_what_is_modelled_may_have_no_effect(command, verdict):
    assert verdict in text_of(
        *AGAINST_THE_POOL[command], "--set", "MINUTE = 1", "--set", "DB_LIMIT = $(MINUTE)"
    )


@pytest.mark.parametrize(
    "words", [*WITH_SETTINGS.values(), ["why", "pool", "2.0"]], ids=lambda words: words[0]
)
def test_each_command_names_what_it_was_given_and_what_it_lacks(words, folder):
    (folder / "pool" / "condor_config").write_text("UID_DOMAIN = x\nNEGOTIATOR_MAX_TIME_PER_CYCLE = 1\n")
    text = text_of(*words)
    assert "Set but not modelled, so HTCondor may do otherwise: NEGOTIATOR_MAX_TIME_PER_CYCLE." in text
    assert "The snapshot has no priorities.ads" in text
    printed = json.loads(run(*words).stdout)
    printed = printed["configs"][0]["runs"][0] if "configs" in printed else printed
    assert printed["not_modelled"] == ["NEGOTIATOR_MAX_TIME_PER_CYCLE"]
    assert "priorities.ads" in printed["lacking"]


def test_run_names_what_it_does_not_model(folder):
    (folder / "own.conf").write_text("JOB_TRANSFORM_NAMES = Tag\nSTART = KeyboardIdle > 900\n")
    words = [
        sys.executable,
        "-m",
        "matchmaker",
        "run",
        "--pool",
        "own",
        "--config",
        "own.conf",
        "--until-empty",
    ]
    log = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "otherwise: JOB_TRANSFORM_NAMES." in log and "measures KeyboardIdle, so START may" in log


def test_a_simulation_that_lacks_the_machines_policy_does_not_claim_that_no_work_is_lost():
    words = [*WITH_SETTINGS["simulate"], "--set", "RANK = 0"]
    assert "cannot show what the pool's PREEMPT would do" in text_of(*words)
    assert "the pool's PREEMPT would do" in text_of(*words, "--set", "PREEMPT = MemoryUsage > Memory")
    assert "No work is thrown away." in text_of(*words, "--set", "PREEMPT = false")
