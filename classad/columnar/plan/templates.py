"""Planning for many other ads at once: their literals become parameters, and those of one shape share a plan."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Set
from typing import NamedTuple, NoReturn, TypeAlias

from classad.columnar.inputs import PARAMETERS, VOLATILE, Side
from classad.columnar.plan.cache import BoundAttributes
from classad.columnar.plan.nodes import KernelNode, Node, Plan, ReadParameter, RunProgramsForEach
from classad.columnar.plan.planner import Planner, Unplannable
from classad.columnar.plan.programs import Programs
from classad.columnar.plan.shapes import Parameter, is_constant, is_opaque
from classad.model import Attributes, Expr

_Leaves: TypeAlias = tuple[tuple[ReadParameter, ...], tuple[RunProgramsForEach, ...]]


class TemplatePlan(NamedTuple):
    """The plan of a template. Kernels alone do all in it that depends on `parameters` and `programs`."""

    node: Node
    parameters: tuple[ReadParameter, ...]
    programs: tuple[RunProgramsForEach, ...]
    reads: Set[str]  # the attributes of the other ad that went into it


class TemplatePlanner(Planner):
    """Plans against a *template* of an ad, in which a `Parameter` stands for each literal.

    It shares its programs and its nodes with `planner`, and so the results of those that read no parameter.
    """

    def __init__(self, planner: Planner) -> None:
        super().__init__(planner.schema, planner.devices, planner.environment, planner.nodes)
        self.programs = planner.programs
        self._leaves: dict[Node, _Leaves | None] = {}

    def plan(self, tree: Expr, side: Side, other: Attributes) -> tuple[TemplatePlan | None, Set[str]]:
        """Return the plan, or None if each ad needs its own, and the attributes of `other` that decided this."""
        self.other = BoundAttributes(other)
        node, reads = self.root(tree, side), self.other.names_read({})
        if node not in self._leaves:
            self._leaves[node] = _leaves_of_kernels(node)
        leaves = self._leaves[node]
        return None if leaves is None else TemplatePlan(node, *leaves, reads), reads

    def _plan_programs(self, programs: Programs) -> Plan:
        return self._needs_literals() if programs.left_out else self.node(RunProgramsForEach, programs)

    def _needs_literals(self, *_: object, **__: object) -> NoReturn:
        raise Unplannable("it needs the other ad's literals")

    _interpret = _count_devices = _needs_literals


def template_of(tree: Expr, source: str) -> Expr:
    """Return a tree with parameters for its literals, which are numbered as `shape_of` finds them."""
    return _with_parameters(tree, (Parameter(source, index) for index in itertools.count()))


def _with_parameters(tree: Expr, parameters: Iterator[Parameter]) -> Expr:
    if is_constant(tree):
        return next(parameters)
    if is_opaque(tree) or not tree.children:
        return tree
    return tree.with_children(tuple([_with_parameters(child, parameters) for child in tree.children]))


def _leaves_of_kernels(root: Node) -> _Leaves | None:
    """Return a plan's parameters and programs; or None, if it is incomplete or anything but a kernel uses one."""
    if root.fallback_rows or VOLATILE in root.inputs:
        return None
    parameters, programs, seen, pending = [], [], set(), [root]
    while pending:
        node = pending.pop()
        if PARAMETERS in node.inputs and node not in seen:
            seen.add(node)
            if type(node) is ReadParameter:
                parameters.append(node)
            elif type(node) is RunProgramsForEach:
                programs.append(node)
            elif isinstance(node, KernelNode):
                pending += (arg for arg in node.args if isinstance(arg, Node))
            else:
                return None
    return tuple(parameters), tuple(programs)
