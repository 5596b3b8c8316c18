import pickle

import pytest

from classad.errors import InputError
from matchmaker.config import Config, Origin, Policy


def test_every_character_knows_its_line_and_macros():
    text = Config.parse("A = x $(B)\nB = yy\nC = 1 \\\n   2 $(A)\nC = $(C) z", "f").text("C")
    assert text.string == "1 2 x yy z"
    traces = [text.trace(at) for at in (2, 7, 9)]
    assert [(t.origin, [use.name for use in t.uses]) for t in traces] == [
        (Origin("f", 4, 4), []),
        (Origin("f", 2, 6), ["A", "B"]),
        (Origin("f", 5, 10), []),
    ]


def test_a_syntax_error_is_placed_in_the_macro_that_has_it():
    with pytest.raises(InputError, match=r"^f:1:7: in START"):
        Config.parse("A = x = 1\nSTART = y && $(A)", "f").expression("START")


def test_each_daemon_reads_the_sources_for_itself():
    config = Config.parse("X = a\nSCHEDD.X = $(X) b\nS2.X = c\nif $(IsNegotiator)\nX = n\nendif")
    views = [("STARTD",), ("SCHEDD",), ("SCHEDD", "S2"), ("NEGOTIATOR",)]
    assert [config.for_subsystem(*view).get("x") for view in views] == ["a", "a b", "c", "n"]


def test_a_config_outlives_its_files_and_survives_pickling(tmp_path):
    (tmp_path / "root").write_text("include : more\n")
    (tmp_path / "more").write_text("if version > 24.0\nX = new\nelse\nX = old\nendif\n")
    config = Config.read(tmp_path / "root")
    (tmp_path / "more").unlink()
    assert pickle.loads(pickle.dumps(config)).for_version("23.9").get("X") == "old"


@pytest.mark.parametrize(
    "line", ["include command : touch {}", "include : touch {} |", "LOCAL_CONFIG_FILE = touch {} |"]
)
def test_a_command_is_not_run_and_what_it_may_set_is_refused(line, tmp_path):
    (tmp_path / "root").write_text("A = 1\n" + line.format(tmp_path / "ran"))
    config = Config.read(tmp_path / "root").with_text("B = 2")
    assert config.get("B") == "2" and not config.is_known("A")
    with pytest.raises(
        InputError, match=r"NEGOTIATOR_PRE_JOB_RANK is unknown: .*root:2, where HTCondor runs"
    ):
        Policy(config)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text",
    [
        "PREEMPTION_RANK = {{ rank }}",
        "<% if @x -%>\nPREEMPTION_RANK = 1\n<% end -%>",
        "PREEMPTION_RANK = $RANDOM_INTEGER(1, 9)",
        "PREEMPTION_RANK = $(DETECTED_CPUS)",
        "if $ENV(HOME)\nPREEMPTION_RANK = 1\nendif",
    ],
)
def test_an_unknown_knob_is_refused_by_name(text):
    with pytest.raises(InputError, match="PREEMPTION_RANK is unknown"):
        Policy(Config.parse(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("X = $(A)\nA = $(X)", "X -> A -> X"),
        ("X = 1\nX = $(Q:$(X))", "refers to itself"),
        ("X = aa\n" + "X = $(X)$(X)\n" * 40, "more than 1,048,576"),
        (
            "A0 = aa\n" + "".join(f"A{n + 1} = $(A{n})$(A{n})\n" for n in range(60)) + "X = $(A60)",
            "more than 1,048,576",
        ),
        ("".join(f"A{n + 1} = $(A{n})\n" for n in range(500)) + "X = $(A500)", "nested more than 100"),
        ("if true\n" * 100, "nested more than 62"),
    ],
    ids=["loop", "default", "doubling", "laughs", "chain", "ifs"],
)
def test_loops_and_runaways_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Config.parse(text).get("X")


def test_a_file_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "a").write_text("include : a\n")
    with pytest.raises(InputError, match="includes itself"):
        Config.read(tmp_path / "a")


def test_windows_line_ends_and_a_byte_order_mark(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfX = a \\\r\n  b\r\nY @=e\r\nc\r\n@e\r\n")
    config = Config.read(tmp_path / "a")
    assert (config.get("X"), config.get("Y")) == ("a b", "c")


def test_a_paste_covers_what_its_own_macros_became():
    text = Config.parse("A = aa\nE =\nX = $(A) b $(E)$(A)\nX = [$(X)] $(N:$(A))").text("X")
    found = sorted((use.name, text.string[start:end]) for use, start, end in text.pastes())
    assert found == [("A", "aa")] * 3 + [("N", "aa"), ("X", "aa b aa")]


def test_bare_carriage_returns_are_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"X = 1\rY = 2\r")
    with pytest.raises(InputError, match="bare CR"):
        Config.read(tmp_path / "a")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("X = $(SUBSYSTEM)", "SCHEDD"),
        ("X = a\nX = $(X) b", "a b"),
        ("X = a\nSCHEDD.X = $(X) b", "a b"),
        ("SCHEDD.Y = true\nY = false\nif $(Y)\nX = a\nelse\nX = b\nendif", "a"),
        ("TOOL_X = a\n$(SUBSYSTEM)_Y = b\nX = $(SCHEDD_Y)", "b"),
    ],
)
def test_a_daemon_sees_what_it_would_have_read_itself(text, value):
    config = Config.parse(text)
    assert config.for_subsystem("SCHEDD").get("X") == config.reread(subsystem="schedd").get("X") == value
