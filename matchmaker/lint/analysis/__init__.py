"""Static analysis of ClassAd expressions: what a policy can never do, and ads on which it does something.

`resolver` turns a knob's syntax tree into a formula, in which every name says which ad it is found in.
`formulas` combines and rewrites formulas; start reading there. Three questions can then be asked of one:

- Which values can it take? `RangeAnalysis` over-approximates them.
- Is it never true? `is_unsatisfiable` tries to prove that, by ranges and case splits.
- For which ads is it true? `find_model` searches for some, and the evaluator confirms them.

The last two have a budget. When it runs out, they answer "not proved" and "not found".
`attributes` and `names` have what all of them know about HTCondor's own attributes, and `dimensions` infers
units from that. Nothing here reads a config.
"""

from matchmaker.lint.analysis.attributes import (
    GROUPS_ONLY,
    IN_BOTH_ADS,
    NAMED_NUMBERS,
    NEGOTIATOR_ONLY,
    NOW,
    STANDARD_JOB_ATTRS,
    STANDARD_SLOT_ATTRS,
    StandardAttribute,
    standard_attribute,
)
from matchmaker.lint.analysis.dimensions import SECONDS, TIMESTAMP, Unit, UnitInference, alternatives
from matchmaker.lint.analysis.formulas import (
    ARITHMETIC_OPS,
    COMPARISON_OPS,
    EQUALITY_OPS,
    IDENTITY_OPS,
    ORDERING_OPS,
    TRUE_LITERAL,
    UNDEFINED_LITERAL,
    all_of,
    attribute_name,
    builtin_called,
    coerce_to_number,
    fails,
    holds,
    is_volatile_call,
    parse_formula,
    rename_ad,
    replace_subtree,
    substitute,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.analysis.names import NAMES_BY_AD, is_custom, is_custom_name, is_htcondors, only_ad_with
from matchmaker.lint.analysis.ranges import (
    ONLY_ERROR,
    ONLY_FALSE,
    ONLY_TRUE,
    ONLY_UNDEFINED,
    RangeAnalysis,
    ValueSet,
    as_constant,
    interval_of,
    truth_values,
)
from matchmaker.lint.analysis.refutation import is_unsatisfiable
from matchmaker.lint.analysis.resolver import NameResolver, ResolvedReference, SymbolTable
from matchmaker.lint.analysis.search import RUN_TIME, Model, evaluate_in, find_model, typical_value

__all__ = [
    "ARITHMETIC_OPS",
    "COMPARISON_OPS",
    "EQUALITY_OPS",
    "GROUPS_ONLY",
    "IDENTITY_OPS",
    "IN_BOTH_ADS",
    "NAMED_NUMBERS",
    "NAMES_BY_AD",
    "NEGOTIATOR_ONLY",
    "NOW",
    "ONLY_ERROR",
    "ONLY_FALSE",
    "ONLY_TRUE",
    "ONLY_UNDEFINED",
    "ORDERING_OPS",
    "RUN_TIME",
    "SECONDS",
    "STANDARD_JOB_ATTRS",
    "STANDARD_SLOT_ATTRS",
    "TIMESTAMP",
    "TRUE_LITERAL",
    "UNDEFINED_LITERAL",
    "Model",
    "NameResolver",
    "RangeAnalysis",
    "ResolvedReference",
    "StandardAttribute",
    "SymbolTable",
    "Unit",
    "UnitInference",
    "ValueSet",
    "all_of",
    "alternatives",
    "as_constant",
    "attribute_name",
    "builtin_called",
    "coerce_to_number",
    "evaluate_in",
    "fails",
    "find_model",
    "holds",
    "interval_of",
    "is_custom",
    "is_custom_name",
    "is_htcondors",
    "is_unsatisfiable",
    "is_volatile_call",
    "only_ad_with",
    "parse_formula",
    "rename_ad",
    "replace_subtree",
    "standard_attribute",
    "substitute",
    "truth_values",
    "typical_value",
    "variables",
    "while_busy",
    "while_idle",
]
