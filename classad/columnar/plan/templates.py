"""Planning for many other ads at once: their literals become parameters, and those of one shape share a plan."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Set
from typing import NamedTuple, NoReturn

from classad.columnar.inputs import PARAMETERS, VOLATILE, Side
from classad.columnar.plan.cache import BoundAttributes
from classad.columnar.plan.nodes import KernelNode, Node, ReadParameter
from classad.columnar.plan.planner import Planner, Unplannable
from classad.columnar.plan.shapes import Parameter, is_constant, is_opaque, shape_of
from classad.model import Attributes, Expr


class Shaped(NamedTuple):
    """A tree, split into its shape and its literals."""

    shape: int  # equal for trees that differ only in literals
    literals: list[Expr]  # from left to right
    tree: Expr


class TemplatePlan(NamedTuple):
    """The plan of a template. Kernels alone do all in it that depends on `parameters`."""

    node: Node
    parameters: tuple[ReadParameter, ...]


class TemplatePlanner(Planner):
    """Plans against a *template* of an ad, in which a `Parameter` stands for each literal.

    It shares its nodes with `planner`, and so the results of those that read no parameter.
    """

    def __init__(self, planner: Planner) -> None:
        super().__init__(planner.schema, planner.devices, planner.environment, planner.nodes)
        self._shapes: dict[Hashable, int] = {}
        self._shaped: dict[int, Shaped] = {}  # by a tree's identity, which is far quicker than its value
        self._templates: dict[tuple[str, int], Expr] = {}
        self._plans: dict[Node, TemplatePlan | None] = {}

    def shaped(self, tree: Expr) -> Shaped:
        shaped = self._shaped.get(id(tree))
        if shaped is None:
            literals: list[Expr] = []
            shape = self._shapes.setdefault(shape_of(tree, literals), len(self._shapes))
            shaped = self._shaped[id(tree)] = Shaped(shape, literals, tree)
            self.plans_cached += 1
        return shaped

    def template(self, source: str, shaped: Shaped) -> Expr:
        """Return a tree with parameters for its literals. `source` names the attribute that holds it."""
        key = source, shaped.shape
        if key not in self._templates:
            parameters = (Parameter(source, index) for index in itertools.count())
            self._templates[key] = _with_parameters(shaped.tree, parameters)
        return self._templates[key]

    def plan(self, tree: Expr, side: Side, other: Attributes) -> tuple[TemplatePlan | None, Set[str]]:
        """Return the plan, or None if each ad needs its own, and the attributes of `other` that went into it."""
        self.other = BoundAttributes(other)
        node = self.root(tree, side)
        if node not in self._plans:
            self._plans[node] = _as_template_plan(node)
        return self._plans[node], self.other.names_read({})

    def _needs_literals(self, *_: object, **__: object) -> NoReturn:
        raise Unplannable("it needs the other ad's literals")

    _interpret = _count_devices = _plan_programs = _needs_literals


def _with_parameters(tree: Expr, parameters: Iterator[Parameter]) -> Expr:
    if is_constant(tree):
        return next(parameters)
    if is_opaque(tree):
        return tree
    return tree.with_children(tuple([_with_parameters(child, parameters) for child in tree.children]))


def _as_template_plan(root: Node) -> TemplatePlan | None:
    if root.fallback_rows or VOLATILE in root.inputs:
        return None
    parameters, seen, pending = [], set(), [root]
    while pending:
        node = pending.pop()
        if PARAMETERS in node.inputs and node not in seen:
            seen.add(node)
            if type(node) is ReadParameter:
                parameters.append(node)
            elif isinstance(node, KernelNode):
                pending += (arg for arg in node.args if isinstance(arg, Node))
            else:
                return None
    return TemplatePlan(root, tuple(parameters))
