"""Building and rewriting formulas.

A formula is a ClassAd expression in which every reference is a variable that names its ad, such as
`slot.memory`. Formulas from different knobs can so be combined, with no `MY` or `TARGET` to confuse them.

    slot.*      the slot
    job.*       the job that the knob is evaluated against; in a preemption, the one that waits
    running.*   the job that runs on the slot, and would be preempted
    idle.*      a second slot, which is unclaimed
    other.*     an ad that the analysis does not model, such as a submitter's
    unknown.*   a value that cannot be known, such as that of a template's placeholder
    now         the clock
"""

from __future__ import annotations

from collections.abc import Mapping
from operator import is_
from typing import Any, Final

from classad.builtins import BUILTINS, Builtin
from classad.model import (
    UNDEFINED,
    Binary,
    Call,
    Expr,
    Literal,
    Logical,
    Paren,
    Ref,
    Select,
    substituted,
)
from classad.syntax import parse_shared, walk
from matchmaker.lint.analysis.attributes import STANDARD_SLOT_ATTRS

TRUE_LITERAL: Final = Literal(True)
UNDEFINED_LITERAL: Final = Literal(UNDEFINED)

IDENTITY_OPS: Final = ("=?=", "=!=")
EQUALITY_OPS: Final = ("==", "!=", *IDENTITY_OPS)
ORDERING_OPS: Final = ("<", "<=", ">", ">=")
COMPARISON_OPS: Final = EQUALITY_OPS + ORDERING_OPS
ARITHMETIC_OPS: Final = ("+", "-", "*", "/", "%")


def parse_formula(text: str, **parts: Expr | float) -> Expr:
    """Build a formula from text. The keywords give a formula or a number for each name that has no ad.

    For example, `parse_formula("slot.cpus > limit", limit=8)`.
    """

    def as_variable(node: Expr) -> Expr | None:
        if type(node) is Select and type(node.base) is Ref:
            return Ref(f"{node.base.name}.{node.name}")
        return substituted(node.inner, as_variable) if type(node) is Paren else None

    return substitute(substituted(parse_shared(text), as_variable), parts)


def variables(formula: Expr) -> list[str]:
    """Return the variables that a formula reads, each once, in the order of their first use."""
    return list(dict.fromkeys(node.name for node in walk(formula) if type(node) is Ref))


def attribute_name(variable: str) -> str:
    """Return `memory` for `slot.memory`."""
    return variable.partition(".")[2]


def substitute(formula: Expr, values: Mapping[str, Any]) -> Expr:
    """Replace some variables, each by a value or by another formula."""
    trees = {name: value if isinstance(value, Expr) else Literal(value) for name, value in values.items()}
    return _with_variables_replaced(formula, trees) if trees else formula


def _with_variables_replaced(formula: Expr, trees: Mapping[str, Expr]) -> Expr:
    """Do as `substituted` would, but faster: unlike a tree, a formula is never too deep to recurse."""
    if type(formula) is Ref:
        return trees.get(formula.name, formula)
    if not (old := formula.children):
        return formula
    new = tuple([_with_variables_replaced(child, trees) for child in old])
    return formula if all(map(is_, new, old)) else formula.with_children(new)


def replace_subtree(formula: Expr, old: Expr, new: Expr) -> Expr:
    return substituted(formula, lambda node: new if node == old else None)


def rename_ad(formula: Expr, old: str, new: str) -> Expr:
    """Make a formula read another ad: from `job` to `running`, `job.owner` becomes `running.owner`."""
    names = (name for name in variables(formula) if name.startswith(f"{old}."))
    return substitute(formula, {name: Ref(new + name.removeprefix(old)) for name in names})


def all_of(*conditions: Expr) -> Expr:
    """Join any number of conditions with `&&`."""
    return Logical("&&", (*conditions, TRUE_LITERAL))


def holds(condition: Expr) -> Expr:
    """Return a formula that is true where HTCondor takes the condition for true, and false everywhere else."""
    return Binary("=?=", all_of(condition), TRUE_LITERAL)


def fails(condition: Expr) -> Expr:
    """Return the opposite of `holds`. Unlike `!`, it is true where the condition is undefined or an error."""
    return Binary("=!=", all_of(condition), TRUE_LITERAL)


def coerce_to_number(formula: Expr) -> Expr:
    """Return a formula for the number that the startd makes of a rank or a time: 0, if it is no number."""
    return parse_formula("ifThenElse(isError(value * 1), 0, (value ?: 0) * 1)", value=formula)


def while_busy(formula: Expr) -> Expr:
    """Specialise a formula to a slot that is running a job."""
    return substitute(formula, {"slot.state": "Claimed", "slot.activity": "Busy"})


def while_idle(formula: Expr, ad: str = "slot") -> Expr:
    """Specialise a formula to an unclaimed slot, which lacks the attributes that describe a claim."""
    of_a_claim = (name for name, attribute in STANDARD_SLOT_ATTRS.items() if attribute.claimed_only)
    absent: dict[str, Expr] = {f"{ad}.{name}": UNDEFINED_LITERAL for name in of_a_claim}
    return substitute(formula, {**absent, f"{ad}.state": "Unclaimed", f"{ad}.activity": "Idle"})


def builtin_called(node: Expr) -> Builtin | None:
    """Return the declaration of the built-in function that a node calls, if it calls one."""
    return BUILTINS.get(node.name.lower()) if type(node) is Call else None


def is_volatile_call(node: Expr) -> bool:
    """Return whether a node calls a function, such as `random`, that gives a new value each time."""
    return type(node) is Call and (builtin := builtin_called(node)) is not None and builtin.volatile
