import json

import pytest

from classad.errors import InputError
from classad.syntax import parse, unparse
from matchmaker.config import Config
from matchmaker.scheduler import Pool, Refused
from matchmaker.scheduler.execution import command_line
from matchmaker.scheduler.submit import SubmitFile, Submitter
from tests.matchmaker.scheduler.submit.record_submit import HERE, KNOBS, UNREAD, cases, furnish

RECORDED = {
    row["case"]: row["ads"] for row in map(json.loads, (HERE / "submit_files.jsonl").read_text().splitlines())
}
CONFIG = Config.parse("\n".join(f"{name} = {value}" for name, value in KNOBS.items()))


def jobs_of(text, folder, isolated=False):
    submitter = Submitter("@USER@", str(folder), CONFIG, None if isolated else {"HOME": "/h", "KEY": "k"})
    shared, procs = SubmitFile(text, "job.sub").build(1, submitter)
    for proc, ad in enumerate(procs):
        ad.parent = shared
        ad.set(ClusterId=1, ProcId=proc)
    return procs


@pytest.fixture
def home(tmp_path):
    furnish(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name, text", cases().items(), ids=cases())
def test_job_ads_agree_with_condor_submit(home, name, text):
    def comparable(pairs):
        texts = {
            key.lower(): unparse(tree).replace(str(home), "@DIR@")
            for key, tree in pairs
            if not UNREAD.fullmatch(key)
        }
        return {
            key: text
            for key, text in texts.items()
            if text != "undefined" and (key, text) != ("onexithold", "false")
        }

    ours = [comparable(job.spelled_trees()) for job in jobs_of(text, home)]
    theirs = [RECORDED[name][0] | ad for ad in RECORDED[name]]
    assert ours == [comparable((key, parse(text, old=True)) for key, text in ad.items()) for ad in theirs]


def test_a_blank_line_among_the_items_is_no_job(home):
    """condor_submit 25.7 queues the row before it a second time."""
    (home / "rows").write_bytes(b"a\r\n\r\nb")
    assert [
        job["Args"] for job in jobs_of("executable = job.sh\narguments = $(x)\nqueue x from rows", home)
    ] == ["a", "b"]


def test_a_row_of_a_file_is_not_divided_at_a_no_break_space(home):
    (home / "rows").write_text("\u00a0one\u00a0more two\n")
    job = jobs_of('executable = job.sh\n+A = "$(a)"\n+B = "$(b)"\nqueue a,b from rows', home)[0]
    assert (job["A"], job["B"]) == ("\u00a0one\u00a0more", "two")


def test_a_file_of_items_with_a_zero_byte_is_refused_at_its_line(home):
    (home / "rows").write_text("a\nb\0c\n")
    with pytest.raises(InputError, match=r"^rows:2:1: this is not text"):
        jobs_of("executable = job.sh\narguments = $(x)\nqueue x from rows", home)


def test_what_is_started_is_what_was_written(home):
    job = jobs_of(cases()["new syntaxes"].replace("queue 2", "getenv = h*\nqueue 2"), home)[1]
    line = command_line(job)
    assert line.argv == [f"{home}/job.sh", "a", "b c", '"d"', "", "it's"]
    assert (line.env, line.stdout) == ({"A": "1", "B": "x y", "C": '"q"', "HOME": "/h"}, f"{home}/out.1.1")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("request", "REQUEST").replace("queue", "\n\t QUEUE").rstrip().encode(),
    ],
)
def test_files_as_people_save_them(home, cli, monkeypatch, encode):
    monkeypatch.chdir(home)
    (home / "plain").write_text(cases()["units"])
    (home / "saved").write_bytes(encode(cases()["units"]))
    assert cli("submit", "-dry-run", "-", "saved") == cli("submit", "-dry-run", "-", "plain") != ""


@pytest.mark.parametrize(
    "lines, message",
    [
        ("docker_image = x", "job.sub:2:16: docker_image is not supported"),
        ("universe = vm", "job.sub:2:12: universe = vm is not supported"),
        (
            "transfer_input_files = a, osdf:///b",
            "job.sub:2:24: transfer_input_files is not supported for osdf:///b",
        ),
        ("include : other", "job.sub:2:1: include is not supported"),
        ('transfer_output_remaps = "a = s3://b"', "transfer_output_remaps is not supported for s3://b"),
        ("output_destination = s3://b", "job.sub:2:22: output_destination is not supported"),
        ("transfer_plugins = tar = job.sh", "job.sub:2:20: transfer_plugins is not supported"),
        ("encrypt_input_files = a.dat", "job.sub:2:23: encrypt_input_files is not supported"),
        ("DockerImage = x", "job.sub:2:15: DockerImage is not supported"),
        ("+DeferralTime = 1", "job.sub:2:17: DeferralTime is not supported"),
        (
            "universe = grid\ngrid_resource = batch sge\narguments = $$(Memory)",
            "cannot use $$(...) in the grid",
        ),
        ("request_memory = 2 lots", "job.sub:2:18: request_memory is not an expression"),
        ('arguments = "a', "job.sub:2:13: arguments cannot be read"),
        ("+JobStatus = 2", "job.sub:2:14: JobStatus belongs to the queue"),
        ("+Odd.Name = 2", "job.sub:2:13: Odd.Name is no name for an attribute"),
        ("requirements = true) || (true", "job.sub:2:16: requirements is not an expression"),
        ("machine_count = 2", "job.sub:2:17: machine_count and universe = parallel go together"),
        ("executable = absent", "job.sub:2:14: executable names no file"),
        ("log = absent/log", "job.sub:2:7: log cannot be written"),
        ("priority = high", "job.sub:2:12: priority must be a whole number"),
        ("a = $(b)\nb = $(a)$(a)\noutput = $(a)", "refers to itself"),
        ("queue in (\na", "job.sub:2:1: this list is never closed"),
        ("queue 2000000", "at most 1,000,000 jobs"),
        ("queue from ls |", "queue from a command is not supported"),
        ("if true", "job.sub:2:1: this if has no endif"),
        ("what is this", "job.sub:2:1: expected `command = value`"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_and_place(home, lines, message):
    with pytest.raises(InputError) as refusal:
        jobs_of(f"executable = job.sh\n{lines}\nqueue", home)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "lines", ["getenv = true", "arguments = $ENV(KEY)", "queue from items.txt", "queue matching *"]
)
def test_an_isolated_submission_learns_nothing_of_the_host(home, lines):
    assert jobs_of(f"executable = job.sh\n{lines}\nqueue", home)
    with pytest.raises(InputError, match="another machine"):
        jobs_of(f"executable = job.sh\n{lines}\nqueue", home, isolated=True)


def test_a_submission_is_whole_or_absent_and_a_key_makes_it_once(tmp_path):
    with Pool(tmp_path / "pool", create=True) as pool:
        text = "executable = /bin/true\nreqest_cpus = 1\npriority = $(Item)\nqueue in 1, 2"
        with pytest.raises(InputError):
            pool.submit(text + ", x", key="k")
        first, again = pool.submit(text, key="k"), pool.submit(text, key="k")
        assert (first[:3], again[:3]) == ((1, 2, False), (1, 2, True))
        assert "did you mean request_cpus?" in first.warnings[0]
        with pytest.raises(Refused, match="another submission"):
            pool.submit(text + ", 3", key="k")
        assert [job["JobPrio"] for job in pool.jobs()] == [1, 2]


def test_a_dry_run_warns_as_a_real_one_does(home, cli, monkeypatch):
    monkeypatch.chdir(home)
    (home / "typo").write_text("executable = /bin/true\nreqest_memory = 5\nqueue\n")
    assert "reqest_memory" in cli("submit", "-dry-run", "ads", "typo")


@pytest.mark.parametrize(
    ("lines", "environment"),
    [
        ("arguments = a~b ~c~\nenvironment = A=1~2;~B=3~", "A=1~2 ~B=3~"),
        ('arguments = "a~b ~c~"\nenvironment = "A=1~B=2 C=~"', "A=1~B=2 C=~"),
    ],
)
def test_no_break_spaces_are_kept_as_by_condor_submit(home, lines, environment):
    space = "\N{NO-BREAK SPACE}"
    [job] = jobs_of(f"executable = /bin/true\n{lines}\nqueue".replace("~", space), home)
    assert (job.text("Args") or job.text("Arguments")) == f"a{space}b {space}c{space}"
    assert job["Environment"] == environment.replace("~", space)
