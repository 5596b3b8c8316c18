"""The rules, a module for each family. Importing one declares its rules."""

from matchmaker.lint.registry import DECLARED
from matchmaker.lint.rules import (
    dormant,
    groups,
    language,
    precedence,
    preemption,
    samples,
    scopes,
    startd,
    syntax,
    units,
    values,
)

__all__ = ["RULES"]

FAMILIES = (preemption, dormant, scopes, startd, precedence, values, syntax, units, language, groups, samples)
RULES = dict(sorted(DECLARED.items()))
