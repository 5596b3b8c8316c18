"""`classad query FILE` prints what `condor_status -ads FILE` prints."""

import os
import shlex
import subprocess

import pytest
from click.testing import CliRunner

from classad.cli import main
from classad.formats import read_file, write_file
from tests.support.htcondor import htcondor_bin

pytestmark = pytest.mark.long

SLOT = """MyType = "Machine"\nName = "slot{n}@{host}"\nMachine = "{host}"\nCpus = {n}\nLoad = {load}
Idle = Cpus > 2\nText = "a \\"b\\" <é>"\nSizes = {{ 1,2.5,"x" }}\nGpu = [ Cap = 7 ]\nBad = error\n{more}\n"""
COLUMNS = "Name Cpus Load Idle Text Sizes Gpu Bad Some 'Cpus * 2'"
FLAGS = [
    *(
        f"-af{modifiers} {COLUMNS}"
        for modifiers in ("", *":h :l :V :r :t :, :n :ng :lrng :th :h, :lV".split())
    ),
    "-long",
    "-json",
    "-xml",
    "-long -attributes Name,Cpus",
    "-json -attributes Name,Idle",
    "-constraint 'Cpus > 2' -af Name",
    "-constraint Idle -constraint 'Machine == \"B\"' -long",
    "-constraint false -af Name",
    "-constraint 'regexp(\"t\\d@\", Name)' -af Name",
    "-limit 2 -af Name",
    "-constraint 'Cpus > 2' -limit 2 -af Name",
    "-sort Name -af Name",
]


@pytest.fixture
def slots(tmp_path):
    rows = [(10, "b", 0.5, ""), (2, "b", 1e20, "Some = 1\n"), (1, "a10", 1 / 3, ""), (3, "a9", -2.0, "")]
    text = "".join(SLOT.format(n=n, host=host, load=load, more=more) for n, host, load, more in rows)
    (path := tmp_path / "slots.ads").write_text(text, encoding="utf-8")
    return path


def condor_status(*words):
    command, environment = (
        [htcondor_bin() / "condor_status", *words],
        os.environ | {"CONDOR_CONFIG": os.devnull},
    )
    return subprocess.run(command, env=environment, capture_output=True, check=True, timeout=60).stdout


@pytest.mark.parametrize("flags", FLAGS)
def test_the_same_flags_print_the_same(slots, flags):
    ours = CliRunner().invoke(main, ["query", str(slots), *shlex.split(flags)])
    assert ours.stdout == condor_status("-ads", slots, *shlex.split(flags)).decode()


@pytest.mark.parametrize("flag", ["-long", "-json", "-xml", "-long:new"])
def test_what_the_tool_prints_is_read(slots, tmp_path, flag):
    (printed := tmp_path / "printed").write_bytes(condor_status("-ads", slots, flag))
    assert sorted(map(repr, read_file(printed))) == sorted(map(repr, read_file(slots)))


@pytest.mark.parametrize("format", ["long", "new", "json", "xml"])
def test_the_tool_reads_what_is_written(slots, tmp_path, format):
    if format == "json":  # the tool stops after the first ad of a list, even of one that it printed itself
        write_file(list(read_file(slots))[:1], slots)
    write_file(read_file(slots), written := tmp_path / "written", format)
    assert condor_status(f"-ads:{format}", written, "-long") == condor_status("-ads", slots, "-long")
