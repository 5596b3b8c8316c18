"""The values that a formula may take, over-estimated, so that what is missing from them cannot happen."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, Final, NamedTuple, TypeAlias

from classad.builtins import BUILTINS
from classad.interpreter import evaluate
from classad.model import COMPARISONS as COMPARATORS
from classad.model import (
    ERROR,
    UNDEFINED,
    Binary,
    Call,
    Conditional,
    Expr,
    ListExpr,
    Literal,
    Logical,
    Paren,
    Ref,
    Unary,
    binary,
    logical,
    unary,
)
from matchmaker.lint.analysis.attributes import describe
from matchmaker.lint.analysis.formulas import COMPARISONS, ORDERINGS


class Cell(NamedTuple):
    """Values of one kind, from `low` to `high`. With no bounds, any of that kind."""

    kind: str
    low: Any = None
    high: Any = None

    @property
    def exact(self) -> bool:
        return self.low is not None and self.low == self.high

    @property
    def numeric(self) -> bool:
        return self.kind in ("boolean", "integer", "real")


Range: TypeAlias = frozenset[Cell]
_KINDS: Final = {bool: "boolean", int: "integer", float: "real", str: "string"}


def cell_of(value: Any) -> Cell:
    if value is UNDEFINED or value is ERROR:
        return Cell("undefined" if value is UNDEFINED else "error", value, value)
    if type(value) is float and not math.isfinite(value):
        return REAL
    return Cell(_KINDS[type(value)], value, value) if type(value) in _KINDS else OTHER


INTEGER, REAL = Cell("integer", -math.inf, math.inf), Cell("real", -math.inf, math.inf)
STRING, OTHER = Cell("string"), Cell("other")
YES, NO, MISSING, BROKEN = map(cell_of, (True, False, UNDEFINED, ERROR))
ANYTHING: Final = frozenset({YES, NO, MISSING, BROKEN, INTEGER, REAL, STRING, OTHER})
_MOST_CELLS: Final = 24


def truths(values: Range) -> set[Cell]:
    """What `&&`, `||` and `? :` make of these."""
    found = set()
    for cell in values:
        if not cell.numeric:
            found.add(MISSING if cell == MISSING else BROKEN)
            continue
        if cell.low <= 0 <= cell.high:
            found.add(NO)
        if cell.low or cell.high:
            found.add(YES)
    return found


def constant(values: Range) -> Cell | None:
    return next(iter(values)) if len(values) == 1 and next(iter(values)).exact else None


class Ranges:
    """Works ranges out, and remembers them. `assumed` fixes those of some nodes."""

    def __init__(self, assumed: Mapping[Expr, Range] | None = None) -> None:
        self._known: dict[Expr, Range] = dict(assumed or {})

    def of(self, node: Expr) -> Range:
        if (values := self._known.get(node)) is None:
            values = self._known[node] = _narrow(frozenset(self._cells(node)))
        return values

    def _cells(self, node: Expr) -> Iterator[Cell]:
        match node:
            case Literal(value):
                yield cell_of(value)
            case Ref(name):
                yield from _variable(name)
            case Paren(inner):
                yield from self.of(inner)
            case Unary(op, operand):
                for cell in self.of(operand):
                    yield from _unary(op, cell)
            case Binary("?:", left, right):
                yield from self.of(left) - {MISSING}
                yield from self.of(right) if MISSING in self.of(left) else ()
            case Binary(op, left, right):
                for first in self.of(left):
                    for second in self.of(right):
                        yield from _binary(op, first, second)
            case Logical(op, operands):
                yield from reduce(
                    lambda lefts, rights: {cell_of(logical(op, a.low, b.low)) for a in lefts for b in rights},
                    (truths(self.of(operand)) for operand in operands),
                )
            case Conditional(test, then, otherwise):
                for truth in truths(self.of(test)):
                    yield from (
                        self.of(then) if truth == YES else self.of(otherwise) if truth == NO else [truth]
                    )
            case Call(name, args) if all(constant(self.of(arg)) for arg in args) and _is_pure(name):
                literals = tuple(Literal(next(iter(self.of(arg))).low) for arg in args)
                yield cell_of(evaluate(Call(name, literals)))
            case ListExpr():
                yield OTHER
            case _:
                yield from ANYTHING


def _is_pure(name: str) -> bool:
    builtin = BUILTINS.get(name.lower())
    return builtin is not None and not (builtin.volatile or builtin.reads_environment or builtin.lazy)


def _narrow(values: Range) -> Range:
    if len(values) <= _MOST_CELLS:
        return values
    wide = {"integer": INTEGER, "real": REAL, "string": STRING}
    return frozenset(wide.get(cell.kind, cell) for cell in values)


def _variable(name: str) -> Iterator[Cell]:
    if name == "now":
        yield Cell("integer", 10**9, 1 << 32)
    elif attribute := describe(name):
        yield MISSING
        for kind in attribute.kinds:
            numbers = [Cell(kind, attribute.low, attribute.high)]
            yield from {"boolean": [YES, NO], "string": [STRING]}.get(kind, numbers)
    else:
        yield from ANYTHING - {BROKEN}


def _unary(op: str, cell: Cell) -> Iterator[Cell]:
    if cell.exact:
        yield cell_of(unary(op, cell.low))
    elif cell == STRING:
        yield cell_of(unary(op, ""))
    elif cell.numeric and op == "!":
        yield from (NO if truth == YES else YES for truth in truths(frozenset([cell])))
    elif cell.numeric and op in "+-":
        yield cell if op == "+" else Cell(cell.kind, -cell.high, -cell.low)
    else:
        yield from ANYTHING


def _binary(op: str, left: Cell, right: Cell) -> Iterator[Cell]:
    if left.exact and right.exact:
        yield cell_of(binary(op, left.low, right.low))
    elif op in ("=?=", "=!="):
        if left.kind == right.kind and (not left.numeric or _overlap(left, right)):
            yield from (YES, NO, BROKEN) if left == OTHER else (YES, NO)
        else:
            yield NO if op == "=?=" else YES
    elif BROKEN in (left, right) or MISSING in (left, right):
        yield BROKEN if BROKEN in (left, right) else MISSING
    elif OTHER in (left, right):  # a time has arithmetic of its own; anything else is an error
        yield from (BROKEN,) if "string" in (left.kind, right.kind) else ANYTHING
    elif not (left.numeric and right.numeric):
        yield from (YES, NO) if op in COMPARISONS and left.kind == right.kind else (BROKEN,)
    elif op in ORDERINGS:
        compare = COMPARATORS[op]
        yield from (cell_of(compare(left.low, right.high)), cell_of(compare(left.high, right.low)))
    elif op in COMPARISONS:
        yield from (YES, NO) if _overlap(left, right) else [NO if op == "==" else YES]
    else:
        yield from _arithmetic(op, left, right)


def _overlap(left: Cell, right: Cell) -> bool:
    return bool(left.low <= right.high and right.low <= left.high)


def _arithmetic(op: str, left: Cell, right: Cell) -> Iterator[Cell]:
    kind = "real" if "real" in (left.kind, right.kind) else "integer"
    if apply := {"+": operator.add, "-": operator.sub, "*": operator.mul}.get(op):
        corners = [apply(a, b) for a in left[1:] for b in right[1:]]
        if op == "*":
            corners = [0 if math.isnan(corner) else corner for corner in corners]
        if not any(map(math.isnan, corners)):
            yield Cell(kind, min(corners), max(corners))
            return
    yield from (INTEGER, REAL, BROKEN) if kind == "real" else (INTEGER, BROKEN)
