"""One submitter's turn: its schedd offers requests, and each is matched or rejected until a limit is reached.

There are two kinds of `TurnRunner`. `plain.py` reads as the specification, and has every feature. `compiled.py`
evaluates requests a batch at a time, serves each turn in one kernel, and hands back those that it does not cover.
It is imported on first use, as it loads Numba.
"""

import importlib
from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.negotiator.turns.coverage import suits_compiled_turns
from matchmaker.negotiator.turns.plain import PlainTurns
from matchmaker.negotiator.turns.runner import TurnOutcome, TurnRunner
from matchmaker.negotiator.turns.submitter_ads import (
    SUBMITTER_ATTRS,
    SubmitterAd,
    SubmitterAttrs,
    make_submitter_ads,
)

if TYPE_CHECKING:
    from matchmaker.negotiator.turns.compiled import CompiledTurns
    from matchmaker.negotiator.turns.request_batches import RequestBatches
else:
    __getattr__ = lazy_exports(__name__, {"compiled": "CompiledTurns", "request_batches": "RequestBatches"})


def load_kernels() -> None:
    """Load the compiled turn's machine code now, rather than on its first use."""
    importlib.import_module(f"{__name__}.compiled")


__all__ = [
    "SUBMITTER_ATTRS",
    "CompiledTurns",
    "PlainTurns",
    "RequestBatches",
    "SubmitterAd",
    "SubmitterAttrs",
    "TurnOutcome",
    "TurnRunner",
    "load_kernels",
    "make_submitter_ads",
    "suits_compiled_turns",
]
