"""Grouping and sorting by runs, against Python's own dictionary and sort."""

import numpy as np
import pytest

from classad.columnar import group_rows, sorted_rows


@pytest.mark.parametrize("count", [0, 1, 50, 5000])
@pytest.mark.parametrize("highest", [1, 4, 2**32])
def test_rows_are_grouped_and_sorted_as_their_tuples_are(count, highest):
    random = np.random.default_rng(count)
    columns = [
        random.choice(random.integers(highest, size=5), count).repeat(run)[:count] for run in (1, 3, 40)
    ]
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    distinct = list(dict.fromkeys(rows))
    classes, firsts = group_rows(columns, count)
    assert classes.tolist() == list(map(distinct.index, rows))
    assert firsts.tolist() == list(map(rows.index, distinct))
    assert sorted_rows(columns).tolist() == sorted(range(count), key=lambda row: rows[row][::-1])
