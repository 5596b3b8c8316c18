"""Functions that policies call on many distinct strings, done for all the strings at once."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Final, TypeVar

import numpy as np

from classad.builtins import compiled, members, search
from classad.columnar import tags
from classad.columnar.execute.operations import flat, per_distinct
from classad.columnar.plan.nodes import Node, Plan
from classad.columnar.storage.vector import Heap, Vector
from classad.model import ERROR, Datum, ListValue, Literal, encode

Built = TypeVar("Built")

# A pattern of these parts cannot match a line break, or tell a line among others from a string on its own.
_LINE_BOUND: Final = re.compile(r"(?:\\[dwb]|\\[!-/:-@\[-`{-~]|\((?![?*])|\(\?:|\[(?![\^:])|[ -')-Z\]-~])*")
_FEW_STRINGS: Final = 16


def shortcut(
    name: str, args: Sequence[Plan], vector: Vector, heap: Heap, call: Callable[..., Datum]
) -> Vector | None:
    """The function's value where `vector` is the one argument that varies. `call` serves what is no string."""
    find = SHORTCUTS.get(name)
    if find is None or len(vector.tags) <= _FEW_STRINGS:
        return None
    if "others" not in vector.derived:
        places = np.flatnonzero(vector.tags != tags.STRING)
        vector.derived["others"] = places, Vector(vector.tags[places], vector.bits[places])
    places, others = vector.derived["others"]
    found = find(name, args, _Strings(vector, heap))
    if found is None:
        return None
    result = Vector.empty(len(vector.tags), vector.codes)
    result.tags.fill(tags.BOOLEAN)
    result.bits.fill(0)
    result.bits[found] = 1

    def of_other(value: Datum) -> Datum:
        return call(*(value if isinstance(arg, Node) else arg for arg in args))

    if len(places) == 1:  # usually just the code for an absent attribute
        other = heap.decode(others.tags.item(0), others.bits.item(0))
        result.tags[places[0]], result.bits[places[0]] = heap.encode(of_other(other))
    elif len(places):
        rest = flat(per_distinct(of_other, [others], heap))
        result.tags[places], result.bits[places] = rest.tags, rest.bits
    return result


class _Strings:
    """Indexes over the strings of a vector, which are kept with it."""

    def __init__(self, vector: Vector, heap: Heap) -> None:
        self._vector, self._heap = vector, heap

    def derived(self, key: Hashable, build: Callable[[list[int], list[Any]], Built]) -> Built:
        vector = self._vector
        if key not in vector.derived:
            places = np.flatnonzero(vector.tags == tags.STRING)
            vector.derived[key] = build(
                places.tolist(), self._heap.values(vector.tags[places], vector.bits[places])
            )
        built: Built = vector.derived[key]
        return built

    def having(
        self, wanted: Iterable[bytes], key: Hashable, terms: Callable[[str], Iterable[bytes]]
    ) -> list[int]:
        def index(places: list[int], texts: list[str]) -> dict[bytes, list[int]]:
            holders = defaultdict(list)
            for place, text in zip(places, texts, strict=True):
                for term in terms(text):
                    holders[term].append(place)
            return holders

        holders = self.derived(key, index)
        return [place for term in wanted for place in holders.get(term, ())]


def _string_list_member(name: str, args: Sequence[Any], strings: _Strings) -> list[int] | None:
    fold = bytes.lower if name == "stringlistimember" else bytes
    item, whole, *delimiters = args
    if any(type(arg) is not str for arg in delimiters):
        return None
    if isinstance(item, Node) and type(whole) is str:
        return strings.having(map(fold, members(whole, *delimiters)), fold, lambda text: [fold(encode(text))])
    if isinstance(whole, Node) and type(item) is str:
        key = fold, *delimiters
        return strings.having([fold(encode(item))], key, lambda text: map(fold, members(text, *delimiters)))
    return None


def _member(_: str, args: Sequence[Any], strings: _Strings) -> list[int] | None:
    if not isinstance(args[1], ListValue):
        return None
    texts = [
        item.value for item in args[1].items if isinstance(item, Literal) and isinstance(item.value, str)
    ]
    return strings.having(
        (encode(text).lower() for text in texts), bytes.lower, lambda text: [encode(text).lower()]
    )


def _lines(places: list[int], texts: list[str]) -> tuple[list[int], bytes, list[int]] | None:
    joined = encode("\n".join([*texts, ""]))
    starts = np.flatnonzero(np.frombuffer(joined, np.uint8) == ord("\n")) + 1
    return (places, joined, [0, *starts.tolist()]) if len(starts) == len(texts) else None


def _regexp(_: str, args: Sequence[Any], strings: _Strings) -> list[int] | None:
    """One search runs through all the strings, a line each, until the next that matches."""
    pattern, _, options = (*args, "")[:3]
    if type(pattern) is not str or options not in ("", "i") or not _LINE_BOUND.fullmatch(pattern):
        return None
    regexp, lines = (
        compiled(b"(*LF)" + encode(pattern), b"m" + encode(options), True),
        strings.derived("lines", _lines),
    )
    if regexp is None or lines is None:
        return None
    (places, joined, starts), found, line = lines, [], 0
    while line < len(places) and (match := search(regexp, joined, starts[line])):
        if match is ERROR:
            return None
        line = bisect.bisect(starts, match.start())
        found += places[line - 1 : line]
    return found


SHORTCUTS: Final[dict[str, Callable[[str, Sequence[Any], _Strings], list[int] | None]]] = {
    "stringlistmember": _string_list_member,
    "stringlistimember": _string_list_member,
    "member": _member,
    "regexp": _regexp,
}
