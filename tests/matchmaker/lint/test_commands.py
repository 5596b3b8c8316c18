"""The `lint` command and the Python entry points: inputs, exit statuses, formats, fixes and the summary."""

import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from matchmaker.config import Config
from matchmaker.lint import lint_config, lint_text
from tests.support.shared import ROOT

TIERED = "RANK = TARGET.Tier ?: 0\nPREEMPT = False\n"


def errors_and_warnings(result):
    return [(f["rule"], f["file"], f["line"]) for f in json.loads(result.stdout) if f["severity"] != "note"]


def test_the_status_tells_notes_from_faults_from_unreadable_input(run):
    assert run("lint a", {"a": "RANK = TARGET.Tier ?: 0\n"}).exit_code == 0
    assert run("lint a", {"a": TIERED}).exit_code == 1
    assert [run(line).exit_code for line in ("lint nope", "lint", "lint a --select CA999")] == [2, 2, 2]
    assert "binary" in run("lint a", {"a": "\0\1"}).stderr


def test_a_fault_is_underlined_through_its_macros(run):
    text = run("lint a", {"a": 'OS = (MY.OpSys =?= "Linux")\nSTART = Cpus > 1 && \\\n  $(OS)\n'}).stdout
    assert text.splitlines()[1:5] == [
        '    1 | OS = (MY.OpSys =?= "Linux")',
        "      |       ^^^^^^^^^^^^^^^^^^^^",
        "    3 |   $(OS)",
        "      |   ----- through $(OS)",
    ]


def test_machines_of_one_pool_keep_their_own_knobs(run):
    files = {"ep": "use ROLE : Execute\n" + TIERED, "cm": "use ROLE : CentralManager\nRANK = 0\n"}
    assert errors_and_warnings(run("lint ep cm --format json", files)) == [("CA001", "ep", 2)]
    assert errors_and_warnings(run("lint ep --format json")) == []
    off = "NEGOTIATOR_CONSIDER_PREEMPTION = False\n"
    assert errors_and_warnings(run("lint ep cm shared --format json", {"shared": off})) == []
    misplaced = run("lint ep cm --format json", {"ep": files["ep"] + off})
    assert {("CA001", "ep"), ("CA035", "ep")} <= {
        (f["rule"], f["file"]) for f in json.loads(misplaced.stdout)
    }


@pytest.mark.parametrize(
    "paths", ["site", "site/condor_config", "site/condor_config site/config.d", "site/config.d"]
)
def test_a_checkout_of_a_root_file_and_its_folder(run, paths):
    files = {
        "site/condor_config": "LOCAL_CONFIG_DIR = /nowhere/condor/config.d\n",
        "site/config.d/10": TIERED,
    }
    assert errors_and_warnings(run(f"lint {paths} --format json", files)) == [
        ("CA001", "site/config.d/10", 1)
    ]


def test_a_backup_in_the_folder_is_reported(run):
    files = {
        "config.d/10": "START = Cpus > 2\n",
        "config.d/10.bak": "START = Cpus > 1\n",
        "config.d/10~": "junk",
    }
    assert errors_and_warnings(run("lint config.d --format json", files)) == [("CA036", "config.d/10.bak", 1)]


@pytest.mark.parametrize(
    "flags", ["--fragment", "--external SITE_*", "--ignore undefined-macro", "--select CA02"]
)
def test_flags_that_silence_an_undefined_macro(run, flags):
    assert run("lint .", {"condor_config": "START = $(SITE_START) && Cpus > 1\n"}).exit_code == 1
    assert run(f"lint . {flags}").exit_code == 0


def test_a_comment_silences_one_statement_or_its_file(run):
    bad = "{} = Cpus > 1 && \\\n  nope(1)\n"
    text = "# matchmaker: ignore CA029\n# why\n" + bad.format("START") + bad.format("KILL")
    assert errors_and_warnings(run("lint a --format json", {"a": text})) == [("CA029", "a", 6)]
    assert run("lint a", {"a": text + "# matchmaker: ignore-file unknown-function\n"}).exit_code == 0


def test_a_jinja_template(run):
    text = "{# c #}\n{% if gpu %}\nSTART = A = 1\n{% else %}\nSTART = {{ start }} &&\n{% endif %}\n"
    text += "KILL = nope({{ n }}) or 1\nRANK = (\n"
    assert errors_and_warnings(run("lint a.j2 --format json", {"a.j2": text})) == [
        ("CA028", "a.j2", 3),
        ("CA028", "a.j2", 5),
        ("CA028", "a.j2", 7),
        ("CA028", "a.j2", 8),
    ]


def test_fixes_change_nothing_else(run):
    before = '\ufeffSTART = Owner = "a=b" and isUndefind(X)\r\n# caf\udce9\r\nL = 5\r\nKILL = Cpus > $L'
    assert b"+KILL = Cpus > $(L)\n\\ No newline" in run("lint a --diff", {"a": before}).stdout_bytes
    assert Path("a").read_bytes() == before.encode("utf-8", "surrogateescape")
    assert run("lint a --fix").exit_code == 0
    after = (
        before.replace('r = "', 'r == "').replace("and", "&&").replace("find", "fined").replace("$L", "$(L)")
    ).removeprefix("\ufeff")
    assert Path("a").read_bytes() == after.encode("utf-8", "surrogateescape")


def test_sarif_and_github(run):
    (result,) = json.loads(run("lint a,b --format sarif", {"a,b": "START = nope(1)\n"}).stdout)["runs"][0][
        "results"
    ]
    assert (result["ruleId"], result["level"]) == ("CA029", "error")
    assert result["locations"][0]["physicalLocation"]["region"] == {
        "startLine": 1,
        "startColumn": 9,
        "endColumn": 13,
    }
    (line,) = run("lint a,b --format github --select CA001", {"a,b": TIERED}).stdout.splitlines()
    assert line.startswith("::warning file=a%2Cb,line=1,col=8,title=CA001") and "%0Arunning job" in line


def test_the_summary(run):
    def summary(text):
        return {
            way["way"]: way for way in json.loads(run("lint a --summary --format json", {"a": text}).stdout)
        }

    paths = summary(TIERED + "MAXJOBRETIREMENTTIME = 2 * $(HOUR)\nSYSTEM_PERIODIC_HOLD = NumJobStarts > 9\n")
    assert [way["state"] for way in paths.values()] == ["on", "off", "off", "on", "off", "off"]
    assert (paths["rank"]["retirement"], paths["rank"]["vacate"]) == ("2 hours", "10 minutes")
    assert (
        "NEGOTIATOR_CONSIDER_PREEMPTION"
        in summary("use POLICY : Always_Run_Jobs\n" + TIERED)["rank"]["condition"]
    )
    assert summary("use ROLE : Execute\n" + TIERED)["priority"]["state"] == "unknown"


def test_explain(run):
    assert "NEGOTIATOR_CONSIDER_PREEMPTION" in run("lint --explain rank-preempts").stdout


def test_config_shows_how_a_value_came_about(run):
    result = run("config a START NOPE", {"a": "N = 4\nSTART = $(START) && Cpus > $(N)\n"})
    assert result.stdout.splitlines() == [
        "START = True && Cpus > 4",
        "  # set START = $(START) && Cpus > $(N)  (a:2)",
        "  # uses N = 4  (a:1)",
    ]
    assert (result.exit_code, result.stderr) == (1, "Not defined: NOPE\n")


def test_text_reaches_no_file_and_no_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hush (")
    (tmp_path / "private").write_text("START = hush (\n")
    report = lint_text(f"include : {tmp_path}/private\nLOCAL_CONFIG_DIR = {tmp_path}\nKILL = $ENV(PRIVATE)\n")
    assert [finding.rule for finding in report.findings] == ["CA041", "CA041"]
    assert list(report.sources) == ["<config>"]


def test_a_config_object_is_linted_without_numba():
    assert lint_config(Config.parse(TIERED)).failed
    code = f"import sys, matchmaker.lint as l; assert l.lint_text({TIERED!r}).failed; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_fix_changes_only_files_under_the_paths(run):
    wrong = "{} = Cpus = 1\n"
    files = {
        "site/condor_config": "include : ../shared\nLOCAL_CONFIG_DIR = config.d\n" + wrong.format("START"),
        "site/config.d/10": wrong.format("KILL"),
        "shared": wrong.format("CONTINUE"),
        "linked": wrong.format("WANT_VACATE"),
    }
    run("lint site", files)
    Path("site/config.d/20").symlink_to(Path("linked").absolute())

    def changed():
        return [name for name, text in files.items() if Path(name).read_text() != text]

    assert "repairs" not in run("lint site/condor_config --fix").stderr
    assert changed() == ["site/condor_config"]
    run("lint site --fix")
    assert changed() == ["site/condor_config", "site/config.d/10"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_fix_keeps_owner_and_mode(run):
    run("lint a", {"a": "START = Cpus = 1\n"})
    os.chown("a", 1234, 4321)
    Path("a").chmod(0o440)
    assert run("lint a --fix").exit_code == 0
    status = Path("a").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 4321, 0o440)


@pytest.mark.parametrize("text", ["START = $(SITE_START)", "START =", "PRIORITY_HALFLIFE = 12h"])
def test_real_ads_do_not_turn_a_finding_into_a_crash(run, lint, text):
    slot = 'Name = "slot1@a"\nState = "Unclaimed"\nCpus = 1\nStart = true\nRequirements = Start\n'
    job = 'ClusterId = 1\nProcId = 0\nOwner = "ana"\nUser = "ana@a"\nJobStatus = 1\nRequirements = true\n'
    with_ads = lint("condor_config --slots s --jobs j", {"condor_config": text, "s": slot, "j": job})
    assert with_ads == lint("condor_config")


def test_a_knob_that_appends_to_itself_takes_linear_memory():
    def peak(lines):
        text = "".join(f"ALLOW_WRITE = $(ALLOW_WRITE) host{n}.example.org\n" for n in range(lines))
        tracemalloc.start()
        assert len(Config.parse(text).strings("ALLOW_WRITE")) == lines
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    assert peak(4000) < 5 * peak(1000)


@pytest.mark.parametrize(
    "text",
    [
        "SYSTEM_PERIODIC_REMOVE = isDefined(KillMe)\n",
        'START = stringListNotMember(Owner, "mallory")\n',
        "START = TARGET.Lab = (undefined)\n",
        "START = KeyboardIdle > 900 && \\\nSUSPEND = False\n",
        'executable = a\nrequirements = Machine != "a" && \\\nrequest_memory = 2048\nqueue\n',
        "A = 1 \\\u00a0\nSTART = TARGET.RequestCpus < 4\n",
    ],
)
def test_fix_leaves_what_has_two_readings(run, text):
    assert run("lint a --fix", {"a": text}).exit_code == 1
    assert Path("a").read_text() == text


def test_a_submit_file_with_bare_carriage_returns_is_refused_for_them(run):
    assert "bare CR" in run("lint job.sub", {"job.sub": "universe = vanilla\rexecutable = a\rqueue\r"}).stderr
