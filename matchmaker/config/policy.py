"""The knobs that decide a negotiation cycle, read and checked once."""

from __future__ import annotations

import math
from typing import Final, NamedTuple

from classad.model import Expr
from classad.syntax import parse
from matchmaker.config.config import Config, Origin
from matchmaker.config.dialect import dialect_named

ROOT_GROUP: Final = "<none>"
_MATCH_EXPR: Final = "NegotiatorMatchExpr"
# These would change the outcome, and need what no snapshot holds.
_REFUSED: Final = {
    "CLASSAD_USER_LIBS": "loads functions from shared libraries; define them with classad.register",
    "NEGOTIATOR_CLASSAD_USER_MAP_NAMES": "reads map files on the central manager",
}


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
        number, flag = config.number, config.boolean
        named = config.origin("UID_DOMAIN") and config.is_known("UID_DOMAIN")  # it is often the host's name
        self.domain = config.get("UID_DOMAIN") if named else None
        # The default follows the schedd's memory up to this, and a snapshot does not say how much that is.
        self.max_running = (
            int(number("MAX_JOBS_RUNNING", 10_000)) if config.origin("MAX_JOBS_RUNNING") else 10_000
        )
        uploads = int(number("MAX_CONCURRENT_UPLOADS_PER_USER", number("MAX_CONCURRENT_UPLOADS", 100) // 5))
        capped = dialect_named(config.version).caps_each_turn and flag(
            "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS", True
        )
        self.jobs_per_turn = uploads if capped and uploads > 0 else None
        self.curb = config.expression("CURB_MATCHMAKING")
        self.start_vanilla = config.expression("START_VANILLA_UNIVERSE")
        self.job_weight = config.expression("SCHEDD_SLOT_WEIGHT")
        self.slot_weight = config.expression("SLOT_WEIGHT") or parse("Cpus")
        self.weighs_jobs = flag("SCHEDD_USE_SLOT_WEIGHT", True)
        self.significant = config.strings("SIGNIFICANT_ATTRIBUTES")
        self.more_significant = config.strings("ADD_SIGNIFICANT_ATTRIBUTES")
        self.less_significant = config.strings("REMOVE_SIGNIFICANT_ATTRIBUTES")
        self.reuse_considers_limits = flag("CLAIM_RECYCLING_CONSIDER_LIMITS", True)
        self.tries_every_job = flag("NEGOTIATE_ALL_JOBS_IN_CLUSTER", False)


class Policy:
    """What the negotiator reads. Making one raises `InputError`, with its place, for a knob that is wrong."""

    def __init__(self, config: Config) -> None:
        self.config = config = config.for_subsystem("NEGOTIATOR")
        self.dialect = dialect_named(config.version)
        for name, reason in _REFUSED.items():
            if config.origin(name) and config.get(name):
                raise config.error(name, f"is not supported: it {reason}")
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
        self.preemption = flag("NEGOTIATOR_CONSIDER_PREEMPTION", True)
        self.early_preemption = flag("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION", False)
        self.pslot_preemption = flag("ALLOW_PSLOT_PREEMPTION", False)
        self.caches_matches = flag("NEGOTIATOR_MATCHLIST_CACHING", True)
        self.requirements_stable = flag("PREEMPTION_REQUIREMENTS_STABLE", True)
        self.rank_stable = flag("PREEMPTION_RANK_STABLE", True)
        self.depth_first = flag("NEGOTIATOR_DEPTH_FIRST", False)
        self.ignores_job_ranks = flag("NEGOTIATOR_IGNORE_JOB_RANKS", False)
        self.request_counts = flag("USE_RESOURCE_REQUEST_COUNTS", True)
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
        self.slot_weight = expression("SLOT_WEIGHT") or parse("Cpus")
        self.weighs_slots = flag("NEGOTIATOR_USE_SLOT_WEIGHTS", True)
        self.forces_slot_weight = self.dialect.can_force_slot_weight and flag(
            "FORCE_NEGOTIATOR_SLOT_WEIGHT", False
        )
        self.shutdown_threshold = int(config.number("NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD", 0))
        self.matches_working_cm_slots = flag("MATCH_WORKING_CM_SLOTS", False)
        self.cross_slot_priorities = flag("NEGOTIATOR_CROSS_SLOT_PRIOS", False)
        self.claims_leftovers = flag("CLAIM_PARTITIONABLE_LEFTOVERS", self.weighs_slots)
        self.claims_per_slot = int(config.number("NUM_CLAIMS", 0))
        self.match_exprs: dict[str, Expr] = {
            _MATCH_EXPR + name.removeprefix(_MATCH_EXPR): tree
            for name in config.strings("NEGOTIATOR_MATCH_EXPRS")
            if (tree := expression(name))
        }

    def _read_shares(self, config: Config) -> None:
        flag, number = config.boolean, config.number
        self.ignores_priorities = flag("NEGOTIATOR_IGNORE_USER_PRIORITIES", False)
        self.global_job_priorities = flag("USE_GLOBAL_JOB_PRIOS", False)
        self.discounts_suspended = flag("NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES", False)
        self.default_factor = number("DEFAULT_PRIO_FACTOR", 1000)
        self.remote_factor = number("REMOTE_PRIO_FACTOR", 1e7)
        self.nice_factor = number("NICE_USER_PRIO_FACTOR", 1e10)
        self.local_domain = config.get("ACCOUNTANT_LOCAL_DOMAIN")
        self.halflife = number("PRIORITY_HALFLIFE", 86400)

    def _read_groups(self, config: Config) -> None:
        flag = config.boolean
        self.groups = {ROOT_GROUP: GroupPolicy(ROOT_GROUP, 0, False, True, False, 0)}
        for name in sorted(config.strings("GROUP_NAMES"), key=str.lower):
            if name.lower() not in self.groups and self.parent_of(name.lower()) in self.groups:
                self.groups[name.lower()] = self._group(config, name)
        self.group_order = config.expression("GROUP_SORT_EXPR")
        self.oversubscription = flag("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION", True)
        self.strict_quotas = flag("NEGOTIATOR_STRICT_ENFORCE_QUOTA", True)
        self.weighs_demand = flag("NEGOTIATOR_USE_WEIGHTED_DEMAND", True)
        self.allocation_rounds = max(1, int(config.number("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS", 3)))
        self.round_robin_rate = max(1.0, config.number("GROUP_QUOTA_ROUND_ROBIN_RATE", math.inf))

    @staticmethod
    def _group(config: Config, name: str) -> GroupPolicy:
        static = config.get(f"GROUP_QUOTA_{name}") is not None
        knob = f"GROUP_QUOTA_{name}" if static else f"GROUP_QUOTA_DYNAMIC_{name}"
        quota = config.number(knob, 0)
        if quota < 0 or (quota > 1 and not static):
            raise config.error(knob, "cannot be negative" if static else "must be a fraction from 0 to 1")
        surplus, autoregroup = (
            config.boolean(f"{general}_{name}", config.boolean(general, False))
            for general in ("GROUP_ACCEPT_SURPLUS", "GROUP_AUTOREGROUP")
        )
        return GroupPolicy(
            name, quota, static, surplus, autoregroup, config.number(f"GROUP_PRIO_FACTOR_{name}", 0)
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
        number = self.config.number
        usual = number("CONCURRENCY_LIMIT_DEFAULT", 2308032)
        if "." in name:
            usual = number(f"CONCURRENCY_LIMIT_DEFAULT_{name.partition('.')[0]}", usual)
        return number(f"{name}_LIMIT", usual)
