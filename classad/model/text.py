"""HTCondor's strings are bytes, and only their ASCII letters have case. Ours are `str` with surrogateescape."""

from __future__ import annotations


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def lower(text: str) -> str:
    return text.lower() if text.isascii() else decode(encode(text).lower())


def upper(text: str) -> str:
    return text.upper() if text.isascii() else decode(encode(text).upper())


def folded(text: str) -> bytes:
    """The key by which `==` and `<` compare strings."""
    return text.encode("utf-8", "surrogateescape").lower()


def concatenate(parts: list[str]) -> str:
    """Join strings, mending a character whose bytes were in different parts."""
    text = "".join(parts)
    return text if text.isascii() else decode(encode(text))
