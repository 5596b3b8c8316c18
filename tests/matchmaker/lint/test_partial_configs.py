"""Configs as repositories hold them: checkouts, drop-ins, templates, and macros that arrive from elsewhere."""

import json

import pytest

from matchmaker.lint import lint_text
from tests.matchmaker.config.oracles import oracle_for

PACKAGED_ROOT = """\
LOCAL_CONFIG_FILE = /no-such-root/condor/condor_config.local
REQUIRE_LOCAL_CONFIG_FILE = false
LOCAL_CONFIG_DIR = /no-such-root/condor/config.d
"""
BROKEN = "START = (Cpus > 1\n"


def brief(findings):
    return [(each["severity"], each["rule"], each["line"]) for each in findings]


def faults(findings):
    return [each[1:] for each in brief(findings) if each[0] != "note"]


def test_macros_from_elsewhere_get_one_note_and_no_fault(lint):
    text = "START = ($(SITE_START)) && ($(VO_START))\nRANK = $(VO_RANK) + 1\nCLAIM_WORKLIFE = $INT(LIFE)\n"
    findings = lint("condor_config", {"condor_config": text})
    (note,) = (each for each in findings if each["rule"] == "CA033")
    assert not faults(findings)
    assert note["message"].startswith("SITE_START, VO_START, VO_RANK and LIFE are not defined")


def test_a_drop_in_may_lack_what_a_root_file_may_not(lint):
    text = "START = $(SITE_START) && Cpus > 1\n"
    assert faults(lint("10-start.conf", {"10-start.conf": text})) == []
    assert faults(lint("condor_config", {"condor_config": text})) == [("CA033", 1)]


@pytest.mark.parametrize("flags", ["", "--fragment"])
@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("MaxSecs = 7200\nMAXJOBRETIREMENTTIME = $(MaxSec)", "$(MaxSecs)"),
        ("MaxSecs = 7200\nMAXJOBRETIREMENTTIME = $(MaxSec:0)", "$(MaxSecs)"),
        ("\nSTART = $(STRAT) && Cpus > 1", "$(START)"),
        ("\nCLAIM_WORKLIFE = 2 * $(HOURS)", "$(HOUR)"),
        ("\nEVENT_LOG = $(LGO)/events", "$(LOG)"),
        ("\nALLOW_WRITE = $(FULL_HOSTNAM)", "$(FULL_HOSTNAME)"),
        ("\nCLAIM_WORKLIFE = 2 * $(DAY)", "DAY = "),
        ("\nPREEMPT = $(ActivationTimer) > 60 && $(KeyboardBusy)", "use FEATURE"),
    ],
)
def test_a_typo_among_them_is_still_found_once(lint, flags, text, advice):
    findings = lint(f"a {flags}", {"a": f"{text}\nKILL = $(ONE) || $(ANOTHER) || $(THIRD)\n"})
    (fault,) = (each for each in findings if each["severity"] != "note")
    assert (fault["rule"], fault["line"]) == ("CA033", 2) and advice in fault["help"]


@pytest.mark.parametrize("macro", ["LAB_CLAIM_WORKLIFE", "CLAIM_WORKLIF", "CLAIM_WORKLIFE2"])
def test_the_advice_never_defines_a_knob_as_itself(macro):
    (finding,) = lint_text(f"CLAIM_WORKLIFE = $({macro})").findings
    assert f"{macro} is not defined" in finding.message and "$(CLAIM_WORKLIFE)" not in finding.help


def test_a_branch_that_waits_for_a_macro_from_elsewhere_is_checked(lint):
    assert faults(lint("a", {"a": f"if defined PILOT\n{BROKEN}endif\n"})) == [("CA028", 2)]


def test_an_absent_optional_file_silences_nothing(lint):
    files = {
        "site/condor_config": PACKAGED_ROOT,
        "site/config.d/10": "RANK = TARGET.Tier ?: 0\nPREEMPT = False\n",
    }
    assert faults(lint("site", files)) == [("CA001", 1)]


def test_what_is_unknown_names_the_rules_that_it_costs(lint):
    files = {
        "a": "RANK = TARGET.Tier ?: 0\nPREEMPT = False\ninclude command : more\n",
        "b": "RANK = {{ rank }}\n",
    }
    for file in files:
        (note,) = (each for each in lint(file, files) if each["rule"] == "CA041")
        assert "CA001" in note["message"]


@pytest.mark.parametrize(
    "files",
    [
        {"config.d/10": BROKEN, "README.md": "Read me\n"},
        {"config.d/10": "START = True\n", "local": BROKEN, "mapfile": "SSL (.*) a=b\n"},
        {"condor_config.j2": "LOCAL_CONFIG_DIR = {{ etc }}/config.d\n", "config.d/10.j2": BROKEN},
        {"condor_config": "LOCAL_CONFIG_FILE = /no-such-root/config.d/local\n", "config.d/local": BROKEN},
        {"condor_config": PACKAGED_ROOT, "condor_config.local.erb": BROKEN},
    ],
)
def test_the_files_of_a_checkout_are_found(run, lint, files):
    assert faults(lint(".", files)) == [("CA028", 1)]
    assert run("config . START").stdout.startswith(BROKEN)


def test_a_checkout_wins_over_the_installed_copy(lint, tmp_path):
    root = f"LOCAL_CONFIG_DIR = {tmp_path}/etc/config.d\n"
    files = {
        "etc/condor_config": root,
        "etc/config.d/10": "",
        "git/condor_config": root,
        "git/config.d/10": BROKEN,
    }
    assert faults(lint("git", files)) == [("CA028", 1)]
    assert faults(lint("etc")) == []


def test_a_folder_that_is_not_read_is_named(run, lint):
    (note,) = lint("site", {"site/condor_config": "", "site/config.d/10": BROKEN})
    assert "config.d is not read" in note["message"]
    assert run("lint empty", {"empty/roles/a": ""}).exit_code == 2


def test_config_does_not_pass_a_default_off_as_the_value(run):
    assert run("config a START", {"a": "include command : more\n"}).stdout.startswith("START = <unknown>")
    assert json.loads(run("config a START --format json").stdout)[0]["known"] is False
    assert "cannot be read" in run("config b START", {"b": PACKAGED_ROOT}).stderr


def test_layering_is_no_fault(lint):
    files = {
        "condor_config": "LOCAL_CONFIG_DIR = config.d\nSTART = Cpus > 1\n",
        "config.d/10": "START = Cpus > 2\n",
        "config.d/20": "START = Cpus > 3\n",
    }
    assert [(each["severity"], each["file"]) for each in lint(".", files)] == [("note", "config.d/10")]


@pytest.mark.parametrize(
    "text",
    [
        "set -e\ncd /srv\nfor n in 1 2\ndo\necho node\ndone\nX=1\n",
        "#!/bin/sh\nSTART=(\nA=1\nB=2\nexit 0\n",
        "# Pool\n\nThese are our files.\nRead them.\nThen deploy them.\n",
    ],
)
def test_a_file_that_is_no_config_gets_one_message(lint, text):
    (finding,) = lint("a", {"a": text})
    assert "no HTCondor config" in finding["message"]


def test_a_lost_backslash_is_one_finding_on_its_line(lint):
    (finding,) = lint("a", {"a": "A = 1\nB = 2\nSTART = Cpus > 1 &&\n  (Memory > 1) &&\n  (Disk > 1)\n"})
    assert finding["line"] == 3 and "backslash" in finding["message"]


def test_a_lost_parenthesis_is_placed_in_the_macro_that_lost_it(lint):
    assert faults(lint("a", {"a": "A = (Cpus > 1\nB = $(A) && Disk > 1\nSTART = ($(B))\nKILL = $(A)\n"})) == [
        ("CA028", 1)
    ]
    appended = "START = Cpus > 1\nSTART = $(START) && (Disk > 1\nSTART = $(START) && Memory > 1\n"
    assert faults(lint("a", {"a": appended})) == [("CA028", 2)]


TEMPLATES = {
    "a.j2": ("{% if x %}", "{{ limit }}", "{% endif %}"),
    "a.erb": ("<% if @x -%>", "<%= @limit %>", "<% end -%>"),
    "helm.conf": ("{{- if .Values.x }}", "{{ .Values.limit }}", "{{- end }}"),
    "a.tftpl": ('%{ if x != "" ~}', '${lookup(limits, "a")}', "%{ endif ~}"),
    "shell.conf": ("", "${LIMIT:-4}", ""),
    "a.in": ("", "@LIMIT@", ""),
    "python.conf": ("", "%(limit)s", ""),
}


@pytest.mark.parametrize("file", TEMPLATES)
def test_a_hole_is_no_fault_and_hides_none(lint, file):
    start, hole, end = TEMPLATES[file]
    text = f"{start}\nBIG = (TARGET.RequestCpus > {hole})\n{end}\nSTART = $(BIG) && Cpus > 0\nNUM_CPUS = {hole}\n"
    assert faults(lint(file, {file: text})) == []
    assert faults(lint(file, {file: text.replace(f"{hole})", hole)})) == [("CA028", 2)]
    assert faults(lint(file, {file: text + "just words\n"})) == [("CA028", 6)]


@pytest.mark.parametrize(
    "value",
    [
        "Cpus > 1 {{ more }}",
        "{{ more }} Cpus > 1",
        "Cpus {{ op }} 1",
        "Cpus > 1 {{ and_more_and }} Disk > 1",
        "DiskUsage > 5 {{ factor }}",
        "member(Owner {{ comma_list }})",
        "{% if a %}(Cpus > 1{% else %}(Cpus > 2{% endif %}) && Disk > 1",
        "x && {% for a in b %}(a || {% endfor %} false {{ ')' * n }}",
    ],
)
def test_what_a_hole_may_explain_is_not_blamed(lint, value):
    assert faults(lint("a.j2", {"a.j2": f"START = {value}\n"})) == []


def test_a_knob_with_a_hole_in_its_name_leaves_the_others_known(lint):
    text = "GROUP_QUOTA_{{ group }} = 4\nRANK = TARGET.Tier ?: 0\nPREEMPT = False\n"
    assert faults(lint("a.j2", {"a.j2": text})) == [("CA001", 2)]


@pytest.mark.parametrize("format", ["text", "json", "sarif", "github"])
def test_the_marker_of_a_hole_never_shows(run, format):
    text = "{{- if .P -}} COLLECTOR_NAME = {{ .P }} {{- end }}\n{{ a }} b = 1\nSTART = nope({{ a }}) && (\n"
    result = run(f"lint a.j2 --format {format}", {"a.j2": text})
    assert "CA028" in result.stdout and "ud80" not in ascii(result.output).lower()


def test_braces_for_parentheses_are_a_slip_if_they_hold_a_macro(lint):
    (finding,) = lint("a", {"a": "LIMIT = 4\nSTART = Cpus > ${LIMIT}\n"})
    assert finding["help"] == "write `$(LIMIT)`" and finding["fixable"]


@pytest.mark.parametrize("version", ["23.9", "25.14"])
def test_use_and_include_may_have_an_at_sign(run, lint, tmp_path, version):
    files = {"a": f"@use POLICY : Always_Run_Jobs\n@include : {tmp_path}/b\n", "b": "N = 4\n"}
    assert lint(f"a --htcondor {version}", files) == []
    names = ["NEGOTIATOR_CONSIDER_PREEMPTION", "N"]
    ours = json.loads(run(f"config a {' '.join(names)} --format json --htcondor {version}").stdout)
    assert {each["name"]: each["value"] for each in ours} == oracle_for(version).values(tmp_path / "a", names)


def test_each_machine_keeps_its_findings_beside_another(lint):
    files = {
        "cm": "use ROLE : CentralManager\nDEFRAG_REQUIREMENTS = (Cpus > 1\n",
        "ap": "use ROLE : Submit\nAPPEND_REQUIREMENTS = (Cpus > 1\n",
        "ep": "use ROLE : Execute\n",
    }
    assert [each["file"] for each in lint("cm ap ep", files) if each["severity"] == "error"] == ["cm", "ap"]


def test_lost_backslashes_do_not_make_a_file_no_config(lint):
    text = "START = Cpus > 1 &&\n (Memory > 1) &&\n (Disk > 1) &&\n (Mips > 1)\nKILL = (\n"
    assert faults(lint("a", {"a": text})) == [("CA028", 1), ("CA028", 5)]


def test_a_sound_macro_is_not_blamed_for_what_stands_beside_it(lint):
    text = "B = (TARGET.JobUniverse == 5)\nSTART = (Cpus > 1) $(B)\nKILL = (Cpus > 1 $(B))\n"
    assert faults(lint("a", {"a": text})) == [("CA028", 2), ("CA028", 3)]


def test_a_drop_in_may_append_to_what_another_file_began(lint):
    text = "SYSTEM_PERIODIC_REMOVE = $(SYSTEM_PERIODIC_REMOVE) || NumJobStarts > 50\n"
    assert brief(lint("a", {"a": text})) == [("warning", "CA033", 1)]
    assert brief(lint("condor_config", {"condor_config": text})) == [("error", "CA033", 1)]
    assert lint("a --fragment") == []


def test_a_hole_does_not_hide_an_open_quote(lint):
    assert faults(lint("a.j2", {"a.j2": 'START = TARGET.Owner == "{{ name }}\n'})) == [("CA028", 1)]


def test_config_says_which_file_it_read_in_place_of_another(run):
    files = {"git/condor_config": "include ifexist : /no-such-root/site\n", "git/site": "START = False\n"}
    assert "git/site is read in place of /no-such-root/site" in run("config git START", files).stderr


@pytest.mark.parametrize(
    "text",
    [
        "START = KeyboardIdle > 900 && \\\nSUSPEND = False\n",
        "MAXJOBRETIREMENTTIME = 24 * 3\n",
        "LIMIT = TotalJobRunTme > 3600\nPREEMPT = $(LIMIT)\nWANT_VACATE = $(LIMIT)\n",
        "STARTD.START = $(STARTD.START) && Cpus > 0\n",
        'executable = a\nrank = (Machine == "a") ||\n  (Machine == "b") ||\n  (Machine == "c")\nqueue\n',
    ],
)
def test_one_cause_gives_one_finding(lint, text):
    assert len(faults(lint("a", {"a": text}))) == 1


def test_a_folder_that_is_named_by_its_full_path_is_read(lint):
    files = {"site/condor_config": "LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/config.d\n", "site/config.d/10": ""}
    assert lint("site", files) == []


def test_a_submit_file_may_have_macros_with_the_names_of_knobs(lint):
    files = {"a": "memory = 4GB\ninclude : b\nqueue\n", "b": "executable = a\nrequest_memory = $(memory)\n"}
    assert faults(lint("a", files)) == []
