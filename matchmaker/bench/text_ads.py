"""Ads as unparsed text, so that what HTCondor is given has been through none of our evaluators."""

from __future__ import annotations

import gzip
import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

TextAd: TypeAlias = dict[str, str]


def read_ads(path: Path) -> Iterator[TextAd]:
    """The ads of a file in the `-long` form, less any banner; none if there is no file."""
    if not path.exists():
        return
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
        for blank, lines in itertools.groupby(file, str.isspace):
            pairs = (line.partition("=") for line in lines)
            ad = {name: value.strip() for left, _, value in pairs if (name := left.strip()).isidentifier()}
            if ad and not blank:
                yield ad


def write_ads(path: Path, ads: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines("".join(f"{name} = {value}\n" for name, value in ad.items()) + "\n" for ad in ads)


def lookup(ad: TextAd, name: str, default: str = "") -> str:
    """The text of an attribute, however its name is spelled."""
    if name in ad:
        return ad[name]
    wanted = name.lower()
    return next((value for spelled, value in ad.items() if spelled.lower() == wanted), default)


def string(ad: TextAd, name: str) -> str:
    """A string attribute without its quotes; empty if it is missing or not a plain string."""
    text = lookup(ad, name)
    return text[1:-1] if text.startswith('"') and text.endswith('"') else ""


def number(ad: TextAd, name: str, default: float = 0) -> float:
    try:
        return float(lookup(ad, name))
    except ValueError:
        return default


def replaced(ad: TextAd, **values: object) -> TextAd:
    """A copy with these attributes set, or left out where the value is None."""
    names = {name.lower() for name in values}
    kept = {name: value for name, value in ad.items() if name.lower() not in names}
    return kept | {name: str(value) for name, value in values.items() if value is not None}
