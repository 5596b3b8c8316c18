"""The knobs that make up a policy: which daemon reads each, and against which ads."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

DAEMONS: Final = ("STARTD", "NEGOTIATOR", "SCHEDD")


class Role(NamedTuple):
    """`my` and `target` are `slot`, `job`, empty for no ad, or `other` for an ad that we do not model."""

    daemon: str
    kind: str
    my: str = "other"
    target: str = "other"


def _roles(role: Role, names: str) -> dict[str, Role]:
    return dict.fromkeys(names.split(), role)


WITH_VANILLA: Final = ("PREEMPT", "SUSPEND", "CONTINUE", "KILL", "WANT_SUSPEND", "WANT_VACATE")
SYSTEM_POLICY: Final = tuple(
    f"SYSTEM_PERIODIC_{action}" for action in ("HOLD", "REMOVE", "RELEASE", "VACATE")
)
NEGOTIATOR_RANKS: Final = ("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_RANK")
EXPRESSIONS: Final = {
    **_roles(
        Role("STARTD", "boolean", "slot", "job"),
        "START IS_OWNER WANT_HOLD " + " ".join(f"{name} {name}_VANILLA" for name in WITH_VANILLA),
    ),
    **_roles(
        Role("STARTD", "number", "slot", "job"),
        "RANK MAXJOBRETIREMENTTIME MACHINEMAXVACATETIME WANT_HOLD_SUBCODE SLOT_WEIGHT CLAIM_WORKLIFE",
    ),
    "WANT_HOLD_REASON": Role("STARTD", "string", "slot", "job"),
    "PREEMPTION_REQUIREMENTS": Role("NEGOTIATOR", "boolean", "slot", "job"),
    **dict.fromkeys(NEGOTIATOR_RANKS, Role("NEGOTIATOR", "number", "slot", "job")),
    **_roles(
        Role("NEGOTIATOR", "boolean"),
        """NEGOTIATOR_SLOT_CONSTRAINT NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT NEGOTIATOR_JOB_CONSTRAINT
        NEGOTIATOR_SUBMITTER_CONSTRAINT GROUP_DYNAMIC_MACH_CONSTRAINT""",
    ),
    "GROUP_SORT_EXPR": Role("NEGOTIATOR", "number"),
    **dict.fromkeys(SYSTEM_POLICY, Role("SCHEDD", "boolean", "job", "")),
    **_roles(
        Role("SCHEDD", "string", "job", ""), "SYSTEM_PERIODIC_HOLD_REASON SYSTEM_PERIODIC_REMOVE_REASON"
    ),
    "SYSTEM_PERIODIC_HOLD_SUBCODE": Role("SCHEDD", "number", "job", ""),
    **_roles(
        Role("SCHEDD", "boolean"),
        "START_LOCAL_UNIVERSE START_SCHEDULER_UNIVERSE START_VANILLA_UNIVERSE CURB_MATCHMAKING",
    ),
}
SWITCHES: Final = _roles(
    Role("NEGOTIATOR", "switch"),
    """NEGOTIATOR_CONSIDER_PREEMPTION NEGOTIATOR_CONSIDER_EARLY_PREEMPTION ALLOW_PSLOT_PREEMPTION
    GROUP_ACCEPT_SURPLUS GROUP_AUTOREGROUP NEGOTIATOR_DEPTH_FIRST NEGOTIATOR_USE_SLOT_WEIGHTS
    NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION PREEMPTION_REQUIREMENTS_STABLE PREEMPTION_RANK_STABLE""",
)
SETTINGS: Final = {
    **_roles(Role("NEGOTIATOR", "text"), "GROUP_NAMES PRIORITY_HALFLIFE DEFAULT_PRIO_FACTOR"),
    **_roles(Role("STARTD", "text"), "STARTD_ATTRS STARTD_JOB_ATTRS STARTD_SLOT_ATTRS RESERVED_DISK"),
    **_roles(
        Role("SCHEDD", "text"), "SUBMIT_REQUIREMENT_NAMES JOB_TRANSFORM_NAMES JOB_DEFAULT_REQUESTMEMORY"
    ),
}
POLICY: Final = EXPRESSIONS | SWITCHES | SETTINGS
OF_A_SLOT: Final = re.compile(r"SLOT(?:_TYPE_)?\d+_(\w+)")
OF_A_GROUP: Final = re.compile(
    r"GROUP_(QUOTA_DYNAMIC|QUOTA(?!_MAX_ALLOC|_ROUND_ROBIN)|PRIO_FACTOR|ACCEPT_SURPLUS|AUTOREGROUP)_(.+)"
)
# HTCondor reads these too, though its table of defaults leaves them out.
UNLISTED: Final = re.compile(
    r"(SYSTEM_PERIODIC|SYSTEM_ON_EXIT|SUBMIT_|JOB_TRANSFORM|SCHEDD_PREEMPTION|DEFRAG|STARTD_CRON|SLOT_TYPE)\w*"
    r"|\w+_(ATTRS|EXPRS|VANILLA|VM|LIMIT)|SLOT\d+_\w+|GROUP_\w+_[\w.]+|NEGOTIATOR_\w+_CONSTRAINT|CONDOR_HOST"
)


def role_of(name: str) -> Role:
    name = name.upper()
    if slot := OF_A_SLOT.fullmatch(name):
        return POLICY.get(slot[1], Role("STARTD", "text"))
    if name in POLICY:
        return POLICY[name]
    if name.startswith(("SYSTEM_PERIODIC_", "SUBMIT_REQUIREMENT_")):
        target = "" if name.startswith("SYSTEM") else "other"
        kind = "string" if name.endswith(("_REASON", "_SUBCODE")) else "boolean"
        return Role("SCHEDD", kind, "other" if target else "job", target)
    return Role("NEGOTIATOR" if name.startswith("GROUP_") else "STARTD", "text")
