"""Making ads of a frame's rows. A column is converted when it is first read, and a null is an absent attribute."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from classad._support import is_instance_from
from classad.columnar.frames.marks import SOURCE, expression_columns, pyarrow, source_columns
from classad.columnar.storage import MISSING, Column, FrameStore
from classad.errors import ConversionError, ParseError
from classad.model import Expr
from classad.syntax import excerpt, parse_shared


def store_of_frame(frame: Any) -> FrameStore:
    """Return the rows of anything that speaks Arrow's stream protocol. It must not change afterwards."""
    if is_instance_from("pandas", "DataFrame", frame):
        return _store_of_pandas(frame)  # its stream would convert every column
    if is_instance_from("polars", "DataFrame", frame):
        return _store_of_polars(frame.clone())  # its stream has types that are not Arrow's
    pa = pyarrow()
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
    except pa.ArrowInvalid as error:
        raise TypeError(f"expected a data frame, not a {type(frame).__name__}") from error
    table = reader.read_all()
    places = {name: place for place, name in enumerate(table.column_names)}
    return store_of_arrays(table.schema, table.num_rows, lambda name: table.column(places[name]))


def store_of_arrays(schema: Any, count: int, array_of: Callable[[str], Any]) -> FrameStore:
    """Return the rows of an Arrow table, of which `array_of` fetches one column."""
    sources, expressions = source_columns(schema), expression_columns(schema)

    def load(name: str) -> Column:
        column = _from_array(array_of(name), name, is_source=name in sources)
        if name not in expressions:
            return column
        written = _from_array(array_of(expressions[name]), expressions[name], is_source=True)
        return column.overlaid(written.present().nonzero()[0], written)

    companions = set(expressions.values())
    names = [name for name in schema.names if name not in companions]
    return FrameStore(count, names, load, [*sources, *expressions])


def _store_of_pandas(frame: Any) -> FrameStore:
    places = {str(name): place for place, name in enumerate(frame.columns)}
    sources, dtypes = set(frame.attrs.get(SOURCE, ())), list(frame.dtypes)

    def load(name: str) -> Column:
        series = frame.iloc[:, places[name]]
        if (array := _array_of_series(series)) is not None:
            return _from_array(array, name, is_source=name in sources)
        values = [None if gap else value for value, gap in zip(series, series.isna(), strict=True)]
        return _from_values(values, name, is_source=name in sources)

    objects = [name for name, place in places.items() if dtypes[place].kind == "O"]
    return FrameStore(len(frame), places, load, [*sources, *objects])


def _store_of_polars(frame: Any) -> FrameStore:
    def load(name: str) -> Column:
        series, pa = frame[name], pyarrow()
        with suppress(pa.ArrowInvalid):  # as for integers of 128 bits
            if not series.dtype.is_object():
                return _from_array(pa.chunked_array(series), name, is_source=False)
        return _from_values(series.to_list(), name, is_source=False)

    return FrameStore(
        len(frame), frame.columns, load, [name for name, kind in frame.schema.items() if kind.is_object()]
    )


def _array_of_series(series: Any) -> Any | None:
    """Return None for Python's objects, for categories of several types, and for periods, which would be numbers."""
    pa = pyarrow()
    try:
        array = None if series.dtype == object else pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError):
        return None
    kind = None if array is None else getattr(array.type, "value_type", array.type)
    return None if kind is None or isinstance(kind, pa.BaseExtensionType) else array


def _from_array(array: Any, name: str, *, is_source: bool) -> Column:
    pa = pyarrow()
    types, kind = pa.types, array.type
    if types.is_boolean(kind) or types.is_integer(kind) or types.is_floating(kind):
        filled = array.fill_null(pa.scalar(0).cast(kind, safe=False))
        numbers = np.ma.MaskedArray(np.asarray(filled), np.asarray(array.is_null()))
        return Column.of(numbers, name, defer=True)
    if types.is_decimal(kind) and kind.scale == 0:  # DuckDB's sum of integers
        return _from_values(
            [None if each is None else int(each) for each in array.to_pylist()], name, is_source=False
        )
    if types.is_dictionary(kind) or types.is_string_view(kind):
        return _from_array(_decoded(array), name, is_source=is_source)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_temporal(kind):
        encoded = pa.chunked_array(
            array if isinstance(array, pa.ChunkedArray) else [array]
        ).dictionary_encode()
        encoded = encoded.combine_chunks()
        distinct = _from_values(_python_values(encoded.dictionary, name), name, is_source=is_source)
        return distinct.take_or_absent(np.asarray(encoded.indices.fill_null(-1)))
    return _from_values(_python_values(array, name), name, is_source=is_source)


def _decoded(array: Any) -> Any:
    """Return an array in a type that Arrow can compute on. Polars has its strings as views."""
    pa = pyarrow()
    if not pa.types.is_dictionary(array.type):
        return array.cast(pa.large_string())
    plain = pa.large_string() if pa.types.is_string_view(array.type.value_type) else array.type.value_type
    return array.cast(pa.dictionary(pa.int64(), plain)).cast(plain)


def _python_values(array: Any, name: str) -> list[Any]:
    try:
        values: list[Any] = array.to_pylist(maps_as_pydicts="strict")
    except (KeyError, OverflowError, ValueError) as error:  # a map repeats a key, or a year is past 9999
        raise ConversionError(f"{excerpt(name)}: {error}") from None
    return values


def _from_values(values: Iterable[Any], name: str, *, is_source: bool) -> Column:
    present = [MISSING if value is None else _parsed(value, name) if is_source else value for value in values]
    return Column.of(present, name, defer=True)


def _parsed(text: object, name: str) -> Expr:
    try:
        return parse_shared(str(text))
    except ParseError as error:
        raise ParseError(f"the column {excerpt(name)} is marked as ClassAd text, but {error.cause}") from None
