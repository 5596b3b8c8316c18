"""The table of knobs. `Knob` explains the fields.

To add a knob, add a row to its section. Give it a `default` only if `matchmaker/config/data` has none, and
read it with `config.number(NAME)` or the like, which applies the default and the range.
"""

from __future__ import annotations

from functools import partial
from typing import Final

from matchmaker.config.knobs.knob import Ads, Component, Knob

_ALL: Final[tuple[Component, ...]] = ("negotiator", "scheduler", "simulator")
_OVER_TIME: Final[tuple[Component, ...]] = ("scheduler", "simulator")  # one cycle is too short to show these
_REAL_JOBS: Final[tuple[Component, ...]] = ("scheduler",)

_SLOT_AND_JOB: Final = Ads(my="slot", target="job")
_JOB_AND_SLOT: Final = Ads(my="job", target="slot")
_SLOT: Final = Ads(my="slot")
_JOB: Final = Ads(my="job")
_SCHEDD_AND_JOB: Final = Ads(my="schedd", target="job")

_MIN_INTERVAL: Final = 0.05
"""In seconds. HTCondor counts whole ones, and our scheduler also takes fractions."""

# What comes of an expression that does not parse.
_STARTD_DROPS_IT: Final = "the startd runs on without it (before 25.10, it exits)"
_STARTD_EXITS: Final = "the startd exits"
_STARTD_IGNORES_IT: Final = "the startd ignores it"
_NEGOTIATOR_EXITS: Final = "the negotiator exits"
_NEGOTIATOR_IGNORES_IT: Final = "the negotiator ignores it"
_SCHEDD_IGNORES_IT: Final = "the schedd ignores it"
_SCHEDD_CUTS_IT: Final = "the schedd ignores it, or the part from there on"
_SUBMIT_FAILS: Final = "condor_submit refuses every job that it applies to"
_STARTER_EXITS: Final = "the starter exits, and its job fails"

# Each of these makes the rows of one kind, and says what they have in common.
_startd = partial(Knob, daemon="STARTD", honoured_by=_OVER_TIME, captured=True)
_slot_policy = partial(_startd, ads=_SLOT_AND_JOB, if_unparsed=_STARTD_DROPS_IT, linted=True)
_slot_layout = partial(Knob, daemon="STARTD", honoured_by=_REAL_JOBS, shapes_slots=True)
_negotiator = partial(Knob, daemon="NEGOTIATOR", honoured_by=_ALL, captured=True)
_negotiator_policy = partial(_negotiator, if_unparsed=_NEGOTIATOR_EXITS, linted=True)
_schedd = partial(Knob, daemon="SCHEDD", honoured_by=_OVER_TIME, captured=True)
_schedd_in_cycle = partial(Knob, daemon="SCHEDD", honoured_by=_ALL, captured=True)
_job_policy = partial(_schedd, ads=_JOB, if_unparsed=_SCHEDD_IGNORES_IT)
_submit = partial(Knob, daemon="SCHEDD", honoured_by=_REAL_JOBS, would_change=("simulator",), captured=True)
_job_default = partial(_submit, ads=_JOB_AND_SLOT, if_unparsed=_SUBMIT_FAILS)
_submit_check = partial(_submit, would_change=())
_our_own = partial(Knob, daemon="SCHEDD", honoured_by=_REAL_JOBS)
_missed = partial(Knob, would_change=_OVER_TIME, captured=True)
_missed_in_cycle = partial(_missed, would_change=_ALL)
_defrag = partial(Knob, daemon="DEFRAG", honoured_by=_OVER_TIME, captured=True)
_defrag_policy = partial(_defrag, ads=_SLOT, if_unparsed="condor_defrag exits")
_other_slot_policy = partial(Knob, daemon="STARTD", ads=_SLOT_AND_JOB, if_unparsed=_STARTD_DROPS_IT)
_starter_policy = partial(Knob, daemon="STARTER", ads=_SLOT_AND_JOB, if_unparsed=_STARTER_EXITS)
_starter_text = partial(
    _starter_policy, type="string", may_be_text=True, if_unparsed="it is taken for plain text"
)

# fmt: off
_STARTD: Final = (
    _slot_policy("START", "boolean", slot_attribute="Start", honoured_by=_ALL,
                 if_unparsed="no job starts (before 25.10, the startd exits)"),
    _slot_policy("IS_OWNER", "boolean", slot_attribute="IsOwner", if_unparsed=_STARTD_EXITS),
    _startd("ISOWNER", "boolean", ads=_SLOT_AND_JOB, if_unparsed=_STARTD_EXITS),  # wins over IS_OWNER
    _slot_policy("WANT_HOLD", "boolean", slot_attribute="WANT_HOLD", default="False", often_set=True),
    _slot_policy("PREEMPT", "boolean", slot_attribute="PREEMPT", often_set=True),
    _slot_policy("PREEMPT_VANILLA", "boolean"),
    _slot_policy("SUSPEND", "boolean", slot_attribute="SUSPEND", often_set=True),
    _slot_policy("SUSPEND_VANILLA", "boolean"),
    _slot_policy("CONTINUE", "boolean", slot_attribute="CONTINUE"),
    _slot_policy("CONTINUE_VANILLA", "boolean"),
    _slot_policy("KILL", "boolean", slot_attribute="KILL"),
    _slot_policy("KILL_VANILLA", "boolean"),
    _slot_policy("WANT_SUSPEND", "boolean", slot_attribute="WANT_SUSPEND", often_set=True),
    _slot_policy("WANT_SUSPEND_VANILLA", "boolean"),
    _slot_policy("WANT_VACATE", "boolean", slot_attribute="WANT_VACATE"),
    _slot_policy("WANT_VACATE_VANILLA", "boolean"),
    _slot_policy("RANK", "real", slot_attribute="Rank", default="0.0", honoured_by=_ALL),
    _slot_policy("MAXJOBRETIREMENTTIME", "integer", slot_attribute="MaxJobRetirementTime", default="0",
                 unit="seconds", honoured_by=_ALL),
    _slot_policy("MACHINEMAXVACATETIME", "integer", slot_attribute="MachineMaxVacateTime", unit="seconds",
                 if_unparsed=_STARTD_EXITS),
    _slot_policy("WANT_HOLD_SUBCODE", "integer", slot_attribute="WANT_HOLD_SUBCODE"),
    _slot_policy("SLOT_WEIGHT", "real", slot_attribute="SlotWeight", honoured_by=_ALL,
                 if_unparsed=_STARTD_EXITS,
                 also_read_by=("NEGOTIATOR", "SCHEDD")),
    _slot_policy("CLAIM_WORKLIFE", "integer", slot_attribute="CLAIM_WORKLIFE", unit="seconds",
                 often_set=True),
    _slot_policy("WANT_HOLD_REASON", "string", slot_attribute="WANT_HOLD_REASON"),

    _startd("DEFAULT_DRAINING_START_EXPR", "boolean", ads=_SLOT_AND_JOB, if_unparsed=_STARTD_IGNORES_IT),
    _startd("MAX_DRAINING_ACTIVATION_DELAY", "integer", unit="seconds"),
    _startd("POLLING_INTERVAL", "integer", raised_to=_MIN_INTERVAL, unit="seconds"),
    _startd("UPDATE_INTERVAL", "integer", raised_to=_MIN_INTERVAL, unit="seconds"),
    _startd("STARTD_ATTRS", "list", honoured_by=_ALL, linted=True),
    _startd("STARTD_EXPRS", "list", honoured_by=_REAL_JOBS),
    _startd("SYSTEM_STARTD_ATTRS", "list", honoured_by=_REAL_JOBS),
    _startd("STARTD_JOB_ATTRS", "list", honoured_by=_ALL, also_read_by=("NEGOTIATOR",), linted=True),
    _startd("SYSTEM_STARTD_JOB_ATTRS", "list", honoured_by=_ALL, also_read_by=("NEGOTIATOR",)),
    _startd("DEDICATEDSCHEDULER", "string", ads=_SLOT, honoured_by=_REAL_JOBS, captured=False,
            if_unparsed="the startd leaves it out of the slot's ad"),
    _startd("COLLECTOR_HOST_STRING", "string", honoured_by=_REAL_JOBS, captured=False),
    _startd("EXECUTE", "string", honoured_by=_REAL_JOBS, captured=False),
    _startd("STARTER_NUM_THREADS_ENV_VARS", "list", honoured_by=_REAL_JOBS, captured=False),
    _startd("STARTER_SETS_HOME_ENV", "boolean", our_default="True", honoured_by=_REAL_JOBS, captured=False),
    _startd("MODIFY_REQUEST_EXPR_REQUEST<resource>", "integer", ads=_JOB_AND_SLOT, honoured_by=_ALL,
            if_unparsed=_STARTD_IGNORES_IT,
            often_set=True),
    _startd("MUST_MODIFY_REQUEST_EXPRS", "boolean", honoured_by=_ALL),
    _startd("ADVERTISE_PSLOT_ROLLUP_INFORMATION", "boolean", default="True"),
    _startd("STARTD_PARTITIONABLE_SLOT_ATTRS", "list"),
    _startd("SLOT<n>_<knob>", "string", honoured_by=_ALL, if_unparsed="those slots go without it"),
    _startd("SLOT_TYPE_<n>_<knob>", "string", honoured_by=_ALL, if_unparsed="those slots go without it"),
    _startd("NUM_CLAIMS", "integer", default="0", honoured_by=_ALL, also_read_by=("NEGOTIATOR",)),

    _slot_layout("NUM_CPUS", "integer", minimum=0),
    _slot_layout("MEMORY", "integer", default="$(DETECTED_MEMORY)", minimum=0, unit="MiB"),
    _slot_layout("RESERVED_MEMORY", "integer", minimum=0, unit="MiB"),
    _slot_layout("DISK", "integer", minimum=0, unit="KiB"),
    _slot_layout("MACHINE_RESOURCE_<resource>", "list"),
    _slot_layout("MACHINE_RESOURCE_NAMES", "list"),
    _slot_layout("OFFLINE_MACHINE_RESOURCE_<resource>", "list"),
    _slot_layout("CONSUMPTION_POLICY", "boolean"),
    _slot_layout("CONSUMPTION_<resource>", "real", ads=_SLOT_AND_JOB, if_unparsed=_STARTD_EXITS),
    _slot_layout("NUM_SLOTS", "integer", default="0", minimum=0),
    _slot_layout("NUM_SLOTS_TYPE_<n>", "integer", default="0", minimum=0),
    _slot_layout("MAX_SLOT_TYPES", "integer"),
    _slot_layout("SLOT_TYPE_<n>", "string"),
    _slot_layout("SLOT_TYPE_<n>_PARTITIONABLE", "boolean", default="False"),
    _slot_layout("SLOT_TYPE_<n>_BACKFILL", "boolean", default="False"),
)

_NEGOTIATOR: Final = (
    # Ranking and preemption
    _negotiator_policy("PREEMPTION_REQUIREMENTS", "boolean", ads=_SLOT_AND_JOB, often_set=True),
    _negotiator_policy("NEGOTIATOR_PRE_JOB_RANK", "real", ads=_SLOT_AND_JOB, often_set=True),
    _negotiator_policy("NEGOTIATOR_POST_JOB_RANK", "real", ads=_SLOT_AND_JOB, often_set=True),
    _negotiator_policy("PREEMPTION_RANK", "real", ads=_SLOT_AND_JOB),
    _negotiator("NEGOTIATOR_CONSIDER_PREEMPTION", "boolean", linted=True, often_set=True),
    _negotiator("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION", "boolean", linted=True),
    _negotiator("ALLOW_PSLOT_PREEMPTION", "boolean", default="False", linted=True),
    _negotiator("PREEMPTION_REQUIREMENTS_STABLE", "boolean", default="True", linted=True),
    _negotiator("PREEMPTION_RANK_STABLE", "boolean", default="True", linted=True),
    _negotiator("NEGOTIATOR_DEPTH_FIRST", "boolean", linted=True),
    _negotiator("NEGOTIATOR_IGNORE_JOB_RANKS", "boolean", default="False"),
    _negotiator("NEGOTIATOR_MATCHLIST_CACHING", "boolean"),
    _negotiator("NEGOTIATOR_MATCH_EXPRS", "list"),
    _negotiator("USE_RESOURCE_REQUEST_COUNTS", "boolean"),
    _negotiator("REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX", "string", since="25.5"),

    # The slots, jobs and submitters that take part
    _negotiator_policy("NEGOTIATOR_SLOT_CONSTRAINT", "boolean", ads=_SLOT),
    _negotiator_policy("NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT", "boolean", ads=_SLOT,
                       if_unparsed=_NEGOTIATOR_IGNORES_IT),
    _negotiator_policy("NEGOTIATOR_JOB_CONSTRAINT", "boolean", ads=_JOB, if_unparsed=_NEGOTIATOR_IGNORES_IT),
    _negotiator_policy("NEGOTIATOR_SUBMITTER_CONSTRAINT", "boolean", ads=Ads(my="submitter")),
    _negotiator_policy("GROUP_DYNAMIC_MACH_CONSTRAINT", "boolean", ads=_SLOT,
                       if_unparsed=_NEGOTIATOR_IGNORES_IT),
    _negotiator("NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD", "integer", unit="seconds"),
    _negotiator("MATCH_WORKING_CM_SLOTS", "boolean", default="False"),
    _negotiator("NEGOTIATOR_CROSS_SLOT_PRIOS", "boolean"),

    # Fair share
    _negotiator("NEGOTIATOR_USE_SLOT_WEIGHTS", "boolean", linted=True),
    _negotiator("FORCE_NEGOTIATOR_SLOT_WEIGHT", "boolean", since="25.5"),
    _negotiator("NEGOTIATOR_IGNORE_USER_PRIORITIES", "boolean"),
    _negotiator("NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES", "boolean"),
    _negotiator("USE_GLOBAL_JOB_PRIOS", "boolean"),
    _negotiator("PRIORITY_HALFLIFE", "real", minimum=1e-5, raised_to=1e-5, unit="seconds", linted=True),
    _negotiator("DEFAULT_PRIO_FACTOR", "real", linted=True),
    _negotiator("REMOTE_PRIO_FACTOR", "real"),
    _negotiator("NICE_USER_PRIO_FACTOR", "real"),
    _negotiator("ACCOUNTANT_LOCAL_DOMAIN", "string"),

    # Accounting groups
    _negotiator("GROUP_NAMES", "list", linted=True, often_set=True),
    _negotiator_policy("GROUP_SORT_EXPR", "real", ads=Ads(my="group")),
    _negotiator("GROUP_QUOTA_<group>", "real", minimum=0),
    _negotiator("GROUP_QUOTA_DYNAMIC_<group>", "real", default="0", minimum=0, maximum=1),
    _negotiator("GROUP_PRIO_FACTOR_<group>", "real", default="0"),
    _negotiator("GROUP_ACCEPT_SURPLUS", "boolean", linted=True),
    _negotiator("GROUP_ACCEPT_SURPLUS_<group>", "boolean", default="$(GROUP_ACCEPT_SURPLUS)"),
    _negotiator("GROUP_AUTOREGROUP", "boolean", linted=True),
    _negotiator("GROUP_AUTOREGROUP_<group>", "boolean", default="$(GROUP_AUTOREGROUP)"),
    _negotiator("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION", "boolean", linted=True),
    _negotiator("NEGOTIATOR_STRICT_ENFORCE_QUOTA", "boolean", default="True"),
    _negotiator("NEGOTIATOR_USE_WEIGHTED_DEMAND", "boolean"),
    _negotiator("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS", "integer", minimum=1, raised_to=1),
    _negotiator("GROUP_QUOTA_ROUND_ROBIN_RATE", "real", minimum=1.0, raised_to=1.0),

    # Concurrency limits. A limit such as `a.b` is in the set `a`, and defaults to that set's default.
    _negotiator("CONCURRENCY_LIMIT_DEFAULT", "real"),
    _negotiator("CONCURRENCY_LIMIT_DEFAULT_<set>", "real", default="$(CONCURRENCY_LIMIT_DEFAULT)"),
    _negotiator("<name>_LIMIT", "real", default="$(CONCURRENCY_LIMIT_DEFAULT)"),

    # When cycles run. A job that is submitted to our scheduler should start at once, not 20 seconds later.
    _negotiator("NEGOTIATOR_INTERVAL", "integer", minimum=_MIN_INTERVAL, unit="seconds",
                honoured_by=_OVER_TIME, often_set=True),
    _negotiator("NEGOTIATOR_CYCLE_DELAY", "integer", default="20", our_default="0.25", unit="seconds",
                honoured_by=_OVER_TIME),
    _negotiator("NEGOTIATOR_MIN_INTERVAL", "integer", unit="seconds", honoured_by=("simulator",),
                would_change=("scheduler",)),
    _schedd("SCHEDD_SEND_RESCHEDULE", "boolean", honoured_by=("simulator",)),

    # These would change the outcome, and need what no snapshot holds.
    _negotiator("CLASSAD_USER_LIBS", "list", honoured_by=(),
                refusal="loads functions from shared libraries; define them with classad.register"),
    _negotiator("NEGOTIATOR_CLASSAD_USER_MAP_NAMES", "list", honoured_by=(),
                refusal="reads map files on the central manager"),
)

_SCHEDD: Final = (
    # What the schedd offers to the negotiator
    _schedd_in_cycle("UID_DOMAIN", "string"),
    _schedd_in_cycle("ACCOUNTING_DOMAIN", "string"),
    # HTCondor's default follows the schedd's memory up to this, and a snapshot does not give that memory.
    _schedd_in_cycle("MAX_JOBS_RUNNING", "integer", our_default="10000"),
    _schedd_in_cycle("SCHEDD_ENABLE_PER_USER_MATCH_LIMITS", "boolean", default="True", since="25.11"),
    _schedd_in_cycle("MAX_CONCURRENT_UPLOADS", "integer", minimum=0, raised_to=0),
    _schedd_in_cycle("MAX_CONCURRENT_UPLOADS_PER_USER", "integer", minimum=0, raised_to=0, since="25.11"),
    _schedd_in_cycle("CURB_MATCHMAKING", "boolean", ads=Ads(my="schedd"), linted=True,
                     if_unparsed=_SCHEDD_CUTS_IT),
    # Its expression names its ads as JOB, SLOT, OWNER and SCHEDD.
    _schedd_in_cycle("START_VANILLA_UNIVERSE", "boolean", ads=Ads(my=None), linted=True,
                     if_unparsed=_SCHEDD_IGNORES_IT),
    _schedd_in_cycle("SCHEDD_SLOT_WEIGHT", "real", ads=_JOB, if_unparsed=_SCHEDD_IGNORES_IT),
    _schedd_in_cycle("SCHEDD_USE_SLOT_WEIGHT", "boolean"),
    _schedd_in_cycle("SIGNIFICANT_ATTRIBUTES", "list"),
    _schedd_in_cycle("ADD_SIGNIFICANT_ATTRIBUTES", "list"),
    _schedd_in_cycle("CLAIM_PARTITIONABLE_LEFTOVERS", "boolean", also_read_by=("NEGOTIATOR", "STARTD")),
    _schedd_in_cycle("REMOVE_SIGNIFICANT_ATTRIBUTES", "list", also_read_by=("NEGOTIATOR",)),
    _schedd_in_cycle("CLAIM_RECYCLING_CONSIDER_LIMITS", "boolean"),
    _schedd_in_cycle("NEGOTIATE_ALL_JOBS_IN_CLUSTER", "boolean", default="False"),

    # Claims
    _schedd("REQUEST_CLAIM_TIMEOUT", "integer", default="1800", unit="seconds"),
    _schedd("UNUSED_CLAIM_TIMEOUT", "integer", unit="seconds"),
    _schedd("DEDICATED_SCHEDULER_USE_FIFO", "boolean"),

    # Periodic policy. The <action> is HOLD, RELEASE or REMOVE, and the <tag> is one of its _NAMES.
    _schedd("PERIODIC_EXPR_INTERVAL", "integer", unit="seconds"),
    _schedd("SYSTEM_MAX_RELEASES", "integer", since="24.7"),
    _job_policy("SYSTEM_PERIODIC_HOLD", "boolean", linted=True, often_set=True),
    _job_policy("SYSTEM_PERIODIC_REMOVE", "boolean", linted=True, often_set=True),
    _job_policy("SYSTEM_PERIODIC_RELEASE", "boolean", linted=True, often_set=True),
    _job_policy("SYSTEM_PERIODIC_VACATE", "boolean", linted=True, honoured_by=(),
                would_change=_OVER_TIME),
    _job_policy("SYSTEM_PERIODIC_HOLD_REASON", "string", linted=True),
    _job_policy("SYSTEM_PERIODIC_REMOVE_REASON", "string", linted=True),
    _job_policy("SYSTEM_PERIODIC_HOLD_SUBCODE", "integer", linted=True),
    _schedd("SYSTEM_PERIODIC_<action>_NAMES", "list"),
    _job_policy("SYSTEM_PERIODIC_<action>_<tag>", "boolean"),
    _job_policy("SYSTEM_PERIODIC_<rule>_REASON", "string"),
    _job_policy("SYSTEM_PERIODIC_<rule>_SUBCODE", "integer"),

    # What a submit file leaves unsaid. The tool that submits reads these, on the schedd's machine.
    _job_default("JOB_DEFAULT_REQUESTMEMORY", "integer", unit="MiB", takes_size=True, linted=True),
    _job_default("JOB_DEFAULT_REQUESTDISK", "integer", unit="KiB", takes_size=True),
    _job_default("JOB_DEFAULT_REQUEST<resource>", "integer"),
    _job_default("DEFAULT_RANK", "real"),
    _job_default("APPEND_RANK", "real"),
    _job_default("APPEND_REQUIREMENTS", "boolean"),
    _job_default("APPEND_REQ_VANILLA", "boolean"),
    _job_default("DEFAULT_RANK_VANILLA", "real"),
    _job_default("APPEND_RANK_VANILLA", "real"),
    _submit("DEFAULT_UNIVERSE", "string"),
    _submit("SUBMIT_ATTRS", "list"),
    _submit("SUBMIT_EXPRS", "list"),
    _submit("SYSTEM_SUBMIT_ATTRS", "list"),
    _submit("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES", "string"),
    _submit("SUBMIT_GENERATE_CUSTOM_RESOURCE_REQUIREMENTS", "boolean"),
    _job_default("ON_EVICT_CHECK_<request>_REQUIREMENTS", "boolean", ads=_JOB),
    _submit_check("SUBMIT_TEMPLATE_NAMES", "list", captured=False),
    _submit_check("SUBMIT_TEMPLATE_<tag>", "string", captured=False),
    _submit_check("SUBMIT_REQUEST_MISSING_UNITS", "string"),
    _submit_check("SUBMIT_SKIP_FILECHECKS", "boolean"),
    _submit_check("ENABLE_DEPRECATION_WARNINGS", "boolean"),
    _submit_check("WARN_ON_UNUSED_SUBMIT_FILE_MACROS", "boolean"),
    _submit("FILESYSTEM_DOMAIN", "string", would_change=(), captured=False),

    # The grid universe. HTCondor does not have these.
    _our_own("GRID_POLL_INTERVAL", "real", default="10", raised_to=0.1, unit="seconds"),
    _our_own("GRID_ACCOUNTING_TIMEOUT", "real", default="120", unit="seconds"),
    _our_own("GRID_CALL_TIMEOUT", "real", default="60", unit="seconds"),
    _our_own("SGE_PARALLEL_ENVIRONMENT", "string", default="smp"),
    _our_own("SGE_MEMORY_RESOURCE", "string", default="mem_free"),
    _our_own("SLURM_RESULT_DIR", "string", default="~/.matchmaker/slurm"),
    _our_own("EC2_LISTING_DELAY", "real", default="30", unit="seconds"),
)

_DEFRAG: Final = (
    Knob("DAEMON_LIST", "list", "", honoured_by=_OVER_TIME),  # the rest count only if it has DEFRAG
    _defrag("DEFRAG_NAME", "string"),
    _defrag("DEFRAG_INTERVAL", "integer", unit="seconds"),
    _defrag("DEFRAG_DRAINING_MACHINES_PER_HOUR", "real", minimum=0, often_set=True),
    _defrag("DEFRAG_MAX_CONCURRENT_DRAINING", "integer", minimum=-1),
    _defrag("DEFRAG_MAX_WHOLE_MACHINES", "integer", minimum=-1),
    _defrag("DEFRAG_DRAINING_SCHEDULE", "string"),
    _defrag_policy("DEFRAG_DRAINING_START_EXPR", "boolean", ads=_SLOT_AND_JOB),
    _defrag_policy("DEFRAG_REQUIREMENTS", "boolean"),
    _defrag_policy("DEFRAG_CANCEL_REQUIREMENTS", "boolean"),
    _defrag_policy("DEFRAG_WHOLE_MACHINE_EXPR", "boolean"),
    _defrag_policy("DEFRAG_RANK", "real"),
)

# HTCondor reads these, and no part of this project acts on them.
_NOT_MODELLED: Final = (
    _missed("STARTD_SLOT_ATTRS", "list", "STARTD", linted=True),
    _missed_in_cycle("SHARED_MACHINE_RESOURCE_<resource>", "boolean", "STARTD", default="False", since="25.12"),
    Knob("RESERVED_DISK", "integer", "STARTD", unit="MiB", linted=True, would_change=_REAL_JOBS),
    Knob("STARTD_AD_REEVAL_EXPR", "boolean", "NEGOTIATOR", ads=Ads(my="slot", target="slot"), captured=True,
         if_unparsed="the negotiator takes it for True"),
    Knob("NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE", "integer", "NEGOTIATOR", minimum=1, captured=True),
    Knob("NEGOTIATOR_PREFETCH_REQUESTS", "boolean", "NEGOTIATOR", captured=True),
    Knob("START_LOCAL_UNIVERSE", "boolean", "SCHEDD", ads=_SCHEDD_AND_JOB, linted=True,
         if_unparsed=_SCHEDD_IGNORES_IT),
    Knob("START_SCHEDULER_UNIVERSE", "boolean", "SCHEDD", ads=_SCHEDD_AND_JOB, linted=True,
         if_unparsed=_SCHEDD_IGNORES_IT),
    _missed("JOB_TRANSFORM_NAMES", "list", "SCHEDD", linted=True),
    _missed("SUBMIT_REQUIREMENT_NAMES", "list", "SCHEDD", linted=True),
    Knob("SUBMIT_REQUIREMENT_<tag>", "boolean", "SCHEDD", ads=_SCHEDD_AND_JOB, if_unparsed=_SCHEDD_CUTS_IT),
    Knob("SUBMIT_REQUIREMENT_<tag>_REASON", "string", "SCHEDD", ads=_SCHEDD_AND_JOB,
         if_unparsed=_SCHEDD_CUTS_IT),
    Knob("SCHEDD_ATTRS", "list", "SCHEDD"),
    Knob("CONDOR_HOST", "string", ""),

    # Time limits on a cycle, and the pace and the number of a schedd's jobs
    _missed_in_cycle("NEGOTIATOR_MAX_TIME_PER_CYCLE", "integer", "NEGOTIATOR", unit="seconds"),
    _missed_in_cycle("NEGOTIATOR_MAX_TIME_PER_PIESPIN", "integer", "NEGOTIATOR", unit="seconds"),
    _missed_in_cycle("NEGOTIATOR_MAX_TIME_PER_SCHEDD", "integer", "NEGOTIATOR", unit="seconds"),
    _missed_in_cycle("NEGOTIATOR_MAX_TIME_PER_SUBMITTER", "integer", "NEGOTIATOR", unit="seconds"),
    _missed("JOB_START_COUNT", "integer", "SCHEDD"),
    _missed("JOB_START_DELAY", "integer", "SCHEDD", unit="seconds"),
    _missed("JOB_STOP_COUNT", "integer", "SCHEDD"),
    _missed("JOB_STOP_DELAY", "integer", "SCHEDD", unit="seconds"),
    _missed("MAX_JOBS_PER_OWNER", "integer", "SCHEDD"),
    _missed("MAX_JOBS_PER_SUBMISSION", "integer", "SCHEDD"),
    _missed("MAX_JOBS_SUBMITTED", "integer", "SCHEDD"),
    _missed("STARTUP_LIMIT_<setting>", "integer", "SCHEDD", unit="seconds"),
    _missed("FLOCK_TO", "list", "SCHEDD"),

    # What else changes a job, or ends its run
    _missed("SYSTEM_JOB_MACHINE_ATTRS", "list", "SCHEDD"),
    _missed("SYSTEM_PERIODIC_VACATE_NAMES", "list", "SCHEDD"),
    _missed("SYSTEM_ON_VACATE_COOL_DOWN", "integer", "SCHEDD", ads=_JOB, unit="seconds",
            if_unparsed=_SCHEDD_IGNORES_IT),
    _missed("SCHEDD_PREEMPTION_REQUIREMENTS", "boolean", "SCHEDD", ads=_SLOT_AND_JOB,
            if_unparsed=_SCHEDD_IGNORES_IT),

    # What else changes a slot, or takes it away
    _missed("STARTD_CRON_JOBLIST", "list", "STARTD"),
    _missed("STARTD_NOCLAIM_SHUTDOWN", "integer", "STARTD", unit="seconds"),
    _missed("DAEMON_SHUTDOWN", "boolean", "STARTD", ads=Ads(my="daemon"), if_unparsed="the daemon ignores it"),
    _missed("DAEMON_SHUTDOWN_FAST", "boolean", "STARTD", ads=Ads(my="daemon"),
            if_unparsed="the daemon ignores it"),
    _missed("HIBERNATE", "any", "STARTD", ads=_SLOT, if_unparsed=_STARTD_DROPS_IT),
    _missed("ENABLE_BACKFILL", "boolean", "STARTD"),
    _missed("ENABLE_CLAIMABLE_PARTITIONABLE_SLOTS", "boolean", "STARTD"),
)

# Expressions that only the linter looks into.
_OTHER_EXPRESSIONS: Final = (
    _other_slot_policy("START_BACKFILL", "boolean"),
    _other_slot_policy("EVICT_BACKFILL", "boolean"),
    _other_slot_policy("PERIODIC_CHECKPOINT", "boolean"),
    _other_slot_policy("RUNBENCHMARKS", "boolean"),
    _other_slot_policy("FETCHWORKDELAY", "integer", unit="seconds"),
    _other_slot_policy("UNHIBERNATE", "boolean", ads=_SLOT),
    Knob("STARTD_CRON_<job>_CONDITION", "boolean", "STARTD", ads=Ads(my="daemon"),
         if_unparsed="the startd never runs that job"),

    _starter_policy("SINGULARITY_JOB", "boolean"),
    _starter_policy("SINGULARITY_IMAGE_EXPR", "string", if_unparsed="it names no image"),
    _starter_text("SINGULARITY_BIND_EXPR", if_unparsed="it binds nothing"),
    _starter_text("SINGULARITY_EXTRA_ARGUMENTS"),
    _starter_text("MOUNT_UNDER_SCRATCH", ads=_JOB),
    _starter_policy("USE_DEFAULT_CONTAINER", "boolean"),
    _starter_policy("DOCKER_DROP_ALL_CAPABILITIES", "boolean"),
    _starter_policy("DOCKER_VOLUME_DIR_<volume>_MOUNT_IF", "boolean"),
    _starter_policy("ENABLE_SSH_TO_JOB", "boolean"),
    _starter_policy("CGROUP_HARD_MEMORY_LIMIT_EXPR", "integer"),
    _starter_policy("STARTER_RLIMIT_AS", "integer", unit="MiB",
                    if_unparsed="the starter ignores it, or the part from there on"),
    _starter_policy("JOB_RENICE_INCREMENT", "integer", ads=_JOB, if_unparsed="no job starts"),

    Knob("SCHEDD_PREEMPTION_RANK", "real", "SCHEDD", ads=_SLOT_AND_JOB, if_unparsed=_SCHEDD_IGNORES_IT),
    Knob("TRANSFER_QUEUE_USER_EXPR", "string", "SCHEDD", ads=_JOB, if_unparsed=_SCHEDD_CUTS_IT),
    Knob("ALTERNATE_JOB_SPOOL", "string", "SCHEDD", ads=_JOB, if_unparsed=_SCHEDD_IGNORES_IT),
    Knob("MAX_TRANSFER_INPUT_MB", "integer", "SCHEDD", ads=_JOB, unit="MiB",
         if_unparsed="the schedd or the shadow exits"),
    Knob("MAX_TRANSFER_OUTPUT_MB", "integer", "SHADOW", ads=_JOB, unit="MiB", if_unparsed="the shadow exits"),
    Knob("JOB_DEFAULT_LEASE_DURATION", "integer", "SCHEDD", ads=_JOB, unit="seconds",
         if_unparsed=_SUBMIT_FAILS),
    Knob("APPEND_REQ_VM", "boolean", "SCHEDD", ads=_JOB_AND_SLOT, if_unparsed=_SUBMIT_FAILS),
    # The router finds the job's attributes with either scope.
    Knob("JOB_ROUTER_SOURCE_JOB_CONSTRAINT", "boolean", "JOB_ROUTER", ads=Ads(my="job", target="job"),
         if_unparsed="the job router exits"),

    Knob("COLLECTOR_REQUIREMENTS", "boolean", "COLLECTOR", ads=Ads(my=None, target="daemon"),
         if_unparsed="the collector exits"),
    Knob("ABSENT_REQUIREMENTS", "boolean", "COLLECTOR", ads=Ads(my="daemon"),
         if_unparsed="the collector exits"),
    Knob("SEC_TOKEN_REVOCATION_EXPR", "boolean", "COLLECTOR", ads=Ads(my="token"),
         if_unparsed="no token is revoked"),
    Knob("ROOSTER_UNHIBERNATE", "boolean", "ROOSTER", ads=_SLOT,
         if_unparsed="condor_rooster exits"),
    Knob("ROOSTER_UNHIBERNATE_RANK", "real", "ROOSTER", ads=_SLOT, if_unparsed="condor_rooster exits"),
)
# fmt: on

KNOBS: Final = (*_STARTD, *_NEGOTIATOR, *_SCHEDD, *_DEFRAG, *_NOT_MODELLED, *_OTHER_EXPRESSIONS)
