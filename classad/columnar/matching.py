"""`match`: every job against every slot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad.columnar.choose import Engine, borrowed
from classad.columnar.compiled import Ad
from classad.columnar.protocol import Pairing, Rows, Side
from classad.columnar.rows import to_mask
from classad.columnar.table import AdTable
from classad.columnar.tracing import by_distinct_input
from classad.environment import DEFAULT_ENVIRONMENT, Environment
from classad.syntax.tree import Ref, Select

REQUIREMENTS: Final = Select(Ref("MY"), "Requirements")


def matching_rows(pairing: Pairing) -> Rows:
    """The rows that accept the other ad, and that it accepts."""
    accepted = pairing.true_rows(REQUIREMENTS, Side.OTHER)
    return accepted and accepted & pairing.true_rows(REQUIREMENTS, Side.ROWS)


def _table(ads: AdTable | Ad | Iterable[Ad]) -> AdTable:
    return ads if isinstance(ads, AdTable) else AdTable([ads] if isinstance(ads, Mapping) else ads)


def match(
    jobs: AdTable | Ad | Iterable[Ad],
    slots: AdTable | Ad | Iterable[Ad],
    *,
    environment: Environment = DEFAULT_ENVIRONMENT,
    engine: Engine = "auto",
) -> NDArray[np.bool_]:
    """A row for each job and a column for each slot: true where each meets the other's `Requirements`."""
    job_table, slot_table = _table(jobs), _table(slots)
    matches = np.empty((len(job_table), len(slot_table)), np.bool_)
    with borrowed(slot_table, environment, engine, matches.size) as evaluator:

        def one_job(row: int) -> tuple[Rows, Set[str]]:
            pairing = evaluator.against(job_table.row(row))
            return matching_rows(pairing), pairing.reads

        for alike, rows in by_distinct_input(job_table, np.arange(len(job_table)), one_job):
            matches[alike] = to_mask(rows, len(slot_table))
    return matches
