"""Grouping a table of jobs into autoclusters: sets of jobs that the negotiator cannot tell apart."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Mapping

import numpy as np

from classad.columnar import AdTable, Codes, Column, Indices, RowSet, group_rows, to_mask
from classad.interpreter import AttrRefsCache
from matchmaker.negotiator.transitive_refs import follow_refs


class Autoclusters:
    """The autoclusters of one cycle, numbered from 0.

    Two jobs of one schedd share an autocluster if the text of their significant attributes is the same, and
    that of every attribute that those refer to. `significant` gives the idle jobs for which each name is so.
    """

    def __init__(
        self, jobs: AdTable, significant: Mapping[str, RowSet], schedd_of: Indices, refs: AttrRefsCache
    ) -> None:
        roots = {name: rows for name, rows in significant.items() if name in jobs}
        references = follow_refs(jobs, roots, refs)
        self._jobs = jobs
        self._idle = functools.reduce(operator.or_, significant.values(), 0)
        self._significant_in = {name: rows for name, rows in sorted(references.rows.items()) if rows}
        self.names = list(self._significant_in)  # with the attributes that they refer to
        self.external = references.external  # the names that these attributes leave to the slot
        # Each job's autocluster, and each autocluster's first job.
        self.of_job, self.first_job = self._group(schedd_of)

    def _group(self, schedd_of: Indices) -> tuple[Indices, Indices]:
        jobs = self._jobs
        most_varied = max(self.names, key=lambda name: jobs.column(name).max_distinct, default=None)
        if most_varied and ((ids := self.value_ids(most_varied))[1:] > ids[:-1]).all():
            each_alone = np.arange(len(jobs))
            return each_alone, each_alone
        is_idle = to_mask(self._idle, len(jobs)).view(np.uint8)  # only an idle job may stand for the others
        return group_rows([schedd_of, is_idle, *map(self.value_ids, self.names)], len(jobs))

    def value_ids(self, name: str) -> Codes:
        """Return numbers that are equal for idle jobs that agree in an attribute, and 0 where it is not read."""
        ids, rows = self._jobs.column(name).value_ids(), self._significant_in.get(name, self._idle)
        return ids if rows == self._idle else ids * to_mask(rows, len(ids))

    def count_among(self, rows: RowSet) -> int:
        """Return the number of autoclusters that these jobs belong to."""
        return int(np.count_nonzero(np.bincount(self.of_job[to_mask(rows, len(self.of_job))])))

    def request_columns(self, also: Iterable[str]) -> dict[str, Column]:
        """Return what a schedd sends of each job: its significant attributes, and those named in `also`."""
        columns = {}
        for name in (*sorted(also), *self.names):
            if name in self._jobs:
                column, rows = self._jobs.column(name), self._significant_in.get(name, self._idle)
                columns[name] = (
                    column if rows == self._idle else column.only_where(to_mask(rows, len(column)))
                )
        return columns
