"""Reading a number as the C library does, which is how HTCondor reads some values."""

from __future__ import annotations

import re
from typing import Final

_REAL: Final = re.compile(
    r"\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.ASCII | re.IGNORECASE
)


def leading_number(text: str) -> str:
    """Return the start of a text that `atof` reads, which is empty if it finds no number."""
    found = _REAL.match(text)
    return found[0] if found else ""


def atof(text: str) -> float:
    """Return the number with which a text begins, or 0."""
    return float(leading_number(text) or 0)
