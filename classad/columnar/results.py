"""`Values`: what an expression gave for each row.

Two single ads give `Values` too, so NumPy is imported only by the methods that need it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Final

from classad.ads import to_python
from classad.model import AbsTime, AdValue, Datum, ListValue, RelTime, Value, is_true
from classad.syntax import show

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    from classad.columnar.storage import InternTable, Vector
    from classad.columnar.tags import Bits, Tags

_CONVERTED_FOR_PYTHON: Final = frozenset({AbsTime, RelTime, ListValue, AdValue})
_VALUES_SHOWN: Final = 8


class Values:
    """One value for each row, as a list or as NumPy arrays. Either form is made from the other on demand."""

    __slots__ = ("_datums", "_encoded")

    def __init__(self, datums: list[Datum] | None) -> None:
        self._datums = datums
        self._encoded: tuple[Vector, InternTable] | None = None

    @classmethod
    def of_vector(cls, vector: Vector, interned: InternTable) -> Values:
        """Wrap a vector that has either a value or a code for each row."""
        values = cls(None)
        values._encoded = vector, interned
        return values

    @property
    def datums(self) -> list[Datum]:
        """The values in the evaluators' own types, which keep times, lists and ads as they are."""
        if self._datums is None:
            _, interned = self._encode()
            self._datums = interned.values(*self._tags_and_bits())
        return self._datums

    def _encode(self) -> tuple[Vector, InternTable]:
        if self._encoded is None:
            from classad.columnar.storage import InternTable

            interned = InternTable()
            self._encoded = interned.vector(self.datums), interned
        return self._encoded

    def _tags_and_bits(self) -> tuple[Tags, Bits]:
        """Return a tag and bits for each row."""
        vector, _ = self._encode()
        if vector.codes is None:
            return vector.tags, vector.bits
        return vector.tags.take(vector.codes), vector.bits.take(vector.codes)

    def distinct(self) -> tuple[list[Datum], NDArray[np.intp]]:
        """Return the distinct values, in the evaluators' own types, and each row's index among them."""
        from classad.columnar.storage import group_rows
        from classad.columnar.tags import STRING

        vector, interned = self._encode()
        tags, bits, code_of_row = vector.tags, vector.bits, None
        if vector.codes is not None:  # keep only the codes in use, and number them afresh
            code_of_row, firsts = group_rows([vector.codes], len(vector.codes))
            used = vector.codes.take(firsts)
            tags, bits = tags.take(used), bits.take(used)
        high = (bits >> 32 & 0xFFFFFFFF) * (tags != STRING)  # the low half alone identifies a string
        groups, firsts = group_rows([high, bits & 0xFFFFFFFF, tags], len(tags))
        values = interned.values(tags.take(firsts), bits.take(firsts))
        return values, groups if code_of_row is None else groups.take(code_of_row)

    def __len__(self) -> int:
        if self._encoded is None:
            return len(self.datums)
        vector, _ = self._encoded
        return len(vector.tags if vector.codes is None else vector.codes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, row: int) -> Any:
        return to_python(self.datums[row])

    def __bool__(self) -> bool:
        """Return whether the one value is true. For any other number of rows, ask `true`."""
        if len(self) != 1:
            raise ValueError(f"{len(self)} values have no one truth; use `.true.any()` or `.true.all()`")
        return is_true(self.datums[0])

    def __repr__(self) -> str:
        shown = [show(value, old=True) for value in self.datums[:_VALUES_SHOWN]]
        if len(self) > len(shown):
            shown.append("...")
        return f"<{len(self)} values: {', '.join(shown)}>"

    def tolist(self) -> list[Any]:
        """Return the values as `ExprTree.eval` does: Python's scalars, `Value.Undefined` and `Value.Error`."""
        return [to_python(value) if type(value) in _CONVERTED_FOR_PYTHON else value for value in self.datums]

    @property
    def true(self) -> NDArray[np.bool_]:
        """The rows whose value would let a match through: `true`, or a number other than 0."""
        from classad.columnar.tags import BOOLEAN, REAL

        tags, bits = self._tags_and_bits()
        nonzero = bits << (tags == REAL) != 0  # the shift drops the sign of -0.0
        true: NDArray[np.bool_] = (tags >= BOOLEAN) & (tags <= REAL) & nonzero
        return true

    @property
    def undefined(self) -> NDArray[np.bool_]:
        """The rows whose value is `undefined`."""
        from classad.columnar.tags import UNDEFINED

        return self._tagged(UNDEFINED)

    @property
    def error(self) -> NDArray[np.bool_]:
        """The rows whose value is `error`."""
        from classad.columnar.tags import ERROR

        return self._tagged(ERROR)

    def _tagged(self, tag: int) -> NDArray[np.bool_]:
        tags, _ = self._tags_and_bits()
        mask: NDArray[np.bool_] = tags == tag
        return mask

    def to_numpy(self, dtype: DTypeLike | None = None) -> np.ma.MaskedArray[Any, Any]:
        """Return an array that is masked where the value is `undefined` or `error`.

        Without `dtype` it is the first of bool, int64, float64 and object that holds all the values. What lies
        under the mask, and what `filled` puts there, is false: `False`, 0, an empty string or `Value.Undefined`.
        """
        import numpy as np

        from classad.columnar.tags import BOOLEAN, ERROR, INTEGER, REAL

        tags, bits = self._tags_and_bits()
        widest, missing = int(tags.max(initial=BOOLEAN)), tags <= ERROR
        bits = bits * ~missing
        if widest <= INTEGER:
            data: NDArray[Any] = bits.astype(np.int64 if widest == INTEGER else np.bool_)
        elif widest == REAL:
            data = np.where(tags == REAL, bits.view(np.float64), bits)
        else:
            data = np.fromiter(self.tolist(), object, len(tags))
        if dtype is not None:
            present = data[~missing].astype(dtype)
            data = np.zeros(len(data), present.dtype)
            data[~missing] = present
        fill: Any = Value.Undefined if data.dtype == object else np.zeros((), data.dtype)
        return np.ma.MaskedArray(data, missing, fill_value=fill)
