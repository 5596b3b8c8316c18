"""`Values`: what an expression gave for each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from classad.conversion import to_python
from classad.values import AbsTime, AdValue, Datum, ListValue, RelTime

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    from classad.columnar.tags import Bits, Tags
    from classad.columnar.vector import Heap

_CONVERTED = frozenset({AbsTime, RelTime, ListValue, AdValue})


class Values:
    """One value for each row, as a list or as NumPy arrays."""

    __slots__ = ("_arrays", "_datums")

    def __init__(self, datums: list[Datum] | None) -> None:
        self._datums = datums
        self._arrays: tuple[Tags, Bits, Heap] | None = None

    @classmethod
    def of_arrays(cls, tags: Tags, bits: Bits, heap: Heap) -> Values:
        values = cls(None)
        values._arrays = tags, bits, heap
        return values

    @property
    def datums(self) -> list[Datum]:
        """The values in the evaluators' own types, which keep times, lists and ads as they are."""
        if self._datums is None:
            tags, bits, heap = self._as_arrays()
            self._datums = heap.values(tags, bits)
        return self._datums

    def _as_arrays(self) -> tuple[Tags, Bits, Heap]:
        if self._arrays is None:
            from classad.columnar.vector import Heap

            heap = Heap()
            vector = heap.vector(self.datums)
            self._arrays = vector.tags, vector.bits, heap
        return self._arrays

    def distinct(self) -> tuple[list[Datum], NDArray[np.intp]]:
        """The distinct values, in the evaluators' own types, and each row's index among them."""
        import numpy as np

        from classad.columnar.table import classes_of
        from classad.columnar.tags import STRING

        tags, bits, heap = self._as_arrays()
        low, high = bits & 0xFFFFFFFF, np.where(tags == STRING, 0, bits >> 32 & 0xFFFFFFFF)
        classes, firsts = classes_of([high, low, tags], len(tags))
        return heap.values(tags[firsts], bits[firsts]), classes

    def __len__(self) -> int:
        return len(self.datums if self._arrays is None else self._arrays[0])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, row: int) -> Any:
        return to_python(self.datums[row])

    def __bool__(self) -> bool:
        """Whether the one value is true. For any other number of rows, ask `true`."""
        from classad.operators import is_true

        if len(self) != 1:
            raise ValueError(f"{len(self)} values have no one truth; use `.true.any()` or `.true.all()`")
        return is_true(self.datums[0])

    def __repr__(self) -> str:
        from classad.printing import show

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
