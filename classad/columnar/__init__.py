"""Tables of ads, and the evaluators that run over their columns."""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from classad.columnar.compiled import CompiledExpression, compile

if TYPE_CHECKING:
    from classad.columnar.choose import ENGINES, Engine, evaluator_factory
    from classad.columnar.classes import Indices, group_rows, run_bounds, sorted_rows
    from classad.columnar.column import Column, Dictionary
    from classad.columnar.engine import CompiledEvaluator
    from classad.columnar.explain import plan_steps
    from classad.columnar.keys import KeyedAd, Keys, key_of, tree_of_key
    from classad.columnar.matching import REQUIREMENTS, match, matching_rows
    from classad.columnar.protocol import (
        EVERYTHING,
        EvaluatorFactory,
        Numbers,
        Pairing,
        Rows,
        Side,
        TableEvaluator,
    )
    from classad.columnar.reference import ReferenceEvaluator, as_number
    from classad.columnar.results import Values
    from classad.columnar.row_keys import RowKeys
    from classad.columnar.rows import all_rows, to_indices, to_mask, to_rows
    from classad.columnar.table import MISSING, AdTable, ColumnValues
    from classad.columnar.tags import INTEGER, REAL, STRING, Codes
    from classad.columnar.tracing import RecordingAd
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "choose": "ENGINES Engine evaluator_factory",
            "classes": "Indices group_rows run_bounds sorted_rows",
            "column": "Column Dictionary",
            "engine": "CompiledEvaluator",
            "explain": "plan_steps",
            "keys": "KeyedAd Keys key_of tree_of_key",
            "matching": "REQUIREMENTS match matching_rows",
            "protocol": "EVERYTHING EvaluatorFactory Numbers Pairing Rows Side TableEvaluator",
            "reference": "ReferenceEvaluator as_number",
            "results": "Values",
            "row_keys": "RowKeys",
            "rows": "all_rows to_indices to_mask to_rows",
            "table": "AdTable ColumnValues MISSING",
            "tags": "Codes INTEGER REAL STRING",
            "tracing": "RecordingAd",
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
