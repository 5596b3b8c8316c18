"""Making one eviction of all the sightings that show it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Final

from matchmaker.logs.evictions import LoggedEviction, Source

SKEW_SECONDS: Final = 30  # between two computers' clocks, and for a message between them
VACATE_SECONDS: Final = 600  # the default of MachineMaxVacateTime
_ZONE_SHIFTS: Final = [half_hours * 1800 for half_hours in range(-28, 29) if half_hours]
_FILLED: Final = ("job", "user", "submitter", "slot_id", "started", "ended", "cause", "reason", "held")
_TRUST: Final = list(Source)
_Timelines = defaultdict[str | None, list[LoggedEviction]]


def began(eviction: LoggedEviction) -> float:
    return eviction.time.seconds


def _end(eviction: LoggedEviction) -> float:
    return (eviction.ended or eviction.time).seconds


def merge_sightings(sightings: Iterable[LoggedEviction]) -> list[LoggedEviction]:
    """Return the evictions, oldest first. A timeline is a job's or a slot's, in the order of their ends."""
    by_job, by_slot, jobless = _Timelines(list), _Timelines(list), []
    for sighting in sorted(sightings, key=_most_trusted_first):
        if sighting.job is None:
            jobless.append(sighting)
        elif same := _same_of_job(by_job[sighting.job], sighting):
            _absorb(same, sighting)
        else:
            insort(by_job[sighting.job], sighting, key=_end)
    for eviction in sorted(chain(*by_job.values()), key=_end):
        by_slot[eviction.slot_id].append(eviction)
    for sighting in jobless:
        _place_jobless(by_slot[sighting.slot_id], sighting)
    return sorted(chain(*by_slot.values()), key=lambda each: (began(each), each.slot or "", each.job or ""))


def _most_trusted_first(sighting: LoggedEviction) -> tuple[int, float]:
    return min(map(_TRUST.index, sighting.seen)), began(sighting)


def _ending_near(timeline: Sequence[LoggedEviction], seconds: float) -> list[LoggedEviction]:
    """Return the last few evictions that ended before a moment and the first few after, the nearest first."""
    at = bisect_left(timeline, seconds, key=_end)
    return sorted(timeline[max(0, at - 3) : at + 3], key=lambda eviction: abs(_end(eviction) - seconds))


def _same_of_job(timeline: Sequence[LoggedEviction], sighting: LoggedEviction) -> LoggedEviction | None:
    """Return the eviction of the job that the sighting shows again."""
    if not timeline:
        return None
    for known in _ending_near(timeline, _end(sighting)):
        if _is_same(known, sighting):
            return known
    if not sighting.slot_id or not timeline[0].seen.keys().isdisjoint(sighting.seen):
        return None
    for shift in _ZONE_SHIFTS:  # the two logs may have been written in different time zones
        known = _ending_near(timeline, _end(sighting) + shift)[0]
        at_once = abs(_end(known) - _end(sighting) - shift) <= 3
        if at_once and known.slot_id and _may_be_same(known, sighting):
            return known if known.seen.keys().isdisjoint(sighting.seen) else None
    return None


def _may_be_same(one: LoggedEviction, other: LoggedEviction) -> bool:
    """Return whether nothing but perhaps the time tells two sightings apart."""
    slots_differ = one.slot_id and other.slot_id and one.slot_id != other.slot_id
    schedds_differ = one.schedd.name and other.schedd.name and not one.schedd.is_same(other.schedd)
    machines_match = one.machine.is_same(other.machine)
    return not slots_differ and (machines_match or (machines_match is None and not schedds_differ))


def _is_same(known: LoggedEviction, sighting: LoggedEviction) -> bool:
    if not _may_be_same(known, sighting):
        return False
    if common := known.seen.keys() & sighting.seen.keys():  # two copies of one record
        return all(abs(known.seen[source] - sighting.seen[source]) <= 1 for source in common)
    if known.started and sighting.started and known.job == sighting.job:
        overlap = min(_end(known), _end(sighting)) - max(known.started, sighting.started).seconds
        if overlap > SKEW_SECONDS and known.slot_id == sighting.slot_id:
            return True  # a job has one run at a time
    latest = _end(known) if known.ended else began(known) + VACATE_SECONDS
    return began(known) - SKEW_SECONDS <= _end(sighting) <= latest + SKEW_SECONDS


def _place_jobless(timeline: list[LoggedEviction], sighting: LoggedEviction) -> None:
    """Add to a slot's evictions one from a StartLog that begins after the job did."""
    first = bisect_left(timeline, began(sighting) - SKEW_SECONDS, key=_end)
    last = bisect_right(timeline, _end(sighting) + VACATE_SECONDS, key=_end)
    found = [
        known for known in timeline[first:last] if _is_same(sighting, known) and _may_place(known, sighting)
    ]
    if len(found) != 1:
        insort(timeline, sighting, key=_end)
    elif Source.START_LOG in found[0].seen:
        _absorb(found[0], sighting)
    else:
        timeline.remove(found[0])
        _absorb(sighting, found[0])
        insort(timeline, sighting, key=_end)


def _may_place(known: LoggedEviction, sighting: LoggedEviction) -> bool:
    """Machines that are drained together evict in one second, so two StartLogs need one name or the same lines."""
    if Source.START_LOG not in known.seen or known.machine.is_same(sighting.machine):
        return True
    texts = {line.text for line in known.lines}
    return known.job is not None and all(line.text in texts for line in sighting.lines)


def _absorb(known: LoggedEviction, sighting: LoggedEviction) -> None:
    """Fill in what `known` lacks. Its own facts stand: HTCondor codes every pslot preemption as one by priority."""
    for name in _FILLED:
        if getattr(known, name) is None:
            setattr(known, name, getattr(sighting, name))
    known.machine = known.machine.filled_from(sighting.machine)
    known.schedd = known.schedd.filled_from(sighting.schedd)
    if sighting.taken_by and not (known.taken_by and known.taken_by.job):
        known.taken_by = sighting.taken_by
    if sighting.time.has_year and not known.time.has_year and abs(_end(known) - _end(sighting)) < 86400:
        known.time = known.time._replace(has_year=True)
        known.started = known.started and known.started._replace(has_year=True)
    texts = {line.text for line in known.lines}
    known.lines += [line for line in sighting.lines if line.text not in texts]
    known.seen = known.seen | {source: at for source, at in sighting.seen.items() if source not in known.seen}
