"""Choosing the table evaluator that suits a piece of work."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Final, Literal, TypeAlias, get_args

from classad import thresholds
from classad._support import gc_paused
from classad.columnar.protocol import TableEvaluator
from classad.columnar.reference_evaluator import ReferenceEvaluator
from classad.columnar.storage import ColumnTable
from classad.model import Environment

Engine: TypeAlias = Literal["auto", "reference", "compiled"]
ENGINES: Final[tuple[Engine, ...]] = get_args(Engine)

COMPILED_MODULE: Final = f"{__package__}.compiled_evaluator"
"""Importing this module is what loads Numba, so it can only be named here. A test keeps the name true."""


def evaluator_factory(
    pairs: int, engine: Engine = "auto"
) -> Callable[[ColumnTable, Environment], TableEvaluator]:
    """Return the evaluator for work on about `pairs` pairs of ads. This call loads its machine code."""
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
    is_loaded = COMPILED_MODULE in sys.modules
    enough = thresholds.MIN_PAIRS_TO_PLAN if is_loaded else thresholds.MIN_PAIRS_TO_LOAD_NUMBA
    if engine == "compiled" or (engine == "auto" and pairs >= enough):
        with gc_paused():
            from classad.columnar.compiled_evaluator import CompiledEvaluator

        return CompiledEvaluator
    return ReferenceEvaluator
