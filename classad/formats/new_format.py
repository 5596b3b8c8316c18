"""Reading and printing new syntax: `[a = 1; b = 2]` for each ad, alone or in a list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import IO

from classad.errors import ParseError
from classad.formats.bindings import Binding, Bindings
from classad.formats.bracketed import split_ads
from classad.model import Record
from classad.syntax import parse, parse_record, relocated, spell_name, unparse


def read_new(stream: IO[bytes], file: str | None) -> Iterator[tuple[int, Bindings]]:
    """Yield each ad after the number of its first line."""
    for text, line, column in split_ads(stream, file, opener="[", list_brackets="{}"):
        try:
            record = parse_record(text) or parse(text)
        except ParseError as error:
            raise relocated(error, file, line, column) from None
        assert isinstance(record, Record)
        yield line, list(zip(record.names, record.values, strict=True))


def new_text(bindings: Iterable[Binding], exact: bool = False) -> str:
    """Return one ad in new syntax, on one line."""
    attributes = (f"{spell_name(name)} = {unparse(tree, exact=exact)}" for name, tree in bindings)
    return f"[ {'; '.join(attributes)} ]"
