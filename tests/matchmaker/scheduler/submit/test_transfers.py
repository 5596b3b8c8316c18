"""The commands for files and for retries give the job ads that HTCondor 25.14 gives."""

import os

import pytest

from classad import InputError
from classad.syntax import parse, unparse
from matchmaker.config import Config
from matchmaker.negotiator import negotiate
from matchmaker.scheduler.startd import slot_ads
from matchmaker.scheduler.submit import SubmitFile, Submitter
from matchmaker.snapshot import Snapshot
from tests.matchmaker.scheduler.submit.record_submit import KNOBS
from tests.matchmaker.scheduler.submit.record_transfers import (
    COMPARED,
    furnish_with_sizes,
    recorded,
    transfers,
)

RECORDED, CASES = recorded(), transfers()
CONFIG = Config().with_values(KNOBS)
# Our own jobs keep the clause of the earlier releases, which matches the same slots.
PLAIN_DISK = "(TARGET.Disk >= RequestDisk)"
NEW_DISK = f'(versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || {PLAIN_DISK})'


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    furnish_with_sizes(folder)
    return folder


def jobs_of(text, folder, knobs=None, isolated=False):
    config = CONFIG.with_values(knobs) if knobs else CONFIG
    shared, jobs = SubmitFile(text, "job.sub").build(
        1, Submitter("ann", str(folder), config, None if isolated else {})
    )
    for job in jobs:
        job.parent = shared
    return jobs


@pytest.mark.parametrize("name", CASES)
def test_jobs_and_refusals_agree_with_htcondor(home, name):
    def comparable(trees):
        return {
            key: unparse(tree).replace(str(home), "@DIR@") for key, tree in trees if COMPARED.fullmatch(key)
        }

    def trees_of(ad):
        return [(key, parse(text.replace(NEW_DISK, PLAIN_DISK), old=True)) for key, text in ad.items()]

    text, knobs = CASES[name]
    if (ads := RECORDED[name]) is None:
        with pytest.raises(InputError, match=r"^job\.sub:[23]:\d+: "):
            jobs_of(text, home, knobs)
    else:
        ours = [comparable(job.spelled_trees()) for job in jobs_of(text, home, knobs)]
        assert ours == [comparable(trees_of(ads[0] | ad)) for ad in ads]


@pytest.mark.parametrize("name", ["yes on success", "relative paths", "checkpoints"])
def test_our_slots_have_what_these_jobs_require(home, name):
    job = jobs_of(CASES[name][0], home)[0].to_classad()
    job.update({"ClusterId": 1, "ProcId": 0, "User": "ann@example.org"})
    machine = CONFIG.with_values({"NUM_CPUS": 1, "MEMORY": 1024, "DISK": 10**7})
    slots = [slot | {"State": "Unclaimed"} for slot in slot_ads(machine, 1 << 30)]
    assert len(negotiate(Snapshot(slots, [job])).matches) == 1


def test_a_file_is_looked_at_once_however_many_jobs_name_it(home, monkeypatch):
    looked_at = []
    for function in (os.stat, os.access, os.scandir):

        def spy(path, *rest, function=function, **options):
            looked_at.append((function.__name__, str(path), *rest))
            return function(path, *rest, **options)

        monkeypatch.setattr(os, function.__name__, spy)
    lines = "initialdir = $(d)\nlog = log\ntransfer_input_files = deep, top.bin, own.$(Process)"
    assert len(jobs_of(f"executable = job.sh\n{lines}\nqueue 20 d in tree", home)) == 20
    own = [each for each in looked_at if each[1].startswith(str(home))]
    assert len(own) == len(set(own)) > 20


def test_an_older_release_rounds_the_size_of_the_inputs_down(home):
    """As condor_submit 23.9.6, 24.0.10 and 24.12.4 do."""
    submitter = Submitter("ann", str(home), Config("24.0"), {})
    assert SubmitFile("executable = job.sh\nqueue").build(1, submitter)[0]["TransferInputSizeMB"] == 0


def test_an_isolated_submission_learns_no_size(home):
    text = "executable = big.bin\ninput = big.bin\ntransfer_input_files = tree, big.bin\nqueue"
    assert [jobs_of(text, home, isolated=True)[0][name] for name in ("DiskUsage", "ExecutableSize")] == [1, 1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("input = absent", "input names a file that cannot be read"),
        ("transfer_input_files = a.dat, absent", "transfer_input_files names a file that cannot be read"),
        ("error = absent/err", "error names a file that cannot be written"),
        ('transfer_output_files = a\ntransfer_output_remaps = "a = absent/a"', "cannot be written"),
    ],
)
def test_a_pool_may_have_the_files_checked(home, lines, message):
    text, checked = f"executable = job.sh\n{lines}\nqueue", {"SUBMIT_SKIP_FILECHECKS": False}
    with pytest.raises(InputError, match=message):
        jobs_of(text, home, checked)
    assert jobs_of(text, home)
    assert jobs_of(f"skip_filechecks = true\n{text}", home, checked)
    assert jobs_of(text.replace("absent", "$$(Arch)"), home, checked)


def test_a_backslash_hides_a_semicolon_in_a_remap(home):
    text = 'executable = /bin/true\ntransfer_output_remaps = "a = b{}c=https://example.org/d"\nqueue'
    assert len(jobs_of(text.format("\\;"), home)) == 1
    with pytest.raises(InputError, match="is not supported for https"):
        jobs_of(text.format(";"), home)
