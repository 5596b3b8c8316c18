"""An ad as a reader gives it and a writer takes it: names as they were spelled, with their trees."""

from __future__ import annotations

from typing import TypeAlias

from classad.model import Expr

Binding: TypeAlias = tuple[str, Expr]
Bindings: TypeAlias = list[Binding]
