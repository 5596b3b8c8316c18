"""Running plans over a table's columns, and caching the results until what they read has changed.

Start with `executor`. Importing this package loads Numba and the kernels' machine code.
"""

from classad.columnar.execute.column_reader import ColumnReader
from classad.columnar.execute.executor import PlanExecutor
from classad.columnar.execute.fusion import Fusion
from classad.columnar.execute.operations import flattened
from classad.columnar.execute.pair_executor import PairExecutor
from classad.columnar.execute.program_arguments import Argument, BatchArguments
from classad.columnar.execute.ranking import RowRanker
from classad.columnar.execute.string_kernels import STRING_KERNELS

__all__ = [
    "STRING_KERNELS",
    "Argument",
    "BatchArguments",
    "ColumnReader",
    "Fusion",
    "PairExecutor",
    "PlanExecutor",
    "RowRanker",
    "flattened",
]
