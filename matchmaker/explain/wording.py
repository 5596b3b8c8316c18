"""Lists and amounts as they read in a sentence."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, TypeGuard

_MAX_LISTED: Final = 4
_UNITS: Final = {"memory": "MB of memory", "disk": "KB of disk"}
_NOUNS: Final = {"cpus": "core", "gpus": "GPU"}


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """Return `a, b and c`. Of a long list the first few are named, and the rest counted."""
    words = list(items)
    if len(words) > _MAX_LISTED + 1:
        words[_MAX_LISTED:] = [f"{len(words) - _MAX_LISTED:,} more"]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def all_of(count: int, noun: str) -> str:
    """Return `the one job`, `both jobs` or `all 3 jobs`."""
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(count, f"all {count:,} {noun}s")


def is_number(value: object) -> TypeGuard[float]:
    """Return whether a value is an integer or a real. To Python, `true` is an integer too."""
    return type(value) in (int, float)


def figure(number: float) -> str:
    """Return a number with at most one decimal, or as many as a small one needs."""
    return f"{number:,.1f}".removesuffix(".0") if abs(number) >= 1 else f"{number:.2g}"


def amount_of(resource: str, amount: float) -> str:
    """Return `8 cores`, `2,048 MB of memory` or the like."""
    key = resource.lower()
    if key in _NOUNS:
        return f"{figure(amount)} {_NOUNS[key]}{'' if amount == 1 else 's'}"
    return f"{figure(amount)} {_UNITS.get(key, resource)}"


def sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."
