"""Text in which every character knows its file, its line, and the macros that brought it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Final, NamedTuple

# These are lone surrogates that no decoding gives, so a file cannot forge them.
HOLE: Final = "\ud800"
"""Stands for text that cannot be known without running a command or filling in a Jinja or ERB template."""
DOLLAR: Final = "\ud801"
"""Stands for `$(DOLLAR)` until expansion is over, so that it does not begin a new macro."""

_BY_AUTHOR: Final = b"o"
_FROM_DEFAULTS: Final = b"s"


class Origin(NamedTuple):
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class MacroUse:
    """One `$(NAME)` or `$FUNCTION(...)`, which lies from `start` to `end` in the text `within`."""

    def __init__(self, name: str, within: TracedText, start: int, end: int) -> None:
        self.name, self.within, self.start, self.end = name, within, start, end

    @property
    def written(self) -> str:
        return self.within.string[self.start : self.end]

    @cached_property
    def trace(self) -> Trace:
        """Where its `$` came from."""
        return self.within.trace(self.start)


class Trace(NamedTuple):
    """Where one character of a text came from."""

    origin: Origin | None
    uses: tuple[MacroUse, ...]
    """The macros whose expansion brought it, outermost first."""
    leaf: TracedText
    """The text that it was first written in."""
    length: int
    """How many characters, from this one on, came the same way."""


class Piece(NamedTuple):
    """A slice of a text, as part of a longer one. `use` is the macro that it replaced there, if any."""

    source: TracedText
    start: int
    end: int
    use: MacroUse | None = None


class TracedText:
    """A string that remembers how it was made: it is either a leaf, or joined from pieces of other texts.

    The other fields describe a leaf. It is `verbatim` if it stands in its file character for character. It
    is `from_defaults` if HTCondor wrote it, as a default or in a template; a template's origin is the `use`
    line. For a hole, `cause` says why the text is unknown.
    """

    __slots__ = ("_authors", "_pieces", "_starts", "cause", "from_defaults", "origin", "string", "verbatim")

    def __init__(
        self,
        string: str,
        origin: Origin | None = None,
        *,
        verbatim: bool = False,
        from_defaults: bool = False,
        cause: str = "",
    ) -> None:
        self.string, self.origin, self.cause = string, origin, cause
        self.verbatim, self.from_defaults = verbatim, from_defaults
        self._authors = (_FROM_DEFAULTS if from_defaults else _BY_AUTHOR) * len(string)
        self._pieces: list[Piece] = []
        self._starts: list[int] = []

    @classmethod
    def hole(cls, cause: str, origin: Origin | None = None) -> TracedText:
        """Return a stand-in for text that is unknown."""
        return cls(HOLE, origin, cause=cause)

    @classmethod
    def join(cls, pieces: Iterable[Piece]) -> TracedText:
        text, length, strings = cls(""), 0, []
        for piece in pieces:
            if piece.end > piece.start:
                text._pieces.append(piece)
                text._starts.append(length)
                strings.append(piece.source.string[piece.start : piece.end])
                length += piece.end - piece.start
        text.string = "".join(strings)
        text._authors = b"".join(piece.source._authors[piece.start : piece.end] for piece in text._pieces)
        return text

    def as_piece(self, use: MacroUse | None = None) -> Piece:
        return Piece(self, 0, len(self.string), use)

    def part(self, start: int, end: int | None = None) -> TracedText:
        """Return a slice whose characters keep their origins."""
        return TracedText.join([Piece(self, start, len(self.string) if end is None else end)])

    @property
    def known(self) -> bool:
        """Whether it has no hole."""
        return HOLE not in self.string

    @property
    def shown(self) -> str:
        """The string as it is shown to people, with `<unknown>` for each run of holes."""
        parts = self.string.replace(DOLLAR, "$").split(HOLE)
        return "<unknown>".join(part for at, part in enumerate(parts) if part or at in (0, len(parts) - 1))

    def has_own_text(self, start: int, end: int) -> bool:
        """Whether the config's author, and not HTCondor, wrote any character in this range."""
        return self._authors.find(_BY_AUTHOR, start, end) >= 0

    def why_unknown(self) -> str:
        """Return the cause of the first hole."""
        trace = self.trace(self.string.index(HOLE))
        return trace.leaf.cause or f"{trace.origin} has a template's hole"

    def trace(self, offset: int) -> Trace:
        """Follow one character back through the pieces to where it was written."""
        text, length = self, len(self.string) - offset
        uses: list[MacroUse] = []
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
        """Yield the offset and the trace of each run of characters that was written in one place."""
        while start < (len(self.string) if end is None else end):
            trace = self.trace(start)
            yield start, trace
            start += max(trace.length, 1)

    def pastes(self) -> Iterator[tuple[MacroUse, int, int]]:
        """Yield each macro that was expanded, at any depth, with the range of this text that it became."""
        pending = [(self.as_piece(), _OffsetMap())]
        while pending:
            window, to_final = pending.pop()
            text = window.source
            segments: dict[TracedText, list[_Segment]] = {}
            for at, piece in zip(text._starts, text._pieces, strict=True):
                source, start, end, use = piece
                stop = at + end - start
                if stop <= window.start or at >= window.end:
                    continue
                if use is None:
                    segments.setdefault(source, []).append(_Segment(start, end, at, stop))
                    continue
                segments.setdefault(use.within, []).append(_Segment(use.start, use.end, at, stop))
                if window.start <= at and stop <= window.end:
                    yield use, to_final.apply(at), to_final.apply(stop)
                    pending.append((piece, to_final._replace(shift=to_final.shift + at - start)))
            # The texts that these pieces were cut from may hold the results of an earlier pass.
            for source, parts in segments.items():
                if source._pieces:
                    earlier = Piece(source, parts[0].start, parts[-1].end)
                    pending.append((earlier, _OffsetMap(segments=parts, outer=to_final)))


class _Segment(NamedTuple):
    """A range in one text, and the range that it became in the next pass of expansion."""

    start: int
    end: int
    new_start: int
    new_end: int


class _OffsetMap(NamedTuple):
    """Maps an offset in some text to the final text: by `shift`, then by `segments`, then by `outer`."""

    shift: int = 0
    segments: list[_Segment] | None = None
    outer: _OffsetMap | None = None

    def apply(self, offset: int) -> int:
        offset += self.shift
        if not self.segments or not self.outer:
            return offset
        index = bisect_right(self.segments, offset, key=lambda segment: segment.start)
        start, end, new_start, new_end = self.segments[max(0, index - 1)]
        moved = new_end if offset >= end else min(new_start + max(0, offset - start), new_end)
        return self.outer.apply(moved)
