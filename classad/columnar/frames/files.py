"""Reading and writing Parquet, and writing CSV."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from classad._support import import_extra, inert
from classad.columnar.frames.importing import store_of_arrays, store_of_frame
from classad.columnar.frames.marks import pyarrow, with_pandas_attrs
from classad.columnar.storage import FrameStore
from classad.errors import InputError
from classad.formats import FrameFormat


def read_parquet(stream: IO[bytes], file: str, *, on_demand: bool) -> Iterator[FrameStore]:
    """Yield each group of rows, and at least one. `on_demand` reads a column only if it is used before the next."""
    pa, parquet = pyarrow(), import_extra("pyarrow.parquet", extra="arrow")

    def reading(read: Any, *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"the Parquet file is damaged or cut short ({error})".replace("\n", " "), file
            ) from None

    def array_of(group: int, name: str) -> Any:
        return reading(source.read_row_group, group, [name]).column(name)

    source = reading(parquet.ParquetFile, stream if stream.seekable() else io.BytesIO(stream.read()))
    if not source.num_row_groups:
        yield store_of_frame(source.schema_arrow.empty_table())
    for group in range(source.num_row_groups):
        count = source.metadata.row_group(group).num_rows
        if on_demand:
            yield store_of_arrays(source.schema_arrow, count, partial(array_of, group))
        else:
            yield store_of_frame(reading(source.read_row_group, group))


def write_frame(arrow: Any, stream: IO[bytes], format: FrameFormat) -> None:
    """Write an Arrow table. In CSV, lists and structs are JSON, and a spreadsheet takes no text for a formula."""
    if format is FrameFormat.PARQUET:
        import_extra("pyarrow.parquet", extra="arrow").write_table(with_pandas_attrs(arrow), stream)
        return
    cells = pyarrow().Table.from_arrays(
        list(map(_cells, arrow.columns)), list(map(inert, arrow.column_names))
    )
    if cells.num_columns == 1 and cells[0].null_count:  # a null would be a blank line, which readers skip
        cells = cells.set_column(
            0, cells.column_names[0], cells[0].cast(pyarrow().large_string()).fill_null("")
        )
    import_extra("pyarrow.csv", extra="arrow").write_csv(cells, stream)


def _cells(array: Any) -> Any:
    pa = pyarrow()
    if pa.types.is_duration(array.type):
        return pa.array(
            [None if span is None else span.total_seconds() for span in array.to_pylist()], pa.float64()
        )
    if pa.types.is_nested(array.type):
        as_text: Callable[[Any], str] = partial(json.dumps, ensure_ascii=False, default=str)
    elif pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        as_text = inert
    else:
        return array
    return pa.array(
        [None if value is None else as_text(value) for value in array.to_pylist()], pa.large_string()
    )
