"""No command lets the control codes in an ad reach a terminal, and a pipe still gets the ad as it is."""

import io
import json
import logging
import os
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

from classad.cli import main as classad
from matchmaker.cli import main as matchmaker
from matchmaker.cli.queue_report import print_slots
from matchmaker.scheduler import Ad, Pool

# Sets the title, backs up, and then has DEL, C1's CSI and a right-to-left override.
CODES = "\x1b]0;x\x07\x08\x7f\x9b\u202e"
SHOWN = r"\x1b]0;x\x07\x08\x7f\x9b\u202e"
# A no-break space, Persian with a non-joiner, and an emoji with a joiner.
HARMLESS = "a\xa0b \u0645\u06cc\u200c\u0631\u0648\u0645 \U0001f469\u200d\U0001f52c"

SLOTS = f"""\
Name = "slot1@a{CODES}"
Machine = "a{CODES}"
State = "Unclaimed"
Activity = "Idle"
Cpus = 1
Memory = 100
Note = "{CODES}"
Requirements = TARGET.Note =!= "no{CODES}"
"""
JOBS = "\n".join(
    f"""\
ClusterId = 1
ProcId = {proc}
JobStatus = 1
Owner = "ann{CODES}"
User = "ann{CODES}@x"
Requirements = TARGET.Note == "{wanted}{CODES}"
"""
    for proc, wanted in enumerate(["", "other"])
)


class Screen(io.BytesIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("codes")
    (home / "slots").write_text(SLOTS)
    (home / "jobs").write_text(JOBS)
    (home / "broken").write_text(f'A = "{CODES}" {CODES}\n')
    (home / "lines.json").write_text(r'[{"Note": "a\nb\tc"}]')
    (home / "words").write_bytes(f'Note = "{HARMLESS}"\nCodes = "{CODES}"\n'.encode() + b'Byte = "\xff"\n')
    (home / "config").write_text(f'START = TARGET.X != undefined and Note == "{CODES}"\n')
    (home / "job.sub").write_text(
        f'executable = /bin/true\n+Note = "{CODES}"\nbatch_name = b{CODES}\nqueue 2'
    )
    with Pool(home / "pool", create=True) as pool:
        pool.submit((home / "job.sub").read_text())
        pool.hold("1.0", reason=CODES)
        pool.remove("1.1", reason=CODES)
        pool.set_priority(f"ann{CODES}", factor=2)
    return home


@pytest.fixture
def run(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("MATCHMAKER_POOL", str(home / "pool"))
    monkeypatch.setenv("COLUMNS", "10000")

    def run(command, *, on_terminal=True):
        name, *words = shlex.split(command)
        screen = Screen(on_terminal)
        stream = io.TextIOWrapper(screen, "utf-8", write_through=True)
        with monkeypatch.context() as patch, suppress(SystemExit):
            patch.setattr(sys, "stdout", stream)
            patch.setattr(sys, "stderr", stream)
            {"classad": classad, "matchmaker": matchmaker}[name].main(words, color=False)
        return screen.getvalue().decode()

    return run


def assert_is_escaped(text):
    assert text.replace("\n", "").isprintable(), text
    assert r"\u202e" in text or r"\342\200\256" in text, text


FAITHFUL = [
    "classad query slots -af Note",
    "classad query slots -af:hV Note",
    "classad query slots -af:r Requirements",
    "classad query slots -long",
    "classad convert slots",
    "matchmaker q -af Note",
    "matchmaker q -long",
    "matchmaker history -af RemoveReason",
    "matchmaker userprio -long",
    "matchmaker submit job.sub -dry-run -",
    "matchmaker lint config --diff",
]


@pytest.mark.parametrize(
    "command",
    [
        *FAITHFUL,
        "classad query slots -json",
        "classad query slots -xml",
        "classad convert slots --to xml",
        "classad eval Note --my slots",
        f"classad fmt '\"{CODES}\"'",
        f"classad convert 'no{CODES}'",
        "matchmaker q",
        "matchmaker q -hold",
        "matchmaker userprio",
        "matchmaker why 1.0",
        f"matchmaker why 1{CODES} --slot a",
        "matchmaker why --slots slots --jobs jobs",
        "matchmaker why --slots slots --jobs jobs 1.0",
        "matchmaker why --slots slots --jobs jobs 1.1",
        f"matchmaker why --slots slots --jobs jobs 1.1 --slot 'slot1@a{CODES}'",
        "matchmaker negotiate --slots slots --jobs jobs",
        "matchmaker lint config",
    ],
    ids=ascii,
)
def test_a_terminal_gets_no_control_code(run, command):
    assert_is_escaped(run(command))


@pytest.mark.parametrize("command", FAITHFUL)
def test_a_pipe_gets_the_text_as_it_is(run, command):
    assert CODES in run(command, on_terminal=False)


@pytest.mark.parametrize("command", ["classad query words -json", "classad convert words --to json"])
def test_json_on_a_terminal_is_valid(run, command):
    assert json.loads(run(command)) == [{"Note": HARMLESS, "Codes": CODES, "Byte": "\udcff"}]


@pytest.mark.parametrize("flags", ["-af Note", "-long", "-json"])
def test_spaces_and_joiners_are_not_escaped(run, flags):
    assert HARMLESS in run(f"classad query words {flags}")


def test_an_error_that_quotes_an_ad_is_escaped(run):
    assert run("classad query broken").replace("\n", "").isprintable()


def test_the_table_of_slots_and_its_totals_are_escaped(capsys):
    print_slots([Ad({"Name": CODES, "State": CODES, "SlotBrokenReason": CODES})])
    assert_is_escaped(capsys.readouterr().out)


def test_a_value_cannot_forge_a_line_or_a_column(run):
    assert run("classad query lines.json -af:ht Note 1") == "Note   \t1\na\\nb\\tc\t1\n"
    assert run("classad query lines.json -long") == 'Note = "a\\nb\\tc"\n\n'


def test_a_logged_warning_is_escaped(run, monkeypatch, capsys):
    run("matchmaker q")
    monkeypatch.setattr(logging.root, "handlers", [])
    logging.getLogger("matchmaker.scheduler").warning("cannot write %s", CODES)
    assert capsys.readouterr().err == f"cannot write {SHOWN}\n"


@pytest.mark.parametrize("destination", ["-", "/dev/stdout"])
def test_a_real_terminal_is_recognised(home, destination):
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb", 0) as screen, os.fdopen(theirs, "wb") as terminal:
        argv = [sys.executable, "-m", "classad", "convert", home / "slots", destination]
        subprocess.run(argv, stdout=terminal, check=True)
        assert f'Name = "slot1@a{SHOWN}"'.replace(r"\x", r"\u00") in screen.read(4096).decode()
