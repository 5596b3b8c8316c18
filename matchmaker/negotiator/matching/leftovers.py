"""After the cycle: a schedd fills what is left of each partitionable slot with the same submitter's jobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from classad.columnar import RecordingAd
from classad.model import Attributes, Environment, Expr, Literal
from matchmaker.config import Config
from matchmaker.machine import Amounts, Carver, Overlay, StartdConfigs, after_carving
from matchmaker.negotiator.jobs import JobOrder
from matchmaker.negotiator.matching.claims import PslotMatch
from matchmaker.negotiator.results import Match
from matchmaker.snapshot import Snapshot


def leftover_matches(
    pslot_matches: Iterable[PslotMatch],
    snapshot: Snapshot,
    startd_config: Config,
    order: JobOrder,
    environment: Environment,
) -> list[Match]:
    """Return the jobs that start on the leftovers. Shares, quotas and ceilings do not apply to them."""
    carver = Carver(StartdConfigs(startd_config, snapshot.startd_configs), environment)
    filler = _LeftoverFiller(snapshot, carver, order, environment)
    return [leftover for pslot_match in pslot_matches for leftover in filler.fill(pslot_match)]


class _DecodedAd(dict[str, Expr | None]):
    """A row of a table that decodes each attribute only once. Carving reads the same few many times."""

    __slots__ = ("_row",)

    def __init__(self, row: Attributes) -> None:
        self._row = row

    def __missing__(self, name: str) -> Expr | None:
        tree = self[name] = self._row.get(name)
        return tree

    get = dict.__getitem__  # type: ignore[assignment]


class _LeftoverFiller:
    """Plays the schedd and the startd, which see whole job ads and not just their significant attributes."""

    def __init__(self, snapshot: Snapshot, carver: Carver, order: JobOrder, environment: Environment) -> None:
        self._snapshot, self._order, self._environment = snapshot, order, environment
        self._carver = carver

    def fill(self, matched: PslotMatch) -> Iterator[Match]:
        """Yield a match for each job that fits into what one match leaves of its slot."""
        queue, schedd = matched.queue, matched.queue.schedd
        if schedd.room <= 0 or not any(span.next < span.end for span in queue.spans):
            return
        advertised = _DecodedAd(self._snapshot.slots.row(matched.slot_row))
        pslot = Overlay(advertised, matched.resources) if matched.resources else advertised
        if _has_one_core(pslot):  # every dynamic slot takes one, and this spares us carving it
            return
        size = self._carver.size_for(pslot, self._job(matched.position))
        leftovers = None if size is None else self._leftovers(advertised, pslot, size)
        refused_until = 0  # the jobs before this position are like one that was refused
        for span in queue.spans:
            if leftovers is None:
                return
            while leftovers and refused_until <= span.next < span.end and schedd.room > 0:
                job = RecordingAd(self._job(span.next), set())
                # Leftovers are charged to no concurrency limit, whatever the match was charged to.
                offered = schedd.claim_reuse.allows(leftovers, job, claim_limits="")
                size = self._carver.size_for(leftovers, job) if offered else None
                if size is None:
                    refused_until = self._order.next_different(span.next, job.reads)
                    break
                yield matched.match._replace(
                    job=self._order.job_at(span.next), preemption=None, preempted=None, cost=0.0, dslots=()
                )
                span.next += 1
                schedd.room -= 1
                leftovers = self._leftovers(advertised, leftovers, size)

    def _job(self, position: int) -> Attributes:
        return _DecodedAd(self._snapshot.jobs.row(self._order.rows.item(position)))

    def _leftovers(self, advertised: Attributes, pslot: Attributes, size: Amounts) -> Overlay | None:
        """Return `pslot` less a dynamic slot of this size, or None if that takes its last core."""
        amounts = after_carving(pslot, size, self._environment)
        return Overlay(advertised, amounts) if amounts.get("Cpus", 1) > 0 else None


def _has_one_core(slot: Attributes) -> bool:
    cpus = slot.get("cpus")
    return type(cpus) is Literal and cpus.value == 1
