"""Evaluating and analysing one expression at a time, against one pair of ads."""

from classad.interpreter.attribute_refs import (
    AttrRefs,
    AttrRefsCache,
    attr_refs,
    in_order,
    outside_names,
    references,
)
from classad.interpreter.closures import evaluate, evaluate_or_raise
from classad.interpreter.evaluator import Evaluation, constant_item, list_values, reference_evaluate
from classad.interpreter.flattening import flatten

__all__ = [
    "AttrRefs",
    "AttrRefsCache",
    "Evaluation",
    "attr_refs",
    "constant_item",
    "evaluate",
    "evaluate_or_raise",
    "flatten",
    "in_order",
    "list_values",
    "outside_names",
    "reference_evaluate",
    "references",
]
