"""Ads as unparsed text.

HTCondor's daemons judge our negotiator, so the ads that they are given must pass through none of our parsers
or evaluators.
"""

from __future__ import annotations

import gzip
import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

TextAd: TypeAlias = dict[str, str]
"""The source text of each attribute, by its name as spelled."""


def read_text_ads(path: Path) -> Iterator[TextAd]:
    """Yield the ads of a file in the `-long` form, skipping any banner. A missing file has no ads."""
    if not path.exists():
        return
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
        for blank, lines in itertools.groupby(file, str.isspace):
            pairs = (line.partition("=") for line in lines)
            ad = {name: value.strip() for left, _, value in pairs if (name := left.strip()).isidentifier()}
            if ad and not blank:
                yield ad


def write_text_ads(path: Path, ads: Iterable[Mapping[str, object]]) -> None:
    """Write ads in the `-long` form. Each value is written as `str` gives it, so a string needs its quotes."""
    with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines("".join(f"{name} = {value}\n" for name, value in ad.items()) + "\n" for ad in ads)


def attr_text(ad: TextAd, name: str, default: str = "") -> str:
    """Return the source text of an attribute, whatever the letter case of its name."""
    if name in ad:
        return ad[name]
    wanted = name.lower()
    return next((value for spelled, value in ad.items() if spelled.lower() == wanted), default)


def attr_string(ad: TextAd, name: str) -> str:
    """Return a string attribute without its quotes, or "" if it is missing or is not a plain string."""
    text = attr_text(ad, name)
    return text[1:-1] if text.startswith('"') and text.endswith('"') else ""


def attr_number(ad: TextAd, name: str, default: float = 0) -> float:
    """Return an attribute that is a plain number, or else the default."""
    try:
        return float(attr_text(ad, name))
    except ValueError:
        return default


def with_attrs(ad: TextAd, **values: object) -> TextAd:
    """Return a copy with these attributes set, or left out where the value is None."""
    names = {name.lower() for name in values}
    kept = {name: value for name, value in ad.items() if name.lower() not in names}
    return kept | {name: str(value) for name, value in values.items() if value is not None}
