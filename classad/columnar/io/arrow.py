"""Converting tables to and from Arrow and pandas.

A column of one plain type, or of numbers, keeps it. Any other column becomes ClassAd source text, and is
marked so that it comes back as it was: by `classad.syntax` in the field's metadata, or in `DataFrame.attrs`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Final

import numpy as np

from classad._support import install_command
from classad.columnar import tags
from classad.columnar.storage import MISSING, Column, ColumnTable
from classad.errors import ClassAdException
from classad.syntax import parse_shared, unparse

MARK: Final = "classad.syntax"


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError:
        raise ClassAdException(f"this needs pyarrow and pandas: {install_command('arrow')}") from None
    return pyarrow


def _to_array(column: Column) -> tuple[Any, bool]:
    """Return the column as an Arrow array, and whether that holds ClassAd source text."""
    pa, column = _pyarrow(), column.trimmed()
    dictionary, absent = column.dictionary, column.codes == 0
    kinds, bits = dictionary.tags[column.codes], dictionary.bits[column.codes]
    present = set(np.unique(kinds[~absent]).tolist())
    if present in ({tags.BOOLEAN}, {tags.INTEGER}):
        return pa.array(bits.astype(np.bool_) if present == {tags.BOOLEAN} else bits, mask=absent), False
    if present <= {tags.INTEGER, tags.REAL}:
        return pa.array(np.where(kinds == tags.REAL, bits.view(np.float64), bits), mask=absent), False
    if present == {tags.STRING}:
        try:
            texts = pa.array(
                [text if type(text) is str else None for text in dictionary.objects], pa.string()
            )
            return texts.take(pa.array(bits, mask=absent)), False
        except UnicodeEncodeError:  # Arrow's strings are UTF-8, and source text can spell any byte
            pass
    sources = [tree and unparse(tree, exact=True) for tree in map(dictionary.tree, range(len(dictionary)))]
    return pa.array(sources, pa.string()).take(column.codes), True


def to_arrow(table: ColumnTable) -> Any:
    pa = _pyarrow()
    arrays = [(name, *_to_array(table.column(name))) for name in table.names]
    fields = [
        pa.field(name, array.type, metadata={MARK: "new"} if is_source else None)
        for name, array, is_source in arrays
    ]
    return pa.table([array for _, array, _ in arrays], schema=pa.schema(fields))


def to_pandas(table: ColumnTable) -> Any:
    arrow = to_arrow(table)
    import pandas

    frame = arrow.to_pandas(types_mapper=pandas.ArrowDtype)
    frame.attrs[MARK] = [field.name for field in arrow.schema if field.metadata]
    return frame


def _from_values(values: Iterable[Any], is_source: bool) -> Column:
    return Column.of([MISSING if v is None else parse_shared(v) if is_source else v for v in values])


def _from_array(array: Any, is_source: bool) -> Column:
    types = _pyarrow().types
    if types.is_boolean(array.type) or types.is_signed_integer(array.type) or types.is_floating(array.type):
        filled = array.fill_null(False if types.is_boolean(array.type) else 0)
        return Column.of(np.ma.MaskedArray(np.asarray(filled), np.asarray(array.is_null())))
    return _from_values(array.to_pylist(), is_source)


def columns_from_arrow(table: Any) -> dict[str, Column]:
    return {
        field.name: _from_array(array, MARK.encode() in (field.metadata or {}))
        for field, array in zip(table.schema, table.columns, strict=True)
    }


def columns_from_pandas(frame: Any) -> dict[str, Column]:
    def column(name: Any) -> Column:
        series, is_source = frame[name], name in frame.attrs.get(MARK, ())
        if series.dtype != object:
            return _from_array(_pyarrow().array(series, from_pandas=True), is_source)
        return _from_values(
            (None if gap else value for value, gap in zip(series, series.isna(), strict=True)), is_source
        )

    return {str(name): column(name) for name in frame.columns}
