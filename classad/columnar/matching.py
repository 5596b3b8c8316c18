"""`match`: every job against every slot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad import thresholds
from classad._support import gc_paused
from classad.columnar.arguments import Ad, Table
from classad.columnar.engines import Engine
from classad.columnar.inputs import ALL_ATTRIBUTES, Side
from classad.columnar.protocol import Pairing
from classad.columnar.row_interpreter import for_each_distinct_input
from classad.columnar.storage import Column, Key, RowSet, TableRow
from classad.columnar.table import AdTable, as_table
from classad.model import DEFAULT_ENVIRONMENT, Environment, Ref, Select

REQUIREMENTS: Final = Select(Ref("MY"), "Requirements")


def matching_rows(pairing: Pairing) -> RowSet:
    """Return the rows that accept the other ad, and that it accepts."""
    accepted = pairing.true_rows(REQUIREMENTS, Side.OTHER)
    return accepted and accepted & pairing.true_rows(REQUIREMENTS, Side.ROWS)


class _PrefetchingRows:
    """The rows of a table, each with the attributes that were read of the first already fetched."""

    def __init__(self, table: AdTable) -> None:
        self._table = table
        self._absent: dict[str, Key] = {}
        self._present: list[tuple[str, Column]] = []

    def prefetch(self, names: Set[str]) -> None:
        if not self._absent and not self._present and len(names) <= thresholds.MAX_PREFETCHED_NAMES:
            self._absent = dict.fromkeys(name for name in names - {ALL_ATTRIBUTES} if name not in self._table)
            self._present = [(name, self._table.column(name)) for name in names if name in self._table]

    def __getitem__(self, row: int) -> TableRow:
        keys = self._absent.copy()
        for name, column in self._present:
            keys[name] = column.dictionary.key(column.codes.item(row))
        return TableRow(self._table, row, keys)


def _as_table(ads: Table | Ad | Iterable[Ad]) -> AdTable:
    return as_table([ads] if isinstance(ads, Mapping) else ads)


def match(
    jobs: Table | Ad | Iterable[Ad],
    slots: Table | Ad | Iterable[Ad],
    *,
    environment: Environment = DEFAULT_ENVIRONMENT,
    engine: Engine = "auto",
) -> NDArray[np.bool_]:
    """Return a row for each job and a column for each slot: true where each meets the other's `Requirements`."""
    job_table, slot_table = _as_table(jobs), _as_table(slots)
    slot_count, size = len(slot_table), (len(slot_table) + 7) // 8
    packed, job_rows = np.empty((len(job_table), size), np.uint8), _PrefetchingRows(job_table)
    pairs = len(job_table) * slot_count
    with gc_paused(), slot_table.borrow_evaluator(environment, engine, pairs) as evaluator:

        def match_job(row: int) -> tuple[RowSet, Set[str]]:
            pairing = evaluator.against(job_rows[row])
            rows = matching_rows(pairing)
            job_rows.prefetch(pairing.reads)
            return rows, pairing.reads

        for alike, rows in for_each_distinct_input(job_table, np.arange(len(job_table)), match_job):
            packed[alike] = np.frombuffer(rows.to_bytes(size, "little"), np.uint8)
    return np.unpackbits(packed, axis=1, count=slot_count, bitorder="little").view(np.bool_)
