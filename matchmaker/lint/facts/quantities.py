"""The comparisons and sums in a config, made ready for the rules about units and clocks."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Final, NamedTuple

from classad.model import Binary, Expr, Ref, substituted
from matchmaker.lint.analysis import COMPARISON_OPS, UnitInference, standard_attribute
from matchmaker.lint.context import LintContext
from matchmaker.lint.knob_value import KnobValue

_MIRRORED: Final = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ENDING_KNOB: Final = re.compile(
    r"(?i)(SYSTEM_|\+)?PERIODIC_?(HOLD|REMOVE)\w*|(SLOT\w+_)?(PREEMPT|WANT_HOLD)"
)


def ends_jobs(knob: KnobValue) -> bool:
    """Return whether a knob is a condition on which a job is held, removed or evicted."""
    return knob.value_type == "boolean" and _ENDING_KNOB.fullmatch(knob.name) is not None


class Operation(NamedTuple):
    """An operator that the author wrote, with the nodes and the formulas of its operands."""

    knob: KnobValue
    node: Binary
    op: str
    left_node: Expr
    right_node: Expr
    left: Expr
    right: Expr

    def both_ways(self) -> tuple[Operation, Operation]:
        """Return a comparison as it is written, and as it would be with its sides exchanged."""
        op = _MIRRORED.get(self.op, self.op)
        return self, Operation(
            self.knob, self.node, op, self.right_node, self.left_node, self.right, self.left
        )


class Quantities(UnitInference):
    """The units of one config's formulas, seen through the macros that its startd publishes."""

    def __init__(self, context: LintContext) -> None:
        super().__init__(context.ranges, context.spellings)
        self._context = context

    @cached_property
    def operations(self) -> list[Operation]:
        """Each comparison, sum, difference and quotient of which the author wrote some part."""
        return [
            Operation(
                knob, node, node.op, *node.children, *(self.formula(knob, each) for each in node.children)
            )
            for knob, node in self._context.each_node()
            if type(node) is Binary
            and node.op in (*COMPARISON_OPS, "+", "-", "/")
            and node.span
            and knob.text.has_own_text(*node.span)
        ]

    def formula(self, knob: KnobValue, node: Expr | None = None) -> Expr:
        """Return a node's formula, with each published macro replaced by its own."""
        return substituted(knob.formula(node), self._published_formula)

    def _published_formula(self, node: Expr) -> Expr | None:
        if type(node) is not Ref or not node.name.startswith("slot.") or standard_attribute(node.name):
            return None
        macro = self._context.startd_attrs.get(node.name.removeprefix("slot."))
        return macro.formula() if macro and macro.tree else None
