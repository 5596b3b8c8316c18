"""New syntax: `[a = 1; b = 2]` for each ad, alone or in a list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import IO

from classad.errors import ParseError
from classad.formats.bindings import Binding, Bindings
from classad.formats.bracketed import pieces
from classad.model import Record
from classad.syntax import moved, parse, parse_record, spell_name, unparse


def read_new(stream: IO[bytes], file: str | None) -> Iterator[tuple[int, Bindings]]:
    for text, line, column in pieces(stream, file, "[", "{}"):
        try:
            record = parse_record(text) or parse(text)
        except ParseError as error:
            raise moved(error, file, line, column) from None
        assert isinstance(record, Record)
        yield line, list(zip(record.names, record.values, strict=True))


def new_text(bindings: Iterable[Binding], exact: bool = False) -> str:
    settings = (f"{spell_name(name)} = {unparse(tree, exact=exact)}" for name, tree in bindings)
    return f"[ {'; '.join(settings)} ]"
