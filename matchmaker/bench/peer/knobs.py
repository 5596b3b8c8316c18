"""The daemons' configuration: a pool's matching policy, and for everything else our own settings."""

from __future__ import annotations

import re

from matchmaker.bench.peer.sanitize import SLOT_CLOCK, freeze
from matchmaker.bench.peer.wire import LOOPBACK
from matchmaker.config import Config
from matchmaker.snapshot import POLICY_KNOB

DAY = 86400
DEFAULT_DOMAIN = "example.org"

SLOT_EXPRESSIONS = re.compile("NEGOTIATOR_(PRE|POST)_JOB_RANK|PREEMPTION_(REQUIREMENTS|RANK)")
MATCH_EXPR_PREFIX = "NegotiatorMatchExpr"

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
    "CLASSAD_LIFETIME": DAY,
    "NEGOTIATOR_TIMEOUT": DAY,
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
    "REQUEST_CLAIM_TIMEOUT": DAY,
    "STARTD_CONTACT_TIMEOUT": DAY,
    "MAX_PENDING_STARTD_CONTACTS": 1,
    "MAX_SCHEDD_LOG": 0,
    "SCHEDD_DEBUG": "D_MATCH",
}
# A cycle runs when we ask for one, and its outcome does not depend on how fast this computer is.
NEGOTIATOR: dict[str, object] = COMMON | {
    "NEGOTIATOR_INFORM_STARTD": False,
    "NEGOTIATOR_INTERVAL": DAY,
    "NEGOTIATOR_CYCLE_DELAY": 0,
    "NEGOTIATOR_MIN_INTERVAL": 0,
    "PRIORITY_HALFLIFE": 1e30,
    "NEGOTIATOR_PREFETCH_REQUESTS_MAX_TIME": DAY,
    **{f"NEGOTIATOR_MAX_TIME_PER_{part}": DAY for part in ("CYCLE", "SCHEDD", "SUBMITTER", "PIESPIN")},
    "NEGOTIATOR_UPDATE_AFTER_CYCLE": True,
    "NEGOTIATOR_MATCH_LOG": "",
    "MAX_NEGOTIATOR_LOG": 0,
    "NEGOTIATOR_DEBUG": "D_MATCH D_SUB_SECOND",
}
# Only the verbose log has the cause of a preemption of dynamic slots, and only the claim has its victims.
DSLOT_DETAILS: dict[str, object] = {
    "NEGOTIATOR_DEBUG": "D_MATCH D_SUB_SECOND D_FULLDEBUG",
    "MAX_PENDING_STARTD_CONTACTS": 0,
}


def policy_knobs(config: Config, subsystem: str, now: int) -> dict[str, object]:
    """The matching policy as that daemon would read it, with macros expanded and the clock stopped."""
    config = config.for_subsystem(subsystem)
    knobs = {"UID_DOMAIN": DEFAULT_DOMAIN, "MAX_JOBS_RUNNING": "10000"}
    knobs |= {
        name.upper(): config.get(name) or ""
        for name in config.explicit_names()
        if POLICY_KNOB.fullmatch(name)
    }
    # These may have any name, so they travel under the prefix that HTCondor would give them.
    match_exprs = {
        MATCH_EXPR_PREFIX + name.removeprefix(MATCH_EXPR_PREFIX): config.get(name) or ""
        for name in config.strings("NEGOTIATOR_MATCH_EXPRS")
        if re.fullmatch(r"\w+", name)
    }
    knobs |= match_exprs | {"NEGOTIATOR_MATCH_EXPRS": ",".join(match_exprs)}
    return {
        name: freeze(value, f"MY.{SLOT_CLOCK}" if SLOT_EXPRESSIONS.fullmatch(name) else now)
        for name, value in knobs.items()
    }
