"""Tables of ads, and the evaluators that run over their columns.

Users start with `compile`, `AdTable` and `match`. The negotiator works through `TableEvaluator`, of which
there are two: `ReferenceEvaluator` interprets row by row, and `CompiledEvaluator` has `plan` turn an
expression into operations on columns, which `execute` runs with the Numba code in `kernels`. Below them,
`storage` holds the ads, `io` reads them, and `frames` converts them to and from data frames.

All but `compile` are imported on first use, so that work on single ads loads neither NumPy nor Numba.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from classad.columnar.expression import CompiledExpression, compile
from classad.columnar.inputs import ALL_ATTRIBUTES, Side
from classad.columnar.results import Values

if TYPE_CHECKING:
    from classad.columnar.batch import Answers, BatchEvaluator, BatchPairing, BatchTooLarge, Condition
    from classad.columnar.compiled_evaluator import CompiledEvaluator
    from classad.columnar.engines import ENGINES, Engine, evaluator_factory
    from classad.columnar.frames import write_frame
    from classad.columnar.kernels import Array, annotated_kernel, inline, trailing_zeros, unchecked, view
    from classad.columnar.matching import REQUIREMENTS, match, matching_rows
    from classad.columnar.plan_listing import plan_steps
    from classad.columnar.protocol import Pairing, TableEvaluator
    from classad.columnar.reference_evaluator import ReferenceEvaluator
    from classad.columnar.row_interpreter import RecordingAd, for_each_distinct_input
    from classad.columnar.storage import (
        MISSING,
        Column,
        ColumnValues,
        Indices,
        KeyedAd,
        KeyTuple,
        RowKeys,
        RowSet,
        Words,
        all_rows,
        group_rows,
        joined_ranges,
        key_of,
        run_bounds,
        sorted_rows,
        to_indices,
        to_mask,
        to_row_set,
        to_words,
        tree_of_key,
        word_count,
    )
    from classad.columnar.table import AdTable, EvaluatorFactory
    from classad.columnar.tags import Codes, Numbers
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "batch": "Answers BatchEvaluator BatchPairing BatchTooLarge Condition",
            "compiled_evaluator": "CompiledEvaluator",
            "engines": "ENGINES Engine evaluator_factory",
            "frames": "write_frame",
            "kernels": "Array view annotated_kernel unchecked inline trailing_zeros",
            "matching": "REQUIREMENTS match matching_rows",
            "plan_listing": "plan_steps",
            "protocol": "Pairing TableEvaluator",
            "reference_evaluator": "ReferenceEvaluator",
            "row_interpreter": "RecordingAd for_each_distinct_input",
            "storage": """MISSING Column ColumnValues Indices KeyedAd KeyTuple RowKeys RowSet all_rows
                group_rows joined_ranges key_of run_bounds sorted_rows to_indices to_mask to_row_set
                to_words tree_of_key word_count Words""",
            "table": "AdTable EvaluatorFactory",
            "tags": "Codes Numbers",
        },
    )

__all__ = [
    "ALL_ATTRIBUTES",
    "ENGINES",
    "MISSING",
    "REQUIREMENTS",
    "AdTable",
    "Answers",
    "Array",
    "BatchEvaluator",
    "BatchPairing",
    "BatchTooLarge",
    "Codes",
    "Column",
    "ColumnValues",
    "CompiledEvaluator",
    "CompiledExpression",
    "Condition",
    "Engine",
    "EvaluatorFactory",
    "Indices",
    "KeyTuple",
    "KeyedAd",
    "Numbers",
    "Pairing",
    "RecordingAd",
    "ReferenceEvaluator",
    "RowKeys",
    "RowSet",
    "Side",
    "TableEvaluator",
    "Values",
    "Words",
    "all_rows",
    "annotated_kernel",
    "compile",
    "evaluator_factory",
    "for_each_distinct_input",
    "group_rows",
    "inline",
    "joined_ranges",
    "key_of",
    "match",
    "matching_rows",
    "plan_steps",
    "run_bounds",
    "sorted_rows",
    "to_indices",
    "to_mask",
    "to_row_set",
    "to_words",
    "trailing_zeros",
    "tree_of_key",
    "unchecked",
    "view",
    "word_count",
    "write_frame",
]
