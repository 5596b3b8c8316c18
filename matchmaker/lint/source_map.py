"""Mapping offsets in a knob's expanded text back to places in the config files."""

from __future__ import annotations

from typing import Final

from matchmaker.config import Definition, MacroUse, Trace, TracedText
from matchmaker.lint.findings import Edit, Place

DEFAULTS_PLACE: Final = Place("<defaults>", 1, 1)
"""The place of a value that comes from HTCondor's defaults, and so from no file."""


def source_lines(text: str) -> list[str]:
    """Split a file's text into the lines that places refer to."""
    return text.removeprefix("\ufeff").split("\n")


def place_of_definition(definition: Definition, label: str = "") -> Place:
    """Return the whole line that made a definition."""
    return Place(*definition.line, label=label) if definition.line else DEFAULTS_PLACE._replace(label=label)


def place_of_macro_use(use: MacroUse, label: str = "") -> Place | None:
    """Return where a `$(NAME)` stands, or None if it is in one of HTCondor's defaults or templates."""
    trace = use.trace
    if not trace.origin or trace.leaf.from_defaults:
        return None
    return Place(*trace.origin, min(use.end - use.start, trace.length), label)


def place_of_span(text: TracedText, start: int, end: int) -> Place | None:
    """Return the innermost place that holds all of a span, either as text or as the macros that bring it.

    The result is None if all of the span, and every macro that leads to it, is HTCondor's own text.
    """
    first, last = text.trace(start), text.trace(max(start, end - 1))
    depth = 0  # the number of nested macro uses that hold both ends
    while depth < min(len(first.uses), len(last.uses)) and first.uses[depth] is last.uses[depth]:
        depth += 1
    through = (place_of_macro_use(use, f"through $({use.name})") for use in first.uses[:depth])
    via = tuple(filter(None, through))
    head, tail = _place_at_depth(first, depth), _place_at_depth(last, depth)
    if head is None:
        return via[-1]._replace(label="", via=via[:-1]) if via else None
    width = 0
    if tail and (tail.file, tail.line) == (head.file, head.line) and tail.column >= head.column:
        width = tail.column + tail.width - head.column
    return Place(head.file, head.line, head.column, width, via=via)


def _place_at_depth(trace: Trace, depth: int) -> Place | None:
    """Return what stands for a character `depth` macros down: the next macro use, or the character itself."""
    if depth < len(trace.uses):
        return place_of_macro_use(trace.uses[depth])
    return Place(*trace.origin, width=1) if trace.origin and not trace.leaf.from_defaults else None


def edits_replacing(text: TracedText, start: int, end: int, replacement: str) -> tuple[Edit, ...]:
    """Return the edit that replaces a span, or no edit unless the span stands in a file exactly as in `text`."""
    trace = text.trace(start)
    if trace.origin and trace.leaf.verbatim and trace.length >= end - start:
        return (Edit(Place(*trace.origin, width=end - start), replacement),)
    return ()
