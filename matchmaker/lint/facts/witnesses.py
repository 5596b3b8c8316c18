"""Turning a model that the search found into the witness that a finding shows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from classad.model import UNDEFINED, Literal
from classad.syntax import unparse
from matchmaker.lint.analysis import Model, attribute_name, standard_attribute, typical_value
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Witness

_AD_LABELS: Final = {"slot": "slot", "idle": "idle slot", "running": "running job", "job": "job"}


def build_witness(
    context: LintContext,
    model: Model,
    *,
    confirmed_by: str = "the evaluator",
    labels: Mapping[str, str] | None = None,
) -> Witness:
    """Group a model's values by ad, and spell each attribute as HTCondor or the config does.

    Undefined attributes are left out, unless nothing else is unusual. `labels` gives some ads another heading.
    """
    if any(value != typical_value(variable) for variable, value in model.items()):
        model = {variable: value for variable, value in model.items() if value is not UNDEFINED}
    ads: dict[str, dict[str, str]] = {}
    for ad, label in {**_AD_LABELS, **(labels or {})}.items():
        for variable, value in model.items():
            if variable.startswith(f"{ad}."):
                ads.setdefault(label, {})[_spelling(context, variable)] = unparse(Literal(value))
    return Witness(ads, confirmed_by)


def _spelling(context: LintContext, variable: str) -> str:
    attribute, name = standard_attribute(variable), attribute_name(variable)
    return attribute.name if attribute else context.spellings.get(name, name)
