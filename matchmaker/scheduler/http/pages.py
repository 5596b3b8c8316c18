"""Ads as JSON, a page at a time."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fastapi import Response

from classad.closures import evaluate
from classad.formats.json_format import json_text
from classad.syntax import parse, unparse
from matchmaker.scheduler.ad import Ad, as_number, as_tree
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.models import Listing

AnAd = TypeVar("AnAd", bound=Ad)


def ad_text(ad: Ad, format: str, names: Sequence[str] = ()) -> str:
    entries = ad.entries()
    keys = dict.fromkeys(map(str.lower, names)) or entries
    bindings = [(entries[key][0], as_tree(entries[key][1])) for key in keys if key in entries]
    if format == "classad":
        return json.dumps({name: unparse(tree, exact=True) for name, tree in bindings})
    return json_text(bindings, exact=True, one_line=True)


def json_response(text: str) -> Response:
    # A ClassAd string may hold bytes that are not UTF-8. They leave as JSON's own escapes.
    return Response(text.encode(errors="backslashreplace"), media_type="application/json")


def page(ads: Iterable[AnAd], listing: Listing, key: Callable[[AnAd], str]) -> Response:
    """A costly constraint makes the page short, rather than the answer late."""
    test = None if listing.constraint is None else parse(listing.constraint, old=True)
    deadline = time.monotonic() + limits.SCAN_SECONDS
    texts: list[str] = []
    last = following = None
    for ad in ads:
        if last is not None and (len(texts) == listing.limit or time.monotonic() > deadline):
            following = key(last)
            break
        if test is None or as_number(evaluate(test, ad)):
            texts.append(ad_text(ad, listing.format, listing.attribute))
        last = ad
    return json_response(f'{{"ads": [{", ".join(texts)}], "next": {json.dumps(following)}}}')
