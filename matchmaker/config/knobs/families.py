"""The knobs whose names HTCondor puts together at run time, such as `MAX_<daemon>_LOG`.

`<name>` stands for any text, `<n>` for a number, and each other placeholder for one of its `_CHOICES`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Final, NamedTuple

from matchmaker.config.knobs.catalogue import CatalogueEntry

SUBSYSTEMS: Final = """MASTER COLLECTOR NEGOTIATOR SCHEDD SHADOW STARTD STARTER DEFRAG JOB_ROUTER SHARED_PORT
    GRIDMANAGER CREDD DAGMAN GANGLIAD HAD KBDD REPLICATION ROOSTER TRANSFERER PROCD C_GAHP TOOL SUBMIT""".split()

_CHOICES: Final = {
    "daemon": SUBSYSTEMS,
    "level": """READ WRITE ADMINISTRATOR CONFIG DAEMON NEGOTIATOR ADVERTISE_MASTER ADVERTISE_SCHEDD
        ADVERTISE_STARTD CLIENT DEFAULT""".split(),
    "category": """ERROR STATUS JOB MACHINE CONFIG PROTOCOL PRIV DAEMONCORE FULLDEBUG SECURITY COMMAND MATCH NETWORK
        KEYBOARD PROCFAMILY IDLE THREADS ACCOUNTANT SYSCALLS CRON HOSTNAME PERF_TRACE LOAD AUDIT TEST STATS
        MATERIALIZE""".split(),
    "access": ["ALLOW", "DENY"],
    "feature": ["AUTHENTICATION", "ENCRYPTION", "INTEGRITY", "NEGOTIATION"],
    "action": ["HOLD", "RELEASE", "REMOVE", "VACATE"],
    "cron": ["STARTD_CRON", "SCHEDD_CRON", "BENCHMARKS"],
    "resource": ["CPUS", "MEMORY", "DISK", "GPUS"],
    "hook": """FETCH_WORK REPLY_FETCH REPLY_CLAIM EVICT_CLAIM PREPARE_JOB PREPARE_JOB_BEFORE_TRANSFER
        SHADOW_PREPARE_JOB UPDATE_JOB_INFO JOB_EXIT TRANSLATE_JOB JOB_FINALIZE JOB_CLEANUP""".split(),
}

_OF_ANY_TYPE: Final = """
    <access>_<level> <access>_<level>_<daemon> SETTABLE_ATTRS_<level> SEC_<level>_<feature>
    SEC_<level>_AUTHENTICATION_METHODS SEC_<level>_CRYPTO_METHODS SEC_<level>_AUTHENTICATION_TIMEOUT
    SEC_<level>_SESSION_DURATION SEC_<level>_SESSION_LEASE SEC_<daemon>_<level>_SESSION_DURATION
    SEC_SCITOKENS_PLUGIN_<name>_COMMAND SEC_SCITOKENS_PLUGIN_<name>_MAPPING

    <daemon> <daemon>_ARGS <daemon>_ENVIRONMENT <daemon>_USERID <daemon>_NAME <daemon>_HOST <daemon>_ATTRS
    <daemon>_EXPRS SYSTEM_<daemon>_ATTRS <daemon>_ADDRESS_FILE <daemon>_SUPER_ADDRESS_FILE <daemon>_ADMIN_EMAIL
    <daemon>_DAEMON_AD_FILE <daemon>_DAEMON_HISTORY <daemon>_CLASSAD_USER_MAP_NAMES <daemon>_USE_SHARED_PORT
    <daemon>_KILL_CHILDREN_ON_EXIT <daemon>_DEBUG_WAIT <daemon>_JOB_HOOK_KEYWORD <daemon>_DEFAULT_JOB_HOOK_KEYWORD
    <daemon>_DEBUG <daemon>_LOCK <daemon>_LOG <daemon>_LOG_KEEP_OPEN MAX_<daemon>_LOG
    <daemon>_<category>_LOG MAX_<daemon>_<category>_LOG MAX_NUM_<daemon>_<category>_LOG
    TRUNC_<daemon>_<category>_LOG_ON_OPEN MASTER_SHUTDOWN_<name>
    CLASSAD_USER_MAPFILE_<name> CLASSAD_USER_MAPDATA_<name> CLASSAD_USER_MAP_PREFIX_<name>
    STATISTICS_WINDOW_SECONDS_<name> STATISTICS_WINDOW_QUANTUM_<name>

    <cron>_JOBLIST <cron>_CONFIG_VAL <cron>_MAX_JOB_LOAD <cron>_LOG_NON_ZERO_EXIT <cron>_<name>_EXECUTABLE
    <cron>_<name>_ARGS <cron>_<name>_ENV <cron>_<name>_CWD <cron>_<name>_MODE <cron>_<name>_PERIOD
    <cron>_<name>_PREFIX <cron>_<name>_KILL <cron>_<name>_RECONFIG <cron>_<name>_RECONFIG_RERUN
    <cron>_<name>_JOB_LOAD <cron>_<name>_SLOTS <cron>_<name>_METRICS <cron>_<name>_CONDITION
    <name>_HOOK_<hook> <name>_HOOK_<hook>_ARGS <name>_HOOK_<hook>_TIMEOUT

    SLOT_TYPE_<n> SLOT_TYPE_<n>_PARTITIONABLE SLOT_TYPE_<n>_BACKFILL SLOT_TYPE_<n>_HIDDEN
    SLOT_TYPE_<n>_NAME_PREFIX SLOT<n>_USER SLOT<n>_EXECUTE SLOT<n>_CPU_AFFINITY SLOT<n>_JOB_HOOK_KEYWORD
    MACHINE_RESOURCE_<name> MACHINE_RESOURCE_INVENTORY_<name> OFFLINE_MACHINE_RESOURCE_<name>
    SHARED_MACHINE_RESOURCE_<name> ENVIRONMENT_FOR_ASSIGNED<name> ENVIRONMENT_VALUE_FOR_UNASSIGNED<name>
    CONSUMPTION_<name> CONSUMPTION_<resource> MODIFY_REQUEST_EXPR_REQUEST<name>
    MODIFY_REQUEST_EXPR_REQUEST<resource> DOCKER_VOLUME_DIR_<name> DOCKER_VOLUME_DIR_<name>_MOUNT_IF
    STARTER_DIAGNOSTIC_<name> SSH_TO_JOB_<name>_CMD <name>_TEST_URL

    <name>_LIMIT SYSTEM_PERIODIC_<action>_NAMES SYSTEM_PERIODIC_<action>_REASON SYSTEM_PERIODIC_<action>_SUBCODE
    SYSTEM_PERIODIC_<action>_<name> SYSTEM_PERIODIC_<action>_<name>_REASON SYSTEM_PERIODIC_<action>_<name>_SUBCODE
    SUBMIT_REQUIREMENT_<name> SUBMIT_REQUIREMENT_<name>_REASON SUBMIT_TEMPLATE_<name> JOB_TRANSFORM_<name>
    SCHEDD_ROUND_ATTR_<name> SCHEDD_COLLECT_STATS_FOR_<name> SCHEDD_COLLECT_STATS_BY_<name>
    SCHEDD_EXPIRE_STATS_BY_<name> ON_EVICT_CHECK_<name>_REQUIREMENTS

    JOB_ROUTER_ROUTE_<name> JOB_ROUTER_TRANSFORM_<name> JOB_ROUTER_CREATE_IDTOKEN_<name>
    JOB_ROUTER_SCHEDD<n>_ADDRESS_FILE JOB_ROUTER_SCHEDD<n>_JOB_QUEUE_LOG JOB_ROUTER_SCHEDD<n>_NAME
    JOB_ROUTER_SCHEDD<n>_POOL GRIDMANAGER_JOB_PROBE_INTERVAL_<name> GRIDMANAGER_JOB_PROBE_RATE_<name>
    GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE_<name>
    <name>_CLIENT_ID <name>_CLIENT_SECRET_FILE <name>_RETURN_URL_SUFFIX <name>_AUTHORIZATION_URL <name>_TOKEN_URL
""".split()

_OF_ANY_DAEMON: Final = """
    MAX_NUM_<name>_LOG TRUNC_<name>_LOG_ON_OPEN
    MASTER_<name>_BACKOFF_CONSTANT MASTER_<name>_BACKOFF_CEILING MASTER_<name>_BACKOFF_FACTOR
    MASTER_<name>_RECOVER_FACTOR MASTER_<name>_CONTROLLER
    HA_<name>_LOCK_URL HA_<name>_LOCK_HOLD_TIME HA_<name>_POLL_PERIOD
""".split()
"""In these, `<name>` is one of HTCondor's daemons or one of the site's."""

_FAMILIES: Final = dict.fromkeys((*_OF_ANY_TYPE, *_OF_ANY_DAEMON), CatalogueEntry()) | {
    "NUM_SLOTS_TYPE_<n>": CatalogueEntry("integer", "STARTD"),
    "GROUP_QUOTA_<name>": CatalogueEntry("real", "NEGOTIATOR"),
    "GROUP_QUOTA_DYNAMIC_<name>": CatalogueEntry("real", "NEGOTIATOR"),
    "GROUP_PRIO_FACTOR_<name>": CatalogueEntry("real", "NEGOTIATOR"),
    "GROUP_ACCEPT_SURPLUS_<name>": CatalogueEntry("boolean", "NEGOTIATOR"),
    "GROUP_AUTOREGROUP_<name>": CatalogueEntry("boolean", "NEGOTIATOR"),
    "CONCURRENCY_LIMIT_DEFAULT_<name>": CatalogueEntry("real", "NEGOTIATOR"),
    "SUBMIT_REQUIREMENT_<name>_IS_WARNING": CatalogueEntry("boolean", "SCHEDD"),
    "MAX_NUM_<daemon>_LOG": CatalogueEntry("integer", minimum=0),
    "TRUNC_<daemon>_LOG_ON_OPEN": CatalogueEntry("initial"),
    "<daemon>_MAX_FILE_DESCRIPTORS": CatalogueEntry("integer"),
    "<daemon>_NOT_RESPONDING_TIMEOUT": CatalogueEntry("integer"),
    "<daemon>_TIMEOUT_MULTIPLIER": CatalogueEntry("integer"),
}

_CHOICE: Final = re.compile(rf"<({'|'.join(_CHOICES)})>")
_DIGITS: Final = re.compile(r"\d+")


class Member(NamedTuple):
    """A name's place in a family."""

    family: str
    """The family's pattern, such as `GROUP_QUOTA_<name>`."""
    tag: str = ""
    """What stands for `<name>`."""

    @property
    def entry(self) -> CatalogueEntry:
        return _FAMILIES[self.family]

    @property
    def needs_daemon(self) -> bool:
        """Whether it is read only if its tag is the name of a daemon."""
        return self.family in _OF_ANY_DAEMON


def family_of(name: str) -> Member | None:
    """Return the family that fixes the most of a name in upper case, or None if none fits."""
    if family := _closed_families().get(_DIGITS.sub("<n>", name)):
        return Member(family)
    by_first_word = _open_families()
    for start, end, family in (*by_first_word.get(name.partition("_")[0], ()), *by_first_word[""]):
        if name.startswith(start) and name.endswith(end) and len(name) > len(start) + len(end):
            return Member(family, name[len(start) : len(name) - len(end)])
    return None


def family_words() -> set[str]:
    """Return the words of which the families' fixed parts are made."""
    choices = (choice for each in _CHOICES.values() for choice in each)
    whole = (text for family in _FAMILIES if "<resource>" in family for text in _spelt_out(family))
    return set(re.findall(r"[A-Z]+", " ".join((*_FAMILIES, *choices, *whole))))


def _spelt_out(pattern: str) -> list[str]:
    """Return a pattern once for each way to fill its placeholders, but for `<name>` and `<n>`."""
    texts = [pattern]
    for kind in _CHOICE.findall(pattern):
        texts = [text.replace(f"<{kind}>", choice) for text in texts for choice in _CHOICES[kind]]
    return texts


def _patterns(*, is_open: bool) -> Iterator[tuple[str, str]]:
    families = (family for family in _FAMILIES if ("<name>" in family) == is_open)
    return ((text, family) for family in families for text in _spelt_out(family))


@cache
def _closed_families() -> dict[str, str]:
    return dict(_patterns(is_open=False))


@cache
def _open_families() -> dict[str, list[tuple[str, str, str]]]:
    """Return the text before and after each family's `<name>`, by its first word and the longest first."""
    by_first_word: dict[str, list[tuple[str, str, str]]] = {}
    for text, family in sorted(_patterns(is_open=True), key=lambda each: -len(each[0])):
        start, _, end = text.partition("<name>")
        by_first_word.setdefault(start.partition("_")[0], []).append((start, end, family))
    return by_first_word
