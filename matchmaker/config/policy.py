"""The knobs that decide a negotiation cycle, read and checked once."""

from __future__ import annotations

from typing import Final, NamedTuple

from classad.model import Expr
from matchmaker.config.config import Config
from matchmaker.config.dialects.dialect import dialect_named
from matchmaker.config.knobs import KNOBS
from matchmaker.config.language.text import Origin

ROOT_GROUP: Final = "<none>"
_MATCH_EXPR: Final = "NegotiatorMatchExpr"
_REFUSED: Final = [knob for knob in KNOBS if knob.refusal]


class GroupPolicy(NamedTuple):
    name: str
    quota: float
    static: bool
    accepts_surplus: bool
    autoregroup: bool
    priority_factor: float


class ScheddPolicy:
    """What a schedd does with its queue before the negotiator sees it."""

    def __init__(self, config: Config) -> None:
        self.config = config = config.for_subsystem("SCHEDD")
        flag = config.boolean
        named = config.origin("UID_DOMAIN") and config.is_known("UID_DOMAIN")  # it is often the host's name
        self.domain = config.get("UID_DOMAIN") if named else None
        self.max_running = config.integer("MAX_JOBS_RUNNING")
        self.jobs_per_turn: int | None = None
        if dialect_named(config.version).caps_each_turn and flag("SCHEDD_ENABLE_PER_USER_MATCH_LIMITS"):
            self.jobs_per_turn = config.integer("MAX_CONCURRENT_UPLOADS_PER_USER") or None
        self.curb = config.expression("CURB_MATCHMAKING")
        self.start_vanilla = config.expression("START_VANILLA_UNIVERSE")
        self.job_weight = config.expression("SCHEDD_SLOT_WEIGHT")
        self.slot_weight = config.expression_or_default("SLOT_WEIGHT")
        self.weighs_jobs = flag("SCHEDD_USE_SLOT_WEIGHT")
        self.significant = config.strings("SIGNIFICANT_ATTRIBUTES")
        self.more_significant = config.strings("ADD_SIGNIFICANT_ATTRIBUTES")
        self.less_significant = config.strings("REMOVE_SIGNIFICANT_ATTRIBUTES")
        self.reuse_considers_limits = flag("CLAIM_RECYCLING_CONSIDER_LIMITS")
        self.tries_every_job = flag("NEGOTIATE_ALL_JOBS_IN_CLUSTER")


class Policy:
    """What the negotiator reads. Making one raises `InputError`, with its place, for a knob that is wrong."""

    def __init__(self, config: Config) -> None:
        self.config = config = config.for_subsystem("NEGOTIATOR")
        self.dialect = dialect_named(config.version)
        for knob in _REFUSED:
            if config.explicit(knob.name):
                raise config.error(knob.name, f"is not supported: it {knob.refusal}")
        self._read_matching(config)
        self._read_slots(config)
        self._read_shares(config)
        self._read_groups(config)

    def origin(self, knob: str) -> Origin | None:
        """Where a knob was set; None if it has its default."""
        return self.config.origin(knob)

    def _read_matching(self, config: Config) -> None:
        flag, expression = config.boolean, config.expression
        self.pre_job_rank = expression("NEGOTIATOR_PRE_JOB_RANK")
        self.post_job_rank = expression("NEGOTIATOR_POST_JOB_RANK")
        self.preemption_requirements = expression("PREEMPTION_REQUIREMENTS")
        self.preemption_rank = expression("PREEMPTION_RANK")
        self.preemption = flag("NEGOTIATOR_CONSIDER_PREEMPTION")
        self.early_preemption = flag("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION")
        self.pslot_preemption = flag("ALLOW_PSLOT_PREEMPTION")
        self.caches_matches = flag("NEGOTIATOR_MATCHLIST_CACHING")
        self.requirements_stable = flag("PREEMPTION_REQUIREMENTS_STABLE")
        self.rank_stable = flag("PREEMPTION_RANK_STABLE")
        self.depth_first = flag("NEGOTIATOR_DEPTH_FIRST")
        self.ignores_job_ranks = flag("NEGOTIATOR_IGNORE_JOB_RANKS")
        self.request_counts = flag("USE_RESOURCE_REQUEST_COUNTS")
        self.job_constraint = expression("NEGOTIATOR_JOB_CONSTRAINT")
        self.submitter_constraint = expression("NEGOTIATOR_SUBMITTER_CONSTRAINT")
        self.job_attrs_in_slots = config.strings("STARTD_JOB_ATTRS") + config.strings(
            "SYSTEM_STARTD_JOB_ATTRS"
        )
        self.less_significant = config.strings("REMOVE_SIGNIFICANT_ATTRIBUTES")
        self.less_significant_pattern = config.get("REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX")

    def _read_slots(self, config: Config) -> None:
        flag, expression = config.boolean, config.expression
        self.slot_constraint = expression("NEGOTIATOR_SLOT_CONSTRAINT")
        self.pool_size_constraint = expression("NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT") or expression(
            "GROUP_DYNAMIC_MACH_CONSTRAINT"
        )
        self.slot_weight = config.expression_or_default("SLOT_WEIGHT")
        self.weighs_slots = flag("NEGOTIATOR_USE_SLOT_WEIGHTS")
        self.forces_slot_weight = self.dialect.can_force_slot_weight and flag("FORCE_NEGOTIATOR_SLOT_WEIGHT")
        self.shutdown_threshold = config.integer("NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD")
        self.matches_working_cm_slots = flag("MATCH_WORKING_CM_SLOTS")
        self.cross_slot_priorities = flag("NEGOTIATOR_CROSS_SLOT_PRIOS")
        self.claims_leftovers = flag("CLAIM_PARTITIONABLE_LEFTOVERS")
        self.claims_per_slot = config.integer("NUM_CLAIMS")
        self.match_exprs: dict[str, Expr] = {
            _MATCH_EXPR + name.removeprefix(_MATCH_EXPR): tree
            for name in config.strings("NEGOTIATOR_MATCH_EXPRS")
            if (tree := expression(name))
        }

    def _read_shares(self, config: Config) -> None:
        flag, number = config.boolean, config.number
        self.ignores_priorities = flag("NEGOTIATOR_IGNORE_USER_PRIORITIES")
        self.global_job_priorities = flag("USE_GLOBAL_JOB_PRIOS")
        self.discounts_suspended = flag("NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES")
        self.default_factor = number("DEFAULT_PRIO_FACTOR")
        self.remote_factor = number("REMOTE_PRIO_FACTOR")
        self.nice_factor = number("NICE_USER_PRIO_FACTOR")
        self.local_domain = config.get("ACCOUNTANT_LOCAL_DOMAIN")
        self.halflife = number("PRIORITY_HALFLIFE")

    def _read_groups(self, config: Config) -> None:
        flag = config.boolean
        self.groups = {ROOT_GROUP: GroupPolicy(ROOT_GROUP, 0, False, True, False, 0)}
        for name in sorted(config.strings("GROUP_NAMES"), key=str.lower):
            if name.lower() not in self.groups and self.parent_of(name.lower()) in self.groups:
                self.groups[name.lower()] = self._group(config, name)
        self.group_order = config.expression("GROUP_SORT_EXPR")
        self.oversubscription = flag("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION")
        self.strict_quotas = flag("NEGOTIATOR_STRICT_ENFORCE_QUOTA")
        self.weighs_demand = flag("NEGOTIATOR_USE_WEIGHTED_DEMAND")
        self.allocation_rounds = config.integer("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS")
        self.round_robin_rate = config.number("GROUP_QUOTA_ROUND_ROBIN_RATE")

    @staticmethod
    def _group(config: Config, name: str) -> GroupPolicy:
        static = config.get(f"GROUP_QUOTA_{name}") is not None
        return GroupPolicy(
            name=name,
            quota=config.number(f"GROUP_QUOTA_{name}" if static else f"GROUP_QUOTA_DYNAMIC_{name}"),
            static=static,
            accepts_surplus=config.boolean(f"GROUP_ACCEPT_SURPLUS_{name}"),
            autoregroup=config.boolean(f"GROUP_AUTOREGROUP_{name}"),
            priority_factor=config.number(f"GROUP_PRIO_FACTOR_{name}"),
        )

    @staticmethod
    def parent_of(group: str) -> str:
        return group.rpartition(".")[0] or ROOT_GROUP

    @property
    def has_groups(self) -> bool:
        return len(self.groups) > 1

    def group_of(self, submitter: str) -> str:
        """The key in `groups` of the deepest group that a name such as `physics.hep.ann@x` lies in."""
        group = self.parent_of(submitter.rpartition("@")[0].lower() or submitter.lower())
        while group not in self.groups:
            group = self.parent_of(group)
        return group

    def concurrency_limit(self, name: str) -> float:
        """Return how much of a concurrency limit, such as `license` or `db.read`, may be in use at once."""
        limit_set, dot, _ = name.partition(".")
        general = f"CONCURRENCY_LIMIT_DEFAULT_{limit_set}" if dot else "CONCURRENCY_LIMIT_DEFAULT"
        return self.config.number(f"{name}_LIMIT", self.config.number(general))
