"""An ad as it would be with some attributes changed, without copying it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from classad.model import Attributes, Expr, Literal, Scalar

Changes: TypeAlias = dict[str, bool | int | float | str | Expr | None]
"""New values for an ad's attributes, by their names as HTCondor spells them. None removes one."""


class Overlay:
    """A view of `ad` in which `values` replace, add to or (as None) hide its attributes, named in any case."""

    __slots__ = ("_ad", "_values")

    def __init__(self, ad: Attributes, values: Mapping[str, Scalar | Expr | None]) -> None:
        self._ad = ad
        self._values: dict[str, Scalar | Expr | None] = {}
        self.update(values)

    def update(self, values: Mapping[str, Scalar | Expr | None]) -> None:
        for name, value in values.items():
            self._values[name.lower()] = value

    def get(self, name: str, /) -> Expr | None:
        if name not in self._values:
            return self._ad.get(name)
        value = self._values[name]
        return value if value is None or isinstance(value, Expr) else Literal(value)
