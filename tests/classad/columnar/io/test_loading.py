"""`AdTable.read` on what users really have: open files, several files, and text that other tools have handled."""

import contextlib
import gzip
import io
import json
import pickle
import weakref

import pytest

import classad
from classad import AdTable, ClassAd, ExprTree, ParseError
from classad._support import gc_paused
from tests.support.fuzzing import check_scanner
from tests.support.thresholds import low_thresholds

ADS = [ClassAd('[Name = "é"; Cpus = 8; Big = Half > 2; Half = Cpus / 2]'), ClassAd("[name = 2; Other = 1]")]


@pytest.fixture(
    params=[contextlib.nullcontext, low_thresholds], ids=["plain reader", "scanner"], autouse=True
)
def either_reader(request):
    with request.param():
        yield


def read(text):
    """Return the ads of some text, once the scanner and the plain reader have agreed on it."""
    check_scanner(text.encode())
    return list(AdTable.read(io.StringIO(text, newline="")))


def test_open_files_are_read_and_left_open(tmp_path):
    AdTable(ADS).write(path := tmp_path / "ads.json")
    packed = gzip.compress(path.read_bytes())
    opened = [path.open("rb"), path.open("rb", buffering=0), path.open(encoding="utf-8"), io.BytesIO(packed)]
    for file in [*opened, io.TextIOWrapper(gzip.GzipFile(fileobj=io.BytesIO(packed)), "utf-8")]:
        with file:
            assert list(AdTable.read(file)) == ADS and not file.closed


def test_several_files_make_one_table(tmp_path):
    paths = [tmp_path / name for name in ("a.ads", "b.xml", "c.jsonl", "d.parquet")]
    for path, ads in zip(paths, [ADS[:1], [], ADS[1:], ADS[1:]], strict=True):
        AdTable(ads).write(path)
    for table in (
        AdTable.read(*paths),
        AdTable.read(iter(paths)),
        pickle.loads(pickle.dumps(AdTable.read(paths))),
    ):
        assert list(table) == [*ADS, ADS[1]] and table.names == ["Name", "Cpus", "Big", "Half", "Other"]
        assert classad.compile("Big ?: Name").evaluate(table, engine="compiled").tolist() == [True, 2, 2]
    assert len(AdTable.read([])) == 0


def test_an_error_names_the_file_among_several(tmp_path):
    (tmp_path / "bad").write_text("A = 1\nB = (\n")
    with pytest.raises(ParseError, match=r"bad:2:"), (tmp_path / "bad").open() as bad:
        AdTable.read(io.StringIO("A = 1"), bad)


def test_columns_bring_what_they_refer_to(tmp_path):
    AdTable(ADS).write(path := tmp_path / "ads")
    assert AdTable.read(path, columns=["OTHER", "Name", "Nobody"]).names == ["Other", "Name"]
    table = AdTable.read(path, path, columns=["Big"])
    assert table.names == ["Big", "Half", "Cpus"] and len(table.filter("Big")) == 2


def test_an_ad_that_computes_a_name_is_kept_whole():
    table = AdTable.read(io.StringIO('a = MY["b"] + 1\nb = 1\n\na = 3\nb = 0\n'), columns=["a"])
    assert classad.compile("a").evaluate(table).tolist() == [2, 3] and table[1] == ClassAd({"a": 3})


def test_what_columns_bring_depends_on_the_ad_and_not_on_its_file():
    texts = ["Mem = Cpus * 2\nCpus = 1\n\n", "Mem = 5\nCpus = 3\n\n"]
    for files in (texts, ["".join(texts)]):
        table = AdTable.read(map(io.StringIO, files), columns="Mem")
        assert list(table) == [ClassAd("[Mem = Cpus * 2; Cpus = 1]"), ClassAd("[Mem = 5]")]


@pytest.mark.parametrize(
    "text",
    [
        '# slots\rCpus = 8\rName = "a"\r',
        "-- Schedd: ap\rCpus = 8\r",
        "Cpus = 8 // cores\rMemory = 1\r",
        "Cpus = 8 # cores\rMemory = 1\r",
        "Cpus = 8\rMemory = 1",
        "A = 1\n\nA = 2\n\n*** Offset = 0\rCpus = 8\n",
    ],
)
def test_bare_carriage_returns_are_named_as_the_cause(text):
    with pytest.raises(ParseError, match="bare carriage returns"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "# slots\r[Cpus = 8]\r// more\r[Cpus = 8]\r",
        '-- Schedd: ap\r[\r{"Cpus": 8},\r{"Cpus": 8}\r]\r',
        "/* a = 1 */\nCpus = 8\n/*Memory = 1\n\nDisk = 2 */\n\n// b\nCpus = 8\n  /* c */\n# d",
        "Cpus = 8\n\nAll queues are empty\nCpus = 8\n",
        'All queues are empty\n[{"Cpus": 8}]\nAll queues are empty\n[{"Cpus": 8}]',
    ],
)
def test_what_is_no_ad_is_passed_over(text):
    assert read(text) == [ClassAd({"Cpus": 8})] * 2


def test_empty_queues_are_an_empty_table():
    assert read("All queues are empty\n") == read("\r\nAll queues are empty\r\n") == []


def test_a_string_may_hold_a_carriage_return():
    assert read('A = "x\ry"\r\n') == [ClassAd({"A": "x\ry"})]


@pytest.mark.parametrize("text", ["A = 1\n/* B = 2\nC = 3\n", "A = 1\n/* B */ C = 3\n", "/* A\n*/ C = 3\n"])
def test_a_comment_hides_no_attribute_in_silence(text):
    with pytest.raises(ParseError, match=r"^<stream>:2:"):
        read(text)


@pytest.mark.parametrize("value", [ExprTree("Cpus > 4"), [ExprTree('Name == "a"')], {"x": ExprTree("y")}])
def test_json_that_has_lost_its_backslashes_is_refused_with_the_cure(value):
    ad = ClassAd({"Cpus": 8, "Big": value})
    rewritten = json.dumps([{"Cpus": 1}] * 9 + [json.loads(ad.printJson())])
    with pytest.raises(ParseError, match=r"1:\d+: .* backslashes were dropped.*sed"):
        read(rewritten)
    assert read(rewritten.replace('"/Expr(', r'"\/Expr('))[-1] == ad


def test_a_string_that_looks_like_an_expression_stays_a_string(oracle, tmp_path):
    ad = ClassAd({"Note": "/Expr(1 + 1)/", "Open": "/Expr("})
    AdTable([ad]).write(path := tmp_path / "ad.jsonl")
    assert list(AdTable.read(path)) == [ad] == [oracle.parseOne(path.read_text(), oracle.Parser.JSON)]
    ad["Big"] = ExprTree("Cpus > 4")
    assert read(ad.to_classad2().printJson()) == [ad]


@pytest.mark.parametrize("engine", ["reference", "compiled"])
def test_a_table_that_was_queried_is_freed_without_the_collector(engine):
    with gc_paused():
        table = AdTable.read(io.StringIO("Cpus = 8\nBig = Cpus > 2\n\n" * 9), io.StringIO("Cpus = 1"))
        assert len(table.filter("Big", engine=engine)) == 9
        store = weakref.ref(table._store)
        del table
        assert store() is None
