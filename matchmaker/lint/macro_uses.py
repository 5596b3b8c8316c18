"""Which macros of a config or a submit file other lines refer to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from matchmaker.config import Definition, MacroTable

_REFERENCE: Final = re.compile(r"\$\w*[({]([^)}]*)|\bdefined[ \t]+([\w.]+)")
"""Any name in it may be a macro's, as in `$CHOICE(Index, Names)`."""
_NAME: Final = re.compile(r"\w+(?:\.\w+)*")


def written_values(table: MacroTable) -> Iterator[tuple[str, str]]:
    """Yield the name and the value, both in lower case, of every assignment, as it was written."""
    for key, last in table.definitions.items():
        yield from ((key, each.written.string.lower()) for each in last.history())


def used_macros(table: MacroTable) -> set[str]:
    """Return the macros, in lower case, that some other macro's value or a statement such as `if` refers to."""
    return table.mentioned | {
        name
        for key, value in written_values(table)
        for body, tested in _REFERENCE.findall(value)
        for name in _NAME.findall(body or tested)
        if name != key
    }


def builds_macro_names(table: MacroTable) -> bool:
    """Return whether a value puts a name together, as `$(Size_$(Kind))` does, and so may use any macro."""
    bodies = (body for _, value in written_values(table) for body, _ in _REFERENCE.findall(value))
    return any("$" in body.partition(":")[0] for body in bodies)


def unused_macros(table: MacroTable) -> dict[str, Definition]:
    """Return the author's definitions that no line refers to, by their names as they were written."""
    used = used_macros(table)
    return {each.name: each for key, each in table.definitions.items() if each.by_author and key not in used}
