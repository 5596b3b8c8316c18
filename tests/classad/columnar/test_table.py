"""`AdTable` as its users see it: building, changing, querying and converting tables."""

import pickle

import numpy as np
import pytest

import classad
from classad import MISSING, AdTable, ClassAd, ExprTree, Value
from tests.support.generator import Generator

ADS = [
    ClassAd('[Name = "a"; Cpus = 1; Load = 0.5; Twice = Cpus * 2]'),
    ClassAd('[name = "b"; Cpus = 8; Idle = true; Twice = "no"]'),
    ClassAd('[Name = "c"; Cpus = undefined; Tags = {"x", 1}]'),
]
engines = pytest.mark.parametrize("engine", ["reference", "compiled"])


@pytest.fixture
def table():
    return AdTable(ADS)


def test_rows_come_back_as_they_went_in(table):
    assert list(table) == list(pickle.loads(pickle.dumps(table))) == ADS
    assert (table[-1], table.names[:2], "CPUS" in table) == (ADS[-1], ["Name", "Cpus"], True)
    assert table.present("cpus").tolist() == [True] * 3


def test_changes_make_new_tables(table):
    assert list(table.take([2, 0])) == [ADS[2], ADS[0]]
    assert list(table.drop(np.array([True, False, False])).take(slice(1, None))) == ADS[2:]
    assert [dict(ad) for ad in table.select(["LOAD", "Nobody"])] == [{"Load": 0.5}, {}, {}]
    assert list(table.append([{"New": 1}])) == [*ADS, ClassAd({"New": 1})]
    changed = table.with_changes({0: {"cpus": 3, "Load": MISSING}}).with_columns({"Row": np.arange(3)})
    assert changed[0] == ClassAd('[Name = "a"; Cpus = 3; Twice = Cpus * 2; Row = 0]')
    assert list(table) == ADS


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="b has 1 values for 2 rows"):
        AdTable.from_columns({"a": [1, 2], "b": [1]})


def test_half_a_surrogate_pair_is_refused_and_harms_no_table(table):
    for make in (
        lambda ads: AdTable(ads).filter("Name"),
        lambda ads: table.with_changes(dict(enumerate(ads))),
    ):
        with pytest.raises(classad.ConversionError, match=r"^`Name`: U\+D800"):
            make([{"Name": "new"}, {"Name": "\ud800"}])
    assert table.with_changes({0: {"Name": "new"}}).column("Name").strings() == ["new", "b", "c"]


def test_numpy_columns():
    columns = {
        "i": np.ma.MaskedArray([1, 2], [False, True], np.int16),
        "r": np.array([0.5, 2], np.float32),
        "b": np.array([True, False]),
        "s": np.array(["x", "é"]),
        "mixed": [ExprTree("i + 1"), MISSING],
    }
    assert list(map(repr, AdTable.from_columns(columns))) == [
        repr(ClassAd('[i = 1; r = 0.5; b = true; s = "x"; mixed = i + 1]')),
        repr(ClassAd('[r = 2.0; b = false; s = "é"]')),
    ]


@engines
def test_filter(table, engine):
    assert list(table.filter("Cpus >= TARGET.Wanted", {"Wanted": 2}, engine=engine)) == ADS[1:2]
    assert len(table.filter("false", engine=engine).filter("Cpus > 0", engine=engine)) == 0


@engines
def test_values_as_arrays(table, engine):
    values = classad.compile("Twice + 1").evaluate(table, engine=engine)
    assert values.tolist() == [3, Value.Error, Value.Undefined]
    assert [mask.tolist().index(True) for mask in (values.true, values.error, values.undefined)] == [0, 1, 2]
    for source, dtype, expected in [
        ("Cpus > 1", np.bool_, [False, True, None]),
        ("Cpus", np.int64, [1, 8, None]),
        ("Load ?: Cpus", np.float64, [0.5, 8.0, None]),
        ("Twice", object, [2, "no", None]),
    ]:
        array = classad.compile(source).evaluate(table, engine=engine).to_numpy()
        assert (array.dtype, array.tolist()) == (dtype, expected)
    with pytest.raises(ValueError, match="no one truth"):
        bool(values)


def test_two_tables_pair_row_by_row(table):
    total = classad.compile("MY.Cpus + TARGET.Cpus")
    assert total.evaluate(table, table.take([1, 1, 0])).tolist() == [9, 16, Value.Undefined]
    with pytest.raises(ValueError, match="do not pair"):
        total.evaluate(table, table.take([0]))


@engines
def test_match_is_htcondors_symmetric_match(oracle, engine):
    generator = Generator(2)
    jobs, slots = (
        [
            f"{text[:-1]}; Requirements = {generator.expression('boolean', 1)} ?: true]"
            for text in generator.ads(n)
        ]
        for n in (10, 30)
    )
    expected = [[oracle.ClassAd(job).symmetricMatch(oracle.ClassAd(slot)) for slot in slots] for job in jobs]
    assert 0 < np.sum(expected) < np.size(expected)
    assert classad.match(map(ClassAd, jobs), map(ClassAd, slots), engine=engine).tolist() == expected


@engines
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (1, 8), (2, 9)])
def test_match_has_a_row_for_each_job_and_a_column_for_each_slot(engine, shape):
    matches = classad.match(*([{"Requirements": True}] * count for count in shape), engine=engine)
    assert matches.shape == shape and matches.dtype == bool and matches.all()


def test_a_file_of_more_ads_than_sixteen_bits_can_count(tmp_path):
    count, path = 70_000, tmp_path / "ads"
    path.write_text(
        "".join(
            f'Name = "slot{n}@host.example.org"\n' + f"Odd = {n}\n" * (n % 2) + "\n" for n in range(count)
        )
    )
    table = AdTable.read(path)
    assert table.column("Name").strings() == [f"slot{n}@host.example.org" for n in range(count)]
    assert classad.compile("Odd ?: -1").evaluate(table).tolist() == [n if n % 2 else -1 for n in range(count)]
