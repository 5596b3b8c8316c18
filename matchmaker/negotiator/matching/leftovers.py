"""After the cycle: a schedd fills what is left of each partitionable slot with the same submitter's jobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from classad.columnar import RecordingAd
from classad.model import Attributes, Environment
from matchmaker.machine import Amounts, Carver, Overlay, after_carving
from matchmaker.negotiator.jobs.queues import Queues
from matchmaker.negotiator.matching.claims import PslotMatch
from matchmaker.negotiator.results import Match
from matchmaker.snapshot import Snapshot


def leftover_matches(
    pslot_matches: Iterable[PslotMatch], snapshot: Snapshot, queues: Queues, environment: Environment
) -> list[Match]:
    """Return the jobs that start on the leftovers. Shares, quotas and ceilings do not apply to them."""
    filler = _LeftoverFiller(snapshot, queues, environment)
    return [leftover for pslot_match in pslot_matches for leftover in filler.fill(pslot_match)]


class _LeftoverFiller:
    """Plays the schedd and the startd, which see whole job ads and not just their significant attributes."""

    def __init__(self, snapshot: Snapshot, queues: Queues, environment: Environment) -> None:
        self._snapshot, self._queues, self._environment = snapshot, queues, environment
        self._carver = Carver(snapshot.config, environment)

    def fill(self, matched: PslotMatch) -> Iterator[Match]:
        queue, schedd = matched.queue, matched.queue.schedd
        advertised = self._snapshot.slots.row(matched.slot_row)
        pslot = Overlay(advertised, matched.resources)
        size = self._carver.size_for(pslot, self._job(matched.place))
        leftovers = None if size is None else self._leftovers(advertised, pslot, size)
        refused_until = 0
        for run in queue.runs:
            if leftovers is None:
                return
            while leftovers and refused_until <= run.next < run.end and schedd.room > 0:
                job = RecordingAd(self._job(run.next), set())
                # Leftovers are charged to no concurrency limit, whatever the match was charged to.
                offered = schedd.claim_reuse.allows(leftovers, job, claim_limits="")
                size = self._carver.size_for(leftovers, job) if offered else None
                if size is None:
                    refused_until = self._queues.next_unlike(run.next, job.reads)
                    break
                yield matched.match._replace(
                    job=self._queues.job_at(run.next), preemption=None, preempted=None, cost=0.0, dslots=()
                )
                run.next += 1
                schedd.room -= 1
                leftovers = self._leftovers(advertised, leftovers, size)

    def _job(self, place: int) -> Attributes:
        return self._snapshot.jobs.row(self._queues.order.item(place))

    def _leftovers(self, advertised: Attributes, pslot: Attributes, size: Amounts) -> Overlay | None:
        """Return `pslot` less a dynamic slot of this size, or None if that takes its last core."""
        amounts = after_carving(pslot, size, self._environment)
        return Overlay(advertised, amounts) if amounts.get("Cpus", 1) > 0 else None
