"""Giving each eviction the negotiator's match that led to it. The two share no job, so they meet by slot and time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Final

from matchmaker.logs.evictions import EvictionCause, LoggedEviction, Source
from matchmaker.logs.merging import SKEW_SECONDS, VACATE_SECONDS, began
from matchmaker.machine import parent_slot_name

_CLAIM_SECONDS: Final = 120  # the default of MATCH_TIMEOUT, within which a match is claimed


def join_matches(
    evictions: Iterable[LoggedEviction], sightings: Iterable[LoggedEviction]
) -> list[LoggedEviction]:
    """Add the NegotiatorLog's `sightings` to their evictions, and return those that have none, oldest first."""
    matches = sorted(_distinct(sightings), key=began)
    by_slot = defaultdict[tuple[str | None, bool], list[LoggedEviction]](list)
    for match in matches:
        by_slot[match.slot_id, match.by_pslot_preemption].append(match)
    joined = set()
    for eviction in evictions:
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


def _distinct(sightings: Iterable[LoggedEviction]) -> Iterable[LoggedEviction]:
    """Keep each match once, from the file that has the most of it. Its two lines may be a second apart."""
    kept: dict[tuple[Hashable, int], LoggedEviction] = {}
    for match in sorted(sightings, key=lambda match: -len(match.lines)):
        where, second = (match.slot or match.machine.address, _request(match)), int(began(match))
        if (where, second - 1) not in kept:
            kept.setdefault((where, second), match)
    return kept.values()


def _request(match: LoggedEviction) -> str | None:
    return match.taken_by.request if match.taken_by else None


def _match_for(eviction: LoggedEviction, matches: Sequence[LoggedEviction]) -> LoggedEviction | None:
    """Return the last match for the eviction's machine before it, unless that machine is in doubt."""
    if not matches:
        return None
    moment = (eviction.claimed or eviction.time).seconds
    first = bisect_left(matches, _earliest_match(eviction, moment, matches[0].by_pslot_preemption), key=began)
    recent = matches[first : bisect_right(matches, moment + SKEW_SECONDS, key=began)]
    found = [match for match in recent if eviction.machine.is_same(match.machine)]
    if not found and eviction.claimed:
        # The startd's own log shows that there was a match, so an only candidate is that one.
        found = [match for match in recent if eviction.machine.is_same(match.machine) is None]
        if eviction.taken_by and (rival := eviction.taken_by.job):
            found = [match for match in found if _request(match) == rival] or found
        if len({match.machine for match in found}) > 1:
            return None
    if before := [match for match in found if began(match) <= moment + 1]:
        return before[-1]
    return found[0] if found and eviction.cause else None  # the negotiator's clock is ahead


def _earliest_match(eviction: LoggedEviction, moment: float, kills_at_once: bool) -> float:
    after_start = eviction.started.seconds + 1 if eviction.started else 0  # not the match that began this run
    if eviction.claimed or kills_at_once:
        return max(after_start, moment - _CLAIM_SECONDS)
    if eviction.cause and eviction.started:
        return after_start  # the job may have retired for long
    return max(after_start, moment - _CLAIM_SECONDS - VACATE_SECONDS)


def _add_match(eviction: LoggedEviction, match: LoggedEviction) -> None:
    assert match.taken_by
    known = eviction.taken_by or match.taken_by
    eviction.taken_by = replace(match.taken_by, job=known.job, user=known.user)
    # The startd calls it priority whenever the claim's own job ranks no higher, whatever rule made the match.
    is_priority = eviction.cause is EvictionCause.PRIORITY and not match.by_pslot_preemption
    eviction.handed_on = is_priority and match.cause is EvictionCause.RANK
    if eviction.handed_on or match.by_pslot_preemption or eviction.cause in (None, EvictionCause.PREEMPTION):
        eviction.cause = match.cause
    eviction.submitter, eviction.rank, eviction.priority = match.submitter, match.rank, match.priority
    eviction.by_pslot_preemption = match.by_pslot_preemption
    eviction.machine = eviction.machine.filled_from(match.machine)
    eviction.lines += match.lines
    eviction.seen |= match.seen
