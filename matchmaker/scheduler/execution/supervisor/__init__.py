"""The process that watches over one task, like HTCondor's starter. Start with `supervise.py`.

It is started for every job, so it loads neither `matchmaker` nor site packages: these modules import only the
standard library and, by relative names, one another. The names below are what the daemon shares with it.
"""

from .family import START_TIME, STATE, all_processes, descendants, proc_file, send_signal, status_fields
from .faults import DISK_ERRORS, SHORTAGES, full_disk
from .task_folder import (
    LEADER,
    ORDERS,
    PROGRESS,
    RESULT,
    TASK,
    USAGE,
    boot_id,
    read_record,
    remove_tree,
    write_record,
)

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from .shapes import Progress, Result, SandboxPlan, TaskRecord
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(name)
        from . import shapes

        return getattr(shapes, name)


__all__ = [
    "DISK_ERRORS",
    "LEADER",
    "ORDERS",
    "PROGRESS",
    "RESULT",
    "SHORTAGES",
    "START_TIME",
    "STATE",
    "TASK",
    "USAGE",
    "Progress",
    "Result",
    "SandboxPlan",
    "TaskRecord",
    "all_processes",
    "boot_id",
    "descendants",
    "full_disk",
    "proc_file",
    "read_record",
    "remove_tree",
    "send_signal",
    "status_fields",
    "write_record",
]
