"""Folding a fragment that needs the interpreter but no row, as a look into one of the job's nested ads does."""

from __future__ import annotations

import dataclasses
from random import Random
from typing import Final, NamedTuple, NoReturn

from classad.columnar.plan.nodes import Fragment
from classad.columnar.plan.schema import TableSchema
from classad.columnar.row_interpreter import RecordingAd, interpret, names_a_side
from classad.model import Attributes, Datum, Environment

_SCRATCH_RANDOM: Final = Random(0)  # nothing random is folded, so it must not use up the environment's draws


class Folded(NamedTuple):
    """A fragment's value, and the names that it read in the other ad."""

    value: Datum
    reads: set[str]


class _NotConstant(BaseException):
    """It is no `Exception`, which the wrapper of a registered function would turn into `error`."""


def _give_up(*_: object) -> NoReturn:
    raise _NotConstant


class _AnyRow:
    """An ad that stands for all rows at once. It can only answer for an attribute that none of them has."""

    def __init__(self, schema: TableSchema) -> None:
        self._schema = schema

    def get(self, name: str, /) -> None:
        if self._schema[name].exists:
            raise _NotConstant

    spelled_trees = _give_up


def fold_fragment(
    fragment: Fragment, other: Attributes | None, schema: TableSchema, environment: Environment
) -> Folded | None:
    """Return a fragment's value, or None if that depends on the rows, the clock, the environment or chance."""
    sealed = dataclasses.replace(
        environment,
        now=_give_up,
        random=_SCRATCH_RANDOM,
        functions=dict.fromkeys(environment.functions, _give_up),
        user_maps=dict.fromkeys(environment.user_maps, _give_up),
    )
    reads: set[str] = set()
    row = RecordingAd(_AnyRow(schema), set())
    try:
        result = interpret(
            fragment.tree, fragment.side, row, None if other is None else RecordingAd(other, reads), sealed
        )
    except _NotConstant:
        return None
    return Folded(result.value, reads) if result.exact and not names_a_side(reads | row.reads) else None
