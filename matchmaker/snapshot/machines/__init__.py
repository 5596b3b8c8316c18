"""Adds machines to a snapshot, and takes them away.

`changes` says what is asked for, and `description` reads that from TOML. `fleet` applies it: `described` makes the
ads of a new machine, `copied` those of one that is like a captured one, and `removal` takes machines out.
`sizes` sweeps a group's count or size.
"""

from matchmaker.snapshot.machines.changes import MachineChanges, MachineGroup
from matchmaker.snapshot.machines.description import SIZE_LIMITS, read_machines
from matchmaker.snapshot.machines.fleet import Fleet, Timetable
from matchmaker.snapshot.machines.sizes import groups_named, is_size_of_machines, resized

__all__ = [
    "SIZE_LIMITS",
    "Fleet",
    "MachineChanges",
    "MachineGroup",
    "Timetable",
    "groups_named",
    "is_size_of_machines",
    "read_machines",
    "resized",
]
