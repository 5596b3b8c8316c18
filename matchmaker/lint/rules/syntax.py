"""Rules for text that does not parse, or parses as something that was not meant."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from classad import InputError
from classad.builtins import BUILTINS
from classad.model import Binary, Call, Ref, Span
from classad.syntax import walk
from matchmaker.config import Expander, MacroTable, error_offset
from matchmaker.lint.analysis import (
    EQUALITY_OPS,
    IDENTITY_OPS,
    builtin_called,
    is_custom_name,
    standard_attribute,
    variables,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Edit, Finding, Place, Severity
from matchmaker.lint.holes import STRING_LITERAL, parses, unmatched_bracket
from matchmaker.lint.knob_usage import EXPRESSION_KNOBS
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.near_misses import likely_meant, suggest_name
from matchmaker.lint.refused_lines import refused_lines
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import edits_replacing, place_of_definition, source_lines

MAX_WORD_DEPTH: Final = 8
"""The depth of the tree that an unquoted word such as `rack-4.example.org` can plausibly parse to."""

_STRING_OR_WRONG_OPERATOR: Final = re.compile(
    rf"{STRING_LITERAL}|(?<![=!<>?])=(?![=?!<>])|\b(?:and|or)\b", re.IGNORECASE
)
_EQUALS_UNDEFINED: Final = re.compile(
    r"(?<![=!?])=[\s(]*undefined\b|\bundefined[\s)]*=(?![=!?])", re.IGNORECASE
)
_PARTNER: Final = dict(zip('([{)]}"', ')]}([{"', strict=True))
_CONTINUES_AN_EXPRESSION: Final = "+-*/%<>&|?.(["
_RIGHT_OPERATOR: Final = {"=": "==", "and": "&&", "or": "||"}
_NUMBER_WITH_UNIT: Final = re.compile(r"\d[KMGT]i?B?\b", re.IGNORECASE)


class _SyntaxFault(NamedTuple):
    """Where and why a knob does not parse, and how to repair it."""

    place: Place
    cause: str
    advice: str
    edits: tuple[Edit, ...] = ()


def _syntax_fault(knob: KnobValue) -> _SyntaxFault | None:
    """Diagnose a knob that does not parse, unless an undefined macro or a stray `$` is to blame.

    Those two have rules of their own.
    """
    if not knob.parse_error or not knob.located_parse_error or knob.undefined_macros or knob.stray_dollar:
        return None
    offset = error_offset(knob.parse_error, knob.source)
    place, cause = knob.located_parse_error
    if knob.source[offset] == "#":
        return _SyntaxFault(place, cause, "a comment must have a line of its own")
    if wrong := _wrong_operators(knob.source):
        edits = [edits_replacing(knob.text, *each.span(), _corrected(each)) for each in wrong]
        advice = f"write `{_corrected(wrong[0])}` for `{wrong[0][0]}`"
        if any(_starts_as_assignment(knob, each) for each in wrong):
            return _SyntaxFault(
                place, cause, f"{advice}; or, if this line stands alone, remove the backslash above"
            )
        if _EQUALS_UNDEFINED.search(knob.source):
            return _SyntaxFault(place, cause, "write `=?= undefined`")
        return _SyntaxFault(place, cause, advice, tuple(edit for (edit,) in edits) if all(edits) else ())
    if _NUMBER_WITH_UNIT.search(knob.source[max(0, offset - 1) : offset + 4]):
        return _SyntaxFault(place, cause, "an expression has no units: multiply, as in `2 * 1024`")
    if bracket := unmatched_bracket(knob.source):
        return _SyntaxFault(
            place, cause, f"add the `{_PARTNER[bracket[0]]}` that is missing, or drop a `{bracket[0]}`"
        )
    return _SyntaxFault(place, cause, f"after its macros are expanded it is {knob.quote()}")


def _wrong_operators(source: str) -> list[re.Match[str]]:
    """Find each `=`, `and` and `or` outside strings, provided that the text parses once they are corrected."""
    wrong = [match for match in _STRING_OR_WRONG_OPERATOR.finditer(source) if not match[0].startswith('"')]
    may_be_assignment = "[" in source  # in a nested ad
    return (
        wrong
        if wrong and not may_be_assignment and parses(_STRING_OR_WRONG_OPERATOR.sub(_corrected, source))
        else []
    )


def _starts_as_assignment(knob: KnobValue, operator: re.Match[str]) -> bool:
    """Return whether an `=` follows the first word of a continued line, which a stray backslash may have joined."""
    origin = knob.text.trace(operator.start()).origin
    if operator[0] != "=" or not origin or not (text := knob.config.table.files.get(origin.file)):
        return False
    return bool(re.fullmatch(r"\s*[+\w.]+\s*", source_lines(text)[origin.line - 1][: origin.column - 1]))


def _corrected(token: re.Match[str]) -> str:
    return _RIGHT_OPERATOR.get(token[0].lower(), token[0])


@rule("CA028", bad='START = TARGET.Owner = "ana"', good='START = TARGET.Owner == "ana"')
def syntax_error(context: LintContext) -> Iterator[Finding]:
    """A line of the config, or an expression after its macros are expanded, does not parse.

    HTCondor's tools print a broken expression without complaint. The finding says what its daemon does: the
    negotiator exits, the schedd ignores it, and the startd exits before 25.10 and runs on without it since.
    """
    refused = list(
        dict.fromkeys(remark for config in context.configs.values() for remark in config.table.errors)
    )
    files = {file: text for config in context.configs.values() for file, text in config.table.files.items()}
    yield from refused_lines(refused, files)
    startd_failures = (
        [] if context.earlier else list(_macros_that_cannot_expand(context.configs["STARTD"].table))
    )
    yield from startd_failures
    for knob in context.expressions:
        # The startd's view of the config was checked above; another daemon's may fail where that does not.
        if knob.expansion_error and knob.daemon != "STARTD" and not startd_failures:
            yield _expansion_failure(knob.expansion_error, fallback=knob.place())
        if knob.is_published_macro or not (fault := _syntax_fault(knob)):
            continue
        if rest := _ignored_rest(knob):
            message = (
                f"the expression of {knob.spelling} ends too soon ({fault.cause}), and the rest is ignored"
            )
            yield Finding(fault.place, message, fault.advice, "warning" if rest.strip(") \t") else "note")
        else:
            message = f"{knob.spelling} does not parse ({fault.cause}), so {knob.usage.if_unparsed}"
            yield Finding(fault.place, message, fault.advice, severity="error", edits=fault.edits)


def _ignored_rest(knob: KnobValue) -> str:
    """Return the text that follows a whole expression, if the knob's daemon passes over it."""
    if not knob.usage.ignores_the_rest or not knob.parse_error:
        return ""
    offset = error_offset(knob.parse_error, knob.source)
    is_unfinished = knob.source[offset] in _CONTINUES_AN_EXPRESSION
    return knob.source[offset:] if not is_unfinished and parses(knob.source[:offset]) else ""


def _macros_that_cannot_expand(table: MacroTable) -> Iterator[Finding]:
    """Expand every macro that the author defined, and report each cycle among them once."""
    expander = Expander(table)
    already_named: set[str] = set()
    for name, definition in table.definitions.items():
        is_transform = name.startswith(("job_", "submit_t"))  # these are expanded later, against a job
        if not definition.by_author or "." in name or is_transform or name in already_named:
            continue
        try:
            expander.value(name)
        except InputError as error:
            already_named.update(error.cause.lower().split())
            yield _expansion_failure(error, fallback=place_of_definition(definition))
            if "refers to itself" not in error.cause:
                return  # every macro that uses this one would fail in the same way


def _expansion_failure(error: InputError, fallback: Place) -> Finding:
    place = Place(error.file, error.line, error.column or 1) if error.file and error.line else fallback
    return Finding(place, error.cause, severity="error")


@rule("CA029", bad="START = isUndefind(Sick) || !Sick", good="START = isUndefined(Sick) || !Sick")
def unknown_function(context: LintContext) -> Iterator[Finding]:
    """A function does not exist, or gets the wrong number of arguments.

    The call parses and is an error, and `error || true` is an error too.
    """
    for knob in context.expressions:
        plugin_knobs = ("CLASSAD_USER_LIBS", "CLASSAD_USER_PYTHON_MODULES")
        loads_plugins = any(context.string_list(name, knob.daemon) for name in plugin_knobs)
        for node in walk(knob.tree) if knob.tree else ():
            if type(node) is not Call or not node.span or not knob.is_checkable(node):
                continue
            name_span = Span(node.span.start, node.span.start + len(node.name))
            builtin = builtin_called(node)
            if builtin is None and not loads_plugins:
                yield _no_such_function(knob, node.name, name_span)
            elif builtin and (fault := builtin.arity_fault(len(node.args))):
                yield Finding(
                    knob.place_between(*name_span), f"{fault}, so the call is an error", severity="error"
                )


def _no_such_function(knob: KnobValue, name: str, span: Span) -> Finding:
    """Only a slip of one key is repaired: isDefined is like isUndefined, and means the opposite."""
    names = [builtin.name for builtin in BUILTINS.values()]
    slips = [each for each in names if likely_meant(name, [each])]
    if name.lower() == "isdefined":
        advice = "write `!isUndefined(...)`"
    elif len(slips) == 1:
        advice = f"write `{slips[0]}`"
    else:
        advice = f"the nearest is {nearest}" if (nearest := suggest_name(name, names)) else ""
    is_certain = knob.config.table.is_complete  # otherwise an unread part may load a plug-in
    return Finding(
        knob.place_between(*span),
        f"there is no function {name}, so the call is always an error",
        advice,
        severity="error" if is_certain else "warning",
        edits=edits_replacing(knob.text, *span, slips[0]) if is_certain and len(slips) == 1 else (),
    )


@rule(
    "CA030",
    bad="Lab = optics\nSTARTD_ATTRS = $(STARTD_ATTRS) Lab",
    good='Lab = "optics"\nSTARTD_ATTRS = $(STARTD_ATTRS) Lab',
)
def string_without_quotes(context: LintContext) -> Iterator[Finding]:
    """A word that was meant as a string is read as the name of an attribute.

    It is then undefined, and `undefined =?= undefined` is true. A published value that does not parse, such
    as `5.0.0`, is left out of the ad.
    """
    for knob in context.startd_attrs.values():
        if knob.is_authored and knob.text.known and knob.name.upper() not in EXPRESSION_KNOBS:
            yield from _unquoted_published_value(context, knob)
    for knob, node in context.each_node():
        if (
            type(node) is Binary
            and node.op in EQUALITY_OPS
            and type(node.right) is Ref
            and knob.is_checkable(node)
        ):
            yield from _unquoted_operand(context, knob, node, node.right)


def _unquoted_published_value(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    text = knob.source.strip()
    add_quotes = f'write `"{text}"`'
    if fault := _syntax_fault(knob):
        looks_like_expression = re.search(r'["(=#]', text)
        yield Finding(
            fault.place,
            f"{knob.name} does not parse ({fault.cause}), so the startd leaves it out of the slot's ad",
            fault.advice if looks_like_expression else add_quotes,
            severity="error",
            edits=fault.edits,
        )
        return
    word = re.fullmatch(r"(?P<first>[A-Za-z]\w*)(?:[-.]\w+)*", text)
    if not word or not knob.tree or knob.tree.depth > MAX_WORD_DEPTH:
        return
    if _no_ad_has(context, word["first"]) and variables(knob.formula()):
        message = f"{knob.quote()} is read as an attribute's name, so {knob.name} is undefined"
        yield Finding(knob.place(knob.tree), message, add_quotes)


def _unquoted_operand(context: LintContext, knob: KnobValue, test: Binary, word: Ref) -> Iterator[Finding]:
    """Check a bare word on the right of a comparison."""
    formula, name = knob.formula(test.left), word.name
    if name.lower() in ("null", "none", "nil"):
        message = f"`{name}` is no keyword, but an attribute that nobody defines"
        # Being undefined, it does serve beside `=?=` and `is`, until a job defines it.
        severity: Severity = "note" if test.op in IDENTITY_OPS else "warning"
        yield Finding(knob.place(word), message, "write `=?= undefined`", severity=severity)
        return
    attribute = standard_attribute(formula.name) if type(formula) is Ref else None
    if not attribute or attribute.types != ("string",) or not _no_ad_has(context, name):
        return
    if name.lower() in map(str.lower, attribute.choices) or (name.islower() and context.knows_all_slot_attrs):
        message = f"`{name}` is read as an attribute's name, and not as a string"
        yield Finding(knob.place(word), message, f'write `"{name}"`')


def _no_ad_has(context: LintContext, name: str) -> bool:
    """Return whether neither HTCondor, nor the config, nor any sample slot gives an attribute this name."""
    name = name.lower()
    return not (
        name in context.startd_attrs
        or name in context.possibly_added_attrs
        or name in ("my", "target", "currenttime")
        or name.upper() in EXPRESSION_KNOBS
        or name in (context.samples.slots or ())
        or not is_custom_name(name)
    )
