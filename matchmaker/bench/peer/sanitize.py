"""Making ads safe to give to live daemons: no real address, no real file, and a clock that stands still."""

from __future__ import annotations

import functools
import re

from matchmaker.bench.text_ads import TextAd, lookup, number, replaced

CLOCK = re.compile(
    r'("(?:[^"\\\n]|\\.)*")|\btime\s*\(\s*\)|\b(?:(?:my|target)\.)?CurrentTime\b', re.IGNORECASE
)
ADDRESS = re.compile(r'<[\w.:\[\]-]+:\d+(?:\?[^<>"\s]*)?>')
SLOT_CLOCK = "PeerClock"  # each slot carries the clock, for the knobs of a negotiator that outlives one cycle
CLAIM_SECRETS = ("ClaimId", "ClaimIds", "ClaimIdList", "ChildClaimIds", "PairedClaimId", "Capability")
JOB_FILES = ("UserLog", "DAGManNodesLog", "x509userproxy", "ScitokensFile")
# The others are never offered to a negotiator, and the schedd would start programs for them.
NEGOTIATED_UNIVERSES = (5, 10, 13)


@functools.lru_cache(maxsize=1 << 16)
def freeze(text: str, now: int | str) -> str:
    """Put the clock's reading, or an expression for it, in place of `time()` and `CurrentTime`."""
    return CLOCK.sub(lambda found: found[1] or str(now), text)


def _sealed(ad: TextAd, address: str, now: int) -> TextAd:
    def seal(text: str) -> str:
        return freeze(ADDRESS.sub(address, text) if "<" in text else text, now)

    return {name: text if text.isdigit() else seal(text) for name, text in ad.items()}


def sealed_slot(slot: TextAd, address: str, now: int) -> TextAd:
    """The slot as if its startd were at `address`."""
    dropped = dict.fromkeys(("AddressV1", "LastHeardFrom", *CLAIM_SECRETS))
    added = {"MyAddress": f'"{address}"', "StartdIpAddr": f'"{address}"', SLOT_CLOCK: now}
    return replaced(_sealed(slot, address, now), **added, **dropped)


def sealed_job(job: TextAd, address: str, now: int) -> TextAd:
    # As a list, FlockTo names no collector to the schedd but still tells autoclusters apart.
    flock_to = f"{{ {pools} }}" if (pools := lookup(job, "FlockTo")) else None
    dropped = dict.fromkeys((*JOB_FILES, *CLAIM_SECRETS, "StartdIpAddr", "AutoClusterId", "AutoClusterAttrs"))
    return replaced(_sealed(job, address, now), FlockTo=flock_to, **dropped)


def is_negotiated(job: TextAd) -> bool:
    return number(job, "JobUniverse", 5) in NEGOTIATED_UNIVERSES
