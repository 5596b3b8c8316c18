"""Reading and writing snapshot folders."""

import dataclasses
import gzip
import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from classad import InputError
from matchmaker import Snapshot, negotiate
from matchmaker.cli import main
from matchmaker.config import Config
from matchmaker.simulator import simulate
from matchmaker.simulator.study.saved_runs import snapshot_digest
from tests.support.cases import CASES
from tests.support.simulation import job, pool, workload

FIRST_FORM = Path(__file__).with_name("first_form")  # a capture of real daemons by release 0.1.0
CASE = CASES["mixed-1"]
EXPECTED = CASE.outcomes["25.14"]
SAVED_AS = {
    "CRLF": lambda name, data: (name, data.replace(b"\n", b"\r\n")),
    "BOM": lambda name, data: (name, b"\xef\xbb\xbf" + data),
    "blank lines": lambda name, data: (name, b"\n \n" + data.replace(b"\n\n", b"\n\n\n")),
    "no last newline": lambda name, data: (name, data.rstrip()),
    "upper-case names": lambda name, data: (name.upper(), data),
    "gzip": lambda name, data: (f"{name}.gz", gzip.compress(data)) if "." in name else (name, data),
    "banner": lambda name, data: (name, b"\n-- Schedd: ap : <127.0.0.1:9>\n" * (name == "jobs.ads") + data),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(form, tmp_path):
    for path in CASE.write(tmp_path / "clean").iterdir():
        name, data = SAVED_AS[form](path.name, path.read_bytes())
        (tmp_path / name).write_bytes(data)
    assert negotiate(Snapshot.read(tmp_path)).outcome() == EXPECTED


def test_a_written_snapshot_negotiates_the_same(tmp_path):
    Snapshot.read(CASE.write(tmp_path / "first")).write(tmp_path / "second")
    assert negotiate(Snapshot.read(tmp_path / "second")).outcome() == EXPECTED
    with pytest.raises(InputError, match="already exists"):
        Snapshot([], []).write(tmp_path / "second")


def test_strings_that_a_line_cannot_hold_are_changed_to_fit(tmp_path):
    odd = job(1, "ann", HoldReason="a\r\nb", Folders=["C:\\", "x\ny"], Folder="C:\\", Share=0.1 + 0.2)
    Snapshot([], [odd, job(2, "bo")]).write(tmp_path / "out")
    first, second = Snapshot.read(tmp_path / "out").jobs
    assert (first["HoldReason"], first["Folders"]) == ("a\r\\nb", ["C:\\ ", "x\\ny"])
    assert (first["Folder"], first["Share"]) == ("C:\\", 0.1 + 0.2)
    assert "HoldReason" not in second


def test_an_empty_folder_is_filled_unless_it_is_the_current_one(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    monkeypatch.chdir(tmp_path / "empty")
    with pytest.raises(InputError, match="this is the current folder"):
        Snapshot([], []).write(".")
    monkeypatch.chdir(tmp_path)
    Snapshot([], []).write("link")
    assert (tmp_path / "empty/slots.ads").exists()


def test_knobs_and_names_of_schedds_survive_writing(tmp_path):
    config = Config.parse('A = 1\nB = $(A) + size("$(DOLLAR)(A)")\nC @=x\none\ntwo\n@x')
    Snapshot([], [], config=config, schedd_configs={"../ap@x": config}).write(tmp_path / "out")
    again = Snapshot.read(tmp_path / "out")
    for read in (again.config, again.schedd_configs["../ap@x"]):
        assert [read.get(name) for name in "BC"] == ['1 + size("$(A)")', "one\ntwo"]


def test_a_capture_by_the_first_release_opens_whole():
    snapshot = Snapshot.read(FIRST_FORM)
    tables = snapshot.slots, snapshot.jobs, snapshot.priorities, snapshot.schedds, snapshot.negotiator
    assert [len(table) for table in tables] == [2, 4, 2, 1, 1]
    assert (snapshot.now, snapshot.dialect, snapshot.warnings) == (1798581055, "23.9", ())
    (schedd,) = snapshot.schedd_configs.values()
    for config, path in (
        (snapshot.config, FIRST_FORM / "condor_config"),
        (schedd, *FIRST_FORM.glob("*/*.conf")),
    ):
        assert config.explicit_names() == [line.split()[0] for line in path.read_text().splitlines()]
    # As in the log of that pool's next cycle.
    result = negotiate(snapshot)
    assert [(match.job, match.slot) for match in result.starts] == [("2.0", "slot1@a1.example.org")]
    assert [each.reason for each in result.rejections] == [
        "no match found",
        "PREEMPTION_REQUIREMENTS == False",
    ]


def test_policy_that_was_added_to_such_a_capture_still_counts(tmp_path):
    shutil.copytree(FIRST_FORM, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "condor_config").open("a") as file:
        file.write('SYSTEM_PERIODIC_HOLD = AcctGroupUser == "ann"\nPREEMPT = TotalJobRunTime > 1800\n')
    snapshot = Snapshot.read(tmp_path)
    run = simulate(snapshot, workload=workload(snapshot='run_time = "1h"'), hours=3)
    assert (snapshot.warnings, run.pool.completed_jobs) == ((), 0)
    assert (
        run.users["ann@example.org"].badput_core_hours < 0.1 < run.users["bob@example.org"].badput_core_hours
    )


def whole_snapshot():
    """Return a snapshot with something in each of the parts that only a capture gives."""
    strict = Config.parse("PREEMPT = True", version="24.0")
    return dataclasses.replace(
        pool(1, jobs=[job(1, "ann")]),
        startd_configs={"node": strict, "twin": strict, "lax": Config.parse("PREEMPT = False")},
        unasked_startds=["twin"],
        submitters=[{"Name": "ann@x"}],
        warnings=["The queue of ap2 could not be read."],
    )


@pytest.fixture
def folder(tmp_path):
    whole_snapshot().write(tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.parametrize("form", ["CRLF", "BOM", "no last newline", "upper-case names"])
def test_all_parts_survive_writing_and_saving_again(form, folder):
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        name, data = SAVED_AS[form](path.name, path.read_bytes())
        path.unlink()
        path.with_name(name).write_bytes(data)
    again = Snapshot.read(folder)
    assert snapshot_digest(again) == snapshot_digest(whole_snapshot())
    assert again.startd_configs["node"] is again.startd_configs["twin"]
    assert Snapshot.read(folder, htcondor="23.9").startd_configs["node"].version == "23.9"


@pytest.mark.parametrize(
    "change",
    [
        {"startd_configs": {"node": Config.parse("PREEMPT = True")}},
        {"schedd_configs": {"": Config("23.9")}},
        {"submitters": [{"Name": "bo@x"}]},
        {"unasked_startds": []},
        {"warnings": []},
    ],
)
def test_saved_runs_are_not_reused_when_a_part_changes(change):
    snapshot = whole_snapshot()
    assert snapshot_digest(dataclasses.replace(snapshot, **change)) != snapshot_digest(snapshot)


def test_only_its_owner_can_read_it(tmp_path):
    (tmp_path / "out").mkdir(0o755)
    usual = os.umask(0)
    try:
        whole_snapshot().write(tmp_path / "out")
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o600, 0o700}


@pytest.mark.parametrize(
    "command",
    [
        "negotiate",
        "why 1.0",
        "simulate --hours 1",
        "compare --hours 1 --seeds 2 --processes 1 --sweep KILL=true",
    ],
)
def test_every_command_repeats_the_warnings(command, folder):
    name, *arguments = command.split()
    result = CliRunner().invoke(main, [name, str(folder), *arguments])
    assert result.exit_code == 0, result.output
    assert result.stderr.count("warning: The queue of ap2 could not be read.\n") == 1


@pytest.mark.parametrize(
    ("command", "part"),
    [("negotiate", ""), ("why 1.0", ""), ("negotiate --set RANK=1 --diff", "after")],
)
def test_json_has_them_too(command, part, folder):
    name, *arguments = command.split()
    printed = json.loads(CliRunner().invoke(main, [name, str(folder), "--format", "json", *arguments]).stdout)
    assert (printed[part] if part else printed)["warnings"] == ["The queue of ap2 could not be read."]


def test_a_simulation_keeps_them_among_its_assumptions():
    assert "The queue of ap2 could not be read." in simulate(whole_snapshot(), hours=1).assumptions


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("condor_config.txt", "rename it to condor_config."),
        ("Condor-Config", "rename it to condor_config."),
        ("condor_config.local", "rename it to condor_config."),
        ("condor_config.gz", "unpack it to condor_config."),
        ("priority.ads", "rename it to priorities.ads."),
        ("userprio.txt", "rename it to priorities.ads."),
        ("priorities.ads.txt", "rename it to priorities.ads."),
        ("schedd.ads", "rename it to schedds.ads."),
        ("jobs.ads.gz", "since jobs.ads is."),
        ("schedd-configs/ap.conf.txt", "nothing in a snapshot has this name."),
        *((name, "") for name in ("negotiator.conf", "jobs.toml", "jobs.ads.bak", "notes.txt", ".DS_Store")),
    ],
)
def test_a_file_that_nearly_has_a_parts_name(name, words, tmp_path):
    for path in map(tmp_path.joinpath, ("slots.ads", "jobs.ads", name)):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    warnings = Snapshot.read(tmp_path).warnings
    assert [warning.endswith(words) for warning in warnings] == ([True] if words else [])


def test_a_needed_file_under_another_name(folder):
    (folder / "slots.ads").rename(folder / "slots.txt")
    with pytest.raises(InputError, match=r"no slots\.ads, and no --slots; rename slots\.txt"):
        Snapshot.read(folder)


@pytest.mark.parametrize(
    ("part", "text", "words"),
    [
        (
            "priorities",
            'MyType = "Machine"\nName = "a"',
            "belongs in slots.ads, and was given as priorities.ads",
        ),
        ("priorities", 'Name = "a"\nCpus = 1', "has no Priority"),
        ("priorities", 'Name1 = "ann@x"\nPriority1 = 500.0', "-modular"),
        ("slots", 'MyType = "Job"\nClusterId = 1', "belongs in jobs.ads, and was given as slots.ads"),
    ],
)
def test_ads_of_another_kind_are_refused(part, text, words, folder):
    (folder / "given").write_text(text)
    with pytest.raises(InputError, match=f"given:1:1: this ad .*{words}"):
        Snapshot.read(folder, **{part: folder / "given"})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[\n{", "machines.json:2:2: Expecting"),
        ('{"config": "1.conf"}', "machines.json: expected"),
        ('[{"config": "1.conf", "asked": "node"}]', "machines.json: expected"),
        ('[{"config": "../condor_config"}]', "there is no ../condor_config beside"),
    ],
)
def test_a_broken_index_of_machines(text, words, folder):
    (folder / "startd-configs" / "machines.json").write_text(text)
    with pytest.raises(InputError, match=words):
        Snapshot.read(folder)


def test_knobs_that_the_daemons_own_configs_overrule_are_named(tmp_path):
    own = {"ap": Config.parse("UID_DOMAIN = x\nMAX_JOBS_RUNNING = 5\nSYSTEM_PERIODIC_HOLD = false")}
    dataclasses.replace(whole_snapshot(), schedd_configs=own, warnings=()).write(tmp_path / "out")
    (tmp_path / "mine").write_text(
        "PREEMPT = LoadAvg > 2\nMAX_JOBS_RUNNING = 5\nSYSTEM_PERIODIC_HOLD = true\nSYSTEM_PERIODIC_REMOVE = true"
    )
    assert Snapshot.read(tmp_path / "out").warnings == ()
    (warning,) = Snapshot.read(tmp_path / "out", config=tmp_path / "mine").warnings
    assert warning.startswith("The config sets PREEMPT, SYSTEM_PERIODIC_HOLD in vain")
