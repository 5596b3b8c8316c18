"""Partial evaluation as HTCondor's `Flatten` does it: what an ad settles is replaced by its value."""

from __future__ import annotations

from typing import NamedTuple

from classad import builtins
from classad._support import MAX_REFERENCE_DEPTH, stack_headroom
from classad.errors import LimitError
from classad.interpreter.evaluator import Evaluation
from classad.model import (
    ERROR,
    UNDEFINED,
    Attributes,
    Binary,
    Binding,
    Call,
    Conditional,
    Datum,
    Environment,
    EvalScope,
    Expr,
    ListExpr,
    Literal,
    Logical,
    Record,
    Ref,
    Scope,
    Select,
    Value,
    binary,
    detached,
    tree_of,
    truth,
)

_GATHERING = frozenset({"+", "*", "&", "|", "^", "&&", "||"})


class _Part(NamedTuple):
    """A value alone, a tree alone, or `value op tree`, to whose value more constants may be added."""

    value: Datum = UNDEFINED
    tree: Expr | None = None
    op: str | None = None

    def whole(self) -> Expr:
        if self.tree is None:
            return tree_of(self.value)
        return _joined(self.op, tree_of(self.value), self.tree) if self.op else self.tree


def _joined(op: str, left: Expr, right: Expr) -> Expr:
    if op not in ("&&", "||"):
        return Binary(op, left, right)
    runs = [
        part.operands if isinstance(part, Logical) and part.op == op else (part,) for part in (left, right)
    ]
    return Logical(op, runs[0] + runs[1])


def flatten(tree: Expr, ad: Attributes, environment: Environment) -> Expr | Datum:
    """A value if `ad` settles all of `tree`, and otherwise what is left of it."""
    with stack_headroom():
        part = _Flattening(Evaluation(environment)).part(tree, Scope(ad))
    return part.value if part.tree is None else part.whole()


class _Flattening:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.open: list[Binding] = []

    def part(self, tree: Expr, scope: Scope) -> _Part:
        self.evaluation.spend(1)
        match tree:
            case Ref() | Select():
                return self._reference(tree, scope)
            case Logical(op, operands):
                result = self.part(operands[0], scope)
                for operand in operands[1:]:
                    result = _gathered(op, result, self.part(operand, scope))
                return result
            case Binary(op, left, right) if op in _GATHERING:
                return _gathered(op, self.part(left, scope), self.part(right, scope))
            case Conditional(test, then, otherwise):
                decided = self.part(test, scope)
                if decided.tree is None:
                    state = truth(decided.value)
                    if isinstance(state, Value):
                        return _Part(tree=tree) if state is UNDEFINED else _Part(state)
                    return self.part(then if state else otherwise, scope)
            case Call(name) if builtins.lookup(name, self.evaluation.environment) is None:
                return _Part(ERROR)
            case Literal():
                return _Part(self.evaluation.value(tree, EvalScope.inside(scope)))
        parts = [
            self.part(child, detached(tree) if isinstance(tree, Record) else scope) for child in tree.children
        ]
        rest = tree.with_children(tuple(part.whole() for part in parts))
        if isinstance(tree, ListExpr | Record) or any(part.tree is not None for part in parts):
            return _Part(tree=rest)
        return _Part(self.evaluation.enter(tree, EvalScope.inside(scope)))

    def _reference(self, tree: Ref | Select, scope: Scope) -> _Part:
        found = self.evaluation.resolve(tree, EvalScope.inside(scope))
        if not isinstance(found, Binding) or found in self.open:
            return _Part(tree=tree)
        if len(self.open) >= MAX_REFERENCE_DEPTH:
            raise LimitError(f"attributes refer to attributes over {MAX_REFERENCE_DEPTH} deep")
        self.open.append(found)
        part = self.part(found.tree, found.scope)
        self.open.pop()
        # A name stays a name unless it has a value.
        return _Part(tree=tree) if part.tree is not None else part


def _gathered(op: str, left: _Part, right: _Part) -> _Part:
    """Join two parts, moving their constants to the front as one."""
    if left.tree is None and right.tree is None:
        return _Part(binary(op, left.value, right.value))
    if op in ("&&", "||") and (left.tree is None or right.tree is None):
        known = binary(op, *(UNDEFINED if part.tree else part.value for part in (left, right)))
        if type(known) is bool:
            return _Part(known)
        settled, unsettled = (left, right) if left.tree is None else (right, left)
        state = truth(settled.value)
        if state is True:  # only `&&` gets here; HTCondor keeps the `false` of `false || x`
            return unsettled
        if state is False:
            left, right = _Part(False), unsettled
    if (left.op or right.op) and op not in (left.op, right.op):
        return _Part(tree=_joined(op, left.whole(), right.whole()))
    parts = [part if part.op in (op, None) else _Part(tree=part.whole()) for part in (left, right)]
    values = [part.value for part in parts if part.op or part.tree is None]
    trees = [part.tree for part in parts if part.tree is not None]
    tree = _joined(op, *trees) if len(trees) == 2 else trees[0]
    if not values:
        return _Part(tree=tree)
    return _Part(binary(op, *values) if len(values) == 2 else values[0], tree, op)
