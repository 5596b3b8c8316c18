"""`matchmaker simulate` and `matchmaker compare`: their inputs, their output and the HTML report."""

import csv
import io
import json
import re
import shutil
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from classad import ExprTree
from matchmaker.cli import main
from tests.support.shared import ROOT
from tests.support.simulation import busy, job, pool, slot
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("wide_terminal")

STUDY = ROOT / "examples" / "tiered-rank"
ODD_NAMES = ["=1+1", "<script>alert(1)</script>", "$x^{", "_\x1b[31m"]


def run(*words, status=0):
    result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.stderr


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    slots = [slot(number, Rank=ExprTree("TARGET.Tier ?: 0"), **busy("ann", 1800)) for number in range(2)]
    jobs = [job(number, name, Tier=1) for number, name in enumerate(ODD_NAMES)]
    pool(slots, "NEGOTIATOR_INTERVAL = 600", jobs).write("pool")
    for name, text in {
        "rank.conf": "RANK = TARGET.Tier ?: 0\nPREEMPT = False",
        "flat.conf": "RANK = 0",
    }.items():
        (tmp_path / name).write_text(f"UID_DOMAIN = x\nNEGOTIATOR_INTERVAL = 600\n{text}\n")
    return tmp_path


def test_a_startd_knob_replaces_the_slots_attribute_only_if_it_is_asked_for(folder):
    def evictions(*options):
        return json.loads(run("simulate", "pool", "--hours", 1, "--format", "json", *options))["preemptions"][
            "rank"
        ]

    assert (evictions(), evictions("--config", "flat.conf"), evictions("--set", "RANK = 0")) == (2, 0, 0)
    with (folder / "pool" / "condor_config").open("a") as own:
        own.write("RANK = 0\n")
    assert evictions() == 2


def test_the_summary_says_what_was_assumed_and_skipped(folder):
    (folder / "a.swf").write_text(
        "".join(f"1 {at} 0 {ran} 1" + " -1" * 13 + "\n" for at, ran in ((0, 60), (5, -1), (9000, 60)))
    )
    text = run("simulate", "pool", "--workload", "a.swf", "--hours", 1, "--run-time", "exponential(2h)")
    for part in (
        "exponential with mean 2 h",
        "made up from their slots' ads: 2",
        "(no run time): 1",
        "after the run ends): 1",
    ):
        assert part in text
    assert "\x1b" not in text


def test_compare_makes_the_same_runs_as_simulate(folder):
    common = ["--hours", 2, "--format", "json", "--seed", 7]
    both = json.loads(
        run("compare", "pool", "rank.conf", "flat.conf", "--seeds", 2, "--processes", 1, *common)
    )
    assert both["configs"][1]["runs"][0] == json.loads(
        run("simulate", "pool", "--config", "flat.conf", *common)
    )
    assert both["configs"][1]["pool"]["evictions"]["change"] == {"mean": -2, "margin": 0, "verdict": "lower"}


@pytest.mark.parametrize(
    "command", [["simulate", "pool"], ["compare", "pool", "flat.conf", "--seeds", 1, "--processes", 1]]
)
def test_no_cell_of_the_csv_is_a_formula(folder, command):
    rows = list(csv.reader(io.StringIO(run(*command, "--hours", 1, "--format", "csv"))))
    cells = {cell for row in rows for cell in row}
    assert "'=1+1@x" in cells and len(set(map(len, rows))) == 1
    assert all(re.fullmatch(r"-[\d.e-]+", cell) for cell in cells if cell.startswith(("=", "+", "-", "@")))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["simulate", "pool", "--workload", "none.toml"], "none.toml: No such file"),
        (["simulate", "pool", "--run-time", "soon"], "--run-time: expected a run time"),
        (["simulate", "pool", "--hours", "nan"], "hours"),
        (["simulate", "pool", "--report", "none/a.html"], "none that can be written to"),
        (["simulate", "pool", "--report", ""], "is a folder"),
        (["simulate", "pool", "--workload", ""], "is empty"),
        (["simulate", "pool", "--config", ""], "is empty"),
        (
            ["simulate", "pool", "--set", "PREMPT = true"],
            "--set:1:1: nothing reads PREMPT; did you mean PREEMPT?",
        ),
        (["compare", "pool", "--sweep", "NEGOTIATOR_INTERVL=1,2"], "did you mean NEGOTIATOR_INTERVAL?"),
        (["compare", "pool", "--sweep", "STARTD.RANKK=1,2"], "did you mean RANK?"),
        (["compare", "pool"], "name the configs"),
        (["compare", "pool", "--sweep", "RANK=1,2 +"], "--sweep:1:"),
    ],
)
def test_bad_input_is_named(folder, words, message):
    assert message in run(*words, status=2)


ONE_SHORT_RUN = ["--hours", 1, "--seeds", 1, "--processes", 1]


def test_a_macro_may_be_swept_and_a_files_unread_knob_is_a_warning(folder):
    (folder / "own.conf").write_text("RANK = $(BONUS:0) * (TARGET.Tier ?: 0)\nMAXJOBRETIRMENTTIME = 9999\n")
    words = [
        "compare",
        "pool",
        "own.conf",
        "flat.conf",
        "--sweep",
        "BONUS=0,1",
        "--format",
        "json",
        *ONE_SHORT_RUN,
    ]
    result = CliRunner().invoke(main, [*map(str, words)])
    assert [config["pool"]["evictions"]["mean"] for config in json.loads(result.stdout)["configs"]] == [
        0,
        2,
        0,
        0,
    ]
    warning = "warning: own.conf:2:1: nothing reads MAXJOBRETIRMENTTIME; did you mean MAXJOBRETIREMENTTIME?\n"
    assert result.stderr.count(warning) == 1


def test_one_swept_value_is_compared_with_the_snapshot(folder):
    assert "Evictions fall from 2 to 0." in run("compare", "pool", "--sweep", "RANK=0", *ONE_SHORT_RUN)


def test_a_change_with_no_effect_is_called_so(folder):
    text = run("compare", "pool", "--sweep", "DB_LIMIT=4,16", *ONE_SHORT_RUN)
    assert "the change has no effect" in text


def test_the_verdict_on_a_pool_that_runs_nothing(folder):
    pool(24).write("empty")
    pool(24, jobs=[job(1, "ann", RequestMemory=10**6)]).write("stuck")
    text = run("simulate", "empty", "--hours", 0.2)
    assert "the pool 0% busy" in text and "Half the jobs" not in text
    assert "Jobs still waiting at the end: 1." in run("simulate", "stuck", "--hours", 0.2)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_report_that_cannot_be_written_is_put_elsewhere(folder, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    message = run("simulate", "pool", "--hours", 1, "--report", "/dev/full", status=2)
    (spare,) = folder.glob("*.html")
    assert str(spare) in message and "Verdict" in spare.read_text()


def test_the_report_is_written_though_nobody_reads_the_summary(folder, monkeypatch):
    monkeypatch.setattr("matchmaker.cli.commands.simulate.print_summary", Mock(side_effect=BrokenPipeError))
    CliRunner().invoke(main, ["simulate", "pool", "--hours", "1", "--report", "a.html"])
    assert "Verdict" in (folder / "a.html").read_text()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def assert_whole_report(page):
    sections = [
        "Decision",
        "Badput against",
        "Verdict",
        "Usage by user",
        "Queue length",
        "Evictions\n",
        "Waits",
        "linter",
        "CA001",
    ]
    places = [page.text.index(section) for section in sections]
    assert places == sorted(places)
    assert "<script>alert(1)</script>@x" in page.text and "script" not in page.tags
    assert len(page.addresses) >= 8 and all(address.startswith("data:image/") for address in page.addresses)


REPORT = [
    "compare",
    "pool",
    "rank.conf",
    "flat.conf",
    "--hours",
    2,
    "--seeds",
    2,
    "--processes",
    1,
    "--report",
    "a.html",
]


def test_the_report_is_one_page_in_which_names_stay_text(folder):
    run(*REPORT)
    assert_whole_report(Page((folder / "a.html").read_text()))


def test_a_finding_that_a_sweep_repeats_stands_once(folder):
    run(
        "compare",
        "pool",
        "rank.conf",
        "--sweep",
        "MAXJOBRETIREMENTTIME=0,20000,30000",
        *ONE_SHORT_RUN,
        "--report",
        "a.html",
    )
    assert (folder / "a.html").read_text().count("CA001") == 1


def in_chromium(folder, *options):
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --window-size=1280,2400".split()
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    return subprocess.check_output(
        ["chromium", *flags, *options, (folder / "a.html").as_uri()], text=True, timeout=120
    )


needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium")


@pytest.mark.long
@needs_chromium
@pytest.mark.parametrize("configs", [2, 8, 12])
def test_no_config_is_scrolled_out_of_sight(folder, configs):
    sweep = f"MAXJOBRETIREMENTTIME=1000..{configs}000:1000"
    run(
        "compare",
        "pool",
        "--sweep",
        sweep,
        "--hours",
        4,
        "--seeds",
        2,
        "--processes",
        1,
        "--report",
        "a.html",
    )
    measure = """<script>document.title = "too wide: " + [...document.querySelectorAll("html, .scroll")]
        .filter(each => each.scrollWidth > each.clientWidth).length</script>"""
    page = re.sub(r"<meta http-equiv.*", "", (folder / "a.html").read_text())  # its policy forbids any script
    (folder / "a.html").write_text(page + measure)
    assert "<title>too wide: 0</title>" in in_chromium(folder, "--dump-dom")
    assert all(f'<th class="n">{letter}</th>' in page for letter in "ABCDEFGHIJKL"[:configs])


@pytest.mark.long
@needs_chromium
def test_a_browser_draws_the_report(folder):
    import matplotlib.image

    run(*REPORT)
    assert_whole_report(Page(in_chromium(folder, "--dump-dom")))
    in_chromium(folder, f"--screenshot={folder / 'a.png'}")
    pixels = (matplotlib.image.imread(folder / "a.png")[..., :3] * 255).round()
    assert (pixels == (0x00, 0x72, 0xB2)).all(axis=-1).sum() > 5000, "the first user's usage is not drawn"


@pytest.mark.long
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_sweep_that_is_stopped_loses_no_finished_run(tmp_path, how):
    (tmp_path / "a.toml").write_text('[[jobs]]\nuser = "a"\nper_hour = 20\nrun_time = "exponential(1h)"\n')
    pool(2).write(tmp_path / "pool")
    command = [
        sys.executable,
        "-m",
        "matchmaker",
        "compare",
        tmp_path / "pool",
        "--workload",
        tmp_path / "a.toml",
    ]
    command += ["--sweep", "CLAIM_WORKLIFE=0,1200", "--hours", "4", "--seeds", "6", "--processes", "2"]
    command += ["--keep", tmp_path / "runs"]

    def finished():
        return len(list(tmp_path.glob("runs/*.json")))

    def as_on_a_terminal():  # a shell's background job ignores SIGINT, and so would its children
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=as_on_a_terminal, **pipes) as first:
        eventually(finished, 180)
        first.send_signal(how)
        # The pipes close only once every worker has gone too.
        assert "Traceback" not in first.communicate(timeout=60)[1]
    assert 0 < (kept := finished()) < 12
    assert re.search(
        rf"{kept} runs? had been made", subprocess.run(command, capture_output=True, text=True).stderr
    )
    assert finished() == 12


@pytest.mark.long
def test_the_worked_study_shows_what_its_page_says():
    assert "CA001: rank preemption" in CliRunner().invoke(main, ["lint", str(STUDY / "condor_config")]).stdout
    words = ["--workload", STUDY / "jobs.toml", "--sweep", "MAXJOBRETIREMENTTIME=0,36000", "--seeds", 3]
    words += ["--hours", 24, "--processes", 1]  # the first of the page's two days
    before, after = json.loads(run("compare", STUDY, *words, "--format", "json"))["configs"]
    assert before["users"]["climate@example.org"]["badput_core_hours"]["mean"] > 50
    assert after["pool"]["badput_core_hours"]["mean"] == 0
    for runs in zip(before["runs"], after["runs"], strict=True):
        sooner, later = (each["users"]["alerts@example.org"]["wait_mean_seconds"] for each in runs)
        assert sooner < later


def test_knobs_that_are_lengths_of_time_may_be_wrong(folder):
    run("simulate", "pool", "--hours", 1, "--set", "PRIORITY_HALFLIFE=0")
    message = run("simulate", "pool", "--hours", 1, "--set", "NEGOTIATOR_INTERVAL=-5", status=2)
    assert "NEGOTIATOR_INTERVAL must be at least" in message
