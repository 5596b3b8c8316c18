"""What a machine does with its slots: the rules that the negotiator, the scheduler and the simulator share.

Everything here reads ads and returns an answer; nothing changes an ad. Start with `carving.py`.
"""

from matchmaker.machine.carving import (
    PARTITIONABLE_ONLY,
    Carver,
    after_carving,
    after_return,
    child_lists,
    consumption_attributes,
    dynamic_slot_attributes,
    dynamic_slot_name,
    parent_slot_name,
    with_readable_modifiers,
)
from matchmaker.machine.claims import (
    CONCURRENCY_LIMITS,
    RANK_ALLOWS_REUSE,
    ClaimReuse,
    concurrency_limits,
    slot_accepts,
    symmetric_match,
)
from matchmaker.machine.draining import (
    DRAIN_SCHEDULES,
    DRAINING_ESTIMATES,
    DrainRequest,
    DrainSchedule,
    RunningJob,
    draining_estimates,
)
from matchmaker.machine.overlay import Overlay
from matchmaker.machine.resources import (
    STANDARD_RESOURCES,
    Amounts,
    as_amount,
    listed_resources,
    parse_resource_names,
    possible_resources,
    resource_names,
    slot_weight,
)
from matchmaker.machine.retirement import job_run_time, retirement_time
from matchmaker.machine.startd_configs import SlotConfig, StartdConfigs, startd_name

__all__ = [
    "CONCURRENCY_LIMITS",
    "DRAINING_ESTIMATES",
    "DRAIN_SCHEDULES",
    "PARTITIONABLE_ONLY",
    "RANK_ALLOWS_REUSE",
    "STANDARD_RESOURCES",
    "Amounts",
    "Carver",
    "ClaimReuse",
    "DrainRequest",
    "DrainSchedule",
    "Overlay",
    "RunningJob",
    "SlotConfig",
    "StartdConfigs",
    "after_carving",
    "after_return",
    "as_amount",
    "child_lists",
    "concurrency_limits",
    "consumption_attributes",
    "draining_estimates",
    "dynamic_slot_attributes",
    "dynamic_slot_name",
    "job_run_time",
    "listed_resources",
    "parent_slot_name",
    "parse_resource_names",
    "possible_resources",
    "resource_names",
    "retirement_time",
    "slot_accepts",
    "slot_weight",
    "startd_name",
    "symmetric_match",
    "with_readable_modifiers",
]
