"""Making the Lark parser, from the tables that an earlier run kept if they are intact.

Lark's own `cache` writes its file in place and trusts what it reads back, and damaged tables give wrong answers.
"""

from __future__ import annotations

import io
import sys
from importlib.resources import files

import lark

from classad._support import read_cached, write_cached
from classad._version import __version__
from classad.syntax.builder import TreeBuilder


def make_parser() -> lark.Lark:
    """Return the parser of the ClassAd grammar. It needs no folder that can be written."""
    grammar = files("classad.grammar").joinpath("classad.lark").read_text(encoding="utf-8")
    name = f"grammar-{sys.implementation.cache_tag}.lark"
    made_from = f"{__version__} {lark.__version__} {grammar}"
    if (tables := read_cached(name, made_from)) is not None:
        return lark.Lark.load(io.BytesIO(tables))
    parser = lark.Lark(grammar, parser="lalr", transformer=TreeBuilder(), maybe_placeholders=False)
    parser.save(saved := io.BytesIO())
    write_cached(name, saved.getvalue(), made_from)
    return parser
