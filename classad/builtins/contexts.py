"""Functions that choose what to evaluate, and where."""

from __future__ import annotations

from typing import TYPE_CHECKING

from classad.builtins.coercions import as_string
from classad.builtins.patterns import compiled, search
from classad.builtins.registry import builtin
from classad.errors import EvaluationError, ParseError
from classad.interpreter.attribute_refs import outside_names
from classad.model import (
    ERROR,
    UNDEFINED,
    AdValue,
    Binding,
    Datum,
    Expr,
    ListValue,
    Literal,
    Place,
    Ref,
    Scope,
    Select,
    computed_list,
    encode,
    is_true,
)
from classad.syntax import indented, parse_shared

if TYPE_CHECKING:
    from classad.interpreter.evaluator import Evaluation

_STEPS_PER_PARSED_CHARACTER = 8


@builtin(
    "ifThenElse", lazy=True, examples={"ifThenElse(1 < 2, 3, error)": "3", 'ifThenElse("a", 1, 2)': "error"}
)
def if_then_else(evaluation: Evaluation, place: Place, test: Expr, then: Expr, otherwise: Expr) -> Datum:
    """As `test ? then : otherwise`. Only the chosen branch is evaluated."""
    return evaluation.choose(test, then, otherwise, place)


@builtin("debug", examples={"debug(1 + 1)": "2"})
def debug(value: Datum) -> Datum:
    """The value. A daemon would also log how it came about."""
    return value


@builtin("eval", lazy=True, examples={'eval(strcat("1", "+", "1"))': "2"})
def evaluate_text(evaluation: Evaluation, place: Place, text: Expr) -> Datum:
    """The value of a string, read as a ClassAd expression."""
    source = as_string(evaluation.value(text, place))
    if not isinstance(source, str):
        return ERROR
    evaluation.spend(_STEPS_PER_PARSED_CHARACTER * len(source))
    try:
        tree = parse_shared(source)
    except ParseError:
        return ERROR
    return evaluation.enter(tree, Place.inside(place.scope))


@builtin("unparse", lazy=True, examples={"[a = b + 1; c = unparse(a)].c": '"b + 1"'})
def unparse_attribute(_: Evaluation, place: Place, name: Expr) -> Datum:
    """The text of one of this ad's attributes, or an empty string."""
    if not isinstance(name, Ref | Select):
        return ERROR
    plain = isinstance(name, Ref) and not name.absolute
    tree = place.scope.attributes.get(name.name.lower()) if plain and place.scope else None
    return "" if tree is None else indented(tree)


@builtin("unresolved", lazy=True, examples={"[a = TARGET.x + y; b = unresolved(a)].b": '"x,y"'})
def unresolved(evaluation: Evaluation, place: Place, name: Expr, pattern: Expr | None = None) -> Datum:
    """The names that an attribute needs from another ad, or whether the pattern matches one of them."""
    if not isinstance(name, Ref | Select):
        return ERROR
    wanted = None if pattern is None else evaluation.value(pattern, place)
    if not isinstance(wanted, str | None):
        raise EvaluationError("the pattern of unresolved() must be a string")
    found = evaluation.resolve(name, place)
    if not isinstance(found, Binding):
        return UNDEFINED
    names = outside_names(found.tree, found.scope.attributes, found.scope.alternate)
    if wanted is None:
        return ",".join(names)
    regexp = compiled(encode(wanted), b"i")
    if regexp is None:
        return ERROR
    return any(
        match not in (None, ERROR) and match[0] for match in (search(regexp, encode(n)) for n in names)
    )


def _names_an_attribute(evaluation: Evaluation, place: Place, tree: Expr) -> bool:
    return isinstance(tree, Ref) or (
        isinstance(tree, Select) and type(evaluation.value(tree.base, place)) is AdValue
    )


def _in_each(evaluation: Evaluation, place: Place, expression: Expr, ads: Expr) -> list[Datum] | Datum:
    found = evaluation.resolve(expression, place) if isinstance(expression, Ref | Select) else None
    if isinstance(found, Binding):
        expression = found.tree
    elif isinstance(found, Scope):
        expression = found.record()
    elif _names_an_attribute(evaluation, place, expression):
        if isinstance(ads, Ref | Select):
            return UNDEFINED
        expression = Literal(UNDEFINED)
    contexts = evaluation.value(ads, place)
    if not isinstance(contexts, ListValue):
        return UNDEFINED if contexts is UNDEFINED else ERROR
    results: list[Datum] = []
    for item in contexts.items:
        context = evaluation.item(contexts, item, place)
        if isinstance(context, AdValue):
            results.append(
                evaluation.aside(expression, Place(context.scope.with_outer_alternate(), place.home))
            )
        else:
            results.append(UNDEFINED if context is UNDEFINED else ERROR)
    return results


@builtin("evalInEachContext", lazy=True, examples={"evalInEachContext(a * 2, {[a = 1], [a = 2]})": "{ 2,4 }"})
def eval_in_each_context(evaluation: Evaluation, place: Place, expression: Expr, ads: Expr) -> Datum:
    """The expression's value inside each ad of a list. A name stands for the expression that it holds."""
    results = _in_each(evaluation, place, expression, ads)
    return computed_list(results) if isinstance(results, list) else results


@builtin("countMatches", lazy=True, examples={"countMatches(a > 1, {[a = 1], [a = 2]})": "1"})
def count_matches(evaluation: Evaluation, place: Place, expression: Expr, ads: Expr) -> Datum:
    """In how many ads of a list the expression is true."""
    results = _in_each(evaluation, place, expression, ads)
    if isinstance(results, list):
        return sum(map(is_true, results))
    return 0 if results is UNDEFINED else ERROR
