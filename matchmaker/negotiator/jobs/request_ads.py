"""The ad that a schedd sends to the negotiator for each autocluster."""

from __future__ import annotations

from collections.abc import Set
from typing import Final

from classad.columnar import KeyTuple, RowKeys, tree_of_key
from classad.model import Literal, Logical
from matchmaker.negotiator.jobs.queues import ScheddQueues

_ALWAYS_SENT: Final = frozenset({"owner", "clusterid", "procid", "globaljobid"})


class RequestAds:
    """Each autocluster's ad, as a tuple with a key for each attribute in `names`.

    An ad holds the significant attributes of the autocluster's first job. A schedd also sends that job's owner
    and ids; of those we keep only what is among `names_read`.
    """

    def __init__(self, queues: ScheddQueues, names_read: Set[str]) -> None:
        autoclusters = queues.autoclusters
        self._queues = queues
        self._keys = RowKeys(autoclusters.request_columns(names_read & _ALWAYS_SENT), autoclusters.first_job)
        self.names = self._keys.names
        self._adds_start_vanilla = "requirements" in self.names and any(
            schedd.claim_reuse.start_vanilla for schedd in queues.schedds
        )

    def job_attrs(self, autocluster: int) -> KeyTuple:
        """Return an autocluster's ad. Its schedd joins `START_VANILLA_UNIVERSE` to the `Requirements`."""
        keys = self._keys[autocluster]
        if not self._adds_start_vanilla:
            return keys
        first_job = self._queues.autoclusters.first_job.item(autocluster)
        start_vanilla = self._queues.queue_of(first_job).schedd.claim_reuse.start_vanilla
        if not start_vanilla:
            return keys
        index = self.names.index("requirements")
        requirements = Logical("&&", (tree_of_key(keys[index]) or Literal(False), start_vanilla))
        return *keys[:index], requirements, *keys[index + 1 :]
