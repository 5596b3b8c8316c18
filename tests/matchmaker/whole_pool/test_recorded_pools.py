"""Which jobs start where, and the slots' ads afterwards, against what whole real pools did."""

import json

import pytest
from click.testing import CliRunner

from matchmaker.cli import main
from tests.support.whole_pool.cases import CASES, unpacked
from tests.support.whole_pool.comparison import differences
from tests.support.whole_pool.generator import generated_plan
from tests.support.whole_pool.recording import Recording, record

GPU_WORKLOAD = """
[snapshot]
run_time = "10m"

[[jobs]]
user = "gina"
backlog = 10
start = "1h"
run_time = "1h"
attributes = { RequestGPUs = 1 }
expressions.RequireGPUs = "Capability >= 8.0"
expressions.Requirements = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"
"""


def answer_of(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--format", "json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", CASES)
def test_a_recorded_pool(name, tmp_path):
    assert differences(Recording.read(unpacked(name, tmp_path))) == []


@pytest.mark.parametrize("name", ["gpus-are-devices", "start-counts-children"])
def test_two_of_six_jobs_start(name, tmp_path):
    cycle = answer_of("negotiate", unpacked(name, tmp_path) / "before")
    started = [match["job"] for match in cycle["matches"] + cycle["leftover_matches"]]
    real = [json.loads(slot["Label"]) for slot in Recording.read(tmp_path).after if "Label" in slot]
    assert started == real == ["1.0", "1.1"]


def test_gpus_that_are_busy_at_the_capture_come_back(tmp_path):
    (workload := tmp_path / "jobs.toml").write_text(GPU_WORKLOAD)
    capture = unpacked("gpus-are-busy", tmp_path) / "before"
    outcome = answer_of("simulate", capture, "--workload", workload, "--hours", 4.5)
    assert outcome["completed_jobs"] == 2 + 3 * 2  # the two that ran, and then two an hour
    assert any("cycles are started on request" in line for line in outcome["assumptions"])


def test_the_comparison_notices_another_device(tmp_path):
    recording = Recording.read(unpacked("gpus-are-devices", tmp_path))
    recording.after[-1]["AssignedGPUs"] = '"GPU-a0000001"'
    [difference] = differences(recording)
    assert 'assignedgpus: ours "GPU-a0000002"' in difference


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_generated_pool(seed, tmp_path):
    record(generated_plan(seed), tmp_path / "pool")
    assert differences(Recording.read(tmp_path / "pool")) == []
