"""The values of a scanned file, which stay text until they are read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from classad import thresholds
from classad.columnar import tags
from classad.columnar.io.syntaxes import Syntax
from classad.columnar.kernels import NEEDS_PARSER, PADDING, Bytes, encode_column, gather_texts
from classad.columnar.storage import (
    Column,
    Dictionary,
    Key,
    Offsets,
    encode_keys,
    key_of,
    key_of_tree,
)
from classad.columnar.tags import Bits, Codes, Tags
from classad.model import decode


@dataclass(frozen=True, slots=True)
class ScannedCells:
    """The `Cells` that `intern_values` wrote, with the texts and the kinds of their values.

    `parsed` has, by cell, values that were parsed as the file was read.
    """

    cells: Codes
    arena: Bytes
    offsets: Bits
    kinds: Tags
    parsed: dict[int, Key]
    syntax: Syntax

    def column(self, starts: Offsets, layout_of: Offsets, places: Offsets) -> Column:
        source = self.cells, self.arena, self.offsets, self.kinds, starts, layout_of, places
        codes = np.empty(len(starts), np.int32)
        for room in (min(len(starts), thresholds.MAX_VALUES_NUMBERED_IN_CACHE), len(starts)):
            slots, distinct = np.zeros(2 << room.bit_length(), np.int32), np.empty(room, np.int32)
            kinds, bits = np.empty(room, np.uint8), np.empty(room, np.int64)
            count, text_bytes = encode_column(*source, slots, codes, distinct, kinds, bits)
            if count >= 0:
                break
        return Column(codes, self._dictionary(distinct[:count], kinds[:count], bits[:count], text_bytes))

    def _dictionary(self, cells: Codes, kinds: Tags, bits: Bits, text_bytes: int) -> Dictionary:
        """Finish what `encode_column` began, by decoding the values that are text."""
        present, objects = kinds.tobytes(), list[str]()

        def texts(kind: int) -> tuple[Offsets, list[str]]:
            places, lines = (kinds == kind).nonzero()[0], np.empty(text_bytes + PADDING, np.uint8)
            size = gather_texts(cells.take(places), self.arena, self.offsets, kind, lines)
            return places, decode(lines[: size - 1].tobytes()).split("\n")

        if tags.REAL in present:
            places, reals = texts(tags.REAL)
            bits[places] = np.fromiter(map(float, reals), np.float64, len(reals)).view(np.int64)
        if tags.STRING in present:
            places, objects = texts(tags.STRING)
            bits[places] = np.arange(len(places))
        if tags.TREE in present or NEEDS_PARSER in present:
            places = (kinds >= tags.TREE).nonzero()[0]
            kinds[places], bits[places] = encode_keys(map(self._key, cells.take(places).tolist()), objects)
        return Dictionary(kinds, bits, objects)

    def keys(self, start: int, end: int) -> Iterable[Key]:
        return map(self._key, self.cells[start:end].tolist())

    def _key(self, cell: int) -> Key:
        if cell >= 0:
            return cell
        if cell in self.parsed:
            return self.parsed[cell]
        kind = self.kinds.item(~cell)
        text = self.arena[self.offsets.item(~cell) : self.offsets.item(~cell + 1) - 1].tobytes()
        if kind == tags.STRING:
            return decode(text[1:-1])
        return key_of(float(text)) if kind == tags.REAL else key_of_tree(self.syntax.value(text))
