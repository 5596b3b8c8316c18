"""Reading and writing snapshot folders."""

import gzip

import pytest

from classad import InputError
from matchmaker import Snapshot, negotiate
from matchmaker.config import Config
from tests.support.cases import CASES

CASE = CASES["mixed-1"]
EXPECTED = CASE.outcomes["25.14"]
SAVED_AS = {
    "CRLF": lambda name, data: (name, data.replace(b"\n", b"\r\n")),
    "BOM": lambda name, data: (name, b"\xef\xbb\xbf" + data),
    "blank lines": lambda name, data: (name, b"\n \n" + data.replace(b"\n\n", b"\n\n\n")),
    "no last newline": lambda name, data: (name, data.rstrip()),
    "upper-case names": lambda name, data: (name.upper(), data),
    "gzip": lambda name, data: (f"{name}.gz", gzip.compress(data)) if "." in name else (name, data),
    "banner": lambda name, data: (name, b"\n-- Schedd: ap : <127.0.0.1:9>\n" * (name == "jobs.ads") + data),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(form, tmp_path):
    for path in CASE.write(tmp_path / "clean").iterdir():
        name, data = SAVED_AS[form](path.name, path.read_bytes())
        (tmp_path / name).write_bytes(data)
    assert negotiate(Snapshot.read(tmp_path)).outcome() == EXPECTED


def test_a_written_snapshot_negotiates_the_same(tmp_path):
    Snapshot.read(CASE.write(tmp_path / "first")).write(tmp_path / "second")
    assert negotiate(Snapshot.read(tmp_path / "second")).outcome() == EXPECTED
    with pytest.raises(InputError, match="already exists"):
        Snapshot([], []).write(tmp_path / "second")


def test_knobs_and_names_of_schedds_survive_writing(tmp_path):
    config = Config.parse('A = 1\nB = $(A) + size("$(DOLLAR)(A)")\nC @=x\none\ntwo\n@x')
    Snapshot([], [], config=config, schedd_configs={"../ap@x": config}).write(tmp_path / "out")
    again = Snapshot.read(tmp_path / "out")
    for read in (again.config, again.schedd_configs["../ap@x"]):
        assert [read.get(name) for name in "BC"] == ['1 + size("$(A)")', "one\ntwo"]


def test_the_clock_is_the_newest_slots():
    slots = [{"MyCurrentTime": 5}, {"MyCurrentTime": 9}, {"MyCurrentTime": "late"}, {}]
    assert (Snapshot(slots, []).now, Snapshot(slots, [], now=2).now) == (9, 2)
