"""What a machine does with its slots: the rules that the negotiator, the scheduler and the simulator share.

Everything here reads ads and returns an answer; nothing changes an ad. Start with `carving.py`.
"""

from matchmaker.machine.allocation import (
    Allocation,
    after_carving,
    after_return,
    allocation_of,
    changes_with_carving,
    dynamic_slot_attributes,
    dynamic_slot_names,
    free_devices,
    parent_slot_name,
    reclaimed,
)
from matchmaker.machine.carving import Carver, Refusal, consumption_attributes, request_modifiers
from matchmaker.machine.claims import (
    CONCURRENCY_LIMITS,
    RANK_ALLOWS_REUSE,
    ClaimReuse,
    as_limits,
    concurrency_limits,
    is_beyond_limits,
    slot_accepts,
    symmetric_match,
)
from matchmaker.machine.devices import (
    assigned_ids,
    assignment,
    device_attribute,
    device_ids,
    named_device,
    own_id,
)
from matchmaker.machine.draining import (
    DRAIN_SCHEDULES,
    DRAINING_ESTIMATES,
    END_OF_DRAIN,
    DrainRequest,
    DrainSchedule,
    RunningJob,
    draining_estimates,
)
from matchmaker.machine.hypothetical import HypotheticalMachine, HypotheticalPslot
from matchmaker.machine.measurements import MEASURED_IN_A_JOB, MEASURED_IN_A_SLOT
from matchmaker.machine.overlay import Changes, Overlay, as_tree
from matchmaker.machine.requirements import resource_limits, usual_requirements
from matchmaker.machine.resources import (
    STANDARD_RESOURCES,
    Amounts,
    as_amount,
    asks_for_more_than,
    evaluate_amount,
    listed_resources,
    own_amount,
    parse_resource_names,
    possible_resources,
    resource_amounts,
    resource_names,
    slot_weight,
)
from matchmaker.machine.retirement import job_run_time, retirement_time
from matchmaker.machine.rollup import child_list, is_child_list, rolled_up_attributes
from matchmaker.machine.startd_configs import SlotConfig, StartdConfigs, startd_name

__all__ = [
    "CONCURRENCY_LIMITS",
    "DRAINING_ESTIMATES",
    "DRAIN_SCHEDULES",
    "END_OF_DRAIN",
    "MEASURED_IN_A_JOB",
    "MEASURED_IN_A_SLOT",
    "RANK_ALLOWS_REUSE",
    "STANDARD_RESOURCES",
    "Allocation",
    "Amounts",
    "Carver",
    "Changes",
    "ClaimReuse",
    "DrainRequest",
    "DrainSchedule",
    "HypotheticalMachine",
    "HypotheticalPslot",
    "Overlay",
    "Refusal",
    "RunningJob",
    "SlotConfig",
    "StartdConfigs",
    "after_carving",
    "after_return",
    "allocation_of",
    "as_amount",
    "as_limits",
    "as_tree",
    "asks_for_more_than",
    "assigned_ids",
    "assignment",
    "changes_with_carving",
    "child_list",
    "concurrency_limits",
    "consumption_attributes",
    "device_attribute",
    "device_ids",
    "draining_estimates",
    "dynamic_slot_attributes",
    "dynamic_slot_names",
    "evaluate_amount",
    "free_devices",
    "is_beyond_limits",
    "is_child_list",
    "job_run_time",
    "listed_resources",
    "named_device",
    "own_amount",
    "own_id",
    "parent_slot_name",
    "parse_resource_names",
    "possible_resources",
    "reclaimed",
    "request_modifiers",
    "resource_amounts",
    "resource_limits",
    "resource_names",
    "retirement_time",
    "rolled_up_attributes",
    "slot_accepts",
    "slot_weight",
    "startd_name",
    "symmetric_match",
    "usual_requirements",
]
