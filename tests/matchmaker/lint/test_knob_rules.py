"""What the rules for knobs' names and values say, where that depends on the version or the advice matters."""

import pytest

from matchmaker.config import DIALECTS, KNOBS, knob_defaults
from matchmaker.lint import Options, lint_text


def findings(text, version="25.14", select=()):
    return lint_text(text, options=Options(version, select=select)).findings


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("STARTD_ATRS = $(STARTD_ATRS) X", "write STARTD_ATTRS"),
        (
            "GROUP_NAMES = bio\nGROUP_QUOTA_bio = 4\nGROUP_QUOTA_DYNAMC_bio = 1",
            "write GROUP_QUOTA_DYNAMIC_bio",
        ),
        ("SCHED.MAX_JOBS_RUNNING = 5", "write SCHEDD.MAX_JOBS_RUNNING"),
        ("HOSTALLOW_READ = *\nHOSTALLOW_WRITE = *", "write ALLOW_READ and ALLOW_WRITE"),
        ("SCHEDD_NUM_LOGS = 10", "write MAX_NUM_SCHEDD_LOG"),
        ("POLICY = Desktop", "write `use POLICY : Desktop`"),
        (
            "HOSTALLOW_WRITE = *\nHOSTALLOW_WRITE_STARTD = $(HOSTALLOW_WRITE), b",
            "write ALLOW_WRITE and ALLOW_WRITE_STARTD",
        ),
        ("STARTD_SEND_ALIVES = True", "remove it, as STARTD_SENDS_ALIVES is gone too"),
        ("STARTD_CRON_health_EXECUTABLE = /a\nSTARTD_CRON_helth_ARGS = a", "spell the two alike"),
        ("PRIORITY_HALFLIFE = 12h", "it is in seconds: write 43200"),
        ("MEMORY = 1.5 GB", "it is in MiB: write 1536"),
        ("NUM_CPUS = DETECTED_CPUS", "for the macro's value, write $(DETECTED_CPUS)"),
        ("USE_SHARED_PORT = off", "write False"),
    ],
)
def test_one_slip_gives_one_finding_that_says_what_to_write(text, advice):
    assert [each.help for each in findings(text) if each.severity != "note"] == [advice]


@pytest.mark.parametrize(
    ("text", "version", "severities"),
    [
        ("START =", "24.0", ["error"]),
        ("START =", "25.0", ["error"]),
        ("KILL =", "23.9", ["error"]),
        ("KILL =", "25.0", ["error"]),
        ("SYSTEM_MAX_RELEASES = 3", "24.0", ["warning"]),
        ("SYSTEM_MAX_RELEASES = 3", "24.6", []),  # between two recorded series, nothing is sure
        ("NAMED_CHROOT = a=/a", "25.0", []),
        ("NAMED_CHROOT = a=/a", "25.14", ["note"]),
        ("STARTER_NOT_RESPONDING_TIMEOUT = 60", "23.9", []),
        ("GSI_DAEMON_CERT = /c\nGSI_DAEMON_KEY = /k\nGRIDMAP = /m", "23.9", ["note"]),
    ],
)
def test_the_version_decides(text, version, severities):
    assert [each.severity for each in findings(text, version, select=["CA048", "CA049"])] == severities


@pytest.mark.parametrize("version", DIALECTS)
def test_htcondors_own_defaults_are_valid_settings(version):
    text = "".join(
        f"{name} = {value}\n" for name, value in knob_defaults(version).items() if "\n" not in value
    )
    found = findings(text, version, select=["CA047", "CA049", "CA050", "CA051", "CA052"])
    assert [each.message for each in found] == []


def test_every_expression_knob_says_what_a_syntax_error_does():
    assert [knob.name for knob in KNOBS if knob.ads and not knob.if_unparsed] == []


def test_all_that_is_left_over_gets_one_note():
    (note,) = findings("GRIDMAP = /map\nUSE_CKPT_SERVER = False\nALLOW_OWNER = a\nSTARTD_SENDS_ALIVES = True")
    assert (note.severity, len(note.related)) == ("note", 3)


@pytest.mark.parametrize("prefix", ["", "+", "MY.", "my."])
def test_submit_attrs_may_give_an_attribute_a_prefix(prefix):
    text = f'SUBMIT_ATTRS = {prefix}Proj\nProj = "a"\nSYSTEM_PERIODIC_HOLD = Proj != "a"\nSTART = TARGET.Proj != "b"'
    assert findings(text) == []


@pytest.mark.parametrize(("version", "rule"), [("23.9", "CA058"), ("25.14", "CA059")])
def test_a_transform_that_is_not_read_need_not_parse(version, rule):
    text = "JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T = [ set_A = (1; ]"
    assert [each.rule for each in findings(text, version)] == [rule]
