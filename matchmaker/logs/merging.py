"""Making one eviction of all the sightings that show it, and giving it the negotiator's match."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Final

from matchmaker.logs.evictions import EvictionCause, LoggedEviction, Rival, Source
from matchmaker.machine import parent_slot_name

_SKEW_SECONDS: Final = 30  # between two computers' clocks, and for a message between them
_VACATE_SECONDS: Final = 600  # the default of MachineMaxVacateTime
_CLAIM_SECONDS: Final = 120  # the default of MATCH_TIMEOUT, within which a match is claimed
_ZONE_SHIFTS: Final = [half_hours * 1800 for half_hours in range(-28, 29) if half_hours]
_FILLED: Final = ("job", "user", "submitter", "slot_id", "started", "ended", "cause", "reason", "held")
_TRUST: Final = list(Source)


def _seconds(eviction: LoggedEviction) -> float:
    return eviction.time.seconds


def _end(eviction: LoggedEviction) -> float:
    return (eviction.ended or eviction.time).seconds


def merge_sightings(sightings: Iterable[LoggedEviction]) -> tuple[list[LoggedEviction], list[LoggedEviction]]:
    """Return the evictions, and the negotiator's matches that belong to none of them. Both are oldest first."""
    by_job, by_slot = (
        defaultdict[str, list[LoggedEviction]](list),
        defaultdict[str | None, list[LoggedEviction]](list),
    )
    matches, jobless = dict[object, LoggedEviction](), []
    for sighting in sorted(
        sightings, key=lambda found: (_TRUST.index(next(iter(found.seen))), _seconds(found))
    ):
        if not sighting.confirmed:
            assert sighting.taken_by
            key = sighting.slot, sighting.time, sighting.taken_by.request
            matches.setdefault(key, sighting)
        elif sighting.job is None:
            jobless.append(sighting)
        elif same := _same_of_job(by_job[sighting.job], sighting):
            _absorb(same, sighting)
        else:
            insort(by_job[sighting.job], sighting, key=_end)
    for eviction in sorted((eviction for found in by_job.values() for eviction in found), key=_end):
        by_slot[eviction.slot_id].append(eviction)
    for sighting in jobless:
        _place_jobless(by_slot[sighting.slot_id], sighting)
    evictions = sorted((eviction for found in by_slot.values() for eviction in found), key=_order)
    return evictions, _join_matches(evictions, list(matches.values()))


def _order(eviction: LoggedEviction) -> tuple[float, str, str]:
    return _seconds(eviction), eviction.slot or "", eviction.job or ""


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
    if timeline[0].seen.keys().isdisjoint(sighting.seen) and sighting.slot_id:
        for shift in _ZONE_SHIFTS:  # the two logs may have been written in different time zones
            known = _ending_near(timeline, _end(sighting) + shift)[0]
            if (
                abs(_end(known) - _end(sighting) - shift) <= 3
                and known.slot_id
                and _may_be_same(known, sighting)
            ):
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
        if overlap > _SKEW_SECONDS and known.slot_id == sighting.slot_id:
            return True  # a job has one run at a time
    latest = _end(known) if known.ended else _seconds(known) + _VACATE_SECONDS
    return _seconds(known) - _SKEW_SECONDS <= _end(sighting) <= latest + _SKEW_SECONDS


def _place_jobless(timeline: list[LoggedEviction], sighting: LoggedEviction) -> None:
    """Add to a slot's evictions one from a StartLog that begins after the job did."""
    first = bisect_left(timeline, _seconds(sighting) - _SKEW_SECONDS, key=_end)
    last = bisect_right(timeline, _end(sighting) + _VACATE_SECONDS, key=_end)
    # Machines that are drained together evict in the same second, so there only a name or equal lines will do.
    found = [
        known
        for known in timeline[first:last]
        if _is_same(sighting, known)
        and (
            Source.START_LOG not in known.seen
            or known.machine.is_same(sighting.machine)
            or _repeats(known, sighting)
        )
    ]
    if len(found) != 1:
        insort(timeline, sighting, key=_end)
    elif Source.START_LOG in found[0].seen:
        _absorb(found[0], sighting)
    else:
        timeline.remove(found[0])
        _absorb(sighting, found[0])
        insort(timeline, sighting, key=_end)


def _repeats(known: LoggedEviction, sighting: LoggedEviction) -> bool:
    return known.job is not None and {line.text for line in sighting.lines} <= {
        line.text for line in known.lines
    }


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


def _join_matches(evictions: Iterable[LoggedEviction], matches: list[LoggedEviction]) -> list[LoggedEviction]:
    """Give each eviction the match that led to it, and return the other matches."""
    by_slot = defaultdict[tuple[str | None, bool], list[LoggedEviction]](list)
    for match in matches:
        by_slot[match.slot_id, match.by_pslot_preemption].append(match)
    joined = set()
    for eviction in evictions if matches else ():
        if eviction.cause is not None and not eviction.cause.is_preemption:
            continue
        own = [] if eviction.by_pslot_preemption else by_slot[eviction.slot_id, False]
        found = _match_for(eviction, own)
        if not found and (eviction.by_pslot_preemption or Source.START_LOG not in eviction.seen):
            found = _match_for(eviction, by_slot[parent_slot_name(eviction.slot_id or ""), True])
        if found and (found.by_pslot_preemption or found not in joined):
            _add_match(eviction, found)
            joined.add(found)
    return [match for match in matches if match not in joined]


def _match_for(eviction: LoggedEviction, matches: Sequence[LoggedEviction]) -> LoggedEviction | None:
    """Return the last match for the eviction's machine before it, unless that machine is in doubt."""
    moment = (eviction.claimed or eviction.time).seconds
    if eviction.claimed or (matches and matches[0].by_pslot_preemption):
        earliest = moment - _CLAIM_SECONDS
    elif eviction.cause and eviction.started:
        earliest = eviction.started.seconds  # the job may have retired for long
    else:
        earliest = moment - _CLAIM_SECONDS - _VACATE_SECONDS
    if eviction.started:
        earliest = max(earliest, eviction.started.seconds + 1)  # the match that began this run is not the one
    recent = matches[
        bisect_left(matches, earliest, key=_seconds) : bisect_right(
            matches, moment + _SKEW_SECONDS, key=_seconds
        )
    ]
    found = [match for match in recent if eviction.machine.is_same(match.machine)]
    if not found and eviction.claimed:
        # The startd's own log shows that there was a match, so an only candidate is that one.
        found = [match for match in recent if eviction.machine.is_same(match.machine) is None]
        rival = eviction.taken_by.job if eviction.taken_by else None
        found = [
            match for match in found if rival and match.taken_by and match.taken_by.request == rival
        ] or found
        if len({match.machine for match in found}) > 1:
            return None
    # A later stamp is of a later match, unless the negotiator's clock is ahead.
    before = [match for match in found if _seconds(match) <= moment + 1]
    return before[-1] if before else found[0] if found and eviction.cause else None


def _add_match(eviction: LoggedEviction, match: LoggedEviction) -> None:
    assert match.taken_by
    known, matched = eviction.taken_by or Rival(), match.taken_by
    eviction.taken_by = Rival(
        known.job, known.user, matched.submitter, matched.request, matched.rank, matched.priority
    )
    if match.by_pslot_preemption or eviction.cause in (None, EvictionCause.PREEMPTION):
        eviction.cause = match.cause
    eviction.submitter, eviction.rank, eviction.priority = match.submitter, match.rank, match.priority
    eviction.by_pslot_preemption = match.by_pslot_preemption
    eviction.machine = eviction.machine.filled_from(match.machine)
    eviction.lines += match.lines
    eviction.seen |= match.seen
