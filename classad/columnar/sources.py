"""Making a store of whatever a program has its ads in: a frame, the result of an HTCondor query, or dicts."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from classad._support import is_instance_from
from classad.ads import is_their_ad, items_of, text_of_theirs
from classad.columnar.storage import Store, store_of
from classad.model import encode


def store_of_any(ads: Any, *, may_change: bool = True) -> Store:
    """If `ads` `may_change` while the store is in use, it gets a copy."""
    if hasattr(ads, "__arrow_c_stream__"):
        from classad.columnar.frames import store_of_frame

        is_mutable = is_instance_from("pandas", "DataFrame", ads)
        return store_of_frame(ads.copy() if may_change and is_mutable else ads)
    if isinstance(ads, str | bytes | Mapping) or not isinstance(ads, Iterable):
        raise TypeError(f"expected a list of ads or a data frame, not a {type(ads).__name__}")
    remaining = iter(ads)
    theirs, other = [], []
    for ad in remaining:
        if not is_their_ad(ad):
            other.append(ad)
            break
        theirs.append(ad)
    if theirs and not other:
        return _store_of_theirs(theirs)
    return store_of(map(items_of, itertools.chain(theirs, other, remaining)))


def _store_of_theirs(ads: list[Any]) -> Store:
    """Read the ads of `classad2` as a file in new syntax, for the sake of the scanner."""
    from classad.columnar.io import load_files

    text = io.BytesIO(b"{%s}" % b",\n".join(encode(text_of_theirs(ad)) for ad in ads))
    (loaded,) = load_files([text])
    return loaded.store
