"""Data frames, by way of Arrow: pandas, Polars, DuckDB, Parquet and CSV. pyarrow is imported on first use.

`importing` makes ads of a frame. `exporting` makes a frame of ads, with `evaluating` for their values and
`arrays` for Arrow's types. `marks` is how a frame says which of its columns are ClassAd text.
"""

from classad.columnar.frames.exporting import source_frame, to_pandas, value_frame
from classad.columnar.frames.files import read_parquet, write_frame
from classad.columnar.frames.importing import store_of_frame

__all__ = [
    "read_parquet",
    "source_frame",
    "store_of_frame",
    "to_pandas",
    "value_frame",
    "write_frame",
]
