"""Evaluating and analysing one expression at a time, against one pair of ads.

Start with `evaluator`, the reference evaluator, which is the specification. `evaluate` is the faster one in
`closures`, and gives the same answers. `flattening` and `attribute_refs` work on trees that lack an ad.
`checking` finds mistakes before there is one. `forecasting` tells when the clock could next change a value, and
`tracing` why there is none.
"""

from classad.interpreter.attribute_refs import (
    AttrRefs,
    AttrRefsCache,
    attr_refs,
    external_names,
    has_computed_refs,
    references,
    sorted_spellings,
    spelled_refs,
)
from classad.interpreter.checking import check_expression
from classad.interpreter.closures import (
    Argument,
    Unsupported,
    call_with_arguments,
    evaluate,
    evaluate_or_raise,
)
from classad.interpreter.evaluator import (
    Evaluation,
    constant_item,
    evaluated_tree,
    list_values,
    reference_evaluate,
)
from classad.interpreter.flattening import flatten
from classad.interpreter.forecasting import forecast, steady_until
from classad.interpreter.tracing import why_no_value

__all__ = [
    "Argument",
    "AttrRefs",
    "AttrRefsCache",
    "Evaluation",
    "Unsupported",
    "attr_refs",
    "call_with_arguments",
    "check_expression",
    "constant_item",
    "evaluate",
    "evaluate_or_raise",
    "evaluated_tree",
    "external_names",
    "flatten",
    "forecast",
    "has_computed_refs",
    "list_values",
    "reference_evaluate",
    "references",
    "sorted_spellings",
    "spelled_refs",
    "steady_until",
    "why_no_value",
]
