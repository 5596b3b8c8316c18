"""The fast evaluator for one pair of ads. It compiles each tree once into nested Python closures.

The closures cover ordinary policy. On meeting anything else, such as a nested ad, a cycle or a long chain of
references, the whole evaluation starts again in the reference evaluator, so the answer is always its answer.
Most of the private functions here build the closure for one kind of node.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final, TypeAlias

from classad import thresholds
from classad.builtins import BUILTINS, Builtin, Intrinsic, RowKernel, StringKernel
from classad.errors import EvaluationError
from classad.interpreter import evaluator
from classad.model import (
    COMPARISONS,
    DEFAULT_ENVIRONMENT,
    ERROR,
    RESERVED_NAMES,
    UNDEFINED,
    AdValue,
    Attributes,
    Binary,
    Call,
    Conditional,
    Datum,
    Environment,
    Expr,
    ListExpr,
    ListValue,
    Literal,
    Logical,
    Paren,
    Ref,
    Select,
    Subscript,
    Unary,
    binary,
    constant_value,
    encode,
    int64,
    is_constant_list,
    literal_value,
    side_named,
    truth,
    unary,
)

NO_TARGET: Final[dict[str, Expr]] = {}
_EXACT_TYPES: Final = frozenset((int, str, bool))  # unlike 0.0 and -0.0, equal ones are the same
_EXACT_ARITHMETIC: Final = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_WHOLE_NUMBERS: Final = frozenset((int, bool))
_TESTS: Final = COMPARISONS | {"=?=": operator.eq, "=!=": operator.ne}  # between values of one exact type


class ClosureState:
    """What the closures of one evaluation share. It has no `__init__`, to save a call in each evaluation.

    `lacks_my` and `lacks_target` are the ads that were last seen to have no attribute of that name.
    The closures handle the commonest types themselves, and leave all others to the methods. So a subclass can have a
    kind of number of its own, as a forecast does.
    """

    __slots__ = ("environment", "lacks_my", "lacks_target", "references_followed")
    environment: Environment
    references_followed: int
    lacks_my: Attributes | None
    lacks_target: Attributes | None

    binary = staticmethod(binary)

    def time(self) -> Any:
        return self.environment.time()

    def plain(self, value: Any) -> Datum:
        """Return a value as one of the language's own, for anything but a binary operator to use."""
        return value  # type: ignore[no-any-return]

    def surroundings(self) -> Environment:
        """Return the environment for a function that is not deterministic."""
        return self.environment


class Unsupported(Exception):
    """The evaluation has met something that only the reference evaluator handles."""


@dataclass(frozen=True, slots=True, eq=False)
class Argument(Expr):
    """Stands for one of the values that `call_with_arguments` is given."""

    index: int

    @property
    def label(self) -> object:
        return self.index


Closure: TypeAlias = Callable[[Attributes, Attributes, ClosureState], Any]
"""Evaluates one node, given `MY`, `TARGET` and the evaluation's state."""


def evaluate(
    tree: Expr,
    my: Attributes | None = None,
    target: Attributes | None = None,
    environment: Environment = DEFAULT_ENVIRONMENT,
) -> Datum:
    """Return the value of `tree` in the ad `my`, matched with `target`. An abandoned evaluation is `error`."""
    try:
        return evaluate_or_raise(tree, my, target, environment)
    except EvaluationError:
        return ERROR


def evaluate_or_raise(
    tree: Expr, my: Attributes | None, target: Attributes | None, environment: Environment
) -> Datum:
    """Evaluate as `evaluate` does, but raise `EvaluationError` if the evaluation is abandoned."""
    if my is not None:
        state = ClosureState()
        state.environment, state.references_followed = environment, 0
        state.lacks_my = state.lacks_target = None
        try:
            result: Datum = (tree.closure or _closure_of(tree))(
                my, NO_TARGET if target is None else target, state
            )
            return result
        except (Unsupported, RecursionError):
            pass
    return evaluator.evaluate_or_raise(tree, my, target, environment)


def call_with_arguments(tree: Expr, arguments: Any, environment: Environment) -> Datum:
    """Evaluate a tree that has an `Argument` in place of every name. This may raise `Unsupported`."""
    state = ClosureState()
    state.environment = environment
    try:
        result: Datum = (tree.closure or _closure_of(tree))(arguments, NO_TARGET, state)
    except (EvaluationError, RecursionError):
        raise Unsupported from None
    return result


def _closure_of(tree: Expr) -> Closure:
    """Return a node's closure, which is compiled on first use and kept on the node."""
    closure: Closure | None = tree.closure
    if closure is None:
        closure = _compile(tree) if tree.depth <= thresholds.MAX_CLOSURE_DEPTH else _unsupported
        object.__setattr__(tree, "closure", closure)
    return closure


def _unsupported(my: Attributes, target: Attributes, state: ClosureState) -> Any:
    raise Unsupported


def _compile(tree: Expr) -> Closure:
    match tree:
        case Literal():
            return _constant(literal_value(tree))
        case Paren(inner):
            return _closure_of(inner)
        case Ref(name, absolute=False) if name.lower() == "currenttime":
            return lambda my, target, state: (
                state.time() if (own := my.get("currenttime")) is None else follow(own, my, target, state)
            )
        case Ref(name, absolute=False) if name.lower() not in RESERVED_NAMES:
            return _bare_name(name.lower())
        case Select(base, name) if (side := side_named(base)) and name.lower() not in RESERVED_NAMES:
            return (_in_target if side == "target" else _in_my)(name.lower())
        case Argument():
            return _argument(tree.index)
        case Logical(op, operands):
            return _logical(op, [_closure_of(operand) for operand in operands])
        case Binary():
            return _binary(tree)
        case Unary(op, operand):
            value = _closure_of(operand)
            return lambda my, target, state: unary(op, state.plain(value(my, target, state)))
        case Conditional():
            return _conditional(*map(_closure_of, tree.children))
        case Subscript():
            return _subscript(*map(_closure_of, tree.children))
        case Call():
            return _call(tree)
    return _constant(ListValue(tree.children)) if is_constant_list(tree) else _unsupported


def _constant(value: Datum) -> Closure:
    return lambda my, target, state: value


def _argument(index: int) -> Closure:
    def argument(arguments: Any, target: Attributes, state: ClosureState) -> Any:
        return arguments[index]

    return argument


def follow(tree: Expr | None, owner: Attributes, other: Attributes, state: ClosureState) -> Any:
    """Evaluate an attribute in the ad that owns it, for which `other` is `TARGET`."""
    if tree is None:
        return UNDEFINED
    state.references_followed += 1
    if state.references_followed > thresholds.MAX_CLOSURE_REFERENCES:
        raise Unsupported
    return (tree.closure or _closure_of(tree))(owner, other, state)


def _bare_name(name: str) -> Closure:
    """Compile a name that is looked for in `MY`, and then in `TARGET`."""

    def bare(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        tree = my.get(name)
        if tree is None:
            tree = target.get(name)
            if tree is None:
                return UNDEFINED
            my, target = target, my
        if type(tree) is Literal and tree.plain:
            return tree.value
        return follow(tree, my, target, state)

    return bare


def _in_my(name: str) -> Closure:
    """Compile `MY.name`."""

    def in_my(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        if state.lacks_my is not my:
            if my.get("my") is not None:
                raise Unsupported
            state.lacks_my = my
        tree = my.get(name)
        if type(tree) is Literal and tree.plain:
            return tree.value
        return follow(tree, my, target, state)

    return in_my


def _in_target(name: str) -> Closure:
    """Compile `TARGET.name`."""

    def in_target(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        if state.lacks_target is not my:
            if my.get("target") is not None or target is NO_TARGET:
                raise Unsupported
            state.lacks_target = my
        tree = target.get(name)
        if type(tree) is Literal and tree.plain:
            return tree.value
        return follow(tree, target, my, state)

    return in_target


def _logical(op: str, operands: list[Closure]) -> Closure:
    decisive = op == "||"  # the value that ends the run
    neutral = not decisive

    def logical(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        result: Any = neutral
        for operand in operands:
            value = operand(my, target, state)
            if value is neutral:
                continue
            if value is not decisive and value is not UNDEFINED:
                value = truth(state.plain(value))
            if value is decisive or value is ERROR:
                return value
            if value is UNDEFINED:
                result = UNDEFINED
        return result

    return logical


def _binary(tree: Binary) -> Closure:
    """Compile an infix operator. Common types of operand get a short cut, and the rest go to `binary`."""
    op, left, right = tree.op, _closure_of(tree.left), _closure_of(tree.right)
    if op == "?:":
        return lambda my, target, state: (
            right(my, target, state) if (value := left(my, target, state)) is UNDEFINED else value
        )
    if op in ("=?=", "=!=") and type(tree.right) is Literal and tree.right.plain:
        wanted, same = tree.right.value, op == "=?="
        if type(wanted) is bool or wanted is UNDEFINED:
            return lambda my, target, state: (left(my, target, state) is wanted) is same
        if type(wanted) is str:
            return lambda my, target, state: (left(my, target, state) == wanted) is same
    test, known = _TESTS.get(op), tree.right.value if type(tree.right) is Literal else None
    if op in COMPARISONS and type(known) is str and known.isascii():
        return _compare_with_string(op, left, known)
    if test and (type(known) is int or type(known) is bool):
        kind = type(known)
        return lambda my, target, state: (
            test(value, known)
            if type(value := left(my, target, state)) is kind
            else state.binary(op, value, known)
        )
    if op in _EXACT_ARITHMETIC:
        return _arithmetic(op, left, right)
    if op in COMPARISONS:
        return _comparison(op, left, right)
    return lambda my, target, state: state.binary(op, left(my, target, state), right(my, target, state))


def _arithmetic(op: str, left: Closure, right: Closure) -> Closure:
    exact = _EXACT_ARITHMETIC[op]

    def arithmetic(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        first, second = left(my, target, state), right(my, target, state)
        if type(first) in _WHOLE_NUMBERS and type(second) in _WHOLE_NUMBERS:
            return int64(exact(first, second))
        return state.binary(op, first, second)

    return arithmetic


def _comparison(op: str, left: Closure, right: Closure) -> Closure:
    compare = COMPARISONS[op]

    def comparison(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        first, second = left(my, target, state), right(my, target, state)
        kind = type(first)
        if kind is type(second):
            if kind is int:
                return compare(first, second)
            if kind is str and first.isascii() and second.isascii():
                return compare(first.lower(), second.lower())
        return state.binary(op, first, second)

    return comparison


def _compare_with_string(op: str, left: Closure, text: str) -> Closure:
    compare, folded = COMPARISONS[op], text.lower()

    def comparison(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        value = left(my, target, state)
        return (
            compare(value.lower(), folded)
            if type(value) is str and value.isascii()
            else state.binary(op, value, text)
        )

    return comparison


def _conditional(test: Closure, then: Closure, otherwise: Closure) -> Closure:
    def choice(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        verdict = test(my, target, state)
        if type(verdict) is not bool:
            verdict = truth(state.plain(verdict))
        if verdict is True:
            return then(my, target, state)
        return otherwise(my, target, state) if verdict is False else verdict

    return choice


def _subscript(base: Closure, index: Closure) -> Closure:
    return lambda my, target, state: evaluator.constant_item(
        state.plain(base(my, target, state)), state.plain(index(my, target, state))
    )


def _call(tree: Call) -> Closure:
    arguments = [_closure_of(argument) for argument in tree.args]
    function = BUILTINS.get(tree.name.lower())
    if function is None or len(arguments) not in function.arity:
        return _unsupported
    if function.intrinsic is Intrinsic.CONDITIONAL:
        return _conditional(*arguments)
    if function.intrinsic is Intrinsic.CLOCK:
        return lambda my, target, state: state.time()
    if function.row_kernel is RowKernel.IS_UNDEFINED:  # common enough in policies to save the call
        (operand,) = arguments
        return lambda my, target, state: operand(my, target, state) is UNDEFINED
    if function.lazy or function.volatile:
        return _unsupported
    if function.string_kernel is StringKernel.MEMBER and type(tree.args[1]) is not ListExpr:
        return _member(function, *arguments)
    if function.string_kernel is StringKernel.REGEXP:
        strings = [each.value for each in tree.args[::2] if type(each) is Literal and type(each.value) is str]
        if len(strings) == len(arguments) - 1:
            return _search(function, arguments[1], *strings)
    return _call_once_per_input(function, tree.args)


def _search(function: Builtin, subject: Closure, pattern: str, options: str = "") -> Closure:
    """Compile a search for a pattern that is written in the call, whose subject is often new."""
    pattern_bytes, option_bytes = encode(pattern), encode(options)

    def search(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        text = subject(my, target, state)
        if type(text) is str:
            return _remembered_search(function.body, pattern_bytes, text, option_bytes)
        return function.apply([pattern, state.plain(text), options], DEFAULT_ENVIRONMENT)

    return search


@lru_cache(maxsize=4096)
def _remembered_search(body: Callable[..., Datum], pattern: bytes, text: str, options: bytes) -> Datum:
    return body(pattern, encode(text), options)


def _member(function: Builtin, wanted: Closure, among: Closure) -> Closure:
    """Compile a search of a list that is not written in the call, and so cannot be remembered."""

    def member(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        value, values = wanted(my, target, state), among(my, target, state)
        if type(value) is str and value.isascii() and type(values) is ListValue:
            folded = value.lower()
            for item in values.items:
                if type(item) is not Literal or type(text := item.value) is not str or not text.isascii():
                    break
                if text.lower() == folded:
                    return True
            else:
                return False
        return function.apply([state.plain(value), state.plain(values)], DEFAULT_ENVIRONMENT)

    return member


def _call_once_per_input(function: Builtin, arguments: Sequence[Expr]) -> Closure:
    """Compile a call whose result, if the function is deterministic, is remembered for recent inputs.

    The inputs are the arguments that are not constant. Of a written list, as in `quantize(RequestDisk, {Quantum})`,
    they are the items: it needs no scope of its own here, if the function evaluates them at once.
    """
    known: dict[int, Datum] = {}  # by the node's id
    inputs: list[Expr] = []
    for argument in arguments:
        if type(argument) is Literal:
            known[id(argument)] = literal_value(argument)
        elif type(argument) is ListExpr and (function.reads_items or is_constant_list(argument)):
            known[id(argument)] = ListValue(argument.items)
            inputs += [item for item in argument.items if type(item) is not Literal]
        else:
            inputs.append(argument)
    closures, is_deterministic = [*map(_closure_of, inputs)], function.deterministic

    def apply(environment: Environment, values: Iterable[Datum]) -> Datum:
        value_of = known | dict(zip(map(id, inputs), values, strict=True))
        result = function.apply(
            [value_of[id(argument)] for argument in arguments],
            environment,
            lambda _, item: value_of[id(item)] if id(item) in value_of else constant_value(item),
        )
        if type(result) is AdValue or (type(result) is str and len(result) > thresholds.MAX_CLOSURE_STRING):
            raise Unsupported
        return result

    def call(my: Attributes, target: Attributes, state: ClosureState) -> Any:
        values = [closure(my, target, state) for closure in closures]
        if is_deterministic and _EXACT_TYPES.issuperset(map(type, values)):
            return _remembered(apply, *values)
        environment = DEFAULT_ENVIRONMENT if is_deterministic else state.surroundings()
        return apply(environment, map(state.plain, values))

    return call


@lru_cache(maxsize=4096, typed=True)
def _remembered(apply: Callable[[Environment, Iterable[Datum]], Datum], *values: Datum) -> Datum:
    return apply(DEFAULT_ENVIRONMENT, values)
