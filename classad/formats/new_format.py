"""Reading and printing new syntax: `[a = 1; b = 2]` for each ad, alone or in a list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import IO

from classad.formats.bindings import Binding, Bindings
from classad.formats.bracketed import read_bracketed
from classad.syntax import parse_record, spell_name, unparse


def read_new_ad(text: str) -> Bindings:
    """Read one ad in its brackets. Raises `ParseError`, with its place in `text`."""
    record = parse_record(text)
    return list(zip(record.names, record.values, strict=True))


def read_new(stream: IO[bytes], file: str | None) -> Iterator[tuple[int, Bindings]]:
    """Yield each ad after the number of its first line."""
    return read_bracketed(stream, file, read_new_ad, opener="[", list_brackets="{}")


def new_text(bindings: Iterable[Binding], exact: bool = False) -> str:
    """Return one ad in new syntax, on one line."""
    attributes = (f"{spell_name(name)} = {unparse(tree, exact=exact)}" for name, tree in bindings)
    return f"[ {'; '.join(attributes)} ]"
