"""The knobs that decide a negotiation cycle, read and checked once."""

from __future__ import annotations

from typing import Final, NamedTuple

from classad.model import Expr
from matchmaker.config.config import Config
from matchmaker.config.dialects import dialect_named
from matchmaker.config.knobs import KNOBS
from matchmaker.config.language import Origin

ROOT_GROUP: Final = "<none>"
"""The accounting group above all others, which holds the submitters that are in no other."""

_MATCH_EXPR_PREFIX: Final = "NegotiatorMatchExpr"
_REFUSED_KNOBS: Final = [knob for knob in KNOBS if knob.refusal]


class GroupPolicy(NamedTuple):
    """The knobs of one accounting group."""

    name: str
    quota: float
    static: bool
    """Whether the quota is in slot weight. Otherwise it is a fraction of the parent's."""
    accepts_surplus: bool
    autoregroup: bool
    priority_factor: float
    """Zero if the group has none of its own."""


def startd_job_attrs(config: Config) -> list[str]:
    """Return the attributes that a startd copies from a running job into its slot's ad."""
    return _job_attrs_in_slots(config.for_subsystem("STARTD"))


def lists_defrag(config: Config) -> bool:
    """Return whether the master starts a condor_defrag."""
    return "DEFRAG" in map(str.upper, config.strings("DAEMON_LIST"))


def _job_attrs_in_slots(config: Config) -> list[str]:
    return config.strings("STARTD_JOB_ATTRS") + config.strings("SYSTEM_STARTD_JOB_ATTRS")


def _is_on(config: Config, switch: str) -> bool:
    """Read a switch that older versions lack. There it is off, whatever the config says."""
    return config.version_has(switch) and config.boolean(switch)


class ScheddPolicy:
    """The knobs that decide what a schedd offers to the negotiator, and what it does with a match."""

    def __init__(self, config: Config) -> None:
        self.config = config = config.for_subsystem("SCHEDD")
        boolean, expression, strings = config.boolean, config.expression, config.strings

        # The domain in its submitters' names. It is often the host's name, which a snapshot may not know.
        domain_knob = "ACCOUNTING_DOMAIN" if config.origin("ACCOUNTING_DOMAIN") else "UID_DOMAIN"
        self.domain = config.explicit(domain_knob) if config.is_known(domain_knob) else None
        self.max_running = config.integer("MAX_JOBS_RUNNING")
        self.jobs_per_turn: int | None = None
        if _is_on(config, "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS"):
            self.jobs_per_turn = config.integer("MAX_CONCURRENT_UPLOADS_PER_USER") or None
        self.curb = expression("CURB_MATCHMAKING")
        self.start_vanilla = expression("START_VANILLA_UNIVERSE")
        self.job_weight = expression("SCHEDD_SLOT_WEIGHT")
        self.slot_weight = config.expression_or_default("SLOT_WEIGHT")
        self.weighs_jobs = boolean("SCHEDD_USE_SLOT_WEIGHT")
        self.significant = strings("SIGNIFICANT_ATTRIBUTES")
        self.added_significant = strings("ADD_SIGNIFICANT_ATTRIBUTES")
        self.removed_significant = strings("REMOVE_SIGNIFICANT_ATTRIBUTES")
        self.reuse_considers_limits = boolean("CLAIM_RECYCLING_CONSIDER_LIMITS")
        self.claims_leftovers = boolean("CLAIM_PARTITIONABLE_LEFTOVERS")
        self.tries_every_job = boolean("NEGOTIATE_ALL_JOBS_IN_CLUSTER")


class Policy:
    """The negotiator's knobs. Making one raises `InputError`, with its place, for a knob that is wrong."""

    def __init__(self, config: Config) -> None:
        self.config = config = config.for_subsystem("NEGOTIATOR")
        self.dialect = dialect_named(config.version)
        boolean, expression, number, strings = (
            config.boolean,
            config.expression,
            config.number,
            config.strings,
        )
        for knob in _REFUSED_KNOBS:
            if config.explicit(knob.name):
                raise config.error(knob.name, f"is not supported: it {knob.refusal}")

        # Matching, ranking and preemption
        self.pre_job_rank = expression("NEGOTIATOR_PRE_JOB_RANK")
        self.post_job_rank = expression("NEGOTIATOR_POST_JOB_RANK")
        self.preemption_requirements = expression("PREEMPTION_REQUIREMENTS")
        self.preemption_rank = expression("PREEMPTION_RANK")
        self.preemption = boolean("NEGOTIATOR_CONSIDER_PREEMPTION")
        self.early_preemption = boolean("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION")
        self.pslot_preemption = boolean("ALLOW_PSLOT_PREEMPTION")
        self.caches_matches = boolean("NEGOTIATOR_MATCHLIST_CACHING")
        self.requirements_stable = boolean("PREEMPTION_REQUIREMENTS_STABLE")
        self.rank_stable = boolean("PREEMPTION_RANK_STABLE")
        self.depth_first = boolean("NEGOTIATOR_DEPTH_FIRST")
        self.ignores_job_ranks = boolean("NEGOTIATOR_IGNORE_JOB_RANKS")
        self.request_counts = boolean("USE_RESOURCE_REQUEST_COUNTS")
        self.job_constraint = expression("NEGOTIATOR_JOB_CONSTRAINT")
        self.submitter_constraint = expression("NEGOTIATOR_SUBMITTER_CONSTRAINT")
        self.job_attrs_in_slots = _job_attrs_in_slots(config)
        self.removed_significant = strings("REMOVE_SIGNIFICANT_ATTRIBUTES")
        self.removed_significant_pattern = config.get("REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX")

        # Slots
        self.slot_constraint = expression("NEGOTIATOR_SLOT_CONSTRAINT")
        self.pool_size_constraint = expression("NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT") or expression(
            "GROUP_DYNAMIC_MACH_CONSTRAINT"
        )
        self.slot_weight = config.expression_or_default("SLOT_WEIGHT")
        self.weighs_slots = boolean("NEGOTIATOR_USE_SLOT_WEIGHTS")
        self.forces_slot_weight = _is_on(config, "FORCE_NEGOTIATOR_SLOT_WEIGHT")
        self.shutdown_threshold = config.integer("NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD")
        self.matches_working_cm_slots = boolean("MATCH_WORKING_CM_SLOTS")
        self.cross_slot_priorities = boolean("NEGOTIATOR_CROSS_SLOT_PRIOS")
        self.claims_per_slot = config.integer("NUM_CLAIMS")
        self.match_exprs: dict[str, Expr] = {
            _MATCH_EXPR_PREFIX + name.removeprefix(_MATCH_EXPR_PREFIX): tree
            for name in strings("NEGOTIATOR_MATCH_EXPRS")
            if (tree := expression(name))
        }

        # Fair share
        self.ignores_priorities = boolean("NEGOTIATOR_IGNORE_USER_PRIORITIES")
        self.global_job_priorities = boolean("USE_GLOBAL_JOB_PRIOS")
        self.discounts_suspended = boolean("NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES")
        self.default_factor = number("DEFAULT_PRIO_FACTOR")
        self.remote_factor = number("REMOTE_PRIO_FACTOR")
        self.nice_factor = number("NICE_USER_PRIO_FACTOR")
        self.local_domain = config.get("ACCOUNTANT_LOCAL_DOMAIN")
        self.halflife = number("PRIORITY_HALFLIFE")

        # Accounting groups
        self.groups = _read_groups(config)
        self.group_order = expression("GROUP_SORT_EXPR")
        self.oversubscription = boolean("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION")
        self.strict_quotas = boolean("NEGOTIATOR_STRICT_ENFORCE_QUOTA")
        self.weighs_demand = boolean("NEGOTIATOR_USE_WEIGHTED_DEMAND")
        self.allocation_rounds = config.integer("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS")
        self.round_robin_rate = number("GROUP_QUOTA_ROUND_ROBIN_RATE")

    def origin(self, knob: str) -> Origin | None:
        """Return where a knob was set, or None if it has its default."""
        return self.config.origin(knob)

    @staticmethod
    def parent_of(group: str) -> str:
        """Return the group above a group, or the group in a submitter's name."""
        return group.rpartition(".")[0] or ROOT_GROUP

    @property
    def has_groups(self) -> bool:
        return len(self.groups) > 1

    def group_of(self, submitter: str) -> str:
        """Return the key in `groups` of the deepest group that a name such as `physics.hep.ann@x` lies in."""
        group = self.parent_of(submitter.rpartition("@")[0].lower() or submitter.lower())
        while group not in self.groups:
            group = self.parent_of(group)
        return group

    def concurrency_limit(self, name: str) -> float:
        """Return how much of a concurrency limit, such as `license` or `db.read`, may be in use at once."""
        limit_set, dot, _ = name.partition(".")
        general = f"CONCURRENCY_LIMIT_DEFAULT_{limit_set}" if dot else "CONCURRENCY_LIMIT_DEFAULT"
        return self.config.number(f"{name}_LIMIT", self.config.number(general))


def _read_groups(config: Config) -> dict[str, GroupPolicy]:
    """Return the groups by lower-case name, parents first. As in HTCondor, one with no parent is dropped."""
    root = GroupPolicy(
        ROOT_GROUP, quota=0, static=False, accepts_surplus=True, autoregroup=False, priority_factor=0
    )
    groups = {ROOT_GROUP: root}
    for name in sorted(config.strings("GROUP_NAMES"), key=str.lower):
        if name.lower() not in groups and Policy.parent_of(name.lower()) in groups:
            groups[name.lower()] = _read_group(config, name)
    return groups


def _read_group(config: Config, name: str) -> GroupPolicy:
    static = config.get(f"GROUP_QUOTA_{name}") is not None
    return GroupPolicy(
        name=name,
        quota=config.number(f"GROUP_QUOTA_{name}" if static else f"GROUP_QUOTA_DYNAMIC_{name}"),
        static=static,
        accepts_surplus=config.boolean(f"GROUP_ACCEPT_SURPLUS_{name}"),
        autoregroup=config.boolean(f"GROUP_AUTOREGROUP_{name}"),
        priority_factor=config.number(f"GROUP_PRIO_FACTOR_{name}"),
    )
