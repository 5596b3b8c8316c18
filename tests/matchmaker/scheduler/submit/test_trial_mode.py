"""In a trial, a submit file makes the jobs that condor_submit makes of it."""

import pytest

from classad import InputError
from classad.syntax import parse, unparse
from matchmaker.config import Config
from matchmaker.scheduler.submit import SubmitFile, Submitter
from tests.matchmaker.scheduler.submit.record_submit import KNOBS, cases, furnish
from tests.matchmaker.scheduler.submit.record_trials import COMPARED, recorded, trials
from tests.matchmaker.scheduler.submit.test_submit import RECORDED as OWN_RECORDED

RECORDED, TRIALS = recorded(), trials()
# 25.7 has the default requests of the dialect 25.14, which begins at 25.11.
NEAREST = {"25.7.2": "25.11"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def tried(text, release="25.7.2", knobs=None):
    """Return the jobs and the warnings."""
    source = SubmitFile(text, "job.sub")
    shared, jobs = source.build(
        1, Submitter.trial(Config(NEAREST.get(release, release)).with_values(KNOBS | (knobs or {})))
    )
    for job in jobs:
        job.parent = shared
    return jobs, source.warnings


def comparable(trees):
    texts = {name.lower(): unparse(tree) for name, tree in trees if COMPARED.fullmatch(name)}
    return {name: text for name, text in texts.items() if text != "undefined"}


def assert_agree(jobs, ads):
    theirs = [[(name, parse(text, old=True)) for name, text in (ads[0] | ad).items()] for ad in ads]
    assert [comparable(job.spelled_trees()) for job in jobs] == list(map(comparable, theirs))


@pytest.mark.parametrize(("release", "name"), RECORDED)
def test_jobs_and_refusals_agree_with_condor_submit(release, name):
    text, knobs = TRIALS[name]
    if (ads := RECORDED[release, name]) is None:
        with pytest.raises(InputError, match=r"^job\.sub:\d+:\d+: "):
            tried(text, release, knobs)
    else:
        assert_agree(tried(text, release, knobs)[0], ads)


def test_every_case_is_recorded():
    assert {name for _, name in RECORDED} == set(TRIALS)


@pytest.mark.parametrize(("name", "text"), cases().items(), ids=cases())
def test_so_do_the_files_that_our_scheduler_accepts(name, text):
    assert_agree(tried(text)[0], OWN_RECORDED[name])


def test_only_the_doubtful_cases_get_a_warning():
    accepted = {name: case for name, case in TRIALS.items() if RECORDED["25.7.2", name]}
    warned = {name for name, (text, knobs) in accepted.items() if tried(text, knobs=knobs)[1]}
    assert warned == {"machine count in the vanilla universe", "odd requests"}


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        (
            "universe = vm\nvm_memory = 512",
            "job.sub:2:12: warning: universe = vm is not modelled: we do not know",
        ),
        (
            "use_x509userproxy = true",
            "job.sub:2:21: warning: use_x509userproxy names a proxy: we do not know",
        ),
        ("retry_request_memory = 4G", "job.sub:2:24: warning: retry_request_memory changes the request"),
        ("request_memory = 1G, 4G", "job.sub:2:18: warning: request_memory changes the request"),
        (
            "request_gpu = 1",
            "job.sub:2:15: warning: request_gpu is no command, and is never used; did you mean",
        ),
        ("priority = $RANDOM_INTEGER(1, 9)", "job.sub:2:12: warning: we do not know what $RANDOM_INTEGER"),
        ("priority = $RANDOM_CHOICE(1, 9)", "job.sub:2:12: warning: we do not know what $RANDOM_CHOICE"),
        ("use template : Site", "job.sub:2:1: warning: we do not know the access point's template Site"),
        ("include : touch ran |", "job.sub:2:1: warning: the command is not run"),
        ("include command : touch ran", "job.sub:2:1: warning: the command is not run"),
        ("queue args from touch ran |", "job.sub:2:1: warning: the command is not run"),
    ],
)
def test_what_is_not_modelled_gets_one_warning_and_no_command_is_run(home, lines, warning):
    ending = "" if lines.startswith("queue") else "queue 2"
    _, warnings = tried(f"executable = absent\n{lines}\n{ending}")
    assert [text[: len(warning)] for text in warnings] == [warning]
    assert not (home / "ran").exists()


def test_an_included_file_may_define_and_queue(home):
    (home / "common").write_text("request_cpus = $(n)\nqueue 2\n")
    jobs, _ = tried("executable = absent\nn = 3\ninclude : common\nn = 4\nqueue")
    assert [job["RequestCpus"] for job in jobs] == [3, 3, 4]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent", "job.sub:1:1: cannot read absent"),
        ("loop", "loop:1:1: more than .* does loop include itself"),
    ],
)
def test_an_include_that_cannot_be_read_is_refused_at_its_place(home, name, message):
    (home / "loop").write_text("include : loop\ninclude : loop\n")
    with pytest.raises(InputError, match=message):
        tried(f"include : {name}\nqueue")
