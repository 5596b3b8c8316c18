"""Which of a config's macros other lines refer to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from matchmaker.config import Definition, MacroTable

_MACRO_USE: Final = re.compile(r"\$\w*\(([\w.]+)|\bdefined[ \t]+([\w.]+)")


def written_values(table: MacroTable) -> Iterator[tuple[str, str]]:
    """Yield the name and the value, both in lower case, of every assignment, as it was written."""
    for key, last in table.definitions.items():
        yield from ((key, each.written.string.lower()) for each in last.history())


def used_macros(table: MacroTable) -> set[str]:
    """Return the macros, in lower case, that some other macro's value or a statement such as `if` refers to."""
    return table.mentioned | {
        name
        for key, value in written_values(table)
        for in_parentheses, tested in _MACRO_USE.findall(value)
        if (name := in_parentheses or tested) != key
    }


def unused_macros(table: MacroTable) -> dict[str, Definition]:
    """Return the author's definitions that no line refers to, by their names as they were written."""
    used = used_macros(table)
    return {each.name: each for key, each in table.definitions.items() if each.by_author and key not in used}
