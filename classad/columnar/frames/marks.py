"""The metadata by which a frame's columns of ClassAd text are known again. Stored files hold these names."""

from __future__ import annotations

import json
from typing import Any, Final

from classad._support import import_extra

SOURCE: Final = "classad.syntax"
"""On an Arrow field, it says that each value is source text. In `DataFrame.attrs`, it lists such columns."""

EXPRESSIONS: Final = "classad.expressions"
"""On an Arrow field of values, it names the column that has the source text of some of them."""


def pyarrow() -> Any:
    return import_extra("pyarrow", extra="arrow")


def source_columns(schema: Any) -> set[str]:
    """Return the columns that are all source text. pandas keeps its `attrs` in one of two places."""
    metadata = schema.metadata or {}
    attrs = json.loads(metadata.get(b"pandas", "{}")).get("attributes", {})
    attrs |= json.loads(metadata.get(b"PANDAS_ATTRS", "{}"))
    return {field.name for field in schema if SOURCE.encode() in (field.metadata or {})} | {
        *attrs.get(SOURCE, ())
    }


def with_pandas_attrs(arrow: Any) -> Any:
    """Return the table with what makes `pandas.read_parquet` keep the `SOURCE` mark."""
    sources = sorted(source_columns(arrow.schema))
    return (
        arrow.replace_schema_metadata({"PANDAS_ATTRS": json.dumps({SOURCE: sources})}) if sources else arrow
    )


def expression_columns(schema: Any) -> dict[str, str]:
    """Return, by the name of a column of values, the name of the column that has its expressions."""
    names = set(schema.names)
    marks = {field.name: (field.metadata or {}).get(EXPRESSIONS.encode(), b"").decode() for field in schema}
    return {name: mark for name, mark in marks.items() if mark and mark in names}
