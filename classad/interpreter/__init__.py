"""Evaluating and analysing one expression at a time, against one pair of ads.

Start with `evaluator`, the reference evaluator, which is the specification. `evaluate` is the faster one in
`closures`, and gives the same answers. `flattening` and `attribute_refs` work on trees that lack an ad.
`forecasting` tells when the clock could next change a value.
"""

from classad.interpreter.attribute_refs import (
    AttrRefs,
    AttrRefsCache,
    attr_refs,
    external_names,
    has_computed_refs,
    references,
    sorted_spellings,
)
from classad.interpreter.closures import evaluate, evaluate_or_raise
from classad.interpreter.evaluator import Evaluation, constant_item, list_values, reference_evaluate
from classad.interpreter.flattening import flatten
from classad.interpreter.forecasting import forecast, steady_until

__all__ = [
    "AttrRefs",
    "AttrRefsCache",
    "Evaluation",
    "attr_refs",
    "constant_item",
    "evaluate",
    "evaluate_or_raise",
    "external_names",
    "flatten",
    "forecast",
    "has_computed_refs",
    "list_values",
    "reference_evaluate",
    "references",
    "sorted_spellings",
    "steady_until",
]
