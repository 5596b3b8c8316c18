"""Functions on regular expressions, which PCRE2 runs on bytes, with the options `i`, `m`, `s` and `x`."""

from __future__ import annotations

import functools
import re
from typing import Any

from classad._support import MAX_BUILT_STRING, MAX_REGEXP_STEPS
from classad.builtins.coercions import items, octets
from classad.builtins.registry import Strict, builtin
from classad.builtins.traits import StringKernel
from classad.model import ERROR, UNDEFINED, Datum, Value, decode, encode

_GROUP = re.compile(rb"\\([0-9])")
# A brace that HTCondor's PCRE2 takes for text. From 10.43 on, `{,3}` and `{ 1,3 }` are counts. Escapes are passed over.
_LOOSE_COUNT = re.compile(
    rb"(\\Q.*?(?:\\E|\Z)|\\[xopPgk]\{|\\c?.)|\{(?=[ \t\d,]++\})(?!\d+(?:,\d*)?\})", re.DOTALL
)
_PYTHON_ESCAPES = 0x2  # PCRE2_ALT_BSUX
_MAX_OUTPUT_BYTES = 4 * MAX_BUILT_STRING  # a character takes up to four


@functools.lru_cache(maxsize=1024)
def compile_regexp(pattern: bytes, options: bytes = b"", jit: bool = False) -> Any:
    """Compile a pattern, or return None if it is malformed. Letters that are not options are ignored."""
    import pcre2

    letters = {b"i": pcre2.IGNORECASE, b"m": pcre2.MULTILINE, b"s": pcre2.DOTALL, b"x": pcre2.VERBOSE}
    flags = sum(flag for letter, flag in letters.items() if letter in options)
    pattern = _LOOSE_COUNT.sub(lambda found: found[1] or rb"\{", pattern)
    try:
        # `pcre2.compile` has no way to turn off its Python-like escapes.
        code = pcre2._cy.compile(b"(*LIMIT_MATCH=%d)" % MAX_REGEXP_STEPS + pattern, flags, _PYTHON_ESCAPES)
        regexp = pcre2.Pattern(code, pattern, flags, False, None)
        if jit:
            regexp.jit_compile()
        return regexp
    except pcre2.LibraryError:
        return None


def search_regexp(regexp: Any, text: bytes, start: int = 0) -> Any:
    """Return the first match, None if there is none, or `error` if the search passes its step limit."""
    import pcre2

    try:
        return regexp.search(text, start)
    except pcre2.LibraryError:
        return ERROR


def replace_matches(regexp: Any, text: bytes, replacement: bytes) -> bytes | None:
    """Replace every match in one call. Return None if a search passes its step limit."""
    import pcre2

    try:
        return bytes(regexp.sub(replacement, text))
    except pcre2.LibraryError:
        return None


def has_match(regexp: Any, text: bytes) -> bool | Value:
    """Return whether the pattern matches, or `error` if the search passes its step limit."""
    match = search_regexp(regexp, text)
    return ERROR if match is ERROR else match is not None


@builtin(
    "regexp",
    octets,
    octets,
    octets,
    strict=Strict.ERROR_FIRST,
    string_kernel=StringKernel.REGEXP,
    examples={'regexp("^NODE[0-9]+", "node12", "i")': "true"},
)
def regexp(pattern: bytes, text: bytes, options: bytes = b"") -> Datum:
    """Whether the pattern matches anywhere in the text."""
    expression = compile_regexp(pattern, options)
    return ERROR if expression is None else has_match(expression, text)


@builtin(
    "regexpMember",
    octets,
    items,
    octets,
    strict=Strict.ERROR_FIRST,
    reads_items=True,
    examples={'regexpMember("^b", {"a", "bc"})': "true"},
)
def regexp_member(pattern: bytes, list: list[Datum], options: bytes = b"") -> Datum:
    """Whether the pattern matches some item."""
    result: Datum = False
    for item in list:
        if item is UNDEFINED:
            result = UNDEFINED
        elif not isinstance(item, str):
            return ERROR
        elif regexp(pattern, encode(item), options) is True:
            return True
    return result


def _substitute(pattern: bytes, text: bytes, template: bytes, options: bytes) -> Datum:
    """Fill in the template from the first match, or from each with option `g`. `f` keeps the other text."""
    expression = compile_regexp(pattern, options.replace(b"f", b"").replace(b"g", b""))
    if expression is None:
        return ERROR
    keeps_rest, output, start = b"f" in options, bytearray(), 0
    while match := search_regexp(expression, text, start):
        if match is ERROR or (b"g" in options and match.start() == match.end()):
            return ERROR
        if keeps_rest:
            output += text[start : match.start()]
        last_group = max(group for group in range(expression.groups + 1) if match[group] is not None)
        for index, piece in enumerate(_GROUP.split(template)):
            is_group = index % 2 == 1
            if len(output) > _MAX_OUTPUT_BYTES or (is_group and int(piece) > last_group):
                return ERROR
            output += (match[int(piece)] or b"") if is_group else piece
        start = match.end()
        if b"g" not in options:
            break
    if keeps_rest:
        output += text[start:]
    return decode(bytes(output))


@builtin(
    "regexps",
    octets,
    octets,
    octets,
    octets,
    strict=Strict.ERROR_FIRST,
    examples={r'regexps("^(\\w+)@", "ann@x", "\\1")': '"ann"'},
)
def regexps(pattern: bytes, text: bytes, template: bytes, options: bytes = b"") -> Datum:
    r"""The template with `\0` to `\9` filled in. Option `f` keeps the unmatched text, and `g` repeats."""
    return _substitute(pattern, text, template, options)


@builtin(
    "replace",
    octets,
    octets,
    octets,
    octets,
    strict=Strict.ERROR_FIRST,
    examples={'replace("a", "banana", "o")': '"bonana"'},
)
def replace(pattern: bytes, text: bytes, template: bytes, options: bytes = b"") -> Datum:
    """The text with the first match replaced."""
    return _substitute(pattern, text, template, options + b"f")


@builtin(
    "replaceAll",
    octets,
    octets,
    octets,
    octets,
    strict=Strict.ERROR_FIRST,
    examples={'replaceAll("a", "banana", "o")': '"bonono"'},
)
def replace_all(pattern: bytes, text: bytes, template: bytes, options: bytes = b"") -> Datum:
    """The text with every match replaced."""
    return _substitute(pattern, text, template, options + b"fg")
