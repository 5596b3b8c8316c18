"""One pair of ads, quickly and without Numba: each tree becomes a closure, once.

The closures cover plain policy. On meeting anything else, such as a nested ad, a cycle or a long chain of
references, the whole evaluation starts again in the reference evaluator, so the answer is always its answer.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Final, TypeAlias

from classad.builtins import BUILTINS, Intrinsic, RowKernel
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
    ListValue,
    Literal,
    Logical,
    Paren,
    Ref,
    Select,
    Subscript,
    Unary,
    binary,
    identical,
    int64,
    is_constant_list,
    literal_value,
    side_named,
    truth,
    unary,
)

_MAX_DEPTH: Final = 60
_MAX_FOLLOWED: Final = 500
_NOBODY: Final[dict[str, Expr]] = {}
_SUMS: Final = {"+": operator.add, "-": operator.sub}


class _Run:
    __slots__ = ("environment", "followed")
    environment: Environment
    followed: int


class _NotPlain(Exception):
    pass


Closure: TypeAlias = Callable[[Attributes, Attributes, _Run], Any]


def evaluate(
    tree: Expr,
    my: Attributes | None = None,
    target: Attributes | None = None,
    environment: Environment = DEFAULT_ENVIRONMENT,
) -> Datum:
    """As `reference_evaluate`."""
    try:
        return evaluate_or_raise(tree, my, target, environment)
    except EvaluationError:
        return ERROR


def evaluate_or_raise(
    tree: Expr, my: Attributes | None, target: Attributes | None, environment: Environment
) -> Datum:
    if my is not None:
        run = _Run()
        run.environment, run.followed = environment, 0
        try:
            result: Datum = (tree.closure or _closure(tree))(my, _NOBODY if target is None else target, run)
            return result
        except (_NotPlain, RecursionError):
            pass
    return evaluator.evaluate_or_raise(tree, my, target, environment)


def _closure(tree: Expr) -> Closure:
    closure: Closure | None = tree.closure
    if closure is None:
        closure = _build(tree) if tree.depth <= _MAX_DEPTH else _not_plain
        object.__setattr__(tree, "closure", closure)
    return closure


def _not_plain(my: Attributes, target: Attributes, run: _Run) -> Any:
    raise _NotPlain


def _build(tree: Expr) -> Closure:
    match tree:
        case Literal():
            return _constant(literal_value(tree))
        case Paren(inner):
            return _closure(inner)
        case Ref(name, False) if name.lower() == "currenttime":
            return lambda my, target, run: (
                run.environment.time()
                if my.get("currenttime") is None
                else _follow(my, "currenttime", target, run)
            )
        case Ref(name, False) if name.lower() not in RESERVED_NAMES:
            return _bare(name.lower())
        case Select(base, name) if (side := side_named(base)) and name.lower() not in RESERVED_NAMES:
            return _scoped(side, name.lower())
        case Logical(op, operands):
            return _logical(op == "||", [_closure(operand) for operand in operands])
        case Binary():
            return _binary(tree)
        case Unary(op, operand):
            value = _closure(operand)
            return lambda my, target, run: unary(op, value(my, target, run))
        case Conditional():
            return _choice(*map(_closure, tree.children))
        case Subscript():
            return _subscript(*map(_closure, tree.children))
        case Call():
            return _call(tree)
    return _constant(ListValue(tree.children)) if is_constant_list(tree) else _not_plain


def _constant(value: Datum) -> Closure:
    return lambda my, target, run: value


def _follow(owner: Attributes, name: str, other: Attributes, run: _Run) -> Any:
    tree = owner.get(name)
    if tree is None:
        return UNDEFINED
    run.followed += 1
    if run.followed > _MAX_FOLLOWED:
        raise _NotPlain
    return (tree.closure or _closure(tree))(owner, other, run)


def _bare(name: str) -> Closure:
    def bare(my: Attributes, target: Attributes, run: _Run) -> Any:
        tree = my.get(name)
        if tree is None:
            tree = target.get(name)
            if tree is None:
                return UNDEFINED
            my, target = target, my
        if type(tree) is Literal and tree.plain:
            return tree.value
        return _follow(my, name, target, run)

    return bare


def _scoped(side: str, name: str) -> Closure:
    swap = side == "target"

    def scoped(my: Attributes, target: Attributes, run: _Run) -> Any:
        if my.get(side) is not None or (swap and target is _NOBODY):
            raise _NotPlain  # an attribute that is itself named MY or TARGET, or no target at all
        if swap:
            my, target = target, my
        tree = my.get(name)
        if tree is None:
            return UNDEFINED
        if type(tree) is Literal and tree.plain:
            return tree.value
        return _follow(my, name, target, run)

    return scoped


def _logical(decisive: bool, operands: list[Closure]) -> Closure:
    neutral = not decisive

    def logical(my: Attributes, target: Attributes, run: _Run) -> Any:
        result: Any = neutral
        for operand in operands:
            value = operand(my, target, run)
            if value is not neutral:
                state = value if value is decisive else truth(value)
                if state is decisive or state is ERROR:
                    return state
                if state is UNDEFINED:
                    result = UNDEFINED
        return result

    return logical


def _binary(tree: Binary) -> Closure:
    op, left, right = tree.op, _closure(tree.left), _closure(tree.right)
    if op == "?:":
        return lambda my, target, run: (
            right(my, target, run) if (value := left(my, target, run)) is UNDEFINED else value
        )
    if op in ("=?=", "=!=") and type(tree.right) is Literal and tree.right.plain:
        wanted, same = tree.right.value, op == "=?="
        if type(wanted) is bool or wanted is UNDEFINED:
            return lambda my, target, run: (left(my, target, run) is wanted) is same
        if type(wanted) is str:
            return lambda my, target, run: (left(my, target, run) == wanted) is same
        return lambda my, target, run: identical(left(my, target, run), wanted) is same
    compare, known = COMPARISONS.get(op), tree.right.value if type(tree.right) is Literal else None
    if compare and type(known) is str and known.isascii():
        return _against_string(op, left, known)
    if compare and (type(known) is int or type(known) is bool):
        kind = type(known)
        return lambda my, target, run: (
            compare(value, known)
            if type(value := left(my, target, run)) is kind
            else binary(op, value, known)
        )
    if op in _SUMS:
        return _sum(op, left, right)
    if compare:

        def comparison(my: Attributes, target: Attributes, run: _Run) -> Any:
            first, second = left(my, target, run), right(my, target, run)
            kind = type(first)
            if kind is type(second):
                if kind is int:
                    return compare(first, second)
                if kind is str and first.isascii() and second.isascii():
                    return compare(first.lower(), second.lower())
            return binary(op, first, second)

        return comparison
    return lambda my, target, run: binary(op, left(my, target, run), right(my, target, run))


def _sum(op: str, left: Closure, right: Closure) -> Closure:
    exact = _SUMS[op]

    def total(my: Attributes, target: Attributes, run: _Run) -> Any:
        first, second = left(my, target, run), right(my, target, run)
        if type(first) is int and type(second) is int:
            return int64(exact(first, second))
        return binary(op, first, second)

    return total


def _against_string(op: str, left: Closure, text: str) -> Closure:
    compare, folded = COMPARISONS[op], text.lower()

    def comparison(my: Attributes, target: Attributes, run: _Run) -> Any:
        value = left(my, target, run)
        return (
            compare(value.lower(), folded)
            if type(value) is str and value.isascii()
            else binary(op, value, text)
        )

    return comparison


def _choice(test: Closure, then: Closure, otherwise: Closure) -> Closure:
    def choice(my: Attributes, target: Attributes, run: _Run) -> Any:
        state = test(my, target, run)
        if type(state) is not bool:
            state = truth(state)
        if state is True:
            return then(my, target, run)
        return otherwise(my, target, run) if state is False else state

    return choice


def _subscript(base: Closure, index: Closure) -> Closure:
    return lambda my, target, run: evaluator.constant_item(base(my, target, run), index(my, target, run))


def _call(tree: Call) -> Closure:
    arguments = [_closure(argument) for argument in tree.args]
    function = BUILTINS.get(tree.name.lower())
    if function is None or len(arguments) not in function.arity:
        return _not_plain
    if function.intrinsic is Intrinsic.CONDITIONAL:
        return _choice(*arguments)
    if function.intrinsic is Intrinsic.CLOCK:
        return lambda my, target, run: run.environment.time()
    if function.row_kernel is RowKernel.IS_UNDEFINED:  # common enough in policies to save the call
        (operand,) = arguments
        return lambda my, target, run: operand(my, target, run) is UNDEFINED
    if function.lazy or function.volatile:
        return _not_plain

    def call(my: Attributes, target: Attributes, run: _Run) -> Any:
        result = function.apply([argument(my, target, run) for argument in arguments], run.environment)
        if type(result) is AdValue or (type(result) is str and len(result) > 1024):
            raise _NotPlain  # only the reference evaluator counts what long strings cost
        return result

    return call
