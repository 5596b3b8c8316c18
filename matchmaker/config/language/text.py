"""Text in which every character knows its file, its line, and the macros that brought it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, Final, NamedTuple

# These are lone surrogates that no decoding gives, so a file cannot forge them.
HOLE: Final = "\ud800"
"""Stands for text that cannot be known without running a command or filling in a template."""
DOLLAR: Final = "\ud801"
"""Stands for `$(DOLLAR)` until expansion is over, so that it does not begin a new macro."""
IRREGULAR: Final = "a template chooses or repeats its parts"
"""The `cause` of a line with an `else` or a loop of a template, which never prints the text as it stands."""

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
    """The macros whose expansion brought it, outermost first. One that appends to itself is not among them."""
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

    __slots__ = (
        "_authors",
        "_pieces",
        "_starts",
        "cause",
        "from_defaults",
        "length",
        "origin",
        "string",
        "verbatim",
    )

    def __init__(
        self,
        string: str,
        origin: Origin | None = None,
        *,
        verbatim: bool = False,
        from_defaults: bool = False,
        cause: str = "",
    ) -> None:
        self.string, self.length, self.origin, self.cause = string, len(string), origin, cause
        self.verbatim, self.from_defaults = verbatim, from_defaults
        self._authors = (_FROM_DEFAULTS if from_defaults else _BY_AUTHOR) * len(string)
        self._pieces: list[Piece] = []
        self._starts: list[int] = []

    @classmethod
    def hole(cls, cause: str, origin: Origin | None = None) -> TracedText:
        """Return a stand-in for text that is unknown."""
        return cls(HOLE, origin, cause=cause)

    @staticmethod
    def join(pieces: Iterable[Piece]) -> TracedText:
        text = TracedText("")
        text._assemble(pieces)
        return text

    def _assemble(self, pieces: Iterable[Piece]) -> None:
        self._pieces = [piece for piece in pieces if piece.end > piece.start]
        *self._starts, self.length = accumulate((end - start for _, start, end, _ in self._pieces), initial=0)
        self.string = "".join([source.string[start:end] for source, start, end, _ in self._pieces])
        self._authors = b"".join([source._authors[start:end] for source, start, end, _ in self._pieces])

    def as_piece(self, use: MacroUse | None = None) -> Piece:
        return Piece(self, 0, self.length, use)

    def part(self, start: int, end: int | None = None) -> TracedText:
        """Return a slice whose characters keep their origins."""
        return TracedText.join([Piece(self, start, len(self.string) if end is None else end)])

    @property
    def known(self) -> bool:
        """Whether it has no hole."""
        return HOLE not in self.string

    @property
    def has_known_text(self) -> bool:
        """Whether it has anything but holes."""
        return bool(self.string.strip(HOLE))

    @property
    def shown(self) -> str:
        """The string as it is shown to people, with `<unknown>` for each run of holes."""
        parts = self.string.replace(DOLLAR, "$").split(HOLE)
        return "<unknown>".join(part for at, part in enumerate(parts) if part or at in (0, len(parts) - 1))

    @property
    def parsable(self) -> str:
        """The string with `_` for each hole, so that it can be parsed and keeps its offsets."""
        return self.string.replace(HOLE, "_").replace(DOLLAR, "$")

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
            for earlier_use, start, end in text._earlier_values():
                if window.start <= start and end <= window.end:
                    yield earlier_use, to_final.apply(start), to_final.apply(end)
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

    def _earlier_values(self) -> list[tuple[MacroUse, int, int]]:
        """Return each reference of a macro to itself that this text took in, with the range that it became."""
        return []


class ExtendedText(TracedText):
    """A macro's earlier value with text around it, as in `START = $(START) && Cpus > 1`.

    It is put together only when it is read, and then from the pieces of all the assignments at once. So a
    knob that thousands of lines append to costs no more than those lines, to read or to trace.
    """

    __slots__ = ("_around", "_has_known_text", "_ranges")

    def __init__(self, before: Piece, earlier: Piece, after: Piece) -> None:
        self.origin, self.cause, self.verbatim, self.from_defaults = None, "", False, False
        self.length = sum(piece.end - piece.start for piece in (before, earlier, after))
        self._around = before, earlier, after
        self._ranges: list[tuple[MacroUse, int, int]] = []
        self._has_known_text = (
            earlier.source.has_known_text or TracedText.join([before, after]).has_known_text
        )

    @staticmethod
    def join(pieces: Iterable[Piece]) -> TracedText:
        """Join the pieces of a value that refers to itself. One that does so twice is put together at once."""
        pieces = list(pieces)
        return ExtendedText(*pieces) if len(pieces) == 3 else TracedText.join(pieces)

    @property
    def has_known_text(self) -> bool:
        return self._has_known_text

    def __getattr__(self, name: str) -> Any:
        # Python comes here only for a slot that is not yet filled.
        if name not in TracedText.__slots__:
            raise AttributeError(name)
        befores, afters, start = [], [], 0
        text: TracedText = self
        while type(text) is ExtendedText and (text is self or not text._ranges):
            before, earlier, after = text._around
            befores.append(before)
            afters.append(after)
            text, start = earlier.source, start + before.end - before.start
            if earlier.use:
                self._ranges.append((earlier.use, start, start + text.length))
        self._assemble([*befores, text.as_piece(), *reversed(afters)])
        return getattr(self, name)

    def _earlier_values(self) -> list[tuple[MacroUse, int, int]]:
        return self._ranges if self.string else []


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
