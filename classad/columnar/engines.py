"""Which table evaluator suits a piece of work."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, TypeAlias

from classad._support import gc_paused
from classad.columnar.protocol import EvaluatorFactory, TableEvaluator
from classad.columnar.reference_evaluator import ReferenceEvaluator
from classad.model import Environment

if TYPE_CHECKING:
    from classad.columnar.table import AdTable

Engine: TypeAlias = Literal["auto", "reference", "compiled"]
ENGINES = ("auto", "reference", "compiled")

_ENGINE_MODULE = "classad.columnar.compiled_evaluator"
# Walking the tree for this many pairs of ads takes about as long as loading Numba, or as planning.
_PAIRS_TO_REPAY_LOADING = 3000
_PAIRS_TO_REPAY_PLANNING = 32


def evaluator_factory(pairs: int, engine: Engine = "auto") -> EvaluatorFactory:
    """The evaluator for work on about `pairs` pairs of ads. Its machine code is loaded by this call."""
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
    enough = _PAIRS_TO_REPAY_PLANNING if _ENGINE_MODULE in sys.modules else _PAIRS_TO_REPAY_LOADING
    if engine == "compiled" or (engine == "auto" and pairs >= enough):
        with gc_paused():
            from classad.columnar.compiled_evaluator import CompiledEvaluator

        return CompiledEvaluator
    return ReferenceEvaluator


@contextmanager
def borrowed(
    table: AdTable, environment: Environment, engine: Engine, pairs: int
) -> Iterator[TableEvaluator]:
    """An evaluator that no other thread is using. It goes back to the table, with all that it has learnt."""
    factory = evaluator_factory(pairs, engine)
    idle = table._idle_evaluators.setdefault(factory, [])
    try:
        evaluator = idle.pop()
    except IndexError:
        evaluator = factory(table, environment)
    else:
        evaluator.update(table, environment)
    yield evaluator
    idle.append(evaluator)
