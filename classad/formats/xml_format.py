"""Reading and printing XML: `<c>` for each ad, `<a n="Name">` for each attribute, and a tag for each type."""

from __future__ import annotations

import html
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.parsers import expat

from classad import thresholds
from classad.errors import ParseError
from classad.formats.bindings import Binding, Bindings
from classad.formats.files import FILLER, HEAD_BYTES
from classad.model import (
    ERROR,
    UNDEFINED,
    AbsTime,
    Expr,
    ListExpr,
    Literal,
    Record,
    Scalar,
    decode,
    encode,
    literal_value,
)
from classad.syntax import (
    MAX_DEPTH,
    MAX_LENGTH,
    TOO_DEEP,
    TOO_LONG,
    excerpt,
    parse_shared,
    read_abstime,
    read_number,
    read_reltime,
    read_string,
    sorted_bindings,
    spell_abstime,
    spell_real,
    spell_string,
    unparse,
)

HEADER = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
FOOTER = "</classads>\n"
XML_OPENER = b'<!DOCTYPE classads SYSTEM "classads.dtd"><classads>'
"""What must be put before the middle of a file, for that to be read as it would be after `HEADER`."""

_FILLER = re.compile(FILLER, re.DOTALL)
_HEADER = re.compile(FILLER + r"\r?\n".join(map(re.escape, HEADER.splitlines())), re.DOTALL)


def _read_string(text: str) -> str:
    """Read the text of an `<s>`, which has the escapes of new syntax but leaves quotes bare."""
    escaped = re.sub(r'(\\.)|["\\]', lambda match: match[1] or "\\" + match[0], text)
    return read_string(f'"{escaped}"', old=False)


_SCALARS: dict[str, Callable[[str], Scalar | None]] = {
    "i": lambda text: read_number(str(int(text))),
    "r": float,
    "s": _read_string,
    "un": lambda _: UNDEFINED,
    "er": lambda _: ERROR,
    "at": read_abstime,
    "rt": read_reltime,
}


@dataclass(slots=True)
class _Element:
    """An element that is being read. Each child is a tree, with a name if it is an `<a>` and else with none."""

    tag: str
    attributes: dict[str, str]
    line: int
    text: str = ""
    children: list[Binding] = field(default_factory=list)

    def binding(self) -> Binding:
        """Return the finished element's tree, after its name if it is an `<a>`, and else after an empty one."""
        names, trees = [name for name, _ in self.children], tuple(tree for _, tree in self.children)
        if self.tag == "c" and all(names):
            return "", Record.of(self.children)
        if self.tag == "a" and names == [""] and self.attributes.get("n"):
            return self.attributes["n"], trees[0]
        if self.tag == "l" and not any(names):
            return "", ListExpr(trees)
        if self.tag == "e" and not names:
            return "", parse_shared(self.text)
        if self.tag == "b" and self.attributes.get("v") in ("t", "f"):
            return "", Literal(self.attributes["v"] == "t")
        try:
            value = _SCALARS[self.tag](self.text) if self.tag in _SCALARS and not names else None
        except ValueError:
            value = None
        if value is None:
            raise ParseError(f"this {excerpt(f'<{self.tag}>')} is not a ClassAd value or attribute")
        return "", Literal(value)


class _Reader:
    """Expat's handlers. `open` is the stack of unfinished elements, and `ads` has the finished ads."""

    def __init__(self) -> None:
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler, self.parser.EntityDeclHandler = self._text, self._entity
        self.open: list[_Element] = []
        self.ads: list[tuple[int, Bindings]] = []

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.open and tag not in ("c", "classads"):
            raise ParseError(f"expected `<c>`, but found {excerpt(f'<{tag}>')}")
        if len(self.open) > MAX_DEPTH:
            raise ParseError(TOO_DEEP)
        if tag != "classads" or self.open:
            self.open.append(_Element(tag, attributes, self.parser.CurrentLineNumber))

    def _entity(self, *_: object) -> None:
        raise ParseError("a file of ads cannot declare XML entities, which could grow without bound")

    def _text(self, text: str) -> None:
        if self.open and self.open[-1].tag not in ("c", "a", "l"):
            self.open[-1].text += text
            if len(self.open[-1].text) > MAX_LENGTH:
                raise ParseError(TOO_LONG)

    def _end(self, _: str) -> None:
        if self.open:
            element = self.open.pop()
            binding = element.binding()
            if self.open:
                self.open[-1].children.append(binding)
            else:
                self.ads.append((element.line, element.children))


def read_xml(stream: IO[bytes], file: str | None) -> Iterator[tuple[int, Bindings]]:
    """Yield each ad after the number of its first line. A tool's banner may stand above the XML."""
    reader, head = _Reader(), decode(stream.read(HEAD_BYTES))
    banner = _FILLER.findall(head)[0]
    chunk, banner_lines = encode(head[len(banner) :]), banner.count("\n")
    while True:
        try:
            reader.parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            cause = f"not XML: {expat.ErrorString(error.code)}" if chunk else "the file is truncated"
            raise ParseError(cause, file, banner_lines + error.lineno, error.offset + 1) from None
        except (ValueError, LookupError) as error:  # ours, or an encoding that expat lacks
            line, column = reader.parser.CurrentLineNumber, reader.parser.CurrentColumnNumber
            raise ParseError(error.args[0], file, banner_lines + line, column + 1) from None
        yield from ((banner_lines + line, bindings) for line, bindings in reader.ads)
        reader.ads.clear()
        if not chunk:
            return
        chunk = stream.read(thresholds.PARSE_CHUNK_BYTES)


def read_xml_ad(text: bytes) -> Bindings:
    """Read one `<c>` element."""
    ads = [bindings for _, bindings in read_xml(io.BytesIO(XML_OPENER + text + FOOTER.encode()), None)]
    if len(ads) != 1:
        raise ParseError("expected one ad")
    return ads[0]


def usual_xml_header(start: bytes) -> bytes:
    """Return the start of a file up to the end of `HEADER`, or nothing if it has another."""
    header = _HEADER.match(decode(start[:HEAD_BYTES]))
    return encode(header[0]) if header else b""


def _leaf_text(tree: Expr, exact: bool) -> str:
    """Print a tree that is neither a list nor an ad as an element."""
    value = literal_value(tree) if isinstance(tree, Literal) else None
    if value is UNDEFINED or value is ERROR:
        return "<un/>" if value is UNDEFINED else "<er/>"
    if isinstance(value, bool):
        return f'<b v="{"t" if value else "f"}"/>'
    if isinstance(value, int):
        tag, text = "i", str(value)
    elif isinstance(value, float) and math.isfinite(value):
        tag, text = "r", spell_real(value, exact=exact)
    elif isinstance(value, str):
        tag, text = "s", spell_string(value, quote="\0")[1:-1]  # no string holds NUL, so no quote is escaped
    elif isinstance(value, AbsTime):
        tag, text = "at", spell_abstime(value)
    else:
        tag, text = "e", unparse(tree, exact=exact)
    return f"<{tag}>{html.escape(text, quote=False)}</{tag}>"


def xml_text(bindings: Iterable[Binding], exact: bool = False) -> str:
    """Return one ad as a `<c>` element."""

    def members(bindings: Iterable[Binding], depth: int) -> list[tuple[str | Expr, int]]:
        margin = "\n" + "    " * depth
        parts: list[str | Expr] = ["<c>"]
        for name, tree in bindings:
            parts += (f'{margin}    <a n="{html.escape(name)}">', tree, "</a>")
        return [(part, depth + 1) for part in reversed([*parts, margin + "</c>"])]

    pending, done = members(bindings, 0), []
    while pending:
        piece, depth = pending.pop()
        if isinstance(piece, Record):
            pending += members(sorted_bindings(piece), depth)
        elif isinstance(piece, ListExpr):
            pending += [("</l>", depth), *((item, depth) for item in reversed(piece.items)), ("<l>", depth)]
        else:
            done.append(piece if isinstance(piece, str) else _leaf_text(piece, exact))
    return "".join(done)
