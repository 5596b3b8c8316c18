"""How a function is declared, and the checks that come before its body."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias, TypeVar

from classad._support import MAX_BUILT_STRING
from classad.errors import ClassAdException
from classad.model import ERROR, UNDEFINED, Datum, Environment, Expr, ListValue, constant_value

Body = TypeVar("Body", bound=Callable[..., Any])
# Gives what the body receives for one argument. ERROR refuses the call.
Coercion: TypeAlias = Callable[[Any], Any]
ItemReader: TypeAlias = Callable[[ListValue, Expr], Datum]


class Strict(enum.Enum):
    """What `undefined` and `error` arguments do before the body sees them."""

    NO = enum.auto()
    UNDEFINED_FIRST = enum.auto()
    ERROR_FIRST = enum.auto()


class Items(list[Datum]):
    """The values of a list's items, and the list as it was."""

    def __init__(self, written: ListValue, item: ItemReader) -> None:
        super().__init__([item(written, tree) for tree in written.items])
        self.written = written


def _constant_item(_: ListValue, item: Expr) -> Datum:
    return constant_value(item)


@dataclass(frozen=True, slots=True)
class Builtin:
    """A function of the language.

    A `lazy` body is given the evaluation, the place and its arguments' trees. One that `reads_environment`
    is given that first. One that `reads_items` gets each list as `Items`. A `volatile` one
    may answer differently each time.
    """

    name: str
    body: Callable[..., Any]
    arity: range
    args: tuple[Coercion, ...] = ()
    strict: Strict = Strict.NO
    lazy: bool = False
    reads_environment: bool = False
    reads_items: bool = False
    volatile: bool = False
    examples: Mapping[str, str] = field(default_factory=dict)

    def apply(
        self, values: Sequence[Datum], environment: Environment, item: ItemReader = _constant_item
    ) -> Datum:
        """Call the function on arguments that have been evaluated."""
        if self.strict is not Strict.NO:
            undefined = error = False
            for value in values:
                undefined |= value is UNDEFINED
                error |= value is ERROR
            if error and (self.strict is Strict.ERROR_FIRST or not undefined):
                return ERROR
            if undefined:
                return UNDEFINED
        given: list[Any] = [*values]
        if self.reads_items:
            given = [Items(v, item) if type(v) is ListValue else v for v in given]
        for index, coerce in enumerate(self.args[: len(given)]):
            coerced: object = coerce(given[index])
            if coerced is ERROR:
                return ERROR
            given[index] = coerced
        result: Datum = self.body(*([environment, *given] if self.reads_environment else given))
        too_long = isinstance(result, str) and len(result) > MAX_BUILT_STRING
        return ERROR if too_long else result

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return _parameters(self.body, self.lazy, self.reads_environment)


BUILTINS: Final[dict[str, Builtin]] = {}
_REGISTERED: Final[dict[str, Builtin]] = {}
_ANY_NUMBER: Final = 2**31


def _parameters(body: Callable[..., Any], lazy: bool, reads_environment: bool) -> list[inspect.Parameter]:
    return list(inspect.signature(body).parameters.values())[2 if lazy else reads_environment :]


def _arity(parameters: list[inspect.Parameter]) -> range:
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    more = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return range(sum(p.default is p.empty for p in named), _ANY_NUMBER if more else len(named) + 1)


def builtin(name: str, *args: Coercion, **traits: Any) -> Callable[[Body], Body]:
    """Declare a function. Its arity is its body's, and its docstring and `examples` go into the manual."""

    def declare(body: Body) -> Body:
        parameters = _parameters(body, traits.get("lazy", False), traits.get("reads_environment", False))
        BUILTINS[name.lower()] = Builtin(name, body, _arity(parameters), args, **traits)
        return body

    return declare


def lookup(name: str, environment: Environment) -> Builtin | None:
    name = name.lower()
    if name in environment.functions and name not in BUILTINS:
        return Builtin(name, environment.functions[name], range(_ANY_NUMBER))
    return BUILTINS.get(name) or _REGISTERED.get(name)


def register(function: Body, name: str | None = None, *, pure: bool = True) -> Body:
    """Make a Python function callable from expressions, under `name` or else its own.

    It is given Python values, as `ExprTree.eval` returns them, and an exception in it gives `error`.
    A `pure` function is called once for each distinct input of a table; any other once for each row.
    """
    from classad.ads.conversion import to_python, to_tree

    name = name or function.__name__
    if name.lower() in BUILTINS or name.lower() in _REGISTERED:
        raise ClassAdException(f"there is already a function named {name}")

    def python_value(value: Any) -> Any:
        return [to_python(item) for item in value] if type(value) is Items else to_python(value)

    def body(*values: Any) -> Datum:
        try:
            return constant_value(to_tree(function(*map(python_value, values))))
        except Exception:  # a policy must get an answer, whatever the embedder's code does
            return ERROR

    _REGISTERED[name.lower()] = Builtin(name, body, range(_ANY_NUMBER), reads_items=True, volatile=not pure)
    return function
