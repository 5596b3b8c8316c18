"""Functions on strings."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from classad._support import MAX_BUILT_STRING
from classad.builtins.coercions import as_string, octets, small_integer, string
from classad.builtins.registry import EvaluatedList, Strict, builtin
from classad.model import (
    ERROR,
    UNDEFINED,
    Datum,
    Expr,
    ListValue,
    Value,
    comparison_key,
    computed_list,
    concatenate,
    decode,
    encode,
    lower,
    upper,
)


def _join_as_strings(separator: str, values: Iterable[Datum]) -> Datum:
    """Convert values to strings and join them. The first that is `undefined` or `error` is the result."""
    parts: list[str] = []
    size = 0
    for value in values:
        text = as_string(value)
        if isinstance(text, Value):
            return text
        size += len(text) + len(separator)
        if size > MAX_BUILT_STRING + len(separator):
            return ERROR
        if parts or text:  # HTCondor writes no separator until it has some text
            parts += [separator, text]
    return concatenate(parts[1:])


def _up_to_no_value(evaluate: Callable[[Expr], Datum], arguments: Sequence[Expr]) -> list[Datum]:
    values = []
    for argument in arguments:
        values.append(evaluate(argument))
        if isinstance(values[-1], Value):
            break
    return values


def _list_first(evaluate: Callable[[Expr], Datum], arguments: Sequence[Expr]) -> list[Datum]:
    if len(arguments) in (1, 2) and type(last := evaluate(arguments[-1])) is ListValue:
        return [*map(evaluate, arguments[:-1]), last]
    # HTCondor evaluates the last one again, and by then a list is only a value to print.
    return [as_string(value) if type(value) is ListValue else value for value in map(evaluate, arguments)]


@builtin(
    "strcat",
    order=_up_to_no_value,
    examples={'strcat("slot", 1, "@", true)': '"slot1@true"', "strcat(undefined)": "undefined"},
)
def strcat(*values: Datum) -> Datum:
    """The values as strings, end to end."""
    return _join_as_strings("", values)


@builtin(
    "join",
    order=_list_first,
    reads_items=True,
    examples={
        'join(", ", "a", undefined, 2)': '"a, 2"',
        'join("-", {1, 2})': '"1-2"',
        "join({1, 2})": '"12"',
    },
)
def join(*separator_and_values: Any) -> Datum:
    """The values, or one list's items, with the separator between them. Undefined ones are left out."""
    match separator_and_values:
        case ():
            return ""
        case (list(values),):
            separator: Any = ""
        case (separator, list(values)) | (separator, *values):
            pass
    between = as_string(_unevaluated(separator))
    if between is ERROR:
        return ERROR
    defined = [_unevaluated(value) for value in values if value is not UNDEFINED]
    if not defined and (values or between is UNDEFINED):
        return UNDEFINED
    return _join_as_strings("" if isinstance(between, Value) else between, defined)


def _unevaluated(value: Any) -> Any:
    return value.unevaluated if type(value) is EvaluatedList else value


@builtin("toUpper", as_string, strict=Strict.ERROR_FIRST, examples={'toUpper("x86_64")': '"X86_64"'})
def to_upper(text: str) -> str:
    """The string with its ASCII letters in upper case."""
    return upper(text)


@builtin("toLower", as_string, strict=Strict.ERROR_FIRST, examples={'toLower("LINUX")': '"linux"'})
def to_lower(text: str) -> str:
    """The string with its ASCII letters in lower case."""
    return lower(text)


@builtin(
    "substr",
    octets,
    small_integer,
    small_integer,
    strict=Strict.UNDEFINED_FIRST,
    examples={'substr("image.sif", -4)': '".sif"', 'substr("abcdef", 1, -2)': '"bcd"'},
)
def substr(text: bytes, offset: int, length: int | None = None) -> str:
    """`length` bytes from `offset`. A negative offset counts from the end; a negative length stops short."""
    rest = text[max(len(text) + offset, 0) if offset < 0 else offset :]
    return decode(rest[:length])


def _order(left: bytes, right: bytes) -> int:
    return (left > right) - (left < right)


@builtin("strcmp", as_string, as_string, strict=Strict.UNDEFINED_FIRST, examples={'strcmp("a", "B")': "1"})
def strcmp(left: str, right: str) -> int:
    """-1, 0 or 1, as `left` sorts before, with or after `right`."""
    return _order(encode(left), encode(right))


@builtin("stricmp", as_string, as_string, strict=Strict.UNDEFINED_FIRST, examples={'stricmp("a", "B")': "-1"})
def stricmp(left: str, right: str) -> int:
    """As `strcmp`, but ignoring case."""
    return _order(comparison_key(left), comparison_key(right))


@builtin(
    "split",
    octets,
    octets,
    examples={'split("a, b c")': '{ "a","b","c" }', 'split("a::b", ":")': '{ "a","","b" }'},
)
def split(text: bytes, separators: bytes = b", \t") -> Datum:
    """The list of the parts between separators.

    An empty part counts only where the same separator, other than a space, comes twice in a row.
    """
    pieces = re.split(b"([%s])" % re.escape(separators), text) if separators else [text]
    parts, previous = [], None
    for part, separator in zip(pieces[::2], [*pieces[1::2], b""], strict=True):
        if part or separator == previous:
            parts.append(decode(part))
        if not separator.isspace():
            previous = separator
    return computed_list(parts)


@builtin("splitUserName", string, examples={'splitUserName("ann@example.org")': '{ "ann","example.org" }'})
def split_user_name(name: str) -> Datum:
    """The parts before and after the first `@`. If there is no `@`, the second is empty."""
    return computed_list(name.partition("@")[::2])


@builtin("splitSlotName", string, examples={'splitSlotName("node1")': '{ "","node1" }'})
def split_slot_name(name: str) -> Datum:
    """The parts before and after the first `@`. If there is no `@`, the first is empty."""
    return computed_list(name.partition("@")[::2] if "@" in name else ("", name))
