"""`matchmaker negotiate`: what it prints, and how it refuses bad input."""

import json
import re

import pytest
from click.testing import CliRunner

from matchmaker.cli import main
from tests.support.cases import CASES
from tests.support.shared import ROOT

pytestmark = pytest.mark.usefixtures("wide_terminal")

INCIDENT = CASES["rankpreempt-incident"]
JOB = 'ClusterId = 1\nProcId = 0\nOwner = "ann"\n'


@pytest.fixture
def folder(tmp_path):
    return INCIDENT.write(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, ["negotiate", *map(str, arguments)], catch_exceptions=False)


def decisions(*arguments):
    printed = json.loads(run(*arguments, "--format", "json").stdout)
    return {key: printed[key] for key in ("now", "matches", "rejections")}


def test_the_text_has_a_summary_the_submitters_and_the_matches(folder):
    lines = [" ".join(line.split()) for line in run(folder, "--matches").stdout.splitlines()]
    assert {"2 matches", "1 by rank preemption", "1 by priority preemption"} < set(lines)
    assert "1 PREEMPTION_REQUIREMENTS == False" in lines
    assert {"Submitter Priority Usage Idle jobs", "bob@example.org 3,750 6 0"} < set(lines)
    assert {"Submitter Matched Evicts Evicted Rejected", "bob@example.org 0 0 2 0"} < set(lines)
    match = lines.index("1.0 on slot3@n0.example.org evicts bob@example.org by rank")
    assert lines[match - 1] == "carol@example.org"


def test_the_example_has_preemption_in_it():
    assert any(match["preemption"] for match in decisions(ROOT / "examples" / "campus")["matches"])


def test_json_in_each_dialect(tmp_path):
    case = CASES["priopreempt-19"]
    assert decisions(case.write(tmp_path)) == case.outcomes["25.14"] != case.outcomes["23.9"]
    assert decisions(tmp_path, "--htcondor", "23.9") == case.outcomes["23.9"]


def test_parts_in_place_of_a_folder(folder):
    parts = [f"--{name}={folder / name}.ads" for name in ("slots", "jobs", "priorities")]
    assert decisions(*parts, "--config", folder / "condor_config") == INCIDENT.outcomes["25.14"]


def test_set_takes_knobs_of_the_negotiator_and_of_the_startd(folder):
    def causes(*settings):
        return [
            match["preemption"] for match in decisions(folder, *(f"--set={s}" for s in settings))["matches"]
        ]

    assert causes("PREEMPTION_REQUIREMENTS = False") == ["rank"]
    assert causes("RANK = 0") == ["priority"]
    assert causes("RANK = 0", "PREEMPTION_REQUIREMENTS = False") == []


def test_diff_lists_who_loses_and_who_is_spared(folder):
    (other := folder / "other.conf").write_text((folder / "condor_config").read_text() + "\nRANK = 0\n")
    change = json.loads(run(folder, "--diff", other, "--format", "json").stdout)
    assert [[match["job"] for match in change[key]] for key in ("gained", "lost", "spared")] == [
        [],
        ["1.0"],
        ["1.0"],
    ]
    assert "Evictions that no longer happen: 1" in run(folder, "--diff", other).stdout


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("slots.ads", 'Name = "a"\nStart = (1 +\n', r"slots\.ads:2:\d+: "),
        ("slots.ads", 'Name = "a"\nLab = "cut of', r"slots\.ads:2:\d+: "),
        ("slots.ads", 'Name = "a"\nRequirem', r"slots\.ads:2:\d+: "),
        (
            "slots.ads",
            f'Name = "a"\nRequirements = {"(" * 10_000}1{")" * 10_000}\n',
            r"slots\.ads:2:\d+: .*deep",
        ),
        ("jobs.ads", JOB + '\nOwner = "bo"\n', r"jobs\.ads:5:1: this job has no ClusterId"),
        ("jobs.ads", JOB.replace("0", '"0"'), r"jobs\.ads:1:1: this job has a ProcId that is no integer"),
        ("jobs.ads", f"{JOB}\n{JOB}", r"jobs\.ads:5:1: this job has the ids 1\.0 of an earlier one"),
        ("jobs.ads", "ClusterId = 1\nProcId = 0\n", r"jobs\.ads:1:1: this job has no Owner"),
        ("priorities.ads", "Priority = 5\n", r"priorities\.ads:1:1: .* has no Name"),
        ("priorities.ads", 'Name = "a"\nPriority = "low"\n', r"priorities\.ads:1:1: .* no number"),
        ("condor_config", "\nPREEMPTION_RANK = 1 + * 2\n", r"condor_config:2:\d+: "),
        ("condor_config", "ALLOW_PSLOT_PREEMPTION = perhaps\n", r"condor_config:1:\d+: .*ALLOW_PSLOT"),
        (
            "condor_config",
            "GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 40\n",
            r"condor_config:2:\d+: .*fraction",
        ),
        (
            "condor_config",
            "CLASSAD_USER_LIBS = a.so\n",
            r"condor_config:1:\d+: CLASSAD_USER_LIBS is not supp",
        ),
    ],
    ids=lambda value: value[:30],
)
@pytest.mark.parametrize("engine", ["reference", "compiled"])
def test_bad_input_is_refused_with_its_place(name, text, complaint, engine, folder):
    (folder / name).write_text(text)
    result = run(folder, "--engine", engine)
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.search(complaint, result.stderr), result.stderr[:300]


def test_bad_arguments_are_refused(folder):
    for arguments, words in [
        ([folder / "absent"], "expected a folder"),
        ([folder, "--set", "RANK = ("], "--set:1:"),
        ([folder, "--diff", folder / "absent.conf"], "absent.conf"),
        ([], "name a snapshot folder"),
    ]:
        result = run(*arguments)
        assert result.exit_code == 2 and words in result.stderr, result.stderr


@pytest.mark.parametrize("engine", ["reference", "compiled"])
def test_a_nameless_slot_is_skipped_and_a_cycle_of_references_matches_nothing(engine, folder):
    (folder / "slots.ads").write_text(
        'Requirements = true\n\nName = "a"\nRequirements = A\nA = Requirements\n'
    )
    (folder / "jobs.ads").write_text(JOB + "Requirements = true\n")
    result = run(folder, "--engine", engine)
    assert result.exit_code == 0 and "0 matches" in result.stdout
    assert re.search(r"slots\.ads:1.*Name", result.stderr)


def test_users_keep_their_domain_under_a_config_that_does_not_name_it(tmp_path):
    (tmp_path / "other.conf").write_text("RANK = 0\n")
    example = ROOT / "examples" / "campus"
    diffed = run(example, "--diff", tmp_path / "other.conf", "--format", "json")
    replaced = run(example, "--config", tmp_path / "other.conf", "--format", "json")
    assert "PREEMPTION_REQUIREMENTS" in diffed.stderr and "UID_DOMAIN" not in diffed.stderr
    for result in (json.loads(diffed.stdout)["after"], json.loads(replaced.stdout)):
        assert {match["submitter"].partition("@")[2] for match in result["matches"]} == {"example.org"}
