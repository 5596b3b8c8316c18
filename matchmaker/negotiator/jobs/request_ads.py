"""The ad that a schedd sends to the negotiator for each autocluster."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Final

from classad.columnar import MISSING, AdTable, Column, Indices, RowKeys, group_rows
from classad.model import Literal, Logical
from matchmaker.negotiator.jobs.queues import ScheddQueues
from matchmaker.negotiator.jobs.submitter_queue import ScheddState

JOB_IDS: Final = frozenset({"procid", "globaljobid"})
"""A slot that so much as mentions one of these makes every job an autocluster of its own, but few ever read them."""

_ALWAYS_SENT: Final = frozenset({"owner", "clusterid", "procid", "globaljobid"})


class RequestAds:
    """What the schedds would send of each job. An autocluster's ad is that of its first job.

    An ad holds the significant attributes. A schedd also sends the job's owner and ids; of those we keep only
    what is among `names_read`. `columns` have a row for each job, and `keys` a tuple for each autocluster.
    """

    def __init__(self, queues: ScheddQueues, schedd_of: Indices, names_read: Set[str]) -> None:
        self.columns = columns = queues.autoclusters.request_columns(names_read & _ALWAYS_SENT)
        if "requirements" in columns and any(schedd.claim_reuse.start_vanilla for schedd in queues.schedds):
            columns["requirements"] = _with_start_vanilla(columns["requirements"], queues.schedds, schedd_of)
        self.keys = RowKeys(columns, queues.autoclusters.first_job)

    def table(self, jobs: Indices) -> AdTable:
        """Return the ads of these jobs."""
        columns = {name: column.take(jobs) for name, column in self.columns.items()}
        return AdTable.from_columns(columns) if columns else AdTable([{}] * len(jobs))


def _with_start_vanilla(requirements: Column, schedds: Sequence[ScheddState], schedd_of: Indices) -> Column:
    """Join each schedd's `START_VANILLA_UNIVERSE` to its jobs' `Requirements`."""
    groups, firsts = group_rows([requirements.value_ids(), schedd_of], len(schedd_of))
    starts = [schedds[number].claim_reuse.start_vanilla for number in schedd_of.take(firsts).tolist()]
    joined = [
        Logical("&&", (own or Literal(False), start)) if start else own or MISSING
        for own, start in zip(requirements.take(firsts).trees(), starts, strict=True)
    ]
    return Column.of(joined).take(groups)
