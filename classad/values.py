"""What an expression evaluates to."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final, Protocol, TypeAlias

if TYPE_CHECKING:
    from classad.evaluator import Scope
    from classad.syntax.tree import Expr


class Value(enum.IntEnum):
    """The two special values. They are integers as in `classad2`, so test them with `is`."""

    Error = 1
    Undefined = 2


ERROR: Final = Value.Error
UNDEFINED: Final = Value.Undefined


class Attributes(Protocol):
    """An ad as the evaluators see it: unevaluated trees under lower-case names. A dict will do."""

    def get(self, name: str, /) -> Expr | None: ...


@dataclass(frozen=True, slots=True)
class AbsTime:
    """Seconds since the epoch, and the zone's offset in seconds east of Greenwich."""

    seconds: int
    offset: int


@dataclass(frozen=True, slots=True)
class RelTime:
    seconds: float


@dataclass(frozen=True, slots=True)
class ListValue:
    """A list. Its items stay unevaluated until asked for; `scope` is None if all are constants."""

    items: tuple[Expr, ...]
    scope: Scope | None = None


@dataclass(frozen=True, slots=True, eq=False)
class AdValue:
    """A nested ad, or a whole ad named by `MY` or `TARGET`."""

    scope: Scope


Scalar: TypeAlias = Value | bool | int | float | str | AbsTime | RelTime
Datum: TypeAlias = Scalar | ListValue | AdValue
