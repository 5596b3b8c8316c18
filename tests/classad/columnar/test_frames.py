"""Tables to and from Arrow, pandas, Polars, DuckDB, Parquet and CSV."""

import csv
import io
import pickle
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import classad
from classad import AdTable, ClassAd, ConversionError, Environment, InputError, Value
from tests.support.generator import Generator

ADS = [
    ClassAd("""[Site = "A"; Mem = 1024; Load = 1; Tags = {"x", strcat("y", Mem)}; Gpu = [Cap = 7.5; Twice = Cap * 2];
        When = absTime("2020-01-02T04:00:00+01:00"); Span = relTime(90)]"""),
    ClassAd("[Site = undefined; Mem = 1024 * 4; Load = 0.5; Tags = {}; Gpu = [cap = 8]]"),
    ClassAd("[]"),
]
VALUES = {
    "Site": ["A", None, None],
    "Mem": [1024, 4096, None],
    "Load": [1.0, 0.5, None],
    "Tags": [["x", "y1024"], [], None],
    "Gpu": [{"Cap": 7.5, "Twice": 15.0}, {"Cap": 8.0, "Twice": None}, None],
    "When": [datetime(2020, 1, 2, 3, tzinfo=UTC), None, None],
    "Span": [timedelta(seconds=90), None, None],
}
RAGGED = [*ADS, *map(ClassAd, Generator(3).ads(20)), ClassAd({"Bytes": b"\xff"})]


def exported(*texts, **options):
    return AdTable(map(ClassAd, texts)).to_arrow(**options).to_pydict()


def test_a_frame_holds_values_in_arrows_own_types():
    arrow = pa.table(AdTable(ADS))
    assert arrow.to_pydict() == VALUES
    assert arrow.schema.types[:4] == [pa.string(), pa.int64(), pa.float64(), pa.list_(pa.string())]


def test_pandas_polars_and_duckdb_compute_on_them():
    slots = AdTable(ADS)
    frame = slots.to_pandas()
    assert ((frame.Site == "A").sum(), frame.Mem.sum()) == (1, 5120)
    assert pl.DataFrame(slots).to_dict(as_series=False) == VALUES
    assert duckdb.sql("select sum(Mem), max(Gpu.Cap), count(Site) from slots").fetchall() == [(5120, 8.0, 1)]


@pytest.mark.parametrize("seed", range(3))
def test_each_value_is_htcondors_or_its_source_is_beside_it(oracle, seed):
    texts = Generator(seed).ads(60)
    rows = AdTable(map(ClassAd, texts)).to_arrow().to_pylist()
    for text, row in zip(texts, rows, strict=True):
        for name in (theirs := oracle.ClassAd(text)):
            if (source := row.get(f"{name}_expr")) is not None:
                assert classad.ExprTree(source) == theirs.lookup(name)
            if row[name] is None:
                assert source is not None or oracle.ExprTree(name).eval(theirs) is oracle.Value.Undefined
            elif not isinstance(row[name], list | dict) and source is None:
                assert row[name] == oracle.ExprTree(name).eval(theirs)


@pytest.mark.parametrize(
    ("attributes", "value", "source"),
    [
        ("x = TARGET.Cpus > 1", None, "TARGET.Cpus > 1"),
        ('x = Owner =!= "bob"', None, 'Owner isnt "bob"'),
        ("x = y; y = z ?: 1; z = y + TARGET.a", 1, "y"),
        ('x = eval("TARGET.a")', None, 'eval("TARGET.a")'),
        ("x = {1, TARGET.a}", [1, None], "{ 1,TARGET.a }"),
        ("x = 1 / 0", None, "1 / 0"),
        ("x = error", None, "error"),
        ('x = {1, 2, "a"}', [1, 2, None], '{ 1,2,"a" }'),
        ("x = {0.5, 9007199254740993}", [0.5, 2.0**53], "{ 5.000000000000000E-01,9007199254740993 }"),
        (r'x = "\377"', None, r'"\377"'),
        ("x = []", None, "[  ]"),
        ("x = [a = 1; b = self; c = self]", {"a": 1, "b": None, "c": None}, "[ a = 1; b = self; c = self ]"),
        ("x = relTime(1) * 1e15", None, "relTime(1) * 1.000000000000000E+15"),
    ],
)
def test_nothing_is_lost_in_silence(attributes, value, source, tmp_path):
    table = AdTable([ClassAd(f"[{attributes}]")])
    assert table.to_arrow(["x"]).to_pylist() == [{"x": value, "x_expr": source}]
    table.write(tmp_path / "ads.parquet")
    assert AdTable.read(tmp_path / "ads.parquet")[0].lookup("x") == table[0].lookup("x")


def test_a_policy_that_went_through_a_frame_lets_no_more_in():
    slots, job = (
        AdTable([ClassAd('[Requirements = TARGET.Owner =!= "bob"]')]),
        {"Owner": "bob", "Requirements": True},
    )
    assert not any(
        classad.match(job, frame).any() for frame in (slots.to_pandas(), pl.DataFrame(slots), pa.table(slots))
    )


def test_columns_keep_their_types_where_no_row_is_left():
    table = AdTable([{"Site": "A", "Cpus": 4, "Load": 0.5, "Idle": True}, {}])
    assert (
        table.filter("false").to_arrow().schema
        == table.drop([0]).to_arrow().schema
        == table.to_arrow().schema
    )


def test_a_column_has_the_type_of_most_rows():
    frame = exported("[x = 1]", "[x = 1]", "[x = true]", '[x = "a"]', '[x = "b"; x_expr = 0]')
    assert frame["x"] == [1, 1, 1, None, None] and frame["x_expr_"] == [None, None, None, '"a"', '"b"']


def test_chosen_columns_are_evaluated_in_the_whole_ad_at_one_moment():
    clock = Environment(now=iter([100, 200, 300]).__next__)
    frame = exported("[a = time() - t; b = time(); t = 1]", columns=["a", "B", "c"], environment=clock)
    assert frame == {"a": [99], "B": [100], "c": [None]}


def test_a_value_too_deep_for_arrow_is_kept_as_source(tmp_path):
    table = AdTable([ClassAd(f"[x = {'{' * 200}1{'}' * 200}]")])
    table.write(tmp_path / "deep.parquet")
    assert list(AdTable.read(tmp_path / "deep.parquet")) == list(AdTable(pa.table(table))) == list(table)


def test_a_column_that_was_replaced_does_not_get_its_old_expression_back():
    table = AdTable([ClassAd("[x = TARGET.a]")])
    assert AdTable(table.to_arrow().set_column(0, "x", pa.array([5])))[0]["x"] == 5
    assert AdTable(table.to_pandas().assign(x=5))[0]["x"] == 5


def through_parquet(write):
    def back(table, folder):
        write(table, folder / "ads.parquet")
        return AdTable.read(folder / "ads.parquet")

    return back


@pytest.mark.parametrize(
    "back",
    [
        lambda table, _: AdTable.from_arrow(table.to_arrow(evaluate=False)),
        lambda table, _: AdTable.from_pandas(table.to_pandas(evaluate=False)),
        lambda table, _: pickle.loads(pickle.dumps(AdTable(table.to_arrow(evaluate=False)))),
        through_parquet(lambda table, path: table.write(path, evaluate=False)),
        lambda table, folder: (
            table.write(folder / "p", "parquet", evaluate=False) or AdTable(pd.read_parquet(folder / "p"))
        ),
        through_parquet(lambda table, path: table.to_pandas(evaluate=False).to_parquet(path)),
    ],
)
def test_the_unevaluated_form_comes_back_as_it_was(back, tmp_path):
    assert list(back(AdTable(RAGGED), tmp_path)) == RAGGED


def test_what_the_first_release_exported_reads_back():
    ads = [ClassAd('[Site = "A"; Mem = 1024 * 4; Cpus = 1]'), ClassAd("[Site = undefined]")]
    columns = {"Site": ['"A"', "undefined"], "Mem": ["1024 * 4", None], "Cpus": [1, None]}
    fields = [pa.field(name, pa.string(), metadata={"classad.syntax": "new"}) for name in ("Site", "Mem")]
    arrow = pa.table(columns, pa.schema([*fields, ("Cpus", pa.int64())]))
    frame = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    frame.attrs["classad.syntax"] = ["Site", "Mem"]
    assert list(AdTable.from_arrow(arrow)) == list(AdTable.from_pandas(frame)) == ads


FRAME = {"role": ["admin", None, "staff"], "age": [30, 40, None], "teams": [["ops"], None, []]}


@pytest.mark.parametrize("engine", ["reference", "compiled"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.DataFrame(FRAME | {"id": [uuid.uuid4()] * 3}),
        lambda: pd.DataFrame(FRAME).astype({"role": "category", "age": "Int64"}),
        lambda: pl.DataFrame(FRAME | {"": [0, 1, 2]}).with_columns(wide=pl.lit(1, pl.Int128)),
        lambda: pa.table(FRAME | {"": [0, 1, 2]}),
        lambda: pl.DataFrame(FRAME).cast({"role": pl.Categorical, "age": pl.UInt8}),
        lambda: pa.concat_tables([pa.table(FRAME)[:1], pa.table(FRAME)[1:]]).to_reader(),
        lambda: duckdb.from_arrow(pa.table(FRAME)).project("*, time '12:00' as unread"),
    ],
)
def test_an_expression_is_evaluated_on_a_frame(make, engine):
    policy = classad.compile('role == "admin" && age > 18 && member("ops", teams)')
    assert policy.evaluate(make(), engine=engine).tolist() == [True, Value.Undefined, False]


def test_only_the_columns_that_are_read_are_converted(monkeypatch):
    converted, original = [], pa.array
    monkeypatch.setattr(
        pa,
        "array",
        lambda series, **kw: converted.append(getattr(series, "name", None)) or original(series, **kw),
    )
    assert classad.compile("b").evaluate(pd.DataFrame({"a": [1], "b": [2], "c": [3]})).tolist() == [2]
    assert list(filter(None, converted)) == ["b"]


@pytest.mark.parametrize(
    "column", [[uuid.uuid4()], pd.period_range("2020", periods=1), np.array([2**63], "u8")]
)
def test_a_column_that_cannot_be_converted_is_named(column):
    with pytest.raises(ConversionError, match=r"^`odd`: "):
        classad.compile("odd").evaluate(pd.DataFrame({"odd": column}))


def test_intervals_of_pandas_and_objects_of_polars_are_no_numbers():
    frames = [
        pd.DataFrame({"odd": pd.cut([1, 2], 2)}),
        pl.DataFrame({"odd": pl.Series([object()], dtype=pl.Object)}),
    ]
    for frame in frames:
        with pytest.raises(ConversionError, match=r"^`odd`: "):
            classad.compile("odd").evaluate(frame)


def test_the_types_of_sql():
    assert classad.compile("n % 4").evaluate(duckdb.sql("select sum(i) n from range(4) t(i)")).tolist() == [2]
    row = "select 1.5::decimal(4, 2) d, interval 2 hour i, map {'k': 1} m, date '2020-01-02' t, {'a': [1]} s"
    wanted = {
        "d": Decimal("1.5"),
        "i": timedelta(hours=2),
        "m": {"k": 1},
        "t": datetime(2020, 1, 2),
        "s": {"a": [1]},
    }
    assert AdTable(duckdb.sql(row))[0] == ClassAd(wanted)


def test_what_pandas_counts_as_missing_is_absent():
    frame = pd.DataFrame({"r": [1.5, np.nan], "s": [None, "x"], "c": pd.Categorical(["u", None])})
    assert list(AdTable.from_columns(frame)) == list(AdTable(frame))
    assert [dict(ad) for ad in AdTable.from_pandas(frame)] == [{"r": 1.5, "c": "u"}, {"s": "x"}]


def test_a_table_does_not_change_with_its_frame():
    frame = pd.DataFrame({"n": [1]})
    table = AdTable(frame)
    frame.loc[0, "n"] = 2
    assert table[0]["n"] == 1


def test_parquet_is_read_by_groups_and_by_columns(tmp_path):
    table = AdTable({"n": n, "Big": classad.ExprTree("n > Least"), "Pad": "x"} for n in range(10))
    pq.write_table(table.to_arrow(), path := tmp_path / "any name", row_group_size=4)
    assert [len(batch) for batch in AdTable.read_batches(path)] == [4, 4, 2]
    assert list(AdTable.read(io.BytesIO(path.read_bytes()), columns=["big"])) == list(
        table.select(["Big", "n"])
    )
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="any name: the Parquet file is damaged"):
        AdTable.read(path)


def test_no_text_in_a_csv_file_is_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1", "@x", "\t=1", " \r=1", "a;=1", 'say "hi"\n=1']
    AdTable({"=name": text, "n": -1, "l": ["=1"], "e": classad.ExprTree("-x")} for text in texts).write(
        path := tmp_path / "ads.csv"
    )
    header, *rows = csv.reader(io.StringIO(path.read_bytes().decode(), newline=""))
    assert header == ["'=name", "n", "l", "e", "e_expr"] and '"a;=1"' in path.read_text()
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:6]), *texts[6:]]
    assert rows[0][1:] == ["-1", '["=1"]', "", "' -x"]


def test_a_csv_file_of_one_column_has_all_its_rows_and_is_not_read(tmp_path):
    AdTable([{"a": 1}, {}]).write(path := tmp_path / "ads.csv")
    assert pd.read_csv(path).a.isna().tolist() == [False, True]
    with pytest.raises(InputError, match="CSV is only written"):
        AdTable.read(path)


@pytest.mark.parametrize("name", ["ads.xlsx", "ads.jsn.gz", "ads.feather"])
def test_an_unknown_suffix_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="is the suffix of no format"):
        AdTable(ADS).write(tmp_path / name)
    assert list(tmp_path.iterdir()) == []
    AdTable(ADS).write(tmp_path / name, "new")
    assert list(AdTable.read(tmp_path / name)) == ADS
