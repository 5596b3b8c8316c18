"""One attribute of every row of a table, dictionary-encoded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classad import thresholds
from classad._support import is_instance_from
from classad.columnar import tags
from classad.columnar.storage.dictionary import Dictionary, same_bytes
from classad.columnar.storage.keys import MISSING, Key, key_of
from classad.columnar.storage.row_sets import RowSet, to_mask, to_row_set
from classad.columnar.tags import Bits, Codes, Tags
from classad.model import Expr


class Column:
    """One unevaluated attribute of every row: a code for each row, and a dictionary of the codes' values.

    A column never changes, so it caches the answers that every negotiation cycle asks for. `codes` and
    `dictionary` are for this package alone; everything else uses the methods.
    """

    __slots__ = ("_last_expressions", "_rows_by_ids", "codes", "dictionary")

    def __init__(self, codes: Codes, dictionary: Dictionary) -> None:
        self.codes, self.dictionary = codes, dictionary
        self._last_expressions: tuple[RowSet | None, list[tuple[int, Expr]]] | None = None
        self._rows_by_ids: dict[tuple[int, ...], RowSet] = {}

    @classmethod
    def absent(cls, count: int) -> Column:
        return cls(np.zeros(count, np.int32), Dictionary.empty())

    @classmethod
    def of(
        cls, values: Column | Sequence[object] | NDArray[Any], name: str = "", *, defer: bool = False
    ) -> Column:
        """Make a column of a list of values, trees and `MISSING`, or of an array, whose masked rows are absent.

        The other arguments are for `to_tree`.
        """
        if isinstance(values, Column):
            return values
        if is_instance_from("pandas", "Series", values):
            series: Any = values
            values = [MISSING if gap else value for value, gap in zip(series, series.isna(), strict=True)]
        # `np.ma` is imported on first use, which takes as long as a small pool's cycle.
        if type(values) not in (list, np.ndarray) and isinstance(values, np.ma.MaskedArray):
            column = cls.of(values.data, name, defer=defer)
            return cls(np.where(np.ma.getmaskarray(values), np.int32(0), column.codes), column.dictionary)
        if isinstance(values, np.ndarray):
            if values.ndim != 1:
                raise ValueError(f"a column has one dimension, not {values.ndim}")
            if values.dtype.kind in "bif" or (values.dtype.kind == "u" and values.max(initial=0) < 2**63):
                return cls._of_numbers(values)
            values = list(values) if values.dtype.kind in "mM" else values.tolist()  # a time keeps its unit
        return cls.of_keys([key_of(value, name, defer=defer) for value in values])

    @classmethod
    def of_keys(cls, keys: Iterable[Key]) -> Column:
        dictionary = Dictionary.empty()
        return cls(dictionary.codes_for(keys), dictionary)

    @classmethod
    def constant(cls, value: object, count: int) -> Column:
        one = cls.of([value])
        return cls(one.codes.repeat(count), one.dictionary)

    @classmethod
    def of_amounts(cls, numbers: NDArray[np.float64]) -> Column:
        """Make a column of resource amounts: an integer where the number is whole, and otherwise a real."""
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**63)
        kinds = np.where(whole, np.uint8(tags.INTEGER), np.uint8(tags.REAL))
        bits = np.where(whole, np.where(whole, numbers, 0).astype(np.int64), numbers.view(np.int64))
        return cls(np.arange(1, len(numbers) + 1, dtype=np.int32), Dictionary(kinds, bits, []))

    @classmethod
    def of_integers(cls, integers: NDArray[np.int64]) -> Column:
        """Return `Column.of(integers)`, without sorting them if they lie close together, as job ids do."""
        if not len(integers):
            return cls._of_numbers(integers)
        low, high = int(integers.min()), int(integers.max())
        if high - low > 2 * len(integers):
            return cls._of_numbers(integers)
        span = np.arange(high - low + 1) + low
        codes = (integers - low).astype(np.int32) + np.int32(1)
        return cls(codes, Dictionary(np.full(len(span), tags.INTEGER, np.uint8), span, []))

    @classmethod
    def _of_numbers(cls, numbers: NDArray[Any]) -> Column:
        if numbers.dtype.kind == "b":
            return cls(
                numbers + np.int32(1), Dictionary(np.full(2, tags.BOOLEAN, np.uint8), np.arange(2), [])
            )
        tag = tags.REAL if numbers.dtype.kind == "f" else tags.INTEGER
        bits = numbers.astype(np.float64).view(np.int64) if tag == tags.REAL else numbers.astype(np.int64)
        distinct, codes = np.unique(bits, return_inverse=True)
        return cls(
            (codes + 1).astype(np.int32), Dictionary(np.full(len(distinct), tag, np.uint8), distinct, [])
        )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def max_distinct(self) -> int:
        """An upper bound on the number of distinct values, absence included. It costs nothing to find."""
        return len(self.dictionary)

    def trees(self) -> list[Expr | None]:
        """Return each row's unevaluated value, or None where it is absent. Equal rows share one tree."""
        codes = self.codes.tolist()
        trees = {code: self.dictionary.tree(code) for code in set(codes)}
        return list(map(trees.__getitem__, codes))

    def distinct_trees(self) -> tuple[list[Expr | None], NDArray[np.intp]]:
        """Return the unevaluated values that some row has, with None for absence, and each row's index among them."""
        codes, of_row = np.unique(self.codes, return_inverse=True)
        return list(map(self.dictionary.tree, codes.tolist())), of_row

    def tags_and_bits(self) -> tuple[Tags, Bits]:
        """Return each row's tag, and bits that mean something only for a boolean or a number."""
        return self.dictionary.tags.take(self.codes), self.dictionary.bits.take(self.codes)

    def known_tags(self) -> set[int]:
        """Return the tags of its values, and of those in the columns that it was taken from."""
        return set(self.dictionary.tags.tobytes())

    def present(self) -> NDArray[np.bool_]:
        """Return which rows have the attribute."""
        return self.codes.astype(np.bool_)

    def is_integer(self) -> NDArray[np.bool_]:
        """Return which rows hold an integer literal."""
        return (self.dictionary.tags == tags.INTEGER).take(self.codes)  # type: ignore[no-any-return]

    def is_expression(self) -> NDArray[np.bool_]:
        """Return which rows hold something other than a plain literal."""
        return (self.dictionary.tags == tags.TREE).take(self.codes)  # type: ignore[no-any-return]

    def integers(self) -> NDArray[np.int64]:
        """Return each row's integer. The result means nothing in rows where `is_integer` is false."""
        return self.dictionary.bits.take(self.codes)

    def finite_numbers(self) -> NDArray[np.float64]:
        """Return each row's integer or real literal, with NaN where it has none or an infinite one."""
        kinds, bits = self.dictionary.tags, self.dictionary.bits
        integers = np.where(kinds == tags.INTEGER, bits, np.nan)
        numbers = np.where(kinds == tags.REAL, bits.view(np.float64), integers)
        numbers[np.isinf(numbers)] = np.nan
        return numbers.take(self.codes)

    def indexed_strings(self) -> tuple[list[str], NDArray[np.int64]]:
        """Return a list of strings and each row's index in it, which is -1 for a row with no string.

        This is for work that is done once for each distinct string. The list may have unused entries.
        """
        column = self.trimmed()
        dictionary = column.dictionary
        strings = [each if type(each) is str else "" for each in dictionary.objects]
        return strings, np.where(dictionary.tags == tags.STRING, dictionary.bits, -1).take(column.codes)

    def expressions(self, rows: RowSet | None = None) -> list[tuple[int, Expr]]:
        """Return the distinct values, in all rows or in `rows`, that are not plain literals.

        Each comes with an id for `rows_holding`.
        """
        dictionary, known = self.dictionary, self._last_expressions
        if not dictionary.has_trees:
            return []
        if rows is not None and rows.bit_count() == len(self):
            rows = None
        if known is None or known[0] != rows:
            counts = np.bincount(self.codes if rows is None else self.codes[to_mask(rows, len(self))])
            used = ((counts > 0) & (dictionary.tags[: len(counts)] == tags.TREE)).nonzero()[0]
            trees = map(dictionary.objects.__getitem__, dictionary.bits.take(used).tolist())
            known = self._last_expressions = rows, list(zip(used.tolist(), trees, strict=True))
        return known[1]

    def rows_holding(self, codes: tuple[int, ...]) -> RowSet:
        """Return the rows that hold any of these ids from `expressions`. The id 0 stands for absence."""
        if codes not in self._rows_by_ids:
            chosen = np.zeros(len(self.dictionary), np.bool_)
            chosen.put(codes, True)
            self._rows_by_ids[codes] = to_row_set(
                self.codes == codes[0] if len(codes) == 1 else chosen.take(self.codes)
            )
        return self._rows_by_ids[codes]

    def value_ids(self) -> Codes:
        """Return numbers that are equal in just the rows whose values are, and 0 where it is absent."""
        dictionary = self.dictionary
        if not dictionary.has_duplicates():
            return self.codes
        return dictionary.codes_for(dictionary.keys()).take(self.codes)

    def strings(self) -> list[str | None]:
        """Return each row's string, or None if it holds anything else."""
        dictionary = self.dictionary
        places = np.where(
            dictionary.tags.take(self.codes) == tags.STRING, dictionary.bits.take(self.codes), -1
        )
        objects = dictionary.objects if places.min(initial=0) >= 0 else [*dictionary.objects, None]
        return list(map(objects.__getitem__, places.tolist()))

    def rows_by_string(self) -> NDArray[np.intp] | None:
        """Return the rows in the order of their strings, or None unless each holds a string of its own."""
        ids = self.value_ids()
        order = self.dictionary.sorted_strings()
        row_of = np.full(len(self.dictionary), -1)
        row_of[ids] = np.arange(len(self))
        rows = row_of.take(order)
        rows = rows[rows >= 0]
        return rows if len(rows) == len(self) else None

    def same_as(self, other: Column) -> bool:
        """Return whether the two are encoded alike. False may only mean that they number their values differently."""
        return self is other or (
            same_bytes(self.codes, other.codes) and self.dictionary.same_as(other.dictionary)
        )

    def in_codes_of(self, dictionary: Dictionary) -> Column:
        """Return the same values encoded by `dictionary`, if that has strings and has all of them; or else self."""
        if dictionary is self.dictionary or not dictionary.objects:
            return self
        codes = dictionary.codes_of(self.dictionary)
        return self if codes is None else Column(codes.take(self.codes), dictionary)

    def take(self, rows: NDArray[np.intp]) -> Column:
        return Column(self.codes.take(rows), self.dictionary)

    def take_or_absent(self, rows: NDArray[np.intp]) -> Column:
        """As `take`, but the row number -1 gives a row without the attribute."""
        return Column(np.append(self.codes, np.int32(0)).take(rows), self.dictionary)

    def only_where(self, mask: NDArray[np.bool_]) -> Column:
        """Return a column that lacks the attribute in the rows where `mask` is false."""
        return Column(self.codes * mask, self.dictionary)

    def overlaid(self, rows: NDArray[np.intp], other: Column) -> Column:
        """Return a column that has the other's values in `rows`, and this one's elsewhere."""
        codes, code_of_row = np.unique(other.codes[rows], return_inverse=True)
        column = self.trimmed()
        new = column.dictionary.codes_for(map(other.dictionary.key, codes.tolist()))
        return column._with_codes(rows, new[code_of_row])

    def changed(self, rows: Sequence[int], values: Sequence[object], name: str = "") -> Column:
        """Return a column that has `values` in `rows`, and this one's values elsewhere."""
        column = self.trimmed()
        return column._with_codes(
            np.array(rows, np.intp), column.dictionary.codes_for([key_of(value, name) for value in values])
        )

    def _with_codes(self, rows: NDArray[np.intp], new: Codes) -> Column:
        if same_bytes(self.codes[rows], new):
            return self  # the same object, so that results computed from it stay cached
        codes = self.codes.copy()
        codes[rows] = new
        return Column(codes, self.dictionary)

    def joined(self, *others: Column) -> Column:
        """Return this column's rows followed by those of the others."""
        column, rest = self.trimmed(), [other.trimmed() for other in others]
        keys = [other.dictionary.keys() for other in rest]  # first, as one of these may be the one that grows
        recoded, starts = column.dictionary.codes_for(chain(*keys)), accumulate(map(len, keys), initial=0)
        codes = [recoded[start:].take(other.codes) for start, other in zip(starts, rest, strict=False)]
        return Column(np.concatenate([column.codes, *codes]), column.dictionary)

    def trimmed(self) -> Column:
        """Return the column without the values that no row holds, if those are most of the dictionary."""
        if len(self.dictionary) - 2 * len(self) <= thresholds.MAX_SPARE_DICTIONARY_VALUES:
            return self
        used = np.unique(self.codes[self.codes != 0]).astype(np.intp)
        codes = np.searchsorted(used, self.codes, side="right").astype(np.int32)
        return Column(codes, self.dictionary.subset(used))
