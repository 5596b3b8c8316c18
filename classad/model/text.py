"""Strings as HTCondor has them: bytes, in which only the ASCII letters have case.

Here they are `str`, read as UTF-8, with any other byte held as a surrogate escape.
"""

from __future__ import annotations


def encode(text: str) -> bytes:
    """Return the bytes that HTCondor would hold for a string."""
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    """Return the string for some bytes, which need not be valid UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def lower(text: str) -> str:
    return text.lower() if text.isascii() else decode(encode(text).lower())


def upper(text: str) -> str:
    return text.upper() if text.isascii() else decode(encode(text).upper())


def comparison_key(text: str) -> bytes:
    """Return the key by which `==` and `<` compare strings: the bytes, in lower case."""
    return text.encode("utf-8", "surrogateescape").lower()


def concatenate(parts: list[str]) -> str:
    """Join strings, mending a character whose bytes were in different parts."""
    text = "".join(parts)
    return text if text.isascii() else decode(encode(text))
