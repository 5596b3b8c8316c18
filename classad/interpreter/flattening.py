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
    ResolvedAttribute,
    Scope,
    Select,
    Value,
    binary,
    detached_scope,
    tree_of,
    truth,
)

_REASSOCIATED = frozenset({"+", "*", "&", "|", "^", "&&", "||"})


class _Partial(NamedTuple):
    """A partly evaluated expression, in one of three forms.

    With no `tree`, it is all known, and is `value`. With a `tree` and no `op`, it is that tree. With both, it is
    `value op tree`, and further constants under the same operator can still be folded into `value`.
    """

    value: Datum = UNDEFINED
    tree: Expr | None = None
    op: str | None = None

    def as_tree(self) -> Expr:
        if self.tree is None:
            return tree_of(self.value)
        return _join_trees(self.op, tree_of(self.value), self.tree) if self.op else self.tree


def _join_trees(op: str, left: Expr, right: Expr) -> Expr:
    """Return `left op right`, keeping a run of `&&` or `||` flat."""
    if op not in ("&&", "||"):
        return Binary(op, left, right)
    runs = [
        part.operands if isinstance(part, Logical) and part.op == op else (part,) for part in (left, right)
    ]
    return Logical(op, runs[0] + runs[1])


def flatten(tree: Expr, ad: Attributes, environment: Environment) -> Expr | Datum:
    """Return the value of `tree` if `ad` settles all of it, and otherwise the tree that is left."""
    with stack_headroom():
        part = _Flattener(Evaluation(environment)).part(tree, Scope(ad))
    return part.value if part.tree is None else part.as_tree()


class _Flattener:
    """The state of one `flatten`. `open` holds the attributes being followed, so that a cycle is seen."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.open: list[ResolvedAttribute] = []

    def part(self, tree: Expr, scope: Scope) -> _Partial:
        """Flatten one node."""
        self.evaluation.spend(1)
        match tree:
            case Ref() | Select():
                return self._reference(tree, scope)
            case Logical(op, operands):
                result = self.part(operands[0], scope)
                for operand in operands[1:]:
                    result = _combine(op, result, self.part(operand, scope))
                return result
            case Binary(op, left, right) if op in _REASSOCIATED:
                return _combine(op, self.part(left, scope), self.part(right, scope))
            case Conditional(test, then, otherwise):
                decided = self.part(test, scope)
                if decided.tree is None:
                    state = truth(decided.value)
                    if isinstance(state, Value):
                        return _Partial(tree=tree) if state is UNDEFINED else _Partial(state)
                    return self.part(then if state else otherwise, scope)
            case Call(name) if builtins.lookup(name, self.evaluation.environment) is None:
                return _Partial(ERROR)
            case Literal():
                return _Partial(self.evaluation.value(tree, EvalScope.inside(scope)))
        parts = [
            self.part(child, detached_scope(tree) if isinstance(tree, Record) else scope)
            for child in tree.children
        ]
        rest = tree.with_children(tuple(part.as_tree() for part in parts))
        if isinstance(tree, ListExpr | Record) or any(part.tree is not None for part in parts):
            return _Partial(tree=rest)
        return _Partial(self.evaluation.enter(tree, EvalScope.inside(scope)))

    def _reference(self, tree: Ref | Select, scope: Scope) -> _Partial:
        found = self.evaluation.resolve(tree, EvalScope.inside(scope))
        if not isinstance(found, ResolvedAttribute) or found in self.open:
            return _Partial(tree=tree)
        if len(self.open) >= MAX_REFERENCE_DEPTH:
            raise LimitError(f"attributes refer to attributes over {MAX_REFERENCE_DEPTH} deep")
        self.open.append(found)
        part = self.part(found.tree, found.scope)
        self.open.pop()
        # A name stays a name unless it has a value.
        return _Partial(tree=tree) if part.tree is not None else part


def _combine(op: str, left: _Partial, right: _Partial) -> _Partial:
    """Apply an associative operator to two partial results, folding their constants into one at the front."""
    if left.tree is None and right.tree is None:
        return _Partial(binary(op, left.value, right.value))
    if op in ("&&", "||") and (left.tree is None or right.tree is None):
        known = binary(op, *(UNDEFINED if part.tree else part.value for part in (left, right)))
        if type(known) is bool:
            return _Partial(known)
        settled, unsettled = (left, right) if left.tree is None else (right, left)
        state = truth(settled.value)
        if state is True:  # only `&&` gets here; HTCondor keeps the `false` of `false || x`
            return unsettled
        if state is False:
            left, right = _Partial(False), unsettled
    if (left.op or right.op) and op not in (left.op, right.op):
        return _Partial(tree=_join_trees(op, left.as_tree(), right.as_tree()))
    parts = [part if part.op in (op, None) else _Partial(tree=part.as_tree()) for part in (left, right)]
    values = [part.value for part in parts if part.op or part.tree is None]
    trees = [part.tree for part in parts if part.tree is not None]
    tree = _join_trees(op, *trees) if len(trees) == 2 else trees[0]
    if not values:
        return _Partial(tree=tree)
    return _Partial(binary(op, *values) if len(values) == 2 else values[0], tree, op)
