"""Every knob that HTCondor's source reads by name, from release 7.8 on, as `config/data/knobs.json` records it."""

from __future__ import annotations

import json
import math
from functools import cache
from pathlib import Path
from typing import Final, Literal, NamedTuple

from matchmaker.config.dialects import DIALECTS, release_number, version_numbers

_FILE: Final = Path(__file__).parents[1] / "data" / "knobs.json"


class CatalogueEntry(NamedTuple):
    """How HTCondor reads a knob, and in which releases."""

    type: Literal["", "boolean", "initial", "integer", "long", "real"] = ""
    """Set only if every read refuses a value of another type. An `integer` has 32 bits, and a `long` 64.
    `initial` is a boolean for which any word that begins with T or F will do."""
    reader: str = ""
    """For a knob with a type, the one daemon that reads it, or `TOOL`. Empty if several may."""
    minimum: float = -math.inf
    maximum: float = math.inf
    after: str = ""
    """The last series that is known not to read it yet, such as `24.0`."""
    gone: str = ""
    """The first series that is known to read it no more."""

    def is_gone_from(self, version: str) -> bool:
        return bool(self.gone) and release_number(version)[:2] >= version_numbers(self.gone)

    def is_newer_than(self, version: str) -> bool:
        return bool(self.after) and release_number(version)[:2] <= version_numbers(self.after)


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    """Return the entries by upper-case name."""
    return {name: CatalogueEntry(**fields) for name, fields in json.loads(_FILE.read_bytes()).items()}


@cache
def current_names() -> frozenset[str]:
    """Return the names that at least one of our dialects may read."""
    oldest = [*DIALECTS][-1]
    return frozenset(name for name, entry in catalogue().items() if not entry.is_gone_from(oldest))
