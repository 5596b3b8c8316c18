"""Strings as HTCondor has them: bytes, in which only the ASCII letters have case.

Here they are `str`, read as UTF-8, with any other byte held as a surrogate escape.
"""

from __future__ import annotations

import re

# U+DC80 to U+DCFF stand for bytes. Any other surrogate is half of a UTF-16 pair, and has no bytes at all.
_HALF_PAIR = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")


def encode(text: str) -> bytes:
    """Return the bytes that HTCondor would hold for a string."""
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    """Return the string for some bytes, which need not be valid UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def why_unencodable(text: str) -> str | None:
    """Return why `encode` would fail on text from outside, such as JSON or Python, or None if it would not."""
    half = None if text.isascii() else _HALF_PAIR.search(text)
    return f"U+{ord(half[0]):04X} is half of a surrogate pair, not a character" if half else None


def lower(text: str) -> str:
    """Return the text with its ASCII letters, and no others, in lower case."""
    return text.lower() if text.isascii() else decode(encode(text).lower())


def upper(text: str) -> str:
    """Return the text with its ASCII letters, and no others, in upper case."""
    return text.upper() if text.isascii() else decode(encode(text).upper())


def comparison_key(text: str) -> bytes:
    """Return the key by which `==` and `<` compare strings: the bytes, in lower case."""
    return text.encode("utf-8", "surrogateescape").lower()


def concatenate(parts: list[str]) -> str:
    """Join strings, mending a character whose bytes were in different parts."""
    text = "".join(parts)
    return text if text.isascii() else decode(encode(text))
