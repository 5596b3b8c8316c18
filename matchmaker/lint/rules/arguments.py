"""Rules for calls whose arguments are of the wrong type, or in the wrong order."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Final

from classad.builtins import Builtin
from classad.model import ERROR, Call, Expr, ListExpr, Literal, Ref, without_parens
from matchmaker.lint.analysis import builtin_called, is_htcondors, standard_attribute
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule

_LIST_PARAMETER: Final = {
    **dict.fromkeys(("member", "identicalMember", "regexpMember"), 1),
    **dict.fromkeys(("min", "max", "sum", "avg"), 0),
}
"""Which argument of each function must be a list."""
_STRING_LIST_TESTS: Final = ("stringListMember", "stringListIMember")
_EXAMPLE_OF_TYPE: Final[dict[str, Any]] = {"string": "1", "integer": 1, "real": 1.0, "boolean": True}
_LOOKS_LIKE_PATTERN: Final = re.compile(r"^\^|\$$|\.[*+]|\||\\[.dw]")


def _calls(context: LintContext) -> Iterator[tuple[KnobValue, Call, Builtin]]:
    """Yield each call of a built-in that has the right number of arguments."""
    for knob, node in context.each_node():
        if type(node) is Call and (builtin := builtin_called(node)) and len(node.args) in builtin.arity:
            yield knob, node, builtin


def _string_in(knob: KnobValue, node: Expr) -> str | None:
    match without_parens(node):
        case Literal(str(text)) if knob.is_known(node):
            return text
    return None


@rule(
    "CA068",
    bad='START = stringListMember("ana,ben", TARGET.Owner)',
    good='START = stringListMember(TARGET.Owner, "ana,ben")',
)
def swapped_arguments(context: LintContext) -> Iterator[Finding]:
    """The first two arguments of a test seem to be the wrong way round.

    `stringListMember` and `member` take the item and then the list; `regexp` takes the pattern and then the text.
    """
    for knob, call, builtin in _calls(context):
        if builtin.name not in (*_STRING_LIST_TESTS, "regexp") or not knob.is_checkable(call):
            continue
        first, second = call.args[:2]
        first_text, second_text = _string_in(knob, first), _string_in(knob, second)
        subject = knob.formula(first)
        is_custom = type(subject) is Ref and not standard_attribute(subject.name)
        place, advice = knob.place(call), "swap the first two arguments"
        if builtin.name == "regexp":
            if (
                type(subject) is Ref
                and second_text
                and (not is_custom or _LOOKS_LIKE_PATTERN.search(second_text))
            ):
                message = (
                    f"regexp takes the pattern first, so {knob.quote(second)} is the text that is searched"
                )
                yield Finding(place, message, advice)
        elif first_text and "," in first_text and second_text is None and len(call.args) == 2:
            message = f"{builtin.name} takes the item first, and no item of a list has a comma in it"
            yield Finding(place, message, advice)
        elif is_custom and second_text and re.fullmatch(r"[\w.-]+", second_text) and _is_inline(knob, call):
            message = (
                f"{builtin.name} takes the item first, so this looks for {knob.quote(first)} in a list of one"
            )
            yield Finding(place, message, f"if {knob.quote(first)} is the list, {advice}", severity="note")


def _is_inline(knob: KnobValue, call: Call) -> bool:
    """Return whether a call's list is written in it. One that a macro holds may have one item only for now."""
    return knob.macro_uses(call.args[1]) == knob.macro_uses(call)


@rule(
    "CA069",
    bad='START = member(TARGET.Owner, "ana,ben")',
    good='START = member(TARGET.Owner, {"ana", "ben"})',
)
def wrong_argument_type(context: LintContext) -> Iterator[Finding]:
    """A function gets an argument of a type that it cannot take.

    `member`, `min` and `max` need a list in braces, and the stringList functions a string with commas.
    `isUndefined` needs the attribute itself, and not its name in quotes.
    """
    for knob, call, builtin in _calls(context):
        for position, argument in enumerate(call.args):
            if knob.is_checkable(argument) and (
                fault := _type_fault(context, knob, builtin, position, argument)
            ):
                message = (
                    f"{builtin.name} cannot take {knob.quote(argument)} as argument {position + 1}: {fault}"
                )
                yield Finding(knob.place(argument), message, _signature(builtin), severity="error")
                break
        name = _string_in(knob, call.args[0]) if builtin.name == "isUndefined" else None
        if (
            name
            and knob.is_checkable(call)
            and (is_htcondors(name.lower()) or name.lower() in context.spellings)
        ):
            message = f"{knob.quote(call)} is always false: it tests a string, and not the attribute"
            yield Finding(knob.place(call), message, "remove the quotes")


def _type_fault(
    context: LintContext, knob: KnobValue, builtin: Builtin, position: int, argument: Expr
) -> str | None:
    """Say why an argument makes a call an error, whatever value it has."""
    needs_list = _LIST_PARAMETER.get(builtin.name) == position
    is_list = type(without_parens(argument)) is ListExpr
    if builtin.name in ("member", "identicalMember") and position == 0 and is_list:
        return "it is a list, where the item belongs"
    if not needs_list and position >= len(builtin.coercions):
        return None
    if is_list:
        needs_string = builtin.name.startswith(("stringList", "regexp")) and not needs_list
        return "it is a list, where a string belongs" if needs_string else None
    types = {each.type for each in context.possible_values(knob, argument)} - {"undefined", "error"}
    if not types or not types <= _EXAMPLE_OF_TYPE.keys():
        return None
    if needs_list:
        return "it is no list"
    if all(builtin.coercions[position](_EXAMPLE_OF_TYPE[each]) is ERROR for each in types):
        return f"it is of type {' or '.join(sorted(types))}"
    return None


def _signature(builtin: Builtin) -> str:
    return f"call it as in `{next(iter(builtin.examples))}`" if builtin.examples else ""
