"""Turning an expression, and the one ad that is known, into a plan of operations over a table's columns.

A plan depends on what kinds of value each column holds (its schema), but nothing here evaluates anything on
a column or holds a result. Start with `nodes`, then `planner`.
"""

from classad.columnar.plan.cache import NOT_CACHED, BoundAttributes, PlanCache
from classad.columnar.plan.conjuncts import ConjunctPlanner
from classad.columnar.plan.devices import DeviceCatalog, DeviceLists
from classad.columnar.plan.nodes import (
    SCOPED,
    AllOf,
    AnyOf,
    BinaryOp,
    Choose,
    Constant,
    CountDevices,
    Draw,
    EnvironmentCall,
    Fragment,
    FunctionCall,
    HoldsExpression,
    Implies,
    Index,
    InexactRows,
    Interpret,
    IsAbsent,
    IsStrictlyTrue,
    KernelCall,
    KernelNode,
    NeededOnlyIn,
    Node,
    Plan,
    ReadClock,
    ReadColumn,
    ReadLifted,
    ReadTypes,
    RunPrograms,
    Truth,
    UnaryOp,
    Unplanned,
    is_self_contained,
)
from classad.columnar.plan.planner import Planner
from classad.columnar.plan.programs import OfColumn, Programs
from classad.columnar.plan.schema import TableSchema
from classad.columnar.plan.shapes import is_constant

__all__ = [
    "NOT_CACHED",
    "SCOPED",
    "AllOf",
    "AnyOf",
    "BinaryOp",
    "BoundAttributes",
    "Choose",
    "ConjunctPlanner",
    "Constant",
    "CountDevices",
    "DeviceCatalog",
    "DeviceLists",
    "Draw",
    "EnvironmentCall",
    "Fragment",
    "FunctionCall",
    "HoldsExpression",
    "Implies",
    "Index",
    "InexactRows",
    "Interpret",
    "IsAbsent",
    "IsStrictlyTrue",
    "KernelCall",
    "KernelNode",
    "NeededOnlyIn",
    "Node",
    "OfColumn",
    "Plan",
    "PlanCache",
    "Planner",
    "Programs",
    "ReadClock",
    "ReadColumn",
    "ReadLifted",
    "ReadTypes",
    "RunPrograms",
    "TableSchema",
    "Truth",
    "UnaryOp",
    "Unplanned",
    "is_constant",
    "is_self_contained",
]
