"""The plain settings of a config, and what a daemon makes of one that it reads as a number or a switch."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from typing import Final, TypeVar

from classad.interpreter import evaluate
from classad.model import Call, Expr, Ref
from classad.syntax import walk
from matchmaker.config import CatalogueEntry, leading_number, split_prefix, trim
from matchmaker.lint.analysis import builtin_called
from matchmaker.lint.context import LintContext
from matchmaker.lint.knob_usage import KnobUsage
from matchmaker.lint.knob_value import KnobValue

T = TypeVar("T")

_INT32: Final = range(-(2**31), 2**31)
# What C's strtoll takes whole. HTCondor tries that, or strtod, before it tries the text as an expression.
_C_INTEGER: Final = re.compile(r"[-+]?\d+", re.ASCII)
_PLACEHOLDER: Final = re.compile(r"[${]|@\w+@|<[\w -]+>|%[(\w]*[sd]\b|%\w+%|__\w+__")
"""What a script or a build may fill in before HTCondor reads the file."""


def settings(context: LintContext, describe: Callable[[str], T | None]) -> Iterator[tuple[KnobValue, T]]:
    """Yield each knob that the author sets and that `describe` knows by its bare name, with what that returned.

    A value that is empty, or that has an undefined macro or a placeholder in it, is left out.
    """
    if context.earlier:  # which had the same lines
        return
    seen: set[tuple[object, str]] = set()
    for daemon, config in context.configs.items():
        for key, definition in config.table.definitions.items():
            # Daemons that read a line alike need it checked only once, unless a macro makes it differ.
            written = definition.line, definition.value.string
            if not definition.by_author or written in seen:
                continue
            seen.add(written)
            if (description := describe(split_prefix(key)[1].upper())) is None:
                continue
            knob = context.value_of(definition.name, KnobUsage(daemon, "text"), definition)
            if not (knob.is_empty or knob.undefined_macros or _PLACEHOLDER.search(knob.text.string)):
                yield knob, description


def text_of(knob: KnobValue) -> str:
    """Return a value as a daemon has it. Only ASCII's blanks are trimmed, and not a no-break space."""
    return trim(knob.source)


def number_in(knob: KnobValue) -> float | None:
    """Return the number that a known value surely gives. True is 1."""
    if (text := text_of(knob)) and leading_number(text) == text:
        return float(text)
    value = evaluate(knob.tree) if knob.tree and _is_repeatable(knob.tree) else None
    return float(value) if isinstance(value, int | float) else None


def refusal_of(knob: KnobValue, entry: CatalogueEntry) -> str | None:
    """Return what a known value must be, such as `a number`, if a daemon refuses it."""
    text = text_of(knob)
    is_switch = entry.type in ("boolean", "initial")
    if entry.type == "initial" and text[0] in "TtFf":
        return None
    if entry.type == "real" and text.lower().startswith(("0x", "nan")):
        return None
    if not knob.parse_error and not (knob.tree and _is_repeatable(knob.tree)):
        return None
    is_literal = entry.type == "real" or bool(_C_INTEGER.fullmatch(text) and not is_switch)
    number = None if knob.parse_error and not is_literal else number_in(knob)
    if number is None:
        return "True or False" if is_switch else "a number"
    if is_switch:
        return None
    if entry.type != "real" and math.isfinite(number):
        number = math.trunc(number)
    minimum, maximum = entry.minimum, entry.maximum
    if entry.type == "integer":
        minimum, maximum = max(minimum, _INT32[0]), min(maximum, _INT32[-1])
    if number < minimum:
        return f"at least {minimum}"
    return f"at most {maximum}" if number > maximum else None


def _is_repeatable(tree: Expr) -> bool:
    """Return whether an expression has the same value here as in a daemon, whenever that reads it."""
    for node in walk(tree):
        if type(node) is Ref and node.name.lower() == "currenttime":
            return False
        if type(node) is Call and (
            (builtin := builtin_called(node)) is None or builtin.volatile or builtin.reads_environment
        ):
            return False
    return True
