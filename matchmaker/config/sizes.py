"""Sizes as a submit file writes them, such as `1.5GB`."""

from __future__ import annotations

import math
import re
from typing import Final

_MAX_SIZE: Final = 2**62
_UNITS: Final = {"B": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_SIZE: Final = re.compile(
    r"\s*(?P<number>\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})\s*+(?P<unit>[KMGT]i?B?|B)?\s*",
    re.IGNORECASE | re.ASCII,
)


def size_in(unit: str, text: str) -> int | None:
    """Return a size such as `1.5GB` in `unit`s, rounded up, or None if the text is no size."""
    if (size := _SIZE.fullmatch(text)) is None:
        return None
    scale = _UNITS[(size["unit"] or unit)[0].upper()]
    return min(_MAX_SIZE, math.ceil(float(size["number"]) * scale / _UNITS[unit]))


def lacks_unit(text: str) -> bool:
    """Return whether the text is a size that is only a number."""
    return (size := _SIZE.fullmatch(text)) is not None and not size["unit"]
