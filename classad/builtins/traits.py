"""What a built-in's declaration can tell the fast evaluators, so that none of them picks functions by name.

Traits are about speed only. A function that declares none works everywhere: over a table, its body is called
once for each distinct set of arguments. A function that declares one must still have a body that gives the
same answers, because the reference evaluator calls nothing else.
"""

from __future__ import annotations

import enum


class Intrinsic(enum.Enum):
    """A function that an evaluator or the linter may translate into an operation of its own, with no call."""

    CONDITIONAL = enum.auto()
    """The same as `a ? b : c`."""

    IDENTITY = enum.auto()
    """The value of its one argument."""

    CLOCK = enum.auto()
    """The environment's time, as `CurrentTime` gives it."""

    RANDOM = enum.auto()
    """A uniform draw below a bound, which can be made for all the rows of a table at once."""

    COUNT_MATCHES = enum.auto()
    """A count over a list of ads, which can be made over a table of all the rows' nested ads."""


class RowKernel(enum.Enum):
    """A function of one value that compiled code computes row by row, as it does the operators."""

    TO_INTEGER = enum.auto()
    TO_REAL = enum.auto()
    FLOOR = enum.auto()
    CEILING = enum.auto()
    ROUND = enum.auto()
    IS_UNDEFINED = enum.auto()
    IS_ERROR = enum.auto()
    IS_BOOLEAN = enum.auto()
    IS_INTEGER = enum.auto()
    IS_REAL = enum.auto()
    IS_STRING = enum.auto()


class StringKernel(enum.Enum):
    """A test that can be made on all the distinct strings of a column at once, by one index or one search."""

    MEMBER = enum.auto()
    STRING_LIST_MEMBER = enum.auto()
    STRING_LIST_MEMBER_ANY_CASE = enum.auto()
    REGEXP = enum.auto()
