"""Tests that policies make on many distinct strings, done for all of a vector's strings at once.

A membership test looks its constant up in an inverted index of the strings, and `regexp` makes one search
through all of them. The indexes are kept with the vector, so each further job's test costs only a look-up.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

import numpy as np

from classad import thresholds
from classad.builtins import StringKernel, compile_regexp, replace_matches, string_list_members
from classad.columnar import tags
from classad.columnar.plan import FunctionCall, Node
from classad.columnar.storage import Indices, InternTable, Vector
from classad.model import Datum, ListValue, Literal, encode

Built = TypeVar("Built")
# The indices in a vector of the strings that pass a test, or None if a kernel cannot take these arguments.
_Passing: TypeAlias = list[int] | None

# A pattern made of these parts cannot match a line break, or tell a line among others from a string on its own.
_WITHIN_A_LINE: Final = re.compile(
    r"(?:\\[dwb]|\\[!-/:-@\[-`{-~]|\((?![?*])|\(\?:|\[(?![\^:])|[ -')-Z\]-~])*"
)
_MARK: Final = b"\x01"


def apply_string_kernel(
    node: FunctionCall, call: Callable[..., Datum], operands: Sequence[Vector], interned: InternTable
) -> Vector | None:
    """Return the values of a call in which just one argument varies, or None if no string kernel serves it.

    `call` is the function itself, which is still needed for the values of other types.
    """
    if node.string_kernel is None:
        return None
    varying = [vector for arg, vector in zip(node.args, operands, strict=True) if isinstance(arg, Node)]
    vector = varying[0]
    if len(varying) > 1 or len(vector.tags) <= thresholds.MAX_STRINGS_CALLED_SINGLY:
        return None
    is_list = node.string_kernel is StringKernel.MEMBER and isinstance(node.args[1], Node)
    subjects = _Subjects(vector, ListValue if is_list else str, interned)
    passing = STRING_KERNELS[node.string_kernel](node.args, subjects)
    if passing is None:
        return None
    result = Vector.empty(len(vector.tags), vector.codes)
    result.tags.fill(tags.BOOLEAN)
    result.bits.fill(0)
    result.bits[passing] = 1
    for value, places in subjects.others():  # usually just the code for an absent attribute
        other = call(*(value if isinstance(arg, Node) else arg for arg in node.args))
        result.tags[places], result.bits[places] = interned.encode(other)
    return result


class _Subjects:
    """The strings of a vector, or else its lists, and the indexes that have been built over them."""

    def __init__(self, vector: Vector, kind: type, interned: InternTable) -> None:
        self._vector, self._kind, self._interned = vector, kind, interned

    def _cached(self, key: Hashable, build: Callable[[], Built]) -> Built:
        indexes, key = self._vector.indexes, (self._kind, key)
        if key not in indexes:
            indexes[key] = build()
        built: Built = indexes[key]
        return built

    def _split(self) -> tuple[list[int], list[Any], list[tuple[Datum, Indices]]]:
        """Return the subjects' places and values, and each other value with its places."""
        vector = self._vector
        is_subject = vector.tags == (tags.STRING if self._kind is str else tags.OBJECT)
        if self._kind is not str:
            objects = self._interned.values(vector.tags[is_subject], vector.bits[is_subject])
            is_subject[is_subject.nonzero()] = [type(value) is self._kind for value in objects]
        rest, others = np.flatnonzero(~is_subject), defaultdict(list)
        for place, tag, bits in zip(
            rest.tolist(), vector.tags[rest].tolist(), vector.bits[rest].tolist(), strict=True
        ):
            others[tag, bits].append(place)
        return (
            np.flatnonzero(is_subject).tolist(),
            self._interned.values(vector.tags[is_subject], vector.bits[is_subject]),
            [(self._interned.decode(*cell), np.array(places)) for cell, places in others.items()],
        )

    def others(self) -> list[tuple[Datum, Indices]]:
        return self._cached("split", self._split)[2]

    def index(self, key: Hashable, build: Callable[[list[int], list[Any]], Built]) -> Built:
        """Return the index named `key`. The first time, it is built from the subjects' places and values."""
        return self._cached(key, lambda: build(*self._cached("split", self._split)[:2]))

    def with_any_term(
        self, wanted: Iterable[bytes], key: Hashable, terms_of: Callable[[Any], Iterable[bytes]]
    ) -> list[int]:
        """Return the places of the subjects that have a wanted term. `key` names the way of `terms_of`."""

        def invert(places: list[int], texts: list[str]) -> dict[bytes, list[int]]:
            places_by_term = defaultdict(list)
            for place, text in zip(places, texts, strict=True):
                for term in terms_of(text):
                    places_by_term[term].append(place)
            return places_by_term

        places_by_term = self.index(key, invert)
        return [place for term in wanted for place in places_by_term.get(term, ())]


def _string_list_member(args: Sequence[Any], strings: _Subjects, fold: Callable[[bytes], bytes]) -> _Passing:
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


def _member(args: Sequence[Any], subjects: _Subjects) -> _Passing:
    item, listed = args
    if type(item) is str:
        return subjects.with_any_term([encode(item).lower()], bytes.lower, _folded_strings)
    if isinstance(listed, ListValue):
        return subjects.with_any_term(
            _folded_strings(listed), bytes.lower, lambda text: [encode(text).lower()]
        )
    return None


def _folded_strings(listed: ListValue) -> list[bytes]:
    values = (item.value for item in listed.items if isinstance(item, Literal))
    return [encode(value).lower() for value in values if isinstance(value, str)]


class _Lines(NamedTuple):
    """Strings joined as the lines of one text. Line i is the string at `places[i]`."""

    text: bytes
    places: Indices


def _as_lines(places: list[int], texts: list[str]) -> _Lines | None:
    """Join strings as lines, or return None if one of them holds a line break or the mark."""
    text = encode("\n".join([*texts, ""]))
    is_plain = text.count(b"\n") == len(texts) and _MARK not in text
    return _Lines(text, np.array(places, np.intp)) if is_plain else None


def _regexp(args: Sequence[Any], strings: _Subjects) -> _Passing:
    """Mark all the matches in the strings, as the lines of one text, and see which lines have a mark."""
    pattern, _, options = (*args, "")[:3]
    if type(pattern) is not str or options not in ("", "i") or not _WITHIN_A_LINE.fullmatch(pattern):
        return None
    regexp = compile_regexp(b"(*LF)" + encode(pattern), b"m" + encode(options), jit=True)
    lines = strings.index("lines", _as_lines)
    if regexp is None or lines is None or (marked := replace_matches(regexp, lines.text, _MARK)) is None:
        return None
    # With all else gone, a mark's line is the number of line breaks before it.
    octets = np.frombuffer(marked, np.uint8)
    is_mark = octets == ord(_MARK)
    marks = is_mark.take((is_mark | (octets == ord("\n"))).nonzero()[0]).nonzero()[0]
    numbers = marks - np.arange(len(marks))
    passing: list[int] = lines.places.take(numbers[numbers < len(lines.places)]).tolist()
    return passing


STRING_KERNELS: Final[dict[StringKernel, Callable[[Sequence[Any], _Subjects], _Passing]]] = {
    StringKernel.STRING_LIST_MEMBER: partial(_string_list_member, fold=bytes),
    StringKernel.STRING_LIST_MEMBER_ANY_CASE: partial(_string_list_member, fold=bytes.lower),
    StringKernel.MEMBER: _member,
    StringKernel.REGEXP: _regexp,
}
