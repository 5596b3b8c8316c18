"""Making ads safe to give to live daemons: no real address, no real file, and a clock that stands still."""

from __future__ import annotations

import functools
import re

from matchmaker.bench.text_ads import TextAd, attr_text, with_attrs

# A string literal is matched too, so that a clock inside one is passed over.
_CLOCK_OR_STRING = re.compile(
    r'(?P<string>"(?:[^"\\\n]|\\.)*")|\btime\s*\(\s*\)|\b(?:(?:my|target)\.)?CurrentTime\b', re.IGNORECASE
)
_ADDRESS = re.compile(r'<[\w.:\[\]-]+:\d+(?:\?[^<>"\s]*)?>')
SLOT_CLOCK = "PeerClock"  # each slot carries the clock, for the knobs of a negotiator that outlives one cycle
_CLAIM_SECRETS = ("ClaimId", "ClaimIds", "ClaimIdList", "ChildClaimIds", "PairedClaimId", "Capability")
_JOB_FILES = ("UserLog", "DAGManNodesLog", "x509userproxy", "ScitokensFile")


@functools.lru_cache(maxsize=1 << 16)
def freeze_clock(text: str, now: int | str) -> str:
    """Put the clock's reading, or an expression for it, in place of `time()` and `CurrentTime`."""
    return _CLOCK_OR_STRING.sub(lambda found: found["string"] or str(now), text)


def _replace_addresses_and_clock(ad: TextAd, address: str, now: int) -> TextAd:
    def sanitize(text: str) -> str:
        return freeze_clock(_ADDRESS.sub(address, text) if "<" in text else text, now)

    return {name: text if text.isdigit() else sanitize(text) for name, text in ad.items()}


def sanitize_slot(slot: TextAd, address: str, now: int) -> TextAd:
    """Return the slot as if its startd were at `address`, with the clock stopped at `now` and no claim id."""
    dropped = dict.fromkeys(("AddressV1", "LastHeardFrom", *_CLAIM_SECRETS))
    added = {"MyAddress": f'"{address}"', "StartdIpAddr": f'"{address}"', SLOT_CLOCK: now}
    return with_attrs(_replace_addresses_and_clock(slot, address, now), **added, **dropped)


def sanitize_job(job: TextAd, address: str, now: int) -> TextAd:
    """Return the job with every address replaced by `address`, the clock stopped at `now`, and no log or credential."""
    # As a list, FlockTo names no collector to the schedd but still tells autoclusters apart.
    flock_to = f"{{ {pools} }}" if (pools := attr_text(job, "FlockTo")) else None
    dropped = dict.fromkeys(
        (*_JOB_FILES, *_CLAIM_SECRETS, "StartdIpAddr", "AutoClusterId", "AutoClusterAttrs")
    )
    return with_attrs(_replace_addresses_and_clock(job, address, now), FlockTo=flock_to, **dropped)
