"""The daemons' configuration: the snapshot's matching policy, and our own settings for everything else."""

from __future__ import annotations

import re

from matchmaker.bench.peer.sanitize import SLOT_CLOCK, freeze_clock
from matchmaker.bench.peer.wire import LOOPBACK
from matchmaker.config import Ads, Config, find_knob, is_captured

_DAY = 86400
DEFAULT_DOMAIN = "example.org"

_MATCH_EXPR_PREFIX = "NegotiatorMatchExpr"

# The daemons listen on loopback alone, look up no name, and send no mail.
LOOPBACK_ONLY: dict[str, object] = {
    "NETWORK_INTERFACE": LOOPBACK,
    "BIND_ALL_INTERFACES": False,
    "ENABLE_IPV4": True,
    "ENABLE_IPV6": False,
    "NO_DNS": True,
    "DEFAULT_DOMAIN_NAME": DEFAULT_DOMAIN,
    "NETWORK_HOSTNAME": f"peer.{DEFAULT_DOMAIN}",
    "CONDOR_HOST": LOOPBACK,
    "COLLECTOR_HOST": f"{LOOPBACK}:0",
    "USE_SHARED_PORT": False,
    "MAIL": "/bin/true",
    "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS",
    "SEC_USE_FAMILY_SESSION": False,
    "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": False,
    "COLLECTOR_BOOTSTRAP_SSL_CERTIFICATE": False,
    **{f"SEC_DEFAULT_{feature}": "OPTIONAL" for feature in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")},
    **{f"ALLOW_{level}": LOOPBACK for level in ("READ", "WRITE", "DAEMON", "NEGOTIATOR")},
}
COMMON: dict[str, object] = LOOPBACK_ONLY | {
    "LOCAL_CONFIG_FILE": "",
    "LOCAL_CONFIG_DIR": "",
    "USE_PROCD": False,
    "CONDOR_FSYNC": False,
    "LOGS_USE_TIMESTAMP": True,
    "CLASSAD_LIFETIME": _DAY,
    "NEGOTIATOR_TIMEOUT": _DAY,
}
COLLECTOR: dict[str, object] = COMMON | {"COLLECTOR_QUERY_WORKERS": 0}
# The schedd starts nothing, and waits for ever on the claims that it asks for.
SCHEDD: dict[str, object] = COMMON | {
    "SEC_CLIENT_NEGOTIATION": "NEVER",
    "SHADOW": "/bin/false",
    "START_LOCAL_UNIVERSE": False,
    "START_SCHEDULER_UNIVERSE": False,
    "PERIODIC_EXPR_INTERVAL": 0,
    "CURB_MATCHMAKING": False,
    "REQUEST_CLAIM_TIMEOUT": _DAY,
    "STARTD_CONTACT_TIMEOUT": _DAY,
    "MAX_PENDING_STARTD_CONTACTS": 1,
    "MAX_SCHEDD_LOG": 0,
    "SCHEDD_DEBUG": "D_MATCH",
}
# A cycle runs when we ask for one, and its outcome does not depend on how fast this computer is.
NEGOTIATOR: dict[str, object] = COMMON | {
    "NEGOTIATOR_INFORM_STARTD": False,
    "NEGOTIATOR_INTERVAL": _DAY,
    "NEGOTIATOR_CYCLE_DELAY": 0,
    "NEGOTIATOR_MIN_INTERVAL": 0,
    "PRIORITY_HALFLIFE": 1e30,
    "NEGOTIATOR_PREFETCH_REQUESTS_MAX_TIME": _DAY,
    **{f"NEGOTIATOR_MAX_TIME_PER_{part}": _DAY for part in ("CYCLE", "SCHEDD", "SUBMITTER", "PIESPIN")},
    "NEGOTIATOR_UPDATE_AFTER_CYCLE": True,
    "NEGOTIATOR_MATCH_LOG": "",
    "MAX_NEGOTIATOR_LOG": 0,
    "NEGOTIATOR_DEBUG": "D_MATCH D_SUB_SECOND",
}
# Added under ALLOW_PSLOT_PREEMPTION. Only the verbose log gives the cause of such a preemption, and only the
# schedd's request for the claim names its victims.
PSLOT_PREEMPTION: dict[str, object] = {
    "NEGOTIATOR_DEBUG": "D_MATCH D_SUB_SECOND D_FULLDEBUG",
    "MAX_PENDING_STARTD_CONTACTS": 0,
}


def policy_knobs(config: Config, subsystem: str, now: int) -> dict[str, object]:
    """Return the matching policy as the `subsystem` would read it, with macros expanded and the clock stopped."""
    config = config.for_subsystem(subsystem)
    knobs = {"UID_DOMAIN": DEFAULT_DOMAIN, "MAX_JOBS_RUNNING": "10000"}
    knobs |= {
        name.upper(): config.get(name) or "" for name in config.explicit_names() if _is_matching_policy(name)
    }
    # These may have any name, even that of a knob of ours, so they go under the prefix that HTCondor would give them.
    match_exprs = {
        _MATCH_EXPR_PREFIX + name.removeprefix(_MATCH_EXPR_PREFIX): config.get(name) or ""
        for name in config.strings("NEGOTIATOR_MATCH_EXPRS")
        if re.fullmatch(r"\w+", name)
    }
    knobs |= match_exprs | {"NEGOTIATOR_MATCH_EXPRS": ",".join(match_exprs)}
    return {name: freeze_clock(value, _clock_for(name, now)) for name, value in knobs.items()}


def _is_matching_policy(name: str) -> bool:
    """Return whether the knob may be passed on to a real daemon.

    A snapshot also keeps knobs that we refuse, such as CLASSAD_USER_LIBS, which would have the daemon load code.
    """
    knob = find_knob(name)
    if knob is None or knob.refusal:
        return False
    if knob.honoured_by and "negotiator" not in knob.honoured_by:  # such as NEGOTIATOR_INTERVAL
        return False
    return is_captured(name, "NEGOTIATOR") or (is_captured(name, "SCHEDD") and bool(knob.honoured_by))


def _clock_for(name: str, now: int) -> int | str:
    """Return what stands for the time in a knob.

    The negotiator's config outlives one snapshot, so its expressions on a slot read the time from that slot.
    """
    knob = find_knob(name)
    if knob and knob.daemon == "NEGOTIATOR" and knob.ads == Ads(my="slot", target="job"):
        return f"MY.{SLOT_CLOCK}"
    return now
