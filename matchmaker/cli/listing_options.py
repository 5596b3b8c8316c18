"""Applies the condor_* tools' listing options, such as `-af`, `-long`, `-limit` and `-sort`, to a pool's ads."""

from __future__ import annotations

import inspect
import itertools
import sys
from collections.abc import Iterable
from typing import Any, Final, TypeVar

from classad.cli import Listing, listing_from, sort_key
from classad.columnar import AdTable
from classad.interpreter import has_computed_refs
from classad.model import Expr, names_in
from matchmaker.scheduler import Ad, Entry, PolicyEvaluator, WallClock

AnyAd = TypeVar("AnyAd", bound=Ad)

_ADS_PER_TABLE: Final = 20_000


def pop_listing(options: dict[str, Any]) -> Listing:
    """Remove the listing options from a command's keyword arguments, and return what they ask for."""
    return listing_from(**{name: options.pop(name) for name in inspect.signature(listing_from).parameters})


def limit_and_sort(listing: Listing, ads: Iterable[AnyAd]) -> list[AnyAd]:
    """Apply `-limit` and then `-sort`, for a command that prints its own table."""
    chosen = list(itertools.islice(ads, listing.limit))
    if listing.order:
        evaluator = PolicyEvaluator(WallClock())
        chosen.sort(key=lambda ad: [sort_key(evaluator.value(tree, ad)) for tree in listing.order])
    return chosen


def write_listing(listing: Listing, ads: Iterable[Ad]) -> None:
    """Print the ads as `-af`, `-long` and the like ask, in the order in which they come unless `-sort` gives one."""
    listing.default_order = ()
    names = _attributes_needed(listing)
    rows = (_all_attributes(ad) if names is None else _some_attributes(ad, names) for ad in ads)
    batches = iter(lambda: list(itertools.islice(rows, _ADS_PER_TABLE)), [])
    listing.write(map(AdTable, batches), sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _attributes_needed(listing: Listing) -> frozenset[str] | None:
    """Return the lower-case names that a listing reads, or None if it may read any."""
    prints_whole_ads = not (listing.columns or listing.modifiers or listing.counts)
    trees = [*(tree for _, tree in listing.columns), *listing.order]
    if prints_whole_ads or any(map(has_computed_refs, trees)):
        return None
    return frozenset(("clusterid", "procid")).union(*map(names_in, trees))


def _all_attributes(ad: Ad) -> dict[str, Entry]:
    return dict(ad.entries().values())


def _some_attributes(ad: Ad, names: frozenset[str]) -> dict[str, Entry]:
    """Return the named attributes, or all of them if one is an expression, which may refer to others."""
    entries = {name: entry for name in names if (entry := ad.entry(name)) is not None}
    return _all_attributes(ad) if any(isinstance(entry, Expr) for entry in entries.values()) else entries
