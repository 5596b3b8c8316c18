"""The options that add and remove machines, name the best config and replay a trace."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from classad import AdTable, ExprTree
from matchmaker.cli import main
from tests.support.simulation import NOW, job, pool, slot

pytestmark = pytest.mark.usefixtures("wide_terminal")

FILES = {
    "pool.toml": '[[machines]]\nname = "node"\ncount = 2\ncpus = 4\nmemory = 16384\n',
    "gpu.toml": '[[machines]]\nname = "gpu"\ncpus = 4\nmemory = 16384\ngpus = 2\n',
    "jobs.toml": '[[jobs]]\nuser = "ann"\nbacklog = 16\nstart = "0s"\nrun_time = "1h"\n',
    "mixed.toml": """
        [[jobs]]\nuser = "ann"\ngroup = "ml"\nbacklog = 3\nrun_time = "1h"\nrequest_gpus = 1
        [[jobs]]\nuser = "ann"\ngroup = "ml"\nbacklog = 1\nrun_time = "1h"
        [[jobs]]\nuser = "bo"\ngroup = "bio"\nbacklog = 3\nrun_time = "1h"\nmemory = "12GB"
    """,
    "tiers.toml": """
        [[jobs]]\nuser = "slow"\nbacklog = 2\nrun_time = "4h"
        [[jobs]]\nuser = "urgent"\nbacklog = 2\nstart = "1h"\nrun_time = "10m"\nattributes = { Tier = 1 }
    """,
}
QUICK = ["--hours", 2.5, "--seeds", 1, "--processes", 1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    racks = [
        slot(1, Name=f"slot1@cpu{n}", Machine=f"cpu{n}", Rack=f"r{n}", Rank=ExprTree("TARGET.Tier ?: 0"))
        for n in (1, 2)
    ]
    pool(racks, jobs=[job(1, "ann"), job(2, "ann")]).write("racks")
    return tmp_path


def run(*words, status=0):
    result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.stderr


def as_json(*words):
    return json.loads(run(*words, "--format", "json"))


def test_a_cycle_without_a_rack_and_with_new_machines():
    def slots(*options):
        return {match["slot"] for match in as_json("negotiate", "racks", *options)["matches"]}

    assert slots("--remove-machines", 'Rack == "r1"') == {"slot1@cpu2"}
    assert slots("--remove-machines", "Rack isnt undefined", "--machines", "gpu.toml") == {"slot1@gpu1"}


def test_why_counts_the_new_machines(folder):
    pool(1, jobs=[job(1, "ann", RequestCpus=4)]).write("small")
    assert "slot1@gpu1" in run("why", "small", "1.0", "--machines", "gpu.toml")


def test_a_pool_that_is_only_described():
    result = as_json("simulate", "--machines", "pool.toml", "--workload", "jobs.toml", "--hours", 2.5)
    assert (result["cores"], result["completed_jobs"]) == (8, 16)


def test_a_rack_is_away_for_a_time():
    outage = ["--remove-machines", 'Rack == "r1"', "--remove-at", "1h", "--restore-at", "2h"]
    result = as_json("simulate", "racks", *outage, "--run-time", "90m", "--hours", 4)
    assert (result["capacity_core_hours"], result["preemptions"]["outage"], result["completed_jobs"]) == (
        7,
        1,
        2,
    )


@pytest.mark.parametrize(
    ("words", "cores"),
    [
        (["racks", "gpu.toml", "pool.toml"], {"as it is": 2, "gpu.toml": 6, "pool.toml": 10}),
        (["racks", "--machines", "gpu.toml"], {"as it is": 2, "gpu.toml": 6}),
        (["racks", "--remove-machines", 'Rack == "r1"'], {"as it is": 2, 'without Rack == "r1"': 1}),
        (
            ["racks", "gpu.toml", "--sweep", "gpu.count=1,2"],
            {"as it is": 2, "gpu.toml, gpu.count=1": 6, "gpu.toml, gpu.count=2": 10},
        ),
        (["gpu.toml", "pool.toml"], {"gpu.toml": 4, "pool.toml": 8}),
        (["--machines", "pool.toml", "--sweep", "node.count=1,3"], {"node.count=1": 4, "node.count=3": 12}),
    ],
)
def test_compare_takes_machines_as_its_variants(words, cores):
    result = as_json("compare", *words, "--workload", "jobs.toml", *QUICK)
    assert {each["name"]: each["pool"]["cores"]["mean"] for each in result["configs"]} == cores


def test_the_least_badput_within_a_wait():
    words = [
        "compare",
        "racks",
        "--empty",
        "--workload",
        "tiers.toml",
        "--hours",
        6,
        "--seeds",
        1,
        "--processes",
        1,
    ]
    words += ["--sweep", "MAXJOBRETIREMENTTIME=7200,0,36000", "--minimize", "badput_core_hours"]
    words += ["--subject-to", 'users["urgent@x"].wait_max_seconds < 7200']
    assert as_json(*words)["best"] == "MAXJOBRETIREMENTTIME=0"
    assert run(*words).split("\n\n")[1].startswith("The best is B: MAXJOBRETIREMENTTIME=0.")


def test_recorded_waits_stand_beside_simulated_ones():
    starts = [NOW + 3600 * number for number in range(3)]
    done = {"JobStatus": 4, "QDate": NOW, "RemoteWallClockTime": 3600}
    AdTable([job(n, "ann", JobStartDate=start, **done) for n, start in enumerate(starts, 1)]).write(
        "history.ads"
    )
    pool(1).write("one")
    result = as_json("simulate", "one", "--workload", "history.ads", "--hours", 4)
    assert (
        result["recorded"]["wait_mean_seconds"] == 3600 == pytest.approx(result["wait_mean_seconds"], abs=200)
    )
    assert "The history beside its replay" in run(
        "simulate", "one", "--workload", "history.ads", "--hours", 4
    )


def test_every_resource_is_in_every_format(folder):
    words = ["simulate", "--machines", "gpu.toml", "--workload", "mixed.toml", "--hours", 4]
    text = run(*words, "--report", "a.html")
    for title in ("GPU utilisation", "memory utilisation", "stranded", "by size of job", "by group and size"):
        assert title in text and title in (folder / "a.html").read_text()
    rows = {
        (row["scope"], row["name"], row["size"]): row
        for row in csv.DictReader(io.StringIO(run(*words, "--format", "csv")))
    }
    assert (
        float(rows["pool", "", ""]["gpu_utilisation"])
        == float(rows["group", "ml", ""]["share_of_gpus"])
        == 3 / 8
    )
    assert float(rows["group by size", "ml", "1 GPU"]["jobs"]) == 3


def test_a_trace_needs_no_pool_if_its_header_has_one(folder):
    record = "1 0 -1 600 6 -1 -1 6 -1 -1 1 1 1 -1 1 -1 -1 -1\n"
    (folder / "a.swf").write_text("; MaxNodes: 2\n; MaxProcs: 8\n" + record)
    assert as_json("simulate", "--workload", "a.swf", "--hours", 1)["goodput_core_hours"] == 1
    more = as_json("compare", "gpu.toml", "--workload", "a.swf", *QUICK)["configs"]
    assert [each["pool"]["cores"]["mean"] for each in more] == [8, 12]
    (folder / "a.swf").write_text(record)
    assert "its header has no MaxProcs" in run("simulate", "--workload", "a.swf", status=2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["simulate", "racks", "--remove-at", "1h"], "go with --remove-machines"),
        (["simulate", "racks", "--remove-machines", "true"], "no slot with a core"),
        (["simulate", "racks", "--machines", "jobs.toml"], "jobs.toml:1:1: `jobs` is not known"),
        (["compare", "racks", "gpu.toml", "--subject-to", "true"], "goes with --minimize"),
        (["compare", "racks", "--sweep", "RANK=0..7200"], "search it with --minimize"),
    ],
)
def test_options_that_do_not_fit_are_refused(words, cause):
    assert cause in run(*words, status=2)


def test_a_described_pool_reads_a_config_alike_however_it_is_given(folder):
    (folder / "own.conf").write_text("UID_DOMAIN = site\nSTART = true\nNUM_SLOTS = 2\n")
    (folder / "kept.toml").write_text(
        FILES["pool.toml"] + FILES["gpu.toml"] + 'expressions = { Start = "false" }\n'
    )
    common = ["--machines", "kept.toml", "--workload", "jobs.toml"]
    alone = as_json("simulate", "--config", "own.conf", *common, "--hours", 2.5)
    assert alone["completed_jobs"] == 8  # two waves on two machines of two slots
    _, tried = as_json("compare", "own.conf", *common, *QUICK)["configs"]
    baseline, bought = as_json("compare", "--config", "own.conf", "gpu.toml", *common, *QUICK)["configs"]
    assert tried["runs"][0]["users"] == baseline["runs"][0]["users"] == alone["users"]
    assert (
        list(tried["users"]) == list(bought["users"]) == ["ann@site"]
        and bought["pool"]["completed_jobs"]["mean"] == 12
    )


def test_a_misspelt_knob_in_a_machines_config_gets_a_warning(folder):
    (folder / "a.toml").write_text(FILES["pool.toml"] + 'config = "STRAT = false"\n')
    result = CliRunner().invoke(main, ["simulate", "--machines", "a.toml", "--hours", "0.1"])
    assert result.exit_code == 0 and "a.toml:6" in result.stderr and "STRAT" in result.stderr
