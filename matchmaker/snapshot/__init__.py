"""A pool at one moment: reading it, writing it, capturing it from live daemons, and changing its policy.

Start with `snapshot`. `live_capture` makes one from a running HTCondor pool. For a what-if, `variants` turns
config files, `--set` and `--sweep` into checked configs, and `policy_change` applies one to a snapshot.
Every command that tries another policy goes through those two. `left_out` says what an answer does not cover.
`reopened` and `emptied` give the slots as they would be with no drain, and with no job; `drain_changes` begins or
cancels a drain, and `machines` adds machines and takes them away.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.snapshot.ad_checks import error_at_ad
from matchmaker.snapshot.clock import clock_error
from matchmaker.snapshot.daemon_configs import knobs_for_every_schedd
from matchmaker.snapshot.drain_changes import with_drain, without_drains
from matchmaker.snapshot.empty_pool import EmptiedPool, emptied, without_jobs
from matchmaker.snapshot.left_out import (
    Omissions,
    abridged,
    omissions,
    omissions_of_change,
    omissions_of_own_pool,
)
from matchmaker.snapshot.machines import (
    SIZE_LIMITS,
    Fleet,
    MachineChanges,
    MachineGroup,
    Timetable,
    is_size_of_machines,
    read_machines,
)
from matchmaker.snapshot.policy_change import WhatIf, changed_knobs, what_if, with_users_of
from matchmaker.snapshot.reopened_slots import Drain, reopened
from matchmaker.snapshot.running_jobs import IS_ON_A_SLOT, running_job_rows
from matchmaker.snapshot.snapshot import TABLES, Snapshot
from matchmaker.snapshot.sweeps import Range, parse_sweeps
from matchmaker.snapshot.variants import Variant, check_variants, read_variants, swept

if TYPE_CHECKING:
    from matchmaker.snapshot.condor_tools import DEFAULT_TIMEOUT, CaptureError
    from matchmaker.snapshot.live_capture import capture
    from matchmaker.snapshot.startd_survey import SAMPLE, SMALL_POOL
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "condor_tools": "DEFAULT_TIMEOUT CaptureError",
            "live_capture": "capture",
            "startd_survey": "SAMPLE SMALL_POOL",
        },
    )

__all__ = [
    "DEFAULT_TIMEOUT",
    "IS_ON_A_SLOT",
    "SAMPLE",
    "SIZE_LIMITS",
    "SMALL_POOL",
    "TABLES",
    "CaptureError",
    "Drain",
    "EmptiedPool",
    "Fleet",
    "MachineChanges",
    "MachineGroup",
    "Omissions",
    "Range",
    "Snapshot",
    "Timetable",
    "Variant",
    "WhatIf",
    "abridged",
    "capture",
    "changed_knobs",
    "check_variants",
    "clock_error",
    "emptied",
    "error_at_ad",
    "is_size_of_machines",
    "knobs_for_every_schedd",
    "omissions",
    "omissions_of_change",
    "omissions_of_own_pool",
    "parse_sweeps",
    "read_machines",
    "read_variants",
    "reopened",
    "running_job_rows",
    "swept",
    "what_if",
    "with_drain",
    "with_users_of",
    "without_drains",
    "without_jobs",
]
