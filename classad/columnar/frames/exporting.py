"""Making an Arrow table of ads: of their values, or of their source text, which comes back as it was."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classad._support import gc_paused, import_extra
from classad.columnar.frames.arrays import Fitted, constant_array, literal_array, taken
from classad.columnar.frames.evaluating import Constants, Evaluate, constants_of
from classad.columnar.frames.marks import EXPRESSIONS, SOURCE, pyarrow, source_columns
from classad.columnar.references import rows_needing_another_ad
from classad.columnar.storage import Column, ColumnTable
from classad.errors import ConversionError
from classad.model import Environment, Literal
from classad.syntax import excerpt, unparse

_SUFFIX: Final = "_expr"

_Field: TypeAlias = tuple[str, Any, dict[str, str] | None]  # a name, an array and its marks


def value_frame(
    table: ColumnTable, names: Sequence[str], evaluate: Evaluate, environment: Environment
) -> Any:
    """Return a column of values for each name.

    Where a value does not tell the whole of its attribute, a second column has that attribute's source text.
    """
    columns: list[_Field] = []
    names_in_use = {name.lower() for name in (*table.names, *names)}
    with gc_paused():
        needy = rows_needing_another_ad(table, names)
        for name in names:
            if (array := literal_array(table.column(name), exact=False)) is not None:
                columns.append((name, array, None))
                continue
            constants = constants_of(table, name, evaluate, environment)
            array, untold = _value_array(constants, needy.get(name.lower(), np.zeros(len(table), np.bool_)))
            if not untold.any():
                columns.append((name, array, None))
                continue
            companion = name + _SUFFIX
            while companion.lower() in names_in_use:
                companion += "_"
            names_in_use.add(companion.lower())
            columns.append((name, array, {EXPRESSIONS: companion}))
            columns.append((companion, _source_array(table.column(name).only_where(untold)), None))
    return _table_of(columns)


def _value_array(constants: Constants, is_needy: NDArray[np.bool_]) -> Fitted:
    """Return each row's value, and the rows in which that does not tell the whole."""
    distinct, of_row = constants
    values, misfits = constant_array(distinct, np.bincount(of_row, minlength=len(distinct)).tolist())
    # Alone, `TARGET.Owner =!= "bob"` is true. A frame that lost the text would let bob in.
    is_verdict = np.array([type(tree) is Literal and type(tree.value) is bool for tree in distinct], np.bool_)
    places = np.where(is_needy & is_verdict.take(of_row), -1, of_row)
    return Fitted(taken(values, places), misfits.take(of_row) | is_needy)


def source_frame(table: ColumnTable, names: Sequence[str]) -> Any:
    """Return a column for each name: of its one plain type if it has one, and otherwise of source text."""
    columns: list[_Field] = []
    for name in names:
        array = literal_array(column := table.column(name), exact=True)
        columns.append(
            (name, _source_array(column), {SOURCE: "new"}) if array is None else (name, array, None)
        )
    return _table_of(columns)


def _source_array(column: Column) -> Any:
    pa = pyarrow()
    trees, of_row = column.distinct_trees()
    return taken(pa.array([tree and unparse(tree, exact=True) for tree in trees], pa.large_string()), of_row)


def _table_of(columns: Sequence[_Field]) -> Any:
    pa = pyarrow()
    try:
        schema = pa.schema([pa.field(name, array.type, metadata=marks) for name, array, marks in columns])
    except UnicodeEncodeError as error:
        raise ConversionError(
            f"a column's name must be UTF-8, which {excerpt(error.object)} is not"
        ) from None
    return pa.Table.from_arrays([array for _, array, _ in columns], schema=schema)


def to_pandas(arrow: Any) -> Any:
    """Return a frame of Arrow's types, in which a column of integers stays one though it has nulls."""
    frame = arrow.to_pandas(types_mapper=import_extra("pandas", extra="arrow").ArrowDtype)
    if sources := source_columns(arrow.schema):
        frame.attrs[SOURCE] = [name for name in arrow.column_names if name in sources]
    return frame
