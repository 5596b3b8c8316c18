"""The subcommands of `classad`, run as a user runs them."""

import itertools
import json

import pytest
from click.testing import CliRunner

from classad import ClassAd, ExprTree
from classad.cli import main
from classad.formats import read_file
from classad.syntax import parse
from tests.support.generator import Generator

SLOTS = """Name = "slot10@a"\nCpus = 8\nOs = "linux"\nFree = Cpus - 1\n
Name = "slot2@a"\nCpus = 16\nOs = "linux"\nLoad = 0.5\n
Name = "slot1@b"\nOs = "mac"\n"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slots").write_text(SLOTS)
    (tmp_path / "job").write_text("RequestCpus = 10\n")
    (tmp_path / "bad").write_text("A = 1\nB = (\n")
    (tmp_path / "empty").touch()

    def run(*words, status=0, input=None):
        result = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["-1 + 0.5"], "-0.5\n"),
        (['strcat("a", 1)'], '"a1"\n'),
        (["time()", "--now", "7"], "7\n"),
        (["Cpus >= RequestCpus", "--my", "slots", "--target", "job"], "false\ntrue\nundefined\n"),
        (["TARGET.Free", "--my", "job", "--target", "slots"], "7\nundefined\nundefined\n"),
    ],
)
def test_eval(run, words, printed):
    assert run("eval", *words) == printed


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        ("-af Name Free", "slot1@b undefined\nslot2@a undefined\nslot10@a 7\n"),
        ("-constraint Cpus>8 -af:lV Name Load", 'Name = "slot2@a" Load = 0.5\n'),
        ("-limit 1 -af:r Free", "Cpus - 1\n"),
        ("-sort Cpus -af Cpus", "8\n16\nundefined\n"),
        ("-count", "3\n"),
        ("-count -af Os", "2 linux\n1 mac\n"),
        ("-constraint false -json", "[\n]\n"),
        ("-constraint Load>0 -long -attributes os,Cpus", 'Cpus = 16\nOs = "linux"\n\n'),
    ],
)
def test_query(run, words, printed):
    assert run("query", "slots", *words.split()) == run("query", "-", *words.split(), input=SLOTS) == printed


def test_query_reads_several_files(run):
    assert len(json.loads(run("query", "slots", "job", "empty", "-json"))) == 4


def test_convert_through_every_format(run):
    names = ["slots", "a.json", "b.xml.gz", "c.jsonl", "d.ads"]
    for source, destination in itertools.pairwise(names):
        run("convert", source, destination)
    assert run("convert", "d.ads") == SLOTS + "\n"
    assert ClassAd(run("convert", "job", "--to", "new")) == next(read_file("job"))


def test_fmt_keeps_the_meaning_of_a_long_policy(run):
    generator = Generator(0)
    source = " && ".join(generator.expression("boolean") for _ in range(35))
    printed = run("fmt", "--width", "80", input=source)
    assert len(source) > 2000
    assert max(map(len, printed.splitlines())) <= 80
    assert ExprTree(parse(printed, old=True)) == ExprTree(parse(source, old=True))
    assert run("fmt", "--width", "80", "--config", source).replace(" \\\n", "\n") == printed
    assert run("fmt", "--my", "slots", "free") == "Cpus - 1\n"


def test_plan_folds_the_one_ad_in(run):
    steps = json.loads(
        run("plan", "Cpus >= RequestCpus * 2", "--my", "slots", "--target", "job", "--format=json")
    )
    assert any("20" in step["work"] for step in steps)
    assert "memory" in run("plan", "Memory > TARGET.RequestMemory").lower()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("eval 1+", "<expression>:1:3: expected a value"),
        ("eval a --my empty", "empty: the file holds no ad"),
        ("eval a --my slots --target slots", "must hold a single ad"),
        ("query nowhere", "nowhere: No such file"),
        ("query bad", "bad:2:6: expected a value"),
        ("query slots -constraint Cpus=1", "-constraint:1:5: `=` does not compare"),
        ("query slots -af:z Name", "no modifier 'z'"),
        ("convert . out", "Is a directory"),
        ("fmt --my slots Start", "no ad has an attribute Start"),
    ],
)
def test_bad_input_gets_a_message(run, words, message):
    assert message in run(*words.split(), status=2)
