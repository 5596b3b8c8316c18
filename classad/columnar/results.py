"""`Values`: what an expression gave for each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from classad.ads import to_python
from classad.model import AbsTime, AdValue, Datum, ListValue, RelTime

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    from classad.columnar.storage.vector import Heap
    from classad.columnar.tags import Bits, Codes, Tags

_CONVERTED = frozenset({AbsTime, RelTime, ListValue, AdValue})


class Values:
    """One value for each row, as a list or as NumPy arrays."""

    __slots__ = ("_arrays", "_codes", "_datums")

    def __init__(self, datums: list[Datum] | None) -> None:
        self._datums = datums
        self._arrays: tuple[Tags, Bits, Heap] | None = None
        self._codes: Codes | None = None

    @classmethod
    def of_arrays(cls, tags: Tags, bits: Bits, codes: Codes | None, heap: Heap) -> Values:
        """A tag and bits for each row, or for each code if the rows have `codes`."""
        values = cls(None)
        values._arrays, values._codes = (tags, bits, heap), codes
        return values

    @property
    def datums(self) -> list[Datum]:
        """The values in the evaluators' own types, which keep times, lists and ads as they are."""
        if self._datums is None:
            tags, bits, heap = self._as_arrays()
            self._datums = heap.values(tags, bits)
        return self._datums

    def _as_arrays(self) -> tuple[Tags, Bits, Heap]:
        tags, bits, heap = self._encoded()
        return (
            (tags, bits, heap)
            if self._codes is None
            else (tags.take(self._codes), bits.take(self._codes), heap)
        )

    def _encoded(self) -> tuple[Tags, Bits, Heap]:
        if self._arrays is None:
            from classad.columnar.storage.vector import Heap

            heap = Heap()
            vector = heap.vector(self.datums)
            self._arrays = vector.tags, vector.bits, heap
        return self._arrays

    def distinct(self) -> tuple[list[Datum], NDArray[np.intp]]:
        """The distinct values, in the evaluators' own types, and each row's index among them."""
        from classad.columnar.storage.grouping import group_rows
        from classad.columnar.tags import STRING

        tags, bits, heap = self._encoded()
        class_of_row = None
        if self._codes is not None:
            class_of_row, firsts = group_rows([self._codes], len(self._codes))
            used = self._codes.take(firsts)
            tags, bits = tags.take(used), bits.take(used)
        high = (bits >> 32 & 0xFFFFFFFF) * (tags != STRING)
        classes, firsts = group_rows([high, bits & 0xFFFFFFFF, tags], len(tags))
        values = heap.values(tags.take(firsts), bits.take(firsts))
        return values, classes if class_of_row is None else classes.take(class_of_row)

    def __len__(self) -> int:
        if self._arrays is None:
            return len(self.datums)
        return len(self._arrays[0] if self._codes is None else self._codes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, row: int) -> Any:
        return to_python(self.datums[row])

    def __bool__(self) -> bool:
        """Whether the one value is true. For any other number of rows, ask `true`."""
        from classad.model import is_true

        if len(self) != 1:
            raise ValueError(f"{len(self)} values have no one truth; use `.true.any()` or `.true.all()`")
        return is_true(self.datums[0])

    def __repr__(self) -> str:
        from classad.syntax import show

        shown = [show(value, old=True) for value in self.datums[:8]] + ["..."] * (len(self) > 8)
        return f"<{len(self)} values: {', '.join(shown)}>"

    def tolist(self) -> list[Any]:
        """As `ExprTree.eval` gives them: Python's scalars, `Value.Undefined` and `Value.Error`."""
        return [to_python(value) if type(value) in _CONVERTED else value for value in self.datums]

    @property
    def true(self) -> NDArray[np.bool_]:
        """Where the value would let a match through: `true`, or a number other than 0."""
        from classad.columnar.tags import BOOLEAN, REAL

        tags, bits, _ = self._as_arrays()
        true: NDArray[np.bool_] = (tags >= BOOLEAN) & (tags <= REAL) & (bits << (tags == REAL) != 0)
        return true

    @property
    def undefined(self) -> NDArray[np.bool_]:
        from classad.columnar.tags import UNDEFINED

        return self._tagged(UNDEFINED)

    @property
    def error(self) -> NDArray[np.bool_]:
        from classad.columnar.tags import ERROR

        return self._tagged(ERROR)

    def _tagged(self, tag: int) -> NDArray[np.bool_]:
        mask: NDArray[np.bool_] = self._as_arrays()[0] == tag
        return mask

    def to_numpy(self, dtype: DTypeLike | None = None) -> np.ma.MaskedArray[Any, Any]:
        """Masked where `undefined` or `error`. Without `dtype`: bool, int64, float64 or object, as will do."""
        import numpy as np

        from classad.columnar.tags import BOOLEAN, ERROR, INTEGER, REAL

        tags, bits, _ = self._as_arrays()
        widest, missing = int(tags.max(initial=BOOLEAN)), tags <= ERROR
        if widest <= INTEGER:
            data: NDArray[Any] = bits.astype(np.int64 if widest == INTEGER else np.bool_)
        elif widest == REAL:
            data = np.where(tags == REAL, bits.view(np.float64), bits)
        else:
            data = np.fromiter(self.tolist(), object, len(tags))
        return np.ma.MaskedArray(data if dtype is None else data.astype(dtype), missing)
