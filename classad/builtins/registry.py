"""The `@builtin` declaration, the table of functions that it fills, and the checks made before a call."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias, TypedDict, TypeVar, Unpack, cast

from classad._support import MAX_BUILT_STRING, did_you_mean, is_instance_from
from classad.builtins.traits import Intrinsic, RowKernel, StringKernel
from classad.errors import ClassAdException
from classad.model import ERROR, UNDEFINED, Call, Datum, Environment, Expr, ListValue, Value, constant_value
from classad.syntax import excerpt

Body = TypeVar("Body", bound=Callable[..., Any])

Coercion: TypeAlias = Callable[[Any], Any]
"""Turns one argument into what the body receives. If it returns `ERROR`, so does the call."""

ItemEvaluator: TypeAlias = Callable[[ListValue, Expr], Datum]
"""Evaluates one item of a list that was passed to a function."""

ArgumentOrder: TypeAlias = Callable[[Callable[[Expr], Datum], Sequence[Expr]], list[Datum]]
"""Evaluates a call's arguments with the function that it is given, and returns those that the body needs."""

ANY_ARITY: Final = range(2**31)


class Strict(enum.Enum):
    """Whether an `undefined` or `error` argument is the call's result, and which wins if there are both."""

    NO = enum.auto()
    UNDEFINED_FIRST = enum.auto()
    ERROR_FIRST = enum.auto()


class EvaluatedList(list[Datum]):
    """A list argument with its items evaluated. `unevaluated` is the list as it was passed."""

    def __init__(self, unevaluated: ListValue, evaluate_item: ItemEvaluator) -> None:
        super().__init__([evaluate_item(unevaluated, tree) for tree in unevaluated.items])
        self.unevaluated = unevaluated


def _evaluate_constant_item(_: ListValue, item: Expr) -> Datum:
    return constant_value(item)


@dataclass(frozen=True, slots=True)
class Builtin:
    """A function of the language, with all that the evaluators, the linter and the manual know about it."""

    name: str
    body: Callable[..., Any]
    arity: range

    coercions: tuple[Coercion, ...] = ()
    """One for each of the first arguments. Any further arguments are passed as they are. See `coercions.py`."""

    strict: Strict = Strict.NO

    lazy: bool = False
    """The body evaluates its own arguments: it gets an `Evaluator`, an `EvalScope` and their trees."""

    reads_environment: bool = False
    """The body gets the `Environment` before its arguments."""

    reads_items: bool = False
    """The body gets each list as an `EvaluatedList`."""

    reads_any_attribute: bool = False
    """A call may read attributes whose names are written nowhere in it."""

    reads_listed_ads: bool = False
    """The names in the first argument are looked for in the ads that the second lists."""

    volatile: bool = False
    """Two calls with the same arguments in the same environment may give different results."""

    order: ArgumentOrder | None = None
    """For a function that does not evaluate each argument in turn. That shows if one moves the current ad."""

    intrinsic: Intrinsic | None = None
    row_kernel: RowKernel | None = None
    string_kernel: StringKernel | None = None

    examples: Mapping[str, str] = field(default_factory=dict)
    """Expressions and their printed values. The manual shows them, and the tests check them."""

    @property
    def deterministic(self) -> bool:
        """Whether the result depends on the arguments and the ads alone, not on the clock, host or chance."""
        return not (self.volatile or self.reads_environment)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """The parameters of the body that stand for the call's arguments."""
        return _call_parameters(self.body, lazy=self.lazy, reads_environment=self.reads_environment)

    def arity_fault(self, count: int) -> str | None:
        """Say what is wrong with a call that has this many arguments, if anything is."""
        if count in self.arity:
            return None
        fewest, most = self.arity[0], self.arity[-1]
        more = "" if fewest == most else " or more" if most == ANY_ARITY[-1] else f" to {most}"
        return f"{self.name} takes {fewest}{more} argument{'s' if more or most != 1 else ''} and gets {count}"

    def apply(
        self,
        values: Sequence[Datum],
        environment: Environment,
        evaluate_item: ItemEvaluator = _evaluate_constant_item,
    ) -> Datum:
        """Call a function that is not lazy on evaluated arguments, with its strictness and coercions."""
        if self.strict is not Strict.NO:
            undefined = error = False
            for value in values:
                undefined |= value is UNDEFINED
                error |= value is ERROR
            if error and (self.strict is Strict.ERROR_FIRST or not undefined):
                return ERROR
            if undefined:
                return UNDEFINED
        args: list[Any] = [*values]
        if self.reads_items:
            args = [EvaluatedList(arg, evaluate_item) if type(arg) is ListValue else arg for arg in args]
        for index, coerce in enumerate(self.coercions[: len(args)]):
            coerced: object = coerce(args[index])
            if coerced is ERROR:
                return ERROR
            args[index] = coerced
        result: Datum = self.body(environment, *args) if self.reads_environment else self.body(*args)
        too_long = isinstance(result, str) and len(result) > MAX_BUILT_STRING
        return ERROR if too_long else result


class Traits(TypedDict, total=False):
    """The keyword arguments of `@builtin`. `Builtin` describes each."""

    strict: Strict
    lazy: bool
    reads_environment: bool
    reads_items: bool
    reads_any_attribute: bool
    reads_listed_ads: bool
    volatile: bool
    order: ArgumentOrder | None
    intrinsic: Intrinsic | None
    row_kernel: RowKernel | None
    string_kernel: StringKernel | None
    examples: Mapping[str, str]


BUILTINS: Final[dict[str, Builtin]] = {}
"""The functions of the language itself, by lower-case name."""

_REGISTERED: Final[dict[str, Builtin]] = {}


def builtin(name: str, *coercions: Coercion, **traits: Unpack[Traits]) -> Callable[[Body], Body]:
    """Declare a function of the language. The body's signature gives its arity, and its docstring the manual."""

    def declare(body: Body) -> Body:
        parameters = _call_parameters(
            body, lazy=traits.get("lazy", False), reads_environment=traits.get("reads_environment", False)
        )
        assert name.lower() not in BUILTINS, f"{name} is declared twice"
        BUILTINS[name.lower()] = Builtin(name, body, arity_of(parameters), coercions, **traits)
        return body

    return declare


def _call_parameters(
    body: Callable[..., Any], *, lazy: bool, reads_environment: bool
) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(body).parameters.values())
    if lazy:
        return parameters[2:]
    return parameters[1:] if reads_environment else parameters


def arity_of(parameters: Collection[inspect.Parameter]) -> range:
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(p.default is p.empty for p in named)
    variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return range(required, ANY_ARITY.stop if variadic else len(named) + 1)


def guarded(function: Callable[..., Datum]) -> Callable[..., Datum]:
    """Make an exception in an embedder's function `error`. A table may call it on values that no row needs."""

    def call(*values: Any) -> Datum:
        try:
            result: Any = function(*values)
        except Exception:
            return ERROR
        return Value[result.name] if is_instance_from("classad2", "Value", result) else cast(Datum, result)

    return call


def add_function(function: Builtin) -> None:
    """Add an embedder's function for the whole process. Its name must be free."""
    key = function.name.lower()
    if key in BUILTINS or key in _REGISTERED:
        raise ClassAdException(f"there is already a function named {function.name}")
    _REGISTERED[key] = function


def lookup(name: str, environment: Environment) -> Builtin | None:
    """Find a function by its name in any case: a built-in, else the environment's, else a registered one."""
    name = name.lower()
    if name in environment.functions and name not in BUILTINS:
        return Builtin(name, guarded(environment.functions[name]), ANY_ARITY)
    return BUILTINS.get(name) or _REGISTERED.get(name)


def embedders_functions(environment: Environment) -> tuple[frozenset[str], frozenset[str]]:
    """Return the names of the environment's functions, and of those that are registered so far."""
    return frozenset(environment.functions), frozenset(_REGISTERED)


def call_fault(call: Call, environment: Environment) -> str | None:
    """Say why a call is an error whatever its arguments are, if it is."""
    if (function := lookup(call.name, environment)) is not None:
        return function.arity_fault(len(call.args))
    known = [*(each.name for each in (BUILTINS | _REGISTERED).values()), *environment.functions]
    return f"there is no function {excerpt(call.name)}{did_you_mean(call.name, known)}"
