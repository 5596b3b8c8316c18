"""Kernels of other packages, whose signatures are read from their annotations."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, NamedTuple, cast, get_type_hints

import numba
import numpy as np
from numpy.typing import DTypeLike

from classad.columnar.kernels.jit import Function, kernel

_SCALARS: Final = {int: numba.int64, float: numba.float64, bool: numba.boolean}


class Array(NamedTuple):
    """In `Annotated`, this says that a kernel takes a contiguous array."""

    dtype: DTypeLike
    dimensions: int = 1


def annotated_kernel(*, sources: Path) -> Callable[[Function], Function]:
    """As `kernel`, for a function of numbers, `Array`s and named tuples of those. It may allocate nothing.

    `sources` is the folder of all the code that it calls, other than ours.
    """
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sorted(sources.glob("*.py"))))

    def decorate(function: Function) -> Function:
        hints = get_type_hints(function, include_extras=True)
        signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
        return kernel(signature, made_from=digest.hexdigest(), _nrt=False)(function)

    return decorate


def view(function: Function) -> Function:
    """Mark a function that returns part of an array. An `inline` one may not, so Numba pastes this into its callers."""
    return cast(Function, numba.njit(inline="always")(function))


def unchecked(compiled: Function) -> Function:
    """Return an `annotated_kernel` that takes its arguments' types on trust. Checking them can take longer than it."""
    dispatcher: Any = compiled
    (signature,) = dispatcher.signatures
    return cast(Function, dispatcher.get_overload(signature))


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        dtype, dimensions = hint.__metadata__[0]
        return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")
    if hint in _SCALARS:
        return _SCALARS[hint]
    fields = [_numba_type(field) for field in get_type_hints(hint, include_extras=True).values()]
    return numba.types.BaseTuple.from_types(fields, hint)
