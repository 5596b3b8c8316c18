"""Writing ads as JSON, one page at a time."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fastapi import Response

from classad.formats import json_text
from classad.interpreter import evaluate
from classad.model import as_finite_number
from classad.syntax import parse, unparse
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.schemas import AdFormat, ListQuery
from matchmaker.scheduler.model import Ad, Entry, as_tree

AdT = TypeVar("AdT", bound=Ad)


class AdEncoder:
    """Turns ads into JSON objects that have the given attributes, or all of them.

    The jobs of a cluster share most of their attributes, so the text of each attribute is cached.
    """

    def __init__(self, format: AdFormat, attributes: Sequence[str] = ()) -> None:
        self._as_source = format == "classad"
        self._keys = dict.fromkeys(map(str.lower, attributes))
        # By name and id of the entry. The entry is kept too, so that its id cannot be reused.
        self._cache: dict[tuple[str, int], tuple[str, Entry]] = {}

    def encode(self, ad: Ad) -> str:
        entries = ad.entries()
        members = (self._member(*entries[key]) for key in self._keys or entries if key in entries)
        return "{" + ", ".join(members) + "}"

    def _member(self, name: str, entry: Entry) -> str:
        """Return `"name": value`."""
        key = name, id(entry)
        if key not in self._cache:
            if self._as_source:
                in_braces = json.dumps({name: unparse(as_tree(entry), exact=True)})
            else:
                in_braces = json_text([(name, as_tree(entry))], exact=True, one_line=True)
            self._cache[key] = in_braces[1:-1].strip(), entry
        text, _ = self._cache[key]
        return text


def json_response(text: str) -> Response:
    """Send text that is JSON already. Bytes of a ClassAd string that are not UTF-8 leave as JSON's escapes."""
    return Response(text.encode(errors="backslashreplace"), media_type="application/json")


def paginate(ads: Iterable[AdT], query: ListQuery, cursor_of: Callable[[AdT], str]) -> Response:
    """Return a `Page` of the first ads that meet the query's constraint.

    Unless the ads run out, `next` is the cursor of the last one that was looked at. The scan has a time
    limit, so a costly constraint makes the page short rather than the response late.
    """
    constraint = None if query.constraint is None else parse(query.constraint, old=True)
    deadline = time.monotonic() + limits.MAX_SCAN_SECONDS
    encoder = AdEncoder(query.format, query.attribute)
    encoded: list[str] = []
    last_scanned = cursor = None
    size = 0
    for ad in ads:
        is_full = len(encoded) == query.limit or size > limits.MAX_PAGE_BYTES
        if last_scanned is not None and (is_full or time.monotonic() > deadline):
            cursor = cursor_of(last_scanned)
            break
        if constraint is None or as_finite_number(evaluate(constraint, ad)):
            encoded.append(encoder.encode(ad))
            size += len(encoded[-1])
        last_scanned = ad
    return json_response(f'{{"ads": [{", ".join(encoded)}], "next": {json.dumps(cursor)}}}')
