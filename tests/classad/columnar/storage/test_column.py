"""What a column tells its users without showing them how it is encoded."""

import math

import numpy as np
import pytest

from classad.columnar import MISSING, Column, RowKeys, key_of
from classad.model import Literal
from classad.syntax import parse

SUM = parse("a + 1")
MIXED = [3, 2.5, "x", MISSING, SUM, True, math.inf, "x"]


def test_literals_are_read_by_type():
    column = Column.of(MIXED)
    assert column.present().tolist() == [value is not MISSING for value in MIXED]
    assert column.is_integer().nonzero()[0].tolist() == [0]
    assert column.integers()[0] == 3
    np.testing.assert_array_equal(column.finite_numbers(), [3, 2.5, *[math.nan] * 6])
    strings, indices = column.indexed_strings()
    assert [strings[index] if index >= 0 else None for index in indices] == column.strings()
    assert column.strings() == [None, None, "x", None, None, None, None, "x"]


@pytest.mark.parametrize(
    "integers", [[], [7, 5, 7], [0, 10**9], [2**63 - 1], [-(2**63)], [-(2**63), 2**63 - 1]]
)
def test_a_column_of_integers_holds_them_however_they_are_spread(integers):
    assert Column.of_integers(np.array(integers, np.int64)).trees() == list(map(Literal, integers))


def test_rows_are_picked_masked_and_overlaid():
    column, one = Column.of([1, SUM, MISSING]), Literal(1)
    assert column.take_or_absent(np.array([1, -1, 0])).trees() == [SUM, None, one]
    assert column.only_where(np.array([True, False, True])).trees() == [one, None, None]
    other = Column.of([MISSING, 5, "z"])
    assert column.overlaid(np.array([0, 2]), other).trees() == [None, SUM, Literal("z")]


def test_row_keys_agree_with_the_columns_whether_values_are_few_or_many():
    values = {"id": list(range(6000)), "owner": ["a"] * 300 + [MISSING] * 5700}
    rows = np.array([0, 1, 299, 300, 599])
    keys = RowKeys({name: Column.of(column) for name, column in values.items()}, rows)
    for index, row in enumerate(rows):
        assert keys[index] == tuple(key_of(values[name][row]) for name in keys.names)


def test_rows_in_the_order_of_their_strings_as_the_column_grows():
    column = Column.of(["m", "b", "x"])
    for more in ([], ["c"], ["z", "a", "n", "d"], ["B"]):
        column = column.joined(Column.of(more))
        assert column.take(column.rows_by_string()).strings() == sorted(column.strings())
    assert column.take(np.array([2, 1])).rows_by_string().tolist() == [1, 0]
    for other in ("m", 7, MISSING):
        assert column.joined(Column.of([other])).rows_by_string() is None
