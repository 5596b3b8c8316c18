"""What the comparison with a real pool cannot show, on the real executor with no daemon around it."""

import os
import subprocess
import sys
from collections import ChainMap
from contextlib import closing

import pytest

from classad.syntax import parse
from matchmaker.scheduler import Ad, Ending, Job, JobId, Signal, Task, TaskResult, local_config
from matchmaker.scheduler.execution import JobUpdate, ProcessExecutor, supervisor
from matchmaker.scheduler.execution.match_macros import CannotExpand, expand_match_macros
from matchmaker.scheduler.execution.sandbox_plan import needs_transfer
from matchmaker.scheduler.execution.supervisor import transfer
from matchmaker.scheduler.model import as_entry
from tests.support.waiting import eventually

# Root would not be stopped by a file's mode.
AS_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
SLOT = Ad({"Name": "slot1@host", "FileSystemDomain": "host", "OpSys": "LINUX", "Cpus": 2, "Odd": 'a"b'})


class Runner:
    """Runs the tasks of one job whose files are in `home`."""

    def __init__(self, home):
        self.home, self.reports = home, []
        self.executor = ProcessExecutor(home / "runs", home / "spool", local_config())

    def start(self, script, **attributes):
        (self.home / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
        usual = {"Cmd": str(self.home / "job.sh"), "Iwd": str(self.home), "ShouldTransferFiles": "YES"}
        self.executor.start(Task("1.0-1", Job(JobId(1, 0), Ad(usual | attributes)), SLOT))

    def result(self):
        def has_ended():
            self.reports += self.executor.collect()
            return self.reports and isinstance(self.reports[-1], TaskResult)

        eventually(has_ended)
        self.executor.forget("1.0-1")
        return self.reports.pop()

    def run(self, script, **attributes):
        self.start(script, **attributes)
        return self.result()


@pytest.fixture
def runner(tmp_path):
    with closing((runner := Runner(tmp_path)).executor):
        yield runner


def test_a_file_that_only_an_evicted_run_wrote_comes_back_too(runner, tmp_path):
    runner.start(f"echo 1 > first; touch {tmp_path}/up; sleep 600", WhenToTransferOutput="ON_EXIT_OR_EVICT")
    eventually((tmp_path / "up").exists)
    runner.executor.signal("1.0-1", Signal.SOFT_KILL)
    assert runner.result().ending is Ending.KILLED and not (tmp_path / "first").exists()
    runner.executor.sweep_spool({JobId(1, 0)})
    assert runner.run("true").ending is Ending.EXITED and (tmp_path / "first").read_text() == "1\n"
    runner.executor.sweep_spool(set())
    assert not list((tmp_path / "spool").iterdir())


def test_the_job_learns_of_its_checkpoints(runner):
    script = "echo x >> count; [ $(wc -l < count) = 3 ] || exit 85"
    result = runner.run(script, WantFTOnCheckpoint=True, SuccessCheckpointExitCode=85, CheckpointNumber=4)
    job = ChainMap(*(each.attributes for each in reversed(runner.reports) if isinstance(each, JobUpdate)))
    assert (job["CheckpointNumber"], result.exit.code, result.bytes_moved["bytes_sent"]) == (6, 0, 6)


def test_a_failed_job_sends_back_only_its_streams_if_it_has_a_success_code(runner, tmp_path):
    runner.run("echo said; touch result; exit 1", JobSuccessExitCode=0, Out="out")
    assert (tmp_path / "out").read_text() == "said\n" and not (tmp_path / "result").exists()


def test_an_output_does_not_share_its_content_with_a_file_that_the_job_linked(runner, tmp_path):
    (tmp_path / "mine").write_text("mine")
    runner.run(f"ln {tmp_path}/mine hard; ln -s {tmp_path}/mine soft")
    assert not any((tmp_path / name).samefile(tmp_path / "mine") for name in ("hard", "soft"))


def test_a_link_to_a_folder_holds_the_job_and_loses_no_other_output(runner, tmp_path):
    result = runner.run("mkdir -p d/lib; ln -s lib d/lib64; touch d/lib/a d/z", TransferOutput="d")
    assert (result.hold_code, sorted(path.name for path in (tmp_path / "d").rglob("*"))) == (
        12,
        ["a", "lib", "z"],
    )


def test_an_input_that_was_replaced_since_it_was_listed_is_copied_whole(tmp_path):
    (tmp_path / "input").write_text("short")
    [item] = transfer.items_of("input", str(tmp_path), preserve=False)
    (tmp_path / "input").write_text("much longer")
    transfer.copy(item, f"{tmp_path}/copy", lambda: None)
    assert (tmp_path / "copy").read_text() == "much longer"


def test_a_read_only_file_is_not_replaced_and_a_closed_folders_file_is(tmp_path):
    (tmp_path / "closed").mkdir()
    for name in ("new", "protected", "closed/open"):
        (tmp_path / name).write_text(name)
    for name, mode in (("new", 0o444), ("protected", 0o444), ("closed", 0o555)):
        (tmp_path / name).chmod(mode)
    code = f"""from {transfer.__name__} import *
[item] = items_of("new", ".", preserve=False)
for path in ("closed/open", "protected"): deliver(item, path, ".draft", print)"""
    done = subprocess.run(
        [*AS_USER, sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert "PermissionError" in done.stderr
    assert [(tmp_path / name).read_text() for name in ("closed/open", "protected")] == ["new", "protected"]


def test_an_output_that_cannot_be_opened_holds_the_job_and_loses_no_other(runner, tmp_path):
    result = runner.run("ln -s /dev/tty terminal; touch result", TransferOutput="terminal,result")
    assert result.hold_code == 12 and (tmp_path / "result").exists()


def test_names_are_bytes(runner, tmp_path):
    runner.run("touch \"$(printf 'a\\377 \\nb')\"")
    assert (tmp_path / os.fsdecode(b"a\xff \nb")).exists()


def test_the_reason_for_a_hold_never_quotes_the_environment(runner):
    result = runner.run("true", Environment="A=1 secret")
    assert (
        result.ending is Ending.JOB_FAULT and "environment" in result.reason and "secret" not in result.reason
    )


def test_scratch_is_deleted_whatever_its_modes_and_no_link_is_followed(tmp_path):
    for folder in ("scratch/a/b", "kept"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").touch()
    subprocess.run(["mkdir", "-p", "/".join(["deep" * 50] * 30)], cwd=tmp_path / "scratch", check=True)
    (tmp_path / "scratch/link").symlink_to(tmp_path / "kept")
    for folder, mode in (("scratch/a/b", 0o500), ("scratch/a", 0), ("scratch", 0o500)):
        (tmp_path / folder).chmod(mode)
    code = f"from {supervisor.__name__} import remove_tree; remove_tree('{tmp_path}/scratch')"
    subprocess.run([*AS_USER, sys.executable, "-c", code], check=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept"]


@pytest.mark.parametrize(
    "domain, expected", [("HOST", False), ("name-at-submission", False), ("elsewhere", True)]
)
def test_a_machine_that_was_renamed_still_shares_its_files(domain, expected):
    job = {
        "ShouldTransferFiles": "IF_NEEDED",
        "GlobalJobId": "name-at-submission#1.0#1",
        "FileSystemDomain": domain,
    }
    assert needs_transfer(Ad(job), SLOT) is expected


def test_a_slots_text_stays_text_in_an_expression_and_is_kept_in_the_queue():
    job = Ad(
        {"Args": as_entry(parse('strcat("$$(Odd)", "-$$(Cpus)")')), "Out": "$$(opsys)", "Cost": "$$ and $$("}
    )
    expanded, matched = expand_match_macros(job, SLOT)
    assert [expanded[name] for name in ("Args", "Out", "Cost")] == ['a"b-2', "LINUX", "$$ and $$("]
    assert (matched["MATCH_Cpus"], matched["MATCH_EXP_Out"], job["Out"]) == (2, "LINUX", "$$(opsys)")


@pytest.mark.parametrize("macro", ["$$(Absent)", "$$([1 +])", "$$([Absent])", "$$(TARGET.OpSys)"])
def test_a_macro_with_no_value_is_an_error(macro):
    with pytest.raises(CannotExpand):
        expand_match_macros(Ad({"Args": macro}), SLOT)


def test_no_macro_gives_away_part_of_the_environment():
    with pytest.raises(CannotExpand, match=r"\(in Environment\)"):
        expand_match_macros(Ad({"Environment": "A=$$(secret)"}), SLOT)
    expanded, matched = expand_match_macros(Ad({"Environment": "A=$$(Absent:secret)"}), SLOT)
    assert (expanded["Environment"], list(matched)) == ("A=secret", ["MATCH_EXP_Environment"])
