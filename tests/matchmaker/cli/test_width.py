"""What `negotiate`, `simulate` and `compare` print fits 80 columns, and has every name whole."""

import pytest
from click.testing import CliRunner

from classad import ExprTree
from matchmaker.cli import main
from tests.support.simulation import busy, job, pool, slot

GROUP = "group_high_energy_physics.detector_calibration"
VICTIM = "a_visiting_researcher_with_a_very_long_login_name_indeed"
SUBMITTER = f"{GROUP}.maximiliana.oppenheimer@x"
SLOTS = [f"slot1_{n}@glidein_1234567_890123456@compute-node-0417.cluster.example.org" for n in range(3)]
CONFIG = "policies/proposed-for-the-autumn-term/without-rank-preemption.conf"
RUNS = ["--hours", "3", "--seeds", "2", "--processes", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Jobs of a group evict another user's by rank. The other config gives a warning and some notes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    slots = [slot(0, Name=name, Rank=ExprTree("TARGET.Tier ?: 0"), **busy(VICTIM, 1800)) for name in SLOTS]
    jobs = [job(100_000 + n, "max", Tier=1, AccountingGroup=SUBMITTER.removesuffix("@x")) for n in range(5)]
    groups = f"GROUP_NAMES = group_high_energy_physics, {GROUP}\nGROUP_ACCEPT_SURPLUS = True\n"
    pool(slots, groups, jobs).write("pool")
    (tmp_path / CONFIG).parent.mkdir(parents=True)
    (tmp_path / CONFIG).write_text(f"{groups}RANK = 0\nNUM_CPUS = 64\nMAXJOBRETIRMENTTIME = 9999\n")


def printed_by(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["negotiate", "pool", "--matches"], [SUBMITTER, f"{VICTIM}@x", *SLOTS]),
        (["negotiate", "pool", "--diff", CONFIG], [SUBMITTER, f"{VICTIM}@x", *SLOTS, "warning:", "note:"]),
        (["simulate", "pool", "--hours", "3"], [SUBMITTER, f"{VICTIM}@x", GROUP]),
        (["compare", "pool", CONFIG, *RUNS], [SUBMITTER, f"{VICTIM}@x", GROUP, CONFIG]),
        (["compare", "pool", "--sweep", "MAXJOBRETIREMENTTIME=0,3600,7200,36000", *RUNS], [SUBMITTER, GROUP]),
        (
            ["compare", "pool", "pool/condor_config", CONFIG, "--sweep", "CLAIM_WORKLIFE=0,1,60,1200", *RUNS],
            [f"{CONFIG},", "CLAIM_WORKLIFE=1200", "H:"],
        ),
    ],
    ids=["negotiate", "diff", "simulate", "two configs", "four configs", "eight configs"],
)
def test_long_names_fit_and_stay_whole(words, names):
    result = printed_by(*words)
    text = result.stdout + result.stderr
    assert [line for line in text.splitlines() if len(line) > 80] == []
    assert set(names) <= set(text.split())


def test_each_of_four_configs_is_set_beside_the_baseline():
    text = printed_by("compare", "pool", "--sweep", "MAXJOBRETIREMENTTIME=0,3600,7200,36000", *RUNS).stdout
    headings = [" ".join(line.split()) for line in text.splitlines() if line.startswith("  figure")]
    assert headings == ["figure A B B - A", "figure A C C - A", "figure A D D - A"]


def test_the_assumptions_beside_csv_fit_too():
    notes = printed_by("simulate", "pool", "--hours", "3", "--format", "csv").stderr
    assert "Assumptions and limits" in notes and max(map(len, notes.splitlines())) <= 80
