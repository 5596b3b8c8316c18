"""`matchmaker snapshot`, on stand-ins for HTCondor's tools and on its own daemons."""

import os

import pytest
from click.testing import CliRunner

from matchmaker import Snapshot, negotiate
from matchmaker.bench.peer import RealPool, daemons, knobs
from matchmaker.cli import main
from matchmaker.snapshot import CaptureError, capture
from tests.support.cases import CASES
from tests.support.htcondor import htcondor_bin

ADDRESS = "<127.0.0.1:9>"
ANSWERS = {
    "condor_status -negotiator": 'Name = "cm"\nCondorVersion = "$CondorVersion: 24.0.3 2025-01-03 $"',
    "condor_status -schedd": 'Name = "ap/1"',
    "condor_status -submitters": 'Name = "ann@x"\nScheddName = "ap/1"',
    "condor_status -any": "",
    "condor_status -long": f'Name = "a"\nMyAddress = "{ADDRESS}"\nRequirements = true\n'
    'ClaimId = "SECRET"\nChildClaimIds = {"SECRET"}',
    "condor_q": '-- Schedd: ap/1\nClusterId = 1\nProcId = 0\nOwner = "ann"\nRequirements = true\n'
    'GlobalJobId = "ap/1#1.0#1"\nEnvironment = "KEY=SECRET"\nenv = "SECRET"\nTransferKey = "SECRET"',
    "condor_userprio": 'Name = "ann@x"\nPriority = 700.0',
    "condor_config_val -negotiator": "# Configuration\nSEC_PASSWORD_FILE = SECRET\nDB_LIMIT = 1\n"
    "NEGOTIATOR.DB_LIMIT = 2\nPREEMPTION_REQUIREMENTS @=end\n1 <\n2\n@end",
    "condor_config_val -schedd": "UID_DOMAIN = x",
    "condor_config_val -address": "PREEMPT = LoadAvg > 2\nEXECUTE = /SECRET\nSLOT1_EXECUTE = /SECRET",
}


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """Puts stand-ins, and nothing else, on the PATH.

    An answer that begins with `!` is a failure, and one with `?` a complaint with the status 0.
    """
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("MATCHMAKER_POOL", raising=False)

    def install(changes=()):
        for key, answer in (ANSWERS | dict(changes)).items():
            tool, _, flag = key.partition(" ")
            reply = f"echo '{answer}'; exit"
            if answer.startswith(("!", "?")):
                reply = f"echo 'KILL = False'; echo '{answer[1:]}' >&2; exit {int(answer[0] == '!')}"
            with (folder / tool).open("a") as script:
                script.write("#!/bin/sh\n" * (not script.tell()) + f'case "$*" in *{flag}*) {reply};; esac\n')
            (folder / tool).chmod(0o755)

    return install


def test_a_capture_has_the_policy_and_no_secrets(tools, tmp_path):
    tools()
    snapshot = capture(tmp_path / "out")
    assert not [
        path for path in (tmp_path / "out").rglob("*") if path.is_file() and "SECRET" in path.read_text()
    ]
    assert (snapshot.dialect, snapshot.config.get("DB_LIMIT")) == ("24.0", "2")
    assert (snapshot.startd_configs["a"].get("PREEMPT"), snapshot.warnings) == ("LoadAvg > 2", ())
    assert snapshot.config.get("PREEMPTION_REQUIREMENTS").split() == ["1", "<", "2"]
    assert [(match.job, match.submitter) for match in negotiate(snapshot).matches] == [("1.0", "ann@x")]


@pytest.mark.parametrize("step", [step for step in ANSWERS if step.startswith("condor_status")])
def test_a_collector_that_fails_is_named_and_nothing_is_left(step, tools, tmp_path):
    tools({step: "!Permission denied"})
    result = CliRunner().invoke(main, ["snapshot", str(tmp_path / "out")])
    assert result.exit_code == 2
    assert result.stderr.splitlines()[-1].startswith(f"`{step}")
    assert result.stderr.endswith("failed with status 1: Permission denied\n")
    assert [path.name for path in tmp_path.iterdir()] == ["bin"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"condor_status -negotiator": 'Name = "a"\n\nName = "b"'}, "2 negotiators; name one of a, b"),
        ({"condor_q": 'Owner = "ann"'}, "has no ClusterId"),
    ],
)
def test_answers_that_make_no_snapshot(changes, words, tools, tmp_path):
    tools(changes)
    result = CliRunner().invoke(main, ["snapshot", str(tmp_path / "out")])
    assert (result.exit_code, words in result.stderr, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"condor_status -negotiator": ""}, "The collector knows of no negotiator"),
        ({"condor_status -schedd": 'Name = "-help"'}, "The queue of -help could not be read (that cannot be"),
        ({"condor_q": "!Failed to connect"}, "The queue of ap/1 could not be read (Failed to connect)"),
        ({"condor_q": "!at https://ann:SECRET@h/"}, "(at https://redacted-"),
        ({"condor_userprio": "!Failed"}, "The priorities at cm could not be read"),
        ({"condor_config_val -negotiator": "!Failed"}, "The config of the negotiator cm could not be read"),
        ({"condor_config_val -schedd": "# no knobs"}, "The config of the schedd ap/1 could not be read"),
        (
            {"condor_config_val -address": "?Can'\\''t receive reply"},
            "The policy of a was not read (Can't rec",
        ),
        ({"condor_status -long": 'Name = "a"\nMyAddress = "-pool"'}, "its ad has no valid MyAddress"),
        ({"condor_status -any": 'Name = "d"'}, "The config of d could not be read"),
    ],
)
@pytest.mark.usefixtures("wide_terminal")
def test_a_daemon_that_gives_no_whole_answer_leaves_a_warning(changes, words, tools, tmp_path):
    tools(changes)
    result = CliRunner().invoke(main, ["snapshot", str(tmp_path / "out")])
    assert (result.exit_code, words in result.stderr) == (0, True), result.stderr
    (warning,) = Snapshot.read(tmp_path / "out").warnings
    assert words in warning


def test_the_pools_config_has_the_negotiators_knobs_and_defrags(tools, tmp_path):
    tools(
        {
            "condor_status -any": f'Name = "d"\nMyAddress = "{ADDRESS}"',
            "condor_config_val -negotiator": "LOCALNAME = Two\nTWO.DB_LIMIT = 3\nNEGOTIATOR.DB_LIMIT = 2\n"
            "ONE.PRIORITY_HALFLIFE = 5\nMAX_JOBS_RUNNING = 1",
            "condor_config_val -schedd": "MAX_JOBS_RUNNING = 7\nDB_LIMIT = 9",
            "condor_config_val -address": "PREEMPT = True\nDEFRAG_INTERVAL = 77",
        }
    )
    config = capture(tmp_path / "out").config
    assert {name: config.get(name) for name in config.explicit_names()} == {
        "DB_LIMIT": "3",
        "MAX_JOBS_RUNNING": "7",
        "DEFRAG_INTERVAL": "77",
        "DAEMON_LIST": "DEFRAG",
    }


@pytest.mark.parametrize(("version", "matches"), [("23.9.6", 1), ("25.14.0", 0)])
def test_the_cap_on_a_turn_is_the_schedds(version, matches, tools, tmp_path):
    job = (
        'ClusterId = {0}\nProcId = 0\nOwner = "ann"\nGlobalJobId = "ap/1#{0}.0#1"\nRequirements = {0} > 20\n'
    )
    negotiator = "25.14.0" if matches else "23.9.6"
    tools(
        {
            "condor_status -negotiator": f'Name = "cm"\nCondorVersion = "$CondorVersion: {negotiator} $"',
            "condor_status -schedd": f'Name = "ap/1"\nCondorVersion = "$CondorVersion: {version} $"',
            "condor_q": "\n".join(map(job.format, range(1, 22))),
        }
    )
    assert len(negotiate(capture(tmp_path / "out")).matches) == matches


def test_missing_tools(tools, tmp_path):
    with pytest.raises(CaptureError, match="condor_status is not on the PATH"):
        capture(tmp_path / "out")


def test_a_folder_in_use_is_left_alone(tools, tmp_path):
    tools()
    result = CliRunner().invoke(main, ["snapshot", str(tmp_path / "bin")])
    assert (result.exit_code, "already exists" in result.stderr) == (2, True)
    assert (tmp_path / "bin" / "condor_q").exists()


@pytest.mark.long
@pytest.mark.parametrize("name", ["rankpreempt-incident", "mixed-1", "groups-3", "live-208", "live-345"])
def test_a_capture_of_live_daemons_predicts_their_next_cycle(name, tmp_path, monkeypatch):
    programs, folder = htcondor_bin(), CASES[name].write(tmp_path / "given")
    given = Snapshot.read(folder, htcondor="23.9")
    with RealPool(programs, given.config) as pool:
        pool.load(folder, given.now, jobs=False)
        pool.negotiate()
        pool.load(folder, given.now)
        (tmp_path / "tools.conf").write_text(
            daemons.daemon_config(knobs.COMMON | {"COLLECTOR_HOST": pool.address})
        )
        monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "tools.conf"))
        monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
        options = ["-pool", pool.address, "--sample", "0"]  # its startds are stand-ins, which have no knobs
        result = CliRunner().invoke(main, ["snapshot", str(tmp_path / "taken"), *options])
        assert result.exit_code == 0, result.output
        with pytest.raises(CaptureError, match="no such negotiator"):
            capture(tmp_path / "other", pool.address, negotiator="absent")
        predicted = negotiate(Snapshot.read(tmp_path / "taken"))
        assert predicted.htcondor == "23.9" and predicted.matches
        assert predicted.outcome() == pool.negotiate().outcome
    assert "#invented" not in (tmp_path / "taken" / "slots.ads").read_text()
