"""How ads and values are held in memory. Nothing here evaluates an expression or imports Numba.

Start with `ColumnTable`. Its `Column`s hold unevaluated attributes; a `Vector` holds an expression's values.
"""

from classad.columnar.storage.ad_store import AdStore, Layouts, Offsets, store_of
from classad.columnar.storage.column import Column
from classad.columnar.storage.column_table import ColumnTable, ColumnValues, TableRow
from classad.columnar.storage.dictionary import Dictionary, encode_keys
from classad.columnar.storage.grouping import (
    Indices,
    best_by_sorting,
    group_rows,
    joined_ranges,
    run_bounds,
    sorted_rows,
)
from classad.columnar.storage.intern_table import InternTable
from classad.columnar.storage.keys import (
    MISSING,
    Key,
    KeyedAd,
    KeyTuple,
    Missing,
    key_of,
    key_of_tree,
    tree_of_key,
    value_of_key,
)
from classad.columnar.storage.row_keys import RowKeys
from classad.columnar.storage.row_sets import (
    RowSet,
    Words,
    all_rows,
    to_indices,
    to_mask,
    to_row_set,
    to_words,
    word_count,
)
from classad.columnar.storage.stores import FrameStore, JoinedStore, Store
from classad.columnar.storage.vector import Vector

__all__ = [
    "MISSING",
    "AdStore",
    "Column",
    "ColumnTable",
    "ColumnValues",
    "Dictionary",
    "FrameStore",
    "Indices",
    "InternTable",
    "JoinedStore",
    "Key",
    "KeyTuple",
    "KeyedAd",
    "Layouts",
    "Offsets",
    "RowKeys",
    "RowSet",
    "Store",
    "TableRow",
    "Vector",
    "Words",
    "all_rows",
    "best_by_sorting",
    "encode_keys",
    "group_rows",
    "joined_ranges",
    "key_of",
    "key_of_tree",
    "run_bounds",
    "sorted_rows",
    "store_of",
    "to_indices",
    "to_mask",
    "to_row_set",
    "to_words",
    "tree_of_key",
    "value_of_key",
    "word_count",
]

# A pickle may name these first. Importing their modules before this package can deadlock with another thread.
Missing.__module__ = Vector.__module__ = __name__
