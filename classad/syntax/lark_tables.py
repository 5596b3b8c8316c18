"""Making the Lark parser, from the tables that an earlier run kept if they are intact.

Lark's own `cache` writes its file in place and trusts what it reads back. Many processes may share the folder, and
damaged tables give wrong answers. So our file is replaced whole, and begins with a checksum.
"""

from __future__ import annotations

import hashlib
import io
import sys
from contextlib import suppress
from importlib.resources import files

import lark

from classad._support import lasting_cache_folder, replacing
from classad._version import __version__
from classad.syntax.builder import TreeBuilder


def make_parser() -> lark.Lark:
    """Return the parser of the ClassAd grammar. It needs no folder that can be written."""
    grammar = files("classad.grammar").joinpath("classad.lark").read_text(encoding="utf-8")
    if (folder := lasting_cache_folder()) is None:
        return _build(grammar)
    kept = folder / f"grammar-{sys.implementation.cache_tag}.lark"
    with suppress(OSError):
        checksum, _, tables = kept.read_bytes().partition(b"\n")
        if checksum == _checksum(grammar, tables):
            return lark.Lark.load(io.BytesIO(tables))
    parser, saved = _build(grammar), io.BytesIO()
    parser.save(saved)
    with suppress(OSError), replacing(kept) as file:
        file.write(_checksum(grammar, saved.getvalue()) + b"\n" + saved.getvalue())
    return parser


def _build(grammar: str) -> lark.Lark:
    return lark.Lark(grammar, parser="lalr", transformer=TreeBuilder(), maybe_placeholders=False)


def _checksum(grammar: str, tables: bytes) -> bytes:
    """Cover what the tables were made from too, so that those of another version do not pass."""
    return (
        hashlib.sha256(f"{__version__} {lark.__version__} {grammar}".encode() + tables).hexdigest().encode()
    )
