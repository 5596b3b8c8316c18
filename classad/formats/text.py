"""What the formats have in common."""

from __future__ import annotations

from typing import TypeAlias

from classad.syntax.tree import Expr

Binding: TypeAlias = tuple[str, Expr]
Bindings: TypeAlias = list[Binding]

BOM = "\ufeff"


def decode(data: bytes) -> str:
    """HTCondor's strings are bytes: those that are not UTF-8 are kept, as surrogate escapes."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
