"""What a submission warns of, and how it lists what it refuses."""

import json
import re

import pytest

from classad import InputError
from matchmaker.config import Config
from matchmaker.scheduler.submit import SubmitFile, Submitter
from tests.matchmaker.scheduler.submit.record_warnings import CASES, RECORD, furnish_with_bad_scripts

RECORDED = json.loads(RECORD.read_text())["answers"]
GRID = "universe = grid\ngrid_resource = batch sge"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    furnish_with_bad_scripts(folder)
    return folder


def said(text, folder, config="", is_trial=False):
    """Return the verdict, and the lines that the user sees."""
    source = SubmitFile(text, "job.sub")
    try:
        source.build(1, Submitter("ann", str(folder), Config.parse(config), {}, is_trial))
    except InputError as error:
        return "refuses", str(error).split("\n")
    return "warns" if source.warnings else "silent", source.warnings


@pytest.mark.parametrize("name", CASES)
def test_we_warn_and_refuse_where_condor_submit_does(home, name):
    text, knobs = CASES[name]
    verdict, lines = said(text, home, "\n".join(f"{knob} = {value}" for knob, value in knobs.items()))
    starts = re.findall(r"^#> (.*)", text, re.MULTILINE)
    assert verdict == RECORDED[name]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("notify_user = ann@example.org", "notify_user does nothing here: no mail is sent"),
        ("jobset = all", "jobset does nothing here"),
        ("request_disk = 1G\nretry_request_disk = 2G", "retry_request_disk does nothing here"),
        ("log = $$(Name).log", "log keeps $$(...) in its name"),
        ("batch_queue = all.q", "batch_queue does nothing outside the grid universe"),
        (f"{GRID}\nkill_sig = INT", "kill_sig does nothing in the grid universe"),
        (f"{GRID}\nshould_transfer_files = YES\ntransfer_input_files = /a", "a grid job runs in place"),
        ("transfer_input_files = a.dat, sub1/b", "transfer_input_files moves no file: the job runs in place"),
        ("transfer_output_files = sub1/b", "transfer_output_files moves no file"),
        ('transfer_output_remaps = "a = b"', "runs in place unless should_transfer_files = YES"),
        ("transfer_executable = no", "counts as true, as in HTCondor; write false"),
    ],
)
def test_a_command_that_is_not_acted_on_gets_one_warning(home, lines, warning):
    _, warnings = said(f"executable = job.sh\n{lines}\nqueue 2", home)
    assert [warning in line for line in warnings] == [True]


@pytest.mark.parametrize("mode", ["should_transfer_files = YES", '+ShouldTransferFiles = "YES"'])
def test_a_job_with_a_sandbox_gets_no_such_warning(home, mode):
    lines = f'{mode}\ntransfer_input_files = sub1/b\ntransfer_output_remaps = "a = b"'
    assert said(f"executable = job.sh\n{lines}\nqueue", home) == ("silent", [])


@pytest.mark.parametrize(
    ("line", "warning"),
    [("notify_user = never", "is taken for an address"), ("output_destination = out", "must be a URL")],
)
def test_a_trial_warns_of_the_commands_that_only_it_takes(home, line, warning):
    _, warnings = said(f"executable = job.sh\n{line}\nqueue", home, is_trial=True)
    assert [warning in line for line in warnings] == [True]


def test_all_of_a_files_refusals_are_listed_once_and_in_order(home):
    text = """executable = absent
        docker_image = debian
        what is this
        request_memory = 2 lots
        request_cpus = 1 +
        if 1 + 1
        periodic_hold = (
        endif
        periodic_remove = )
        transfer_input_files = https://example.org/a
        requirements = a b
        queue 1000
        priority = high
        queue"""
    verdict, lines = said(text, home)
    assert (verdict, [int(line.split(":")[1]) for line in lines]) == (
        "refuses",
        [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 13],
    )


def test_a_file_of_nonsense_gets_a_list_of_bounded_length(home):
    _, lines = said("nonsense\n" * 200, home)
    assert (len(lines), lines[-1]) == (51, "and 150 more")


def test_a_template_sees_its_arguments_the_config_and_the_job(home):
    """condor_submit 25.7 makes the same of it."""
    config = """SITE = here
        SUBMIT_TEMPLATE_NAMES = Named, Loop
        SUBMIT_TEMPLATE_Named = description = $(1) $(2:none) $(SITE) $(Process)
        SUBMIT_TEMPLATE_Loop = use template : Loop"""
    source = SubmitFile("executable = job.sh\nuse TEMPLATE : named(4)\nqueue")
    shared, _ = source.build(1, Submitter("ann", str(home), Config.parse(config), {}))
    assert shared["JobDescription"] == "4 none here 0"
    assert "does Loop include itself" in said("use template : Loop", home, config)[1][0]
