"""Text in which every character knows its file, its line, and the macros that brought it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Final, NamedTuple

# Lone surrogates that no decoding gives, so a file cannot forge them.
HOLE: Final = "\ud800"
"""Stands for text that cannot be known without running a command or filling in a template."""
DOLLAR: Final = "\ud801"
"""What `$(DOLLAR)` is until expansion is over."""


class Origin(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Use:
    """One `$(NAME)`, which stands at `start` in the text `within`."""

    def __init__(self, name: str, within: Text, start: int, end: int) -> None:
        self.name, self.within, self.start, self.end = name, within, start, end

    @cached_property
    def trace(self) -> Trace:
        return self.within.trace(self.start)


class Trace(NamedTuple):
    """Where a character was written, and the uses that brought it, outermost first.

    The same holds for `length` characters, which follow one another in `leaf`.
    """

    origin: Origin | None
    uses: tuple[Use, ...]
    leaf: Text
    length: int


class Piece(NamedTuple):
    source: Text
    start: int
    end: int
    use: Use | None = None


class Text:
    """Written text, or pieces of other texts.

    `stock` text is HTCondor's: a default, or a template's, whose origin is the `use` line. Only `verbatim`
    text stands in its file character for character. `cause` says why a hole is one.
    """

    __slots__ = ("_pieces", "_starts", "authors", "cause", "origin", "stock", "string", "verbatim")

    def __init__(
        self,
        string: str,
        origin: Origin | None = None,
        *,
        verbatim: bool = False,
        stock: bool = False,
        cause: str = "",
    ) -> None:
        self.string, self.origin, self.cause = string, origin, cause
        self.verbatim, self.stock = verbatim, stock
        self.authors = (b"s" if stock else b"o") * len(string)  # for each character, stock or own
        self._pieces: list[Piece] = []
        self._starts: list[int] = []

    @classmethod
    def hole(cls, cause: str, origin: Origin | None = None) -> Text:
        return cls(HOLE, origin, cause=cause)

    @classmethod
    def join(cls, pieces: Iterable[Piece]) -> Text:
        text, length, strings = cls(""), 0, []
        for piece in pieces:
            if piece.end > piece.start:
                text._pieces.append(piece)
                text._starts.append(length)
                strings.append(piece.source.string[piece.start : piece.end])
                length += piece.end - piece.start
        text.string = "".join(strings)
        text.authors = b"".join(piece.source.authors[piece.start : piece.end] for piece in text._pieces)
        return text

    def whole(self, use: Use | None = None) -> Piece:
        return Piece(self, 0, len(self.string), use)

    def part(self, start: int, end: int | None = None) -> Text:
        return Text.join([Piece(self, start, len(self.string) if end is None else end)])

    @property
    def known(self) -> bool:
        return HOLE not in self.string

    @property
    def shown(self) -> str:
        """For people, with `<unknown>` for each hole."""
        parts = self.string.replace(DOLLAR, "$").split(HOLE)
        return "<unknown>".join(part for at, part in enumerate(parts) if part or at in (0, len(parts) - 1))

    def why_unknown(self) -> str:
        trace = self.trace(self.string.index(HOLE))
        return trace.leaf.cause or f"{trace.origin} has a template's hole"

    def trace(self, offset: int) -> Trace:
        text, length = self, len(self.string) - offset
        uses: list[Use] = []
        while text._pieces:
            index = bisect_right(text._starts, offset) - 1
            piece = text._pieces[index]
            if piece.use:
                uses += [*piece.use.trace.uses, piece.use]
            text, offset = piece.source, piece.start + offset - text._starts[index]
            length = min(length, piece.end - offset)
        origin = text.origin
        if origin and text.verbatim:
            origin = Origin(origin.file, origin.line, origin.column + offset)
        return Trace(origin, tuple(uses), text, length)

    def runs(self, start: int = 0, end: int | None = None) -> Iterator[tuple[int, Trace]]:
        """Each stretch that was written in one place, with its offset."""
        while start < (len(self.string) if end is None else end):
            trace = self.trace(start)
            yield start, trace
            start += max(trace.length, 1)

    def pastes(self) -> Iterator[tuple[Use, int, int]]:
        """Each use, at any depth, with the start and end of what it became."""
        pending = [(self.whole(), _Mapping())]
        while pending:
            (text, low, high, _), mapping = pending.pop()
            origins: dict[Text, list[_Stretch]] = {}
            for at, piece in zip(text._starts, text._pieces, strict=True):
                source, start, end, use = piece
                stop = at + end - start
                if stop <= low or at >= high:
                    continue
                if use is None:
                    origins.setdefault(source, []).append(_Stretch(start, end, at, stop))
                    continue
                origins.setdefault(use.within, []).append(_Stretch(use.start, use.end, at, stop))
                if low <= at and stop <= high:
                    yield use, mapping.of(at), mapping.of(stop)
                    pending.append((piece, mapping._replace(shift=mapping.shift + at - start)))
            # The text that these pieces were cut from may hold earlier pastes.
            for source, stretches in origins.items():
                if source._pieces:
                    window = Piece(source, stretches[0].start, stretches[-1].end)
                    pending.append((window, _Mapping(0, stretches, mapping)))


class _Stretch(NamedTuple):
    start: int
    end: int
    new_start: int
    new_end: int


class _Mapping(NamedTuple):
    """From offsets in one text to those in a text that was made of it: a shift, then stretches."""

    shift: int = 0
    stretches: list[_Stretch] | None = None
    outer: _Mapping | None = None

    def of(self, offset: int) -> int:
        offset += self.shift
        if not self.stretches or not self.outer:
            return offset
        index = bisect_right(self.stretches, offset, key=lambda stretch: stretch.start)
        start, end, new_start, new_end = self.stretches[max(0, index - 1)]
        return self.outer.of(new_end if offset >= end else min(new_start + max(0, offset - start), new_end))
