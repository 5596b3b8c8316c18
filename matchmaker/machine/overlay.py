"""An ad as it would be with some attributes changed, without copying it."""

from __future__ import annotations

from collections.abc import Mapping

from classad.model import Attributes, Expr, Literal, Scalar


class Overlay:
    """A view of `ad` in which `values` replace, or add to, its attributes. Their names may be in any case."""

    __slots__ = ("_ad", "_values")

    def __init__(self, ad: Attributes, values: Mapping[str, Scalar]) -> None:
        self._ad, self._values = ad, {name.lower(): Literal(value) for name, value in values.items()}

    def get(self, name: str, /) -> Expr | None:
        return self._values.get(name) or self._ad.get(name)
