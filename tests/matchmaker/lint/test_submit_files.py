"""Submit files: how they are known, what condor_submit refuses, and what the pool that is given with them adds."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from classad import AdTable
from matchmaker.config import DIALECTS, knob_defaults
from matchmaker.lint import FORMATS, Options, Samples, lint_paths, lint_text, plan_fixes
from matchmaker.lint.submit import is_submit_file
from matchmaker.scheduler.submit import is_command
from matchmaker.scheduler.submit.commands import Commands
from tests.matchmaker.scheduler.submit.record_submit import cases, dry_run, furnish
from tests.matchmaker.scheduler.submit.record_trials import recorded, trials
from tests.support.htcondor import htcondor_bin
from tests.support.shared import ROOT

VERDICTS = [
    line.split(" ", 1)
    for line in Path(__file__).with_name("submit_verdicts.txt").read_text().splitlines()[1:]
]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def submit_file(lines):
    ending = "" if re.search("(^|;; )queue", lines) else "queue\n"
    return "executable = job.sh\n" + lines.replace(" ;; ", "\n") + f"\n{ending}"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.encode())
    return list(files)


def found(report):
    return [(each.rule, each.place.file, each.place.line) for each in report.findings]


def errors(report):
    return [each for each in report.findings if each.severity == "error"]


@pytest.mark.parametrize(("verdict", "lines"), VERDICTS)
def test_there_is_one_error_if_condor_submit_refuses_and_none_if_it_accepts(verdict, lines):
    report = lint_paths(write({"job": submit_file(lines)}), Options("23.9"))
    assert len(errors(report)) == (verdict == "refuses")
    assert all("daemon" not in each.message for each in report.findings)


@pytest.mark.long
@pytest.mark.parametrize(("verdict", "lines"), VERDICTS)
def test_those_verdicts_are_condor_submits(home, verdict, lines):
    try:
        dry_run(htcondor_bin() / "condor_submit", submit_file(lines), home)
    except subprocess.CalledProcessError:
        assert verdict == "refuses"
    else:
        assert verdict == "accepts"


def test_the_recorded_files_have_an_error_just_where_they_were_refused():
    answers = recorded()
    texts = {name: text for name, (text, knobs) in trials().items() if not knobs}
    refused = {name for name, text in (texts | cases()).items() if errors(lint_text(text))}
    assert refused == {name for name in texts if answers["25.7.2", name] is None}


def test_all_that_the_reader_asks_for_is_a_command(monkeypatch):
    asked, text = set(), Commands.text
    monkeypatch.setattr(Commands, "text", lambda self, name: asked.add(name) or text(self, name))
    for each in [*cases().values(), *cases("trial_files.txt").values()]:
        lint_text(each)
    assert [name for name in asked if not is_command(name) and not name.startswith("my.")] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffExecutable = a\r\nQueue\r\n", True),
        ("executable = a\nlog = b\nrank = 1\n", True),
        ("include : common\nqueue 5", True),
        ("MEMORY = 4\nBIN = /opt\nexecutable = $(BIN)/a\nqueue", True),
        ("", False),
        ("RANK = 1\nqueue = long\n", False),
        ("Requirements = HasScratch\nSTART = $(Requirements)", False),
        ("SUBMIT_TEMPLATE_A @=end\nexecutable = a\nrequest_cpus = 1\nqueue\n@end", False),
        ("JOB_ROUTER_ENTRIES = [ \\\n requirements = true; \\\n universe = 5; ]", False),
    ],
)
def test_a_submit_file_is_known_by_its_content(text, expected):
    assert is_submit_file(text) is expected


def test_files_are_submitted_under_the_config_that_is_given_with_them():
    files = write(
        {"a.sub": submit_file("request_memory = 2048"), "b.sub": submit_file("request_memory = 2GB")}
    )
    assert found(lint_paths(files)) == []
    config = write({"pool": "SUBMIT_REQUEST_MISSING_UNITS = error\n"})
    assert found(lint_paths([*files, *config])) == [("CA075", "a.sub", 2)]


def test_a_broken_config_is_not_held_against_a_submit_file():
    report = lint_paths(
        write({"pool": "APPEND_REQUIREMENTS = (\n", "a.sub": submit_file("requirements = HasScratch")})
    )
    assert {each.place.file for each in report.findings} <= {"pool"}


def test_a_folder_of_jobs_stands_for_its_submit_files():
    write({"jobs/a.sub": submit_file("request_memory = 4"), "jobs/run.sh": "#!/bin/sh\necho hello\n"})
    assert found(lint_paths(["jobs"])) == [("CA082", "jobs/a.sub", 2), ("CA041", "jobs/run.sh", 1)]


def test_each_file_beside_a_submit_file_counts_for_itself():
    files = {"a.sub": submit_file("request_memory = 4"), "app.conf": "[main]\nx = 1\n", "site": "START = (\n"}
    write({f"all/{name}": text for name, text in (files | {"site~": "KILL = (", "a.dat": "\0"}).items()})
    report = lint_paths(["all"])
    assert found(report) == [("CA028", "all/site", 1), ("CA082", "all/a.sub", 2), ("CA041", "all/a.dat", 1)]
    assert all("app.conf" in print_report(report) for print_report in FORMATS.values())


def test_all_of_a_config_folder_is_config():
    write({"config.d/a.sub": submit_file("")})
    assert [each.rule for each in errors(lint_paths(["config.d"]))] == ["CA028"]


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/bash\n#SBATCH -n 1\nMEMORY=4G\nsrun work\n",
        "#SBATCH -n 1\noutput=out\nsrun work > $output\n",
        "#!/bin/sh\ncondor_submit <<END\nexecutable = a\nqueue\nEND\n",
        '[\nExecutable = "a";\nRequirements = other.Cpus > 1;\n]\n',
        "",
    ],
)
def test_another_systems_submit_file_gets_a_note(text):
    report = lint_paths(write({"x.sub": text}), Options(fragment=True))
    assert (found(report), report.failed) == ([("CA041", "x.sub", 1)], False)


def test_a_summary_leaves_submit_files_out(run):
    files = {"pool": "PREEMPT = True\n", "a.sub": submit_file("rank = Memory")}
    assert run("lint pool a.sub --summary", files).stdout == run("lint pool --summary").stdout
    assert "needs a config" in run("lint a.sub --summary").stderr


@pytest.mark.parametrize(
    "text", ["\ufeffexecutable = a\nqueue", "executable\xa0= a\nqueue", "executable = a\nqueue\xa02"]
)
def test_an_unseen_character_is_one_error_with_a_fix(text):
    report = lint_paths(paths := write({"job": text}))
    assert [(each.rule, each.severity) for each in report.findings] == [("CA044", "error")]
    (fixed,) = plan_fixes(paths, Options(), report)
    assert fixed.after == text.replace("\xa0", " ").removeprefix("\ufeff")


def test_only_a_path_may_include_a_file_and_no_command_is_run():
    text = submit_file("include : common ;; include command : touch ran ;; queue from touch ran |")
    write({"jobs/a.sub": text, "jobs/common": "request_memory = 4\n"})
    assert found(lint_paths(["jobs/a.sub"])) == [("CA082", "jobs/common", 1)]
    assert found(lint_text(text, "jobs/a.sub")) == []
    assert not list(Path().rglob("ran"))


def test_the_environment_is_not_read(monkeypatch):
    monkeypatch.setenv("WANTED", "4")
    assert found(lint_text(submit_file("request_memory = $ENV(WANTED)"))) == []


def test_a_fix_changes_nothing_else_and_a_comment_silences():
    text = 'requirements = Arch = "X86_64"\r\nexecutable = a\r\n'
    text += "# matchmaker: ignore CA082\r\nrequest_disk = 2\r\nqueue"
    report = lint_paths(paths := write({"job": text}))
    assert found(report) == [("CA028", "job", 1)]
    assert all("job" in print_report(report) for print_report in FORMATS.values())
    assert [each.after for each in plan_fixes(paths, Options(), report)] == [text.replace("h = ", "h == ")]


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ("request_memory = 64 GB", 2, "the largest machine has 8,192"),
        ('arguments = $(given) ;; requirements = Cpus > 0 && \\ ;; OpSys == "WINDOWS"', 4, "WINDOWS"),
        ("request_cpus = $(n) ;; queue n in (1 16)", 2, "16 cores"),
        ("universe = docker ;; docker_image = debian", 4, "HasDocker"),
        ("request_cpus = 8", None, ""),  # they are busy now
        ("request_cpus = $(given) ;; request_memory = 64 GB", None, ""),
        ("request_memory = 64 GB ;; include : absent", None, ""),
        ("should_transfer_files = NO", None, ""),
    ],
)
def test_a_job_that_no_empty_machine_could_run(lines, line, words):
    machine = {
        "Machine": "a",
        "Arch": "X86_64",
        "OpSys": "LINUX",
        "HasFileTransfer": True,
        "Requirements": True,
    }
    size = {"Cpus": 8, "Memory": 8192, "Disk": 10**8}
    slots = AdTable([{"Name": "slot1@a", "State": "Claimed", "Activity": "Busy", **machine, **size}])
    report = lint_text(submit_file(lines), options=Options(select=["CA085"], samples=Samples(slots)))
    assert [(each.place.line, words in each.message) for each in report.findings] == (
        [(line, True)] if line else []
    )


@pytest.mark.parametrize(
    ("text", "loaded"), [("START = True", []), ("executable = a", ["matchmaker.scheduler"])]
)
def test_only_a_submit_file_loads_the_scheduler_and_neither_loads_numpy(text, loaded):
    program = f"""if True:
        import json, sys
        from matchmaker.lint import lint_text
        lint_text({text!r})
        print(json.dumps([name for name in ("matchmaker.scheduler", "numpy") if name in sys.modules]))"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == loaded


def hook_checks(path):
    hook = (ROOT / ".pre-commit-hooks.yaml").read_text()
    files = re.search("^  files: (.*)", hook, re.MULTILINE)[1]
    exclude = re.search(r"^  exclude: \|\n +((?s:.*?))\n  \w", hook, re.MULTILINE)[1]
    return bool(re.search(files, path)) and not re.search(exclude, path)


@pytest.mark.parametrize("version", DIALECTS)
def test_the_hook_skips_what_htcondor_skips(version):
    skipped = knob_defaults(version)["local_config_dir_exclude_regexp"]
    suffixes = [*re.findall(r"\\(\.[\w-]+)", skipped), "", "~", ".conf", ".bak", ".dpkg-new", ".sh.conf"]
    for name in [f"{start}10-site{suffix}" for start in ("", ".", "#") for suffix in suffixes]:
        assert hook_checks(f"etc/config.d/{name}") == (not re.search(skipped, name)), name


def test_the_hook_checks_root_files_and_submit_files_and_no_subfolder():
    assert all(map(hook_checks, ["condor_config.local", "jobs/a.sub", "a.submit", "a.jdl", ".ci/a.condor"]))
    assert not any(
        map(hook_checks, ["config.d/old/10-site", "config.d/old/condor_config", "config.sub", "a.sub~"])
    )
