"""The scanner against the plain readers, with chunks small enough for every ad to meet the end of one."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from classad import AdTable, ClassAd, ParseError, thresholds
from classad.columnar.io import syntaxes
from classad.syntax import MAX_LENGTH
from tests.support.fuzzing import check_scanner
from tests.support.generator import Generator
from tests.support.thresholds import low_thresholds

FORMATS = ["long", "new", "json", "jsonl", "xml"]
each_format = pytest.mark.parametrize("format", FORMATS)


def written(folder, ads, format):
    AdTable(ads).write(folder / "ads", format)
    return folder / "ads"


@each_format
def test_generated_ads(tmp_path, format):
    path = written(tmp_path, map(ClassAd, Generator(0).ads(30)), format)
    expected = AdTable.read(path)
    with low_thresholds() as crossed:
        check_scanner(path.read_bytes())
        table, batches = AdTable.read(path), list(AdTable.read_batches(path, batch_bytes=1000))
    assert "MIN_SCANNED_BYTES" in crossed
    assert table.names == expected.names and list(pickle.loads(pickle.dumps(table))) == list(expected)
    assert len(batches) > 1 and [ad for batch in batches for ad in batch] == list(expected)
    origins = [batch.origin(row) for batch in batches for row in range(len(batch))]
    assert origins == list(map(expected.origin, range(len(expected))))


@each_format
@pytest.mark.parametrize("damage", [b"@", b"]", b'"'])
@pytest.mark.parametrize("line_break", [b"\n", b"\r\n", b" "])
def test_the_first_error_of_many_has_its_place(tmp_path, format, damage, line_break):
    ads = [{"Name": f"é{n}", "Stats": {"Files": 1000 + n}} for n in range(60)]
    data = written(tmp_path, ads, format).read_bytes().replace(b"\n", line_break)
    with low_thresholds():
        check_scanner(data.replace(b"104", damage + b"104"))
        check_scanner(data[:-40])


@each_format
def test_nested_ads_of_literals_are_parsed_only_if_they_are_read(tmp_path, format):
    ads = [{"Id": n, "Stats": {"Bytes": 1.5 * n, "Hosts": ["a", {"Up": True}], "Q": '"'}} for n in range(20)]
    path = written(tmp_path, ads, format)
    with low_thresholds(), mock.patch.object(syntaxes.Syntax, "value", side_effect=AssertionError):
        table = AdTable.read(path)
        assert table.column("Id").integers().tolist() == list(range(20))
    assert table.names_with_expressions() == set()
    assert list(table) == list(map(ClassAd, ads))


def test_values_that_stop_being_new_are_kept_once_again(tmp_path):
    values = [f"name{n % 5000}" for n in range(60_000)]
    (path := tmp_path / "ads").write_text("".join(f'A = "{value}"\n\n' for value in values))
    with mock.patch.object(thresholds, "MIN_SCANNED_BYTES", 1):
        table = AdTable.read(path)
    column = table.column("A")
    assert column.strings() == values and len(set(values)) + 1 < column.max_distinct < 3 * len(set(values))
    assert len(table.group_by(["A"])[1]) == len(set(values))
    assert len(table.filter('A == "NAME4999"', engine="compiled")) == 12


def test_equal_columns_of_two_files_are_encoded_alike(tmp_path):
    ads = [{"Name": f"slot{n % 7}", "Load": n / 4, "Memory": n % 3} for n in range(50)]
    with low_thresholds():
        old = AdTable.read(written(tmp_path, ads, "long"))
        new = AdTable.read(written(tmp_path, [{"Note": "slot6"} | ad | {"Memory": 1} for ad in ads], "json"))
    assert [name for name in old.names if not new.column(name).same_as(old.column(name))] == ["Memory"]
    assert new.differences(old, {"name", "load", "memory"}) == ["memory"]


def test_an_ad_too_long_for_the_scanner_is_read_all_the_same(tmp_path):
    half = "x" * (MAX_LENGTH // 2)
    ads = [{"A": 1}, {"B": half, "C": half + "y"}, {"A": 3}]
    table = AdTable.read(path := written(tmp_path, ads, "long"))
    assert list(table) == list(map(ClassAd, ads))
    assert [table.origin(row)[1] for row in range(3)] == [1, 3, 6]
    path.write_text(f'A = 1\n\nB = "{half}{half}"\n')
    with pytest.raises(ParseError, match=r"ads:3:1: the line is longer than"):
        AdTable.read(path)


def test_reading_a_pipe_can_be_stopped_while_its_writer_is_silent():
    def interrupt(done, total):
        raise KeyboardInterrupt

    pipe, writer = os.pipe()
    with (
        low_thresholds(),
        mock.patch("classad.formats.files.HEAD_BYTES", 16),
        ThreadPoolExecutor() as threads,
        os.fdopen(writer, "wb", buffering=0) as silent,
    ):
        silent.write(b"A = 1\n\n" * 50)  # more than one chunk, and less than two
        reading = threads.submit(AdTable.read, f"/dev/fd/{pipe}", progress=interrupt)
        assert type(reading.exception(timeout=60)) is KeyboardInterrupt
    os.close(pipe)
