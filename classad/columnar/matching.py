"""`match`: every job against every slot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from classad._support import gc_paused
from classad.columnar.engines import Engine, borrowed
from classad.columnar.expression import Ad
from classad.columnar.protocol import EVERYTHING, Pairing, Rows, Side
from classad.columnar.row_interpreter import by_distinct_input
from classad.columnar.storage.column import Column
from classad.columnar.storage.keys import Key
from classad.columnar.table import AdTable, Row
from classad.model import DEFAULT_ENVIRONMENT, Environment, Ref, Select

REQUIREMENTS: Final = Select(Ref("MY"), "Requirements")


def matching_rows(pairing: Pairing) -> Rows:
    """The rows that accept the other ad, and that it accepts."""
    accepted = pairing.true_rows(REQUIREMENTS, Side.OTHER)
    return accepted and accepted & pairing.true_rows(REQUIREMENTS, Side.ROWS)


class _RowsAlike:
    """What was asked of a table's first row is fetched in one go for each of the others."""

    def __init__(self, table: AdTable) -> None:
        self._table = table
        self._absent: dict[str, Key] = {}
        self._present: list[tuple[str, Column]] = []

    def expect(self, names: Set[str]) -> None:
        if not self._absent and not self._present:
            self._absent = dict.fromkeys(name for name in names - {EVERYTHING} if name not in self._table)
            self._present = [(name, self._table.column(name)) for name in names if name in self._table]

    def __getitem__(self, row: int) -> Row:
        keys = self._absent.copy()
        for name, column in self._present:
            keys[name] = column.dictionary.key(column.codes.item(row))
        return Row(self._table, row, keys)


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
    count, size = len(slot_table), (len(slot_table) + 7) // 8
    packed, job_at = np.empty((len(job_table), size), np.uint8), _RowsAlike(job_table)
    with gc_paused(), borrowed(slot_table, environment, engine, len(job_table) * count) as evaluator:

        def one_job(row: int) -> tuple[Rows, Set[str]]:
            pairing = evaluator.against(job_at[row])
            rows = matching_rows(pairing)
            job_at.expect(pairing.reads)
            return rows, pairing.reads

        for alike, rows in by_distinct_input(job_table, np.arange(len(job_table)), one_job):
            packed[alike] = np.frombuffer(rows.to_bytes(size, "little"), np.uint8)
    return np.unpackbits(packed, axis=1, count=count, bitorder="little").view(np.bool_)
