"""The rules, a module for each family. Importing one declares its rules."""

from matchmaker.lint.rules import (
    config_language,
    groups,
    ineffective_preemption,
    precedence,
    samples,
    scopes,
    startd,
    syntax,
    unexpected_preemption,
    units,
    values,
)
from matchmaker.lint.rules.registry import DECLARED

__all__ = ["RULES"]

FAMILIES = (
    unexpected_preemption,
    ineffective_preemption,
    scopes,
    startd,
    precedence,
    values,
    syntax,
    units,
    config_language,
    groups,
    samples,
)
RULES = dict(sorted(DECLARED.items()))
