"""Tests that policies make on many distinct strings, done for all of a vector's strings at once.

A membership test looks its constant up in an inverted index of the strings, and `regexp` makes one search
through all of them. The indexes are kept with the vector, so each further job's test costs only a look-up.
"""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

import numpy as np

from classad import thresholds
from classad.builtins import StringKernel, compile_regexp, search_regexp, string_list_members
from classad.columnar import tags
from classad.columnar.execute.operations import apply_per_distinct, flattened
from classad.columnar.plan import FunctionCall, Node
from classad.columnar.storage import InternTable, Vector
from classad.model import ERROR, Datum, ListValue, Literal, encode

Built = TypeVar("Built")
# The indices in a vector of the strings that pass a test, or None if a kernel cannot take these arguments.
_Passing: TypeAlias = list[int] | None

# A pattern made of these parts cannot match a line break, or tell a line among others from a string on its own.
_WITHIN_A_LINE: Final = re.compile(
    r"(?:\\[dwb]|\\[!-/:-@\[-`{-~]|\((?![?*])|\(\?:|\[(?![\^:])|[ -')-Z\]-~])*"
)


def apply_string_kernel(
    node: FunctionCall, call: Callable[..., Datum], operands: Sequence[Vector], interned: InternTable
) -> Vector | None:
    """Return the values of a call in which just one argument varies, or None if no string kernel serves it.

    `call` is the function itself, which is still needed for the values that are not strings.
    """
    if node.string_kernel is None:
        return None
    varying = [vector for arg, vector in zip(node.args, operands, strict=True) if isinstance(arg, Node)]
    vector = varying[0]
    if len(varying) > 1 or len(vector.tags) <= thresholds.MAX_STRINGS_CALLED_SINGLY:
        return None
    passing = STRING_KERNELS[node.string_kernel](node.args, _Strings(vector, interned))
    if passing is None:
        return None
    result = Vector.empty(len(vector.tags), vector.codes)
    result.tags.fill(tags.BOOLEAN)
    result.bits.fill(0)
    result.bits[passing] = 1

    def call_on(value: Datum) -> Datum:
        return call(*(value if isinstance(arg, Node) else arg for arg in node.args))

    if "not strings" not in vector.indexes:
        places = np.flatnonzero(vector.tags != tags.STRING)
        vector.indexes["not strings"] = places, Vector(vector.tags[places], vector.bits[places])
    places, others = vector.indexes["not strings"]
    if len(places) == 1:  # usually just the code for an absent attribute
        other = interned.decode(others.tags.item(0), others.bits.item(0))
        result.tags[places[0]], result.bits[places[0]] = interned.encode(call_on(other))
    elif len(places):
        rest = flattened(apply_per_distinct(call_on, [others], interned))
        result.tags[places], result.bits[places] = rest.tags, rest.bits
    return result


class _Strings:
    """The strings of a vector, and the indexes that have been built over them."""

    def __init__(self, vector: Vector, interned: InternTable) -> None:
        self._vector, self._interned = vector, interned

    def index(self, key: Hashable, build: Callable[[list[int], list[Any]], Built]) -> Built:
        """Return the index named `key`. The first time, it is built from the strings' places and texts."""
        vector = self._vector
        if key not in vector.indexes:
            places = np.flatnonzero(vector.tags == tags.STRING)
            texts = self._interned.values(vector.tags[places], vector.bits[places])
            vector.indexes[key] = build(places.tolist(), texts)
        built: Built = vector.indexes[key]
        return built

    def with_any_term(
        self, wanted: Iterable[bytes], key: Hashable, terms_of: Callable[[str], Iterable[bytes]]
    ) -> list[int]:
        """Return the places of the strings that have a wanted term. `key` names the way of `terms_of`."""

        def invert(places: list[int], texts: list[str]) -> dict[bytes, list[int]]:
            places_by_term = defaultdict(list)
            for place, text in zip(places, texts, strict=True):
                for term in terms_of(text):
                    places_by_term[term].append(place)
            return places_by_term

        places_by_term = self.index(key, invert)
        return [place for term in wanted for place in places_by_term.get(term, ())]


def _string_list_member(args: Sequence[Any], strings: _Strings, fold: Callable[[bytes], bytes]) -> _Passing:
    item, listed, *delimiters = args
    if any(type(arg) is not str for arg in delimiters):
        return None
    if isinstance(item, Node) and type(listed) is str:
        members = map(fold, string_list_members(listed, *delimiters))
        return strings.with_any_term(members, fold, lambda text: [fold(encode(text))])
    if isinstance(listed, Node) and type(item) is str:
        return strings.with_any_term(
            [fold(encode(item))],
            (fold, *delimiters),
            lambda text: map(fold, string_list_members(text, *delimiters)),
        )
    return None


def _member(args: Sequence[Any], strings: _Strings) -> _Passing:
    _, listed = args
    if not isinstance(listed, ListValue):
        return None
    texts = [item.value for item in listed.items if isinstance(item, Literal) and isinstance(item.value, str)]
    wanted = (encode(text).lower() for text in texts)
    return strings.with_any_term(wanted, bytes.lower, lambda text: [encode(text).lower()])


class _Lines(NamedTuple):
    """Strings joined as the lines of one text. Line i starts at `starts[i]`, and is the string at `places[i]`."""

    text: bytes
    starts: list[int]
    places: list[int]


def _as_lines(places: list[int], texts: list[str]) -> _Lines | None:
    """Join strings as lines, or return None if one of them holds a line break."""
    text = encode("\n".join([*texts, ""]))
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    return _Lines(text, [0, *ends.tolist()], places) if len(ends) == len(texts) else None


def _regexp(args: Sequence[Any], strings: _Strings) -> _Passing:
    """Search all the strings as the lines of one text. After a match, the search goes on from the next line."""
    pattern, _, options = (*args, "")[:3]
    if type(pattern) is not str or options not in ("", "i") or not _WITHIN_A_LINE.fullmatch(pattern):
        return None
    regexp = compile_regexp(b"(*LF)" + encode(pattern), b"m" + encode(options), jit=True)
    lines = strings.index("lines", _as_lines)
    if regexp is None or lines is None:
        return None
    text, starts, places = lines
    passing, line = [], 0
    while line < len(places) and (match := search_regexp(regexp, text, starts[line])):
        if match is ERROR:
            return None
        line = bisect.bisect(starts, match.start())
        passing += places[line - 1 : line]
    return passing


STRING_KERNELS: Final[dict[StringKernel, Callable[[Sequence[Any], _Strings], _Passing]]] = {
    StringKernel.STRING_LIST_MEMBER: partial(_string_list_member, fold=bytes),
    StringKernel.STRING_LIST_MEMBER_ANY_CASE: partial(_string_list_member, fold=bytes.lower),
    StringKernel.MEMBER: _member,
    StringKernel.REGEXP: _regexp,
}
