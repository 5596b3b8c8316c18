"""Saying why an expression came out `undefined` or `error`, from a trace of the reference evaluator."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Final

from classad import builtins
from classad._support import stack_headroom
from classad.errors import EvaluationError
from classad.interpreter.evaluator import Evaluation
from classad.model import (
    ERROR,
    AdValue,
    Attributes,
    Binary,
    Call,
    Conditional,
    Datum,
    Environment,
    EvalScope,
    Expr,
    ListValue,
    Literal,
    Logical,
    Ref,
    ResolvedAttribute,
    Scope,
    Select,
    Subscript,
    Value,
    scope_of,
    side_named,
)
from classad.syntax import excerpt, show, spell_name, unparse_spaced

_MAX_CAUSES: Final = 5
_MAX_QUOTED: Final = 60
_TYPE_NAMES: Final = {bool: "boolean", int: "integer", float: "real", str: "string"}


@dataclass(slots=True, eq=False)
class _Step:
    """The evaluation of one node. If that is a name, its parts end with the step of the attribute's expression."""

    tree: Expr
    value: Datum = ERROR
    parts: list[_Step] = field(default_factory=list)
    is_found: bool = False
    is_cycle: bool = False


@dataclass(slots=True)
class _Tracer(Evaluation):
    stack: list[_Step] = field(default_factory=list)
    _finished: dict[tuple[Scope, str], _Step] = field(default_factory=dict)

    def value(self, tree: Expr, where: EvalScope) -> Datum:
        step = _Step(tree)
        self.stack[-1].parts.append(step)
        self.stack.append(step)
        try:
            step.value = Evaluation.value(self, tree, where)
        finally:
            self.stack.pop()
        return step.value

    def _attribute(self, binding: ResolvedAttribute) -> Datum:
        key, step = (binding.scope, binding.name), self.stack[-1]
        is_remembered, step.is_found, step.is_cycle = key in self._memo, True, key in self._open
        value = Evaluation._attribute(self, binding)
        if is_remembered:
            step.parts.append(self._finished[key])
        elif not step.is_cycle:
            self._finished[key] = step.parts[-1]
        return value

    def _apart(self, max_open: int, still_open: set[tuple[Scope, str]]) -> Evaluation:
        return _Tracer(self.environment, self._budget, max_open, still_open, stack=self.stack)


def why_no_value(
    tree: Expr, my: Attributes | None, target: Attributes | None, environment: Environment
) -> str | None:
    """Say where the expression's `undefined` or `error` began. Return None if it has any other value."""
    root = _Step(tree)
    with stack_headroom():
        try:
            value = _Tracer(environment, stack=[root]).enter(tree, EvalScope.inside(scope_of(my, target)))
        except EvaluationError as error:
            return str(error)
        if not isinstance(value, Value):
            return None
        causes = dict.fromkeys(_causes(root.parts[0], None, environment, set()))
    more = f"; and {len(causes) - _MAX_CAUSES:,} more" if len(causes) > _MAX_CAUSES else ""
    return "; ".join(islice(causes, _MAX_CAUSES)) + more


def _causes(step: _Step, attribute: str | None, environment: Environment, seen: set[_Step]) -> Iterator[str]:
    """Yield the places at or below a step where its value began. `attribute` is the one that the step is in."""
    seen.add(step)
    if step.is_found and not step.is_cycle:
        *_, definition = step.parts
        name = _quoted(step.tree)
        if type(definition.tree) is Literal:
            yield f"{name} is set to {show(step.value)}"
        elif definition not in seen:
            yield from _causes(definition, name, environment, seen)
        return
    sources = [part for part in step.parts if part.value is step.value and not step.is_cycle]
    if not sources:
        cause = _cause(step, environment)
        yield cause if attribute is None else f"in {attribute}, {cause}"
        if step.value is ERROR:  # many functions make an error of `undefined`
            sources = [part for part in step.parts if isinstance(part.value, Value)]
    for part in sources:
        if type(part.tree) is not Literal or part.value is step.value:
            yield from _causes(part, attribute, environment, seen)


def _cause(step: _Step, environment: Environment) -> str:
    """Say what went wrong in a step whose parts were all sound."""
    tree, quoted = step.tree, _quoted(step.tree)
    operands = [_described(part.value) for part in step.parts if any(part.tree is c for c in tree.children)]
    match tree:
        case Literal():
            return f"{quoted} is written out"
        case _ if step.is_cycle:
            return f"{quoted} refers to itself"
        case Ref() if side := side_named(tree):
            return f"there is no {side.upper()} ad"
        case Ref():
            return f"there is no attribute {quoted}"
        case Select(base, name) if type(step.parts[0].value) is AdValue:
            return f"{_quoted(base)} has no attribute {excerpt(spell_name(name), _MAX_QUOTED)}"
        case Select(base):
            return f"{_quoted(base)} is {operands[0]}, not an ad"
        case Call() if fault := builtins.call_fault(tree, environment):
            return fault
        case Logical() | Conditional():
            return f"{_quoted(step.parts[-1].tree)} is {operands[-1]}, which is neither true nor false"
        case Binary("/" | "%") if step.parts[1].value == 0:
            return f"{quoted} divides by zero"
        case Subscript(base):
            return f"{_quoted(base)} is {operands[0]}, and has no item {_quoted_value(step.parts[1].value)}"
    return f"{quoted} is {show(step.value)}" + (f" for {' and '.join(operands)}" if operands else "")


def _quoted(tree: Expr) -> str:
    return excerpt(unparse_spaced(tree), _MAX_QUOTED)


def _quoted_value(value: Datum) -> str:
    return excerpt(show(value, old=True), _MAX_QUOTED)[1:-1]


def _described(value: Datum) -> str:
    if isinstance(value, ListValue):
        return f"a list of {len(value.items):,}"
    if isinstance(value, AdValue):
        return "an ad"
    kind = _TYPE_NAMES.get(type(value))
    return f"the {kind} {_quoted_value(value)}" if kind else _quoted_value(value)
