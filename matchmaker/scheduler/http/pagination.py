"""Ads as JSON, a page at a time."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fastapi import Response

from classad.formats import json_text
from classad.interpreter import evaluate
from classad.syntax import parse, unparse
from matchmaker.scheduler.ad import Ad, Entry, as_number, as_tree
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.schemas import Listing

AnAd = TypeVar("AnAd", bound=Ad)


class AdWriter:
    """The jobs of a cluster share most of their attributes, and each is written out once."""

    def __init__(self, format: str, names: Sequence[str] = ()) -> None:
        self._as_source, self._keys = format == "classad", dict.fromkeys(map(str.lower, names))
        self._written: dict[
            tuple[str, int], tuple[str, Entry]
        ] = {}  # holds the entry, so that its id stays its own

    def text(self, ad: Ad) -> str:
        entries = ad.entries()
        return (
            "{"
            + ", ".join(self._member(*entries[key]) for key in self._keys or entries if key in entries)
            + "}"
        )

    def _member(self, name: str, entry: Entry) -> str:
        if (name, id(entry)) not in self._written:
            if self._as_source:
                text = json.dumps({name: unparse(as_tree(entry), exact=True)})
            else:
                text = json_text([(name, as_tree(entry))], exact=True, one_line=True)
            self._written[name, id(entry)] = text[1:-1].strip(), entry
        return self._written[name, id(entry)][0]


def json_response(text: str) -> Response:
    # A ClassAd string may hold bytes that are not UTF-8. They leave as JSON's own escapes.
    return Response(text.encode(errors="backslashreplace"), media_type="application/json")


def page(ads: Iterable[AnAd], listing: Listing, key: Callable[[AnAd], str]) -> Response:
    """A costly constraint makes the page short, rather than the answer late."""
    test = None if listing.constraint is None else parse(listing.constraint, old=True)
    deadline = time.monotonic() + limits.SCAN_SECONDS
    writer = AdWriter(listing.format, listing.attribute)
    texts: list[str] = []
    last = following = None
    for ad in ads:
        if last is not None and (len(texts) == listing.limit or time.monotonic() > deadline):
            following = key(last)
            break
        if test is None or as_number(evaluate(test, ad)):
            texts.append(writer.text(ad))
        last = ad
    return json_response(f'{{"ads": [{", ".join(texts)}], "next": {json.dumps(following)}}}')
