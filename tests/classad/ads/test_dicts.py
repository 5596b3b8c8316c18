"""Plain dicts as ads: only what is read is converted, and Python's own types are taken."""

import enum
import uuid
from collections import Counter, OrderedDict, UserDict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import classad
from classad import AdTable, ClassAd, ConversionError, ExprTree, Value
from classad.ads import to_tree
from classad.interpreter import reference_evaluate
from tests.support.generator import Generator
from tests.support.oracle import spelled

ID = uuid.UUID(int=1)
RECORD = {"id": ID, "role": "admin", "big": 2**70, "user": {"id": ID, "teams": [{"id": ID, "name": "ops"}]}}


class Colour(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 2


class Access(enum.Flag):
    READ, WRITE = 1, 2


def on_table(engine):
    return lambda expression, ad: expression.evaluate(AdTable([ad, ad]), engine=engine)[0]


each_way = pytest.mark.parametrize(
    "evaluate",
    [
        lambda expression, ad: expression.value(ad),
        lambda expression, ad: expression.value(OrderedDict(ad)),
        lambda expression, ad: expression.value({}, ad),
        lambda expression, ad: expression.evaluate(AdTable([{}, {}]), ad, engine="compiled")[0],
        on_table("reference"),
        on_table("compiled"),
    ],
)


@each_way
def test_what_is_not_read_may_hold_anything(evaluate):
    assert evaluate(classad.compile('role == "admin" && user.teams[0].name == "ops" || id'), RECORD) is True


@each_way
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("isUndefined(id)", "`id`: cannot convert the type UUID"),
        ("user.teams[0].id =?= 1", r"`user.teams\[0\].id`: cannot convert the type UUID"),
        ("big > 1", "`big`: an integer must fit in 64 bits"),
    ],
)
def test_what_is_read_and_cannot_be_converted_is_named(evaluate, source, message):
    with pytest.raises(ConversionError, match=message):
        evaluate(classad.compile(source), RECORD)


def test_only_the_keys_that_are_read_are_fetched():
    fetched = Counter()

    class Watched(UserDict):
        def __getitem__(self, key):
            fetched[key] += 1
            return super().__getitem__(key)

    assert classad.compile("A + a > 1 || b").test(Watched({"a": 1, "b": 2, 3: "c"}))
    assert fetched == {"a": 1}


def test_a_table_with_such_a_value_is_not_written_without_it(tmp_path):
    table = AdTable([RECORD])
    assert [ad["role"] for ad in table.filter('role == "admin"')] == ["admin"]
    for use in (
        lambda: table.write(tmp_path / "ads"),
        lambda: table.write(tmp_path / "ads.json"),
        table.to_arrow,
    ):
        with pytest.raises(ConversionError, match="`id`"):
            use()
    assert list(tmp_path.iterdir()) == []


def test_an_ad_takes_nothing_that_it_cannot_hold():
    endless = []
    endless += [endless, endless]
    for value, message in [
        ([1, {"x": ID}], r"`a\[1\].x`: cannot"),
        ({1: 2}, "`a`: .* strings"),
        (endless, "`a`: .* deep"),
    ]:
        with pytest.raises(ConversionError, match=message):
            ClassAd({"a": value})


@each_way
@pytest.mark.parametrize(
    ("value", "test"),
    [
        (Decimal("2.50"), "x =?= 2.5"),
        (Decimal(5), "x / 2 =?= 2.5"),
        (date(2020, 1, 2), 'x == absTime("2020-01-02T00:00:00Z")'),
        (datetime(2020, 1, 2, 3, tzinfo=UTC), 'x == absTime("2020-01-02T03:00:00Z")'),
        (np.datetime64("2020-01-02T03", "ns"), 'x == absTime("2020-01-02T03:00:00Z")'),
        (
            timedelta(minutes=1.5),
            'x == 90 && x == relTime("1:30") && absTime(0, 0) + relTime(x) == absTime(90, 0)',
        ),
        (np.timedelta64(90 * 10**9, "ns"), "x == 90"),
        (Colour.RED, 'x =?= "red"'),
        (Level.HIGH, "x =?= 2"),
        (Access.READ | Access.WRITE, "x =?= 3"),
        ((Colour.RED, "é"), 'member("RED", x) && member("é", x) && !member("É", x)'),
        (pd.Timestamp("2020-01-02 03:00:00.000000001"), 'x == absTime("2020-01-02T03:00:00Z")'),
        ([np.ma.masked, pd.NA, pd.NaT, classad.MISSING], 'allCompare("is", x, undefined)'),
        (bytearray(b"ab"), 'x =?= "ab"'),
    ],
)
def test_pythons_types(evaluate, value, test):
    assert evaluate(classad.compile(test), {"x": value}) is True


@each_way
def test_an_iterator_is_never_used_up(evaluate):
    ad = {"x": [items := iter([5, 6]), 7], "n": {"a": 1, 3: 4}}
    assert evaluate(classad.compile("x[1] + n.a"), ad) == 8
    with pytest.raises(ConversionError, match=r"`x\[0\]`: .* make a list"):
        evaluate(classad.compile("size(x[0])"), ad)
    assert list(items) == [5, 6]


def test_values_that_cannot_be_converted_still_differ():
    table = AdTable({"id": uuid.UUID(int=n)} for n in (1, 2, 1))
    assert table[0] == table[2] != table[1]


def test_a_written_list_prints_its_names(oracle):
    source, ad = 'join(",", a, {b})', {"a": 1, "b": 2}
    assert classad.compile(source).value(ad) == oracle.ExprTree(source).eval(oracle.ClassAd(ad))


def test_a_usual_policy_makes_no_tree_of_its_dict(monkeypatch):
    monkeypatch.setattr("classad.columnar.expression.attributes_of", None)
    policy = classad.compile('user.role == "admin" && member(TARGET.team, teams) && (absent ?: 1) < price')
    assert policy.test({"user": RECORD, "teams": ("a",), "price": Decimal(2)}, {"Team": "A"})


def test_of_two_spellings_the_later_wins_as_in_classad2(oracle):
    for ad in ({"role": 1, "Role": 2}, {"Role": 2, "role": 1}):
        assert classad.compile("role").value(ad) == oracle.ClassAd(ad)["role"]


@pytest.mark.parametrize(
    ("source", "my", "target", "expected"),
    [
        ("x", {"x": None}, {"x": 1}, Value.Undefined),
        ("user.role", {"user": {}, "role": "outer"}, None, "outer"),
        ("TARGET.x", {"target": {"x": 1}}, {"x": 2}, 1),
        ("MY.x ?: TARGET.x", {}, {"X": 2}, 2),
        ("x", {"x": ExprTree("y + 1"), "y": 1}, None, 2),
    ],
)
def test_names_are_found_as_htcondor_finds_them(oracle, source, my, target, expected):
    theirs = [ad if ad is None else ClassAd(ad).to_classad2() for ad in (my, target)]
    assert classad.compile(source).value(my, target) == oracle.ExprTree(source).eval(*theirs) == expected


def plain(value):
    if isinstance(value, ClassAd):
        return {name: plain(each) for name, each in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(4))
def test_a_dict_gives_what_its_ad_does(seed):
    generator = Generator(seed)
    dicts = [plain(ClassAd(text)) for text in generator.ads(12)]
    ads = [{name.lower(): to_tree(value) for name, value in each.items()} for each in dicts]
    for expression in (classad.compile(generator.expression(depth=2)) for _ in range(80)):
        for row, other in [(row, other) for row in range(1, 12) for other in (0, None)]:
            given = expression.evaluate(dicts[row], other if other is None else dicts[other]).datums[0]
            wanted = reference_evaluate(expression.tree, ads[row], other if other is None else ads[other])
            assert spelled(given) == spelled(wanted), expression
