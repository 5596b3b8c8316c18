"""What the scanner needs to know of each format that it reads.

The plain readers decide what a name or a value means, and whether it is valid: each is put to them as the only
attribute of an ad.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from classad.columnar import kernels
from classad.formats import (
    XML_OPENER,
    Binding,
    Format,
    Line,
    read_json_ad,
    read_line,
    read_new_ad,
    read_xml_ad,
)
from classad.model import Expr, decode
from classad.syntax import TextCache

_BRACKETED_CACHE: TextCache[Binding] = TextCache(max_characters=8_000_000)


class Syntax(NamedTuple):
    """One way of writing ads. `number` is what the kernels call it."""

    number: int
    format: Format
    read_attribute: Callable[[bytes], Binding]
    form_of_name: bytes
    form_of_value: bytes
    list_opener: bytes = b""

    def name(self, text: bytes) -> str:
        return self.read_attribute(self.form_of_name % text)[0]

    def value(self, text: bytes) -> Expr:
        return self.read_attribute(self.form_of_value % text)[1]


def _read_long(text: bytes) -> Binding:
    read = read_line(text)
    assert not isinstance(read, Line)
    return read


def _read_bracketed(text: bytes) -> Binding:
    read = read_json_ad if text.startswith(b"{") else read_new_ad
    return _BRACKETED_CACHE.get(text) or _BRACKETED_CACHE.put(text, read(decode(text))[0], text)


class _XmlSyntax(Syntax):
    def value(self, text: bytes) -> Expr:
        """Give back its element to an integer or a boolean that the kernel has cut down."""
        if not text.startswith(b"<"):
            text = (b'<b v="%s"/>' if text.isalpha() else b"<i>%s</i>") % text
        return super().value(text)


def _read_xml(text: bytes) -> Binding:
    return _BRACKETED_CACHE.get(text) or _BRACKETED_CACHE.put(text, read_xml_ad(text)[0], text)


_JSON = Syntax(kernels.JSON_SYNTAX, Format.JSON, _read_bracketed, b"{%s:0}", b'{"x":%s}', b"[")
SYNTAXES = {
    Format.LONG: Syntax(kernels.OLD_SYNTAX, Format.LONG, _read_long, b"%s= 0", b"x = %s"),
    Format.NEW: Syntax(kernels.NEW_SYNTAX, Format.NEW, _read_bracketed, b"[%s = 0]", b"[x = %s]", b"{"),
    Format.JSON: _JSON,
    Format.JSONL: _JSON,
    Format.XML: _XmlSyntax(
        kernels.XML_SYNTAX,
        Format.XML,
        _read_xml,
        b'<c><a n="%s"><un/></a></c>',
        b'<c><a n="x">%s</a></c>',
        XML_OPENER,
    ),
}
