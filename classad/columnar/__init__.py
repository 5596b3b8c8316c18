"""Tables of ads, and the evaluators that run over their columns."""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from classad.columnar.expression import CompiledExpression, compile

if TYPE_CHECKING:
    from classad.columnar.compiled_evaluator import CompiledEvaluator
    from classad.columnar.engines import ENGINES, Engine, evaluator_factory
    from classad.columnar.matching import REQUIREMENTS, match, matching_rows
    from classad.columnar.plan_listing import plan_steps
    from classad.columnar.protocol import (
        EVERYTHING,
        EvaluatorFactory,
        Numbers,
        Pairing,
        Rows,
        Side,
        TableEvaluator,
    )
    from classad.columnar.reference_evaluator import ReferenceEvaluator, as_number
    from classad.columnar.results import Values
    from classad.columnar.row_interpreter import RecordingAd
    from classad.columnar.storage.column import Column, Dictionary
    from classad.columnar.storage.grouping import Indices, group_rows, run_bounds, sorted_rows
    from classad.columnar.storage.keys import KeyedAd, Keys, key_of, tree_of_key
    from classad.columnar.storage.row_keys import RowKeys
    from classad.columnar.storage.row_sets import all_rows, to_indices, to_mask, to_rows
    from classad.columnar.table import MISSING, AdTable, ColumnValues
    from classad.columnar.tags import INTEGER, REAL, STRING, Codes
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "engines": "ENGINES Engine evaluator_factory",
            "storage.grouping": "Indices group_rows run_bounds sorted_rows",
            "storage.column": "Column Dictionary",
            "compiled_evaluator": "CompiledEvaluator",
            "plan_listing": "plan_steps",
            "storage.keys": "KeyedAd Keys key_of tree_of_key",
            "matching": "REQUIREMENTS match matching_rows",
            "protocol": "EVERYTHING EvaluatorFactory Numbers Pairing Rows Side TableEvaluator",
            "reference_evaluator": "ReferenceEvaluator as_number",
            "results": "Values",
            "storage.row_keys": "RowKeys",
            "storage.row_sets": "all_rows to_indices to_mask to_rows",
            "table": "AdTable ColumnValues MISSING",
            "tags": "Codes INTEGER REAL STRING",
            "row_interpreter": "RecordingAd",
        },
    )

__all__ = [
    "ENGINES",
    "EVERYTHING",
    "INTEGER",
    "MISSING",
    "REAL",
    "REQUIREMENTS",
    "STRING",
    "AdTable",
    "Codes",
    "Column",
    "ColumnValues",
    "CompiledEvaluator",
    "CompiledExpression",
    "Dictionary",
    "Engine",
    "EvaluatorFactory",
    "Indices",
    "KeyedAd",
    "Keys",
    "Numbers",
    "Pairing",
    "RecordingAd",
    "ReferenceEvaluator",
    "RowKeys",
    "Rows",
    "Side",
    "TableEvaluator",
    "Values",
    "all_rows",
    "as_number",
    "compile",
    "evaluator_factory",
    "group_rows",
    "key_of",
    "match",
    "matching_rows",
    "plan_steps",
    "run_bounds",
    "sorted_rows",
    "to_indices",
    "to_mask",
    "to_rows",
    "tree_of_key",
]
