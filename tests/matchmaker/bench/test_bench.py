"""`matchmaker bench`, and the changed pool that the benchmark of a next cycle uses."""

import json
import shutil

import pytest
from click.testing import CliRunner

from benchmarks.pools import write_pool
from benchmarks.pools.churn import write_churned_pool
from matchmaker import Snapshot
from matchmaker.bench import read_text_ads
from matchmaker.cli import main
from tests.support.htcondor import htcondor_bin
from tests.support.shared import ROOT

EXAMPLE = ROOT / "examples" / "campus"


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments), "--rounds", "1"])


def test_time_is_split_by_phase_expression_and_submitter():
    report = json.loads(bench(EXAMPLE, "--format", "json").stdout)
    breakdown = report["breakdown"]
    assert set(report["stats"]["phase_seconds"]) == {"slots", "jobs", "matching"}
    assert {"the jobs' Requirements", "the slots' Rank", "PREEMPTION_RANK"} <= set(breakdown["by_expression"])
    assert set(breakdown["by_submitter"]) == {f"{name}@example.org" for name in ("ann", "bo", "cy", "dee")}
    assert breakdown["missed"] == {}


def test_the_attribute_that_multiplies_autoclusters_comes_first(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "pool")
    (folder / "condor_config").write_text("NEGOTIATOR_POST_JOB_RANK = TARGET.ProcId\n")
    report = json.loads(bench(folder, "--format", "json").stdout)
    assert report["stats"]["autoclusters"] == 12
    assert report["breakdown"]["multipliers"][0] == {
        "attribute": "ProcId",
        "values": 3,
        "autoclusters_without": 5,
    }


def test_what_has_no_kernel_is_named(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "pool")
    (folder / "condor_config").write_text('NEGOTIATOR_POST_JOB_RANK = eval("KFlops")\n')
    assert 'eval("KFlops")' in bench(folder).stdout


def test_growth_and_its_plot(tmp_path):
    report = json.loads(bench(EXAMPLE, "--scale", 3, "--plot", tmp_path / "p.png", "--format", "json").stdout)
    assert [(size["stats"]["slots"], size["stats"]["idle_jobs"]) for size in report["growth"]] == [
        (12, 12),
        (36, 36),
    ]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_a_folder_without_a_negotiator_is_no_peer(tmp_path):
    result = bench(EXAMPLE, "--peer", tmp_path)
    assert result.exit_code == 2
    assert "no condor_negotiator" in result.stderr


def test_a_minute_later_a_twentieth_has_changed(tmp_path):
    before = write_pool("campus", tmp_path / "before", 0.04)
    after = write_churned_pool(before, tmp_path / "after")
    pairs = zip(read_text_ads(before / "slots.ads"), read_text_ads(after / "slots.ads"), strict=True)
    assert sum(old["KFlops"] != new["KFlops"] for old, new in pairs) == 10
    old, new = (Snapshot.read(folder) for folder in (before, after))
    assert (new.now - old.now, (new.job_ids.cluster > old.job_ids.cluster.max()).sum()) == (60, 40)


@pytest.mark.long
def test_the_peer_decides_the_same_and_gives_a_ratio(tmp_path):
    folder = write_pool("campus", tmp_path / "pool", 0.02)
    peer = json.loads(bench(folder, "--peer", htcondor_bin(), "--format", "json").stdout)["peer"]
    assert peer["difference"] is None
    assert peer["ratio"] == pytest.approx(peer["seconds_less_fetching"] / peer["our_seconds"])


def test_each_size_is_timed_once():
    report = json.loads(bench(EXAMPLE, *["--scale", 2, "--scale", 1] * 2, "--format", "json").stdout)
    assert [size["scale"] for size in report["growth"]] == [1, 2]


@pytest.mark.parametrize(
    ("option", "value", "words"), [("--scale", "nan", "--scale"), ("--plot", "absent/p.png", "no folder")]
)
def test_a_bad_option_is_refused_before_the_wait(option, value, words):
    result = bench(EXAMPLE, option, value)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_pool_with_no_idle_jobs_has_nothing_to_time(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "pool")
    (folder / "jobs.ads").write_text("")
    result = bench(folder, "--scale", 2)
    assert result.exit_code == 2
    assert "no job asks for a slot" in result.stderr
