"""The lazy functions, which choose what to evaluate and in which ad, and `debug`."""

from __future__ import annotations

from typing import Final, Protocol

from classad.builtins.coercions import as_string
from classad.builtins.patterns import compile_regexp, search_regexp
from classad.builtins.registry import builtin
from classad.builtins.traits import Intrinsic
from classad.errors import EvaluationError, ParseError
from classad.model import (
    ERROR,
    UNDEFINED,
    AdValue,
    Datum,
    EvalScope,
    Expr,
    ListValue,
    Ref,
    ResolvedAttribute,
    Scope,
    Select,
    computed_list,
    encode,
    is_true,
)
from classad.syntax import parse_shared, unparse_pretty

_STEPS_PER_PARSED_CHARACTER: Final = 8


class Evaluator(Protocol):
    """What a lazy function may ask of the evaluation that calls it. `interpreter.Evaluation` describes each."""

    def value(self, tree: Expr, where: EvalScope) -> Datum: ...
    def enter(self, tree: Expr, where: EvalScope) -> Datum: ...
    def evaluate_isolated(self, tree: Expr, where: EvalScope) -> Datum: ...
    def choose(self, test: Expr, then: Expr, otherwise: Expr, where: EvalScope) -> Datum: ...
    def item(self, values: ListValue, item: Expr, where: EvalScope) -> Datum: ...
    def resolve(self, tree: Ref | Select, where: EvalScope) -> ResolvedAttribute | Scope | None: ...
    def dereference(self, tree: Ref | Select, where: EvalScope) -> Expr | None: ...
    def current(self, where: EvalScope) -> EvalScope: ...
    def unresolved_names(self, attribute: ResolvedAttribute) -> list[str]: ...
    def spend(self, steps: int) -> None: ...


@builtin(
    "ifThenElse",
    lazy=True,
    intrinsic=Intrinsic.CONDITIONAL,
    examples={"ifThenElse(1 < 2, 3, error)": "3", 'ifThenElse("a", 1, 2)': "error"},
)
def if_then_else(evaluator: Evaluator, where: EvalScope, test: Expr, then: Expr, otherwise: Expr) -> Datum:
    """As `test ? then : otherwise`. Only the chosen branch is evaluated."""
    return evaluator.choose(test, then, otherwise, where)


@builtin("debug", intrinsic=Intrinsic.IDENTITY, examples={"debug(1 + 1)": "2"})
def debug(value: Datum) -> Datum:
    """The value. A daemon would also log how it came about."""
    return value


@builtin("eval", lazy=True, reads_any_attribute=True, examples={'eval(strcat("1", "+", "1"))': "2"})
def evaluate_text(evaluator: Evaluator, where: EvalScope, text: Expr) -> Datum:
    """The value of a string, read as a ClassAd expression."""
    source = as_string(evaluator.value(text, where))
    if not isinstance(source, str):
        return ERROR
    evaluator.spend(_STEPS_PER_PARSED_CHARACTER * len(source))
    try:
        tree = parse_shared(source)
    except ParseError:
        return ERROR
    return evaluator.enter(tree, EvalScope.inside(evaluator.current(where).scope))


@builtin("unparse", lazy=True, examples={"[a = b + 1; c = unparse(a)].c": '"b + 1"'})
def unparse_attribute(_: Evaluator, where: EvalScope, name: Expr) -> Datum:
    """The text of one of this ad's attributes, or an empty string."""
    if not isinstance(name, Ref | Select):
        return ERROR
    plain = isinstance(name, Ref) and not name.absolute
    tree = where.scope.attributes.get(name.name.lower()) if plain and where.scope else None
    return "" if tree is None else unparse_pretty(tree)


@builtin("unresolved", lazy=True, examples={"[a = TARGET.x + y; b = unresolved(a)].b": '"x,y"'})
def unresolved(evaluator: Evaluator, where: EvalScope, name: Expr, pattern: Expr | None = None) -> Datum:
    """The names that an attribute needs from another ad, or whether the pattern matches one of them."""
    if not isinstance(name, Ref | Select):
        return ERROR
    wanted = None if pattern is None else evaluator.value(pattern, where)
    if not isinstance(wanted, str | None):
        raise EvaluationError("the pattern of unresolved() must be a string")
    found = evaluator.resolve(name, where)
    if not isinstance(found, ResolvedAttribute):
        return UNDEFINED
    names = evaluator.unresolved_names(found)
    if wanted is None:
        return ",".join(names)
    regexp = compile_regexp(encode(wanted), b"i")
    if regexp is None:
        return ERROR
    matches = (search_regexp(regexp, encode(name)) for name in names)
    return any(match not in (None, ERROR) and match[0] for match in matches)  # an empty match does not count


def _evaluate_in_each(
    evaluator: Evaluator, where: EvalScope, expression: Expr, ads: Expr
) -> list[Datum] | Datum:
    """Return the expression's value in each ad of a list, or `undefined` or `error` if there is no list."""
    if isinstance(expression, Ref | Select):
        expression = evaluator.dereference(expression, where) or expression
    contexts = evaluator.value(ads, where)
    if not isinstance(contexts, ListValue):
        return UNDEFINED if contexts is UNDEFINED else ERROR
    results: list[Datum] = []
    for item in contexts.items:
        context = evaluator.item(contexts, item, where)
        if isinstance(context, AdValue):
            with context.scope.lent_alternate():
                inside = EvalScope(context.scope, where.lexical_scope)
                results.append(evaluator.evaluate_isolated(expression, inside))
        else:
            results.append(UNDEFINED if context is UNDEFINED else ERROR)
    return results


@builtin(
    "evalInEachContext",
    lazy=True,
    reads_listed_ads=True,
    examples={"evalInEachContext(a * 2, {[a = 1], [a = 2]})": "{ 2,4 }"},
)
def eval_in_each_context(evaluator: Evaluator, where: EvalScope, expression: Expr, ads: Expr) -> Datum:
    """The expression's value inside each ad of a list. A name that this ad has stands for its expression."""
    results = _evaluate_in_each(evaluator, where, expression, ads)
    return computed_list(results) if isinstance(results, list) else results


@builtin(
    "countMatches",
    lazy=True,
    reads_listed_ads=True,
    intrinsic=Intrinsic.COUNT_MATCHES,
    examples={"countMatches(a > 1, {[a = 1], [a = 2]})": "1"},
)
def count_matches(evaluator: Evaluator, where: EvalScope, expression: Expr, ads: Expr) -> Datum:
    """In how many ads of a list the expression is true."""
    results = _evaluate_in_each(evaluator, where, expression, ads)
    if isinstance(results, list):
        return sum(map(is_true, results))
    return 0 if results is UNDEFINED else ERROR
