"""The values that an expression can evaluate to, and what the evaluators need from an ad."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, Protocol, TypeAlias, runtime_checkable

from classad._support import import_extra, is_instance_from

if TYPE_CHECKING:
    from classad.model.scope import Scope
    from classad.model.tree import Expr


class Value(enum.Enum):
    """The two special values. Both are false, and each equals only itself and its twin in `classad2`.

    There they are the integers 1 and 2, so that both are true, and `error` even equals `True`.
    """

    Error = 1
    Undefined = 2

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: Any) -> bool:
        return self is other or (is_instance_from("classad2", "Value", other) and other.name == self.name)

    def __hash__(self) -> int:
        return self._value_  # the twin's

    def to_classad2(self) -> Any:
        """Return this value's twin in HTCondor's own library."""
        return import_extra("classad2", extra="htcondor").Value[self.name]


ERROR: Final = Value.Error
UNDEFINED: Final = Value.Undefined

MIN_INTEGER: Final = -(1 << 63)
MAX_INTEGER: Final = (1 << 63) - 1


class Attributes(Protocol):
    """An ad as the evaluators see it: unevaluated trees under lower-case names. A dict will do."""

    def get(self, name: str, /) -> Expr | None: ...


@runtime_checkable
class ListableAttributes(Protocol):
    """An ad that can list its attributes, which `size(MY)` and printing need. A dict will do here too."""

    def spelled_trees(self) -> Iterable[tuple[str, Expr]]: ...


@dataclass(frozen=True, slots=True)
class AbsTime:
    """An absolute time: seconds since 1970, and its zone's offset in seconds east of Greenwich."""

    seconds: int
    offset: int


@dataclass(frozen=True, slots=True)
class RelTime:
    """A relative time, which is a span of seconds."""

    seconds: float


@dataclass(frozen=True, slots=True)
class ListValue:
    """A list. Its items stay unevaluated until asked for; `scope` is None if all are constants.

    `computed` marks a list that a function made, which `=?=` takes for another type than a written one.
    """

    items: tuple[Expr, ...]
    scope: Scope | None = None
    computed: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class AdValue:
    """An ad as a value: a nested one, or a whole one named by `MY` or `TARGET`."""

    scope: Scope


Scalar: TypeAlias = Value | bool | int | float | str | AbsTime | RelTime
Datum: TypeAlias = Scalar | ListValue | AdValue
"""Any value of the language. `Value` is only the two special ones, as in `classad2`."""
