"""What the comments at the head of an SWF trace say of the machine that it ran on."""

from __future__ import annotations

import math
import re
from typing import Final

from matchmaker.snapshot import MachineChanges, MachineGroup

# The sizes of partitions may follow in brackets.
_FACT: Final = re.compile(
    r"[\s;]*(MaxNodes|MaxProcs|UnixStartTime)\s*:\s*([0-9]{1,12})(?![0-9,.]*[0-9])", re.IGNORECASE
)
_LEAST_MIB_PER_CORE: Final = 4096
_ROUNDING_MIB: Final = 128  # by which a startd may enlarge a request


class SwfHeader:
    """Collects the header's numbers. The first of each counts, and 0 means unknown."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._line: int | None = None

    def read(self, comment: str, line: int) -> None:
        if (found := _FACT.match(comment)) and int(found[2]):
            self._numbers.setdefault(found[1].lower(), int(found[2]))
            self._line = line

    @property
    def start_time(self) -> int | None:
        return self._numbers.get("unixstarttime")

    def machines(self, file: str, most_memory: float) -> MachineChanges:
        """Return `MaxNodes` machines that share `MaxProcs` cores as evenly as they can, or none if it has neither.

        No header tells a node's memory, so it gets enough for the trace's `most_memory`, in KB for each processor.
        """
        cores = self._numbers.get("maxprocs") or self._numbers.get("maxnodes")
        if cores is None:
            return MachineChanges()
        nodes = min(cores, self._numbers.get("maxnodes", 1))
        size, larger = divmod(cores, nodes)
        per_core = max(_LEAST_MIB_PER_CORE, math.ceil(most_memory / 1024) + _ROUNDING_MIB)
        groups = (
            MachineGroup(
                name=name, count=count, cpus=cpus, memory=cpus * per_core, file=file, line=self._line
            )
            for name, count, cpus in (("node", nodes - larger, size), ("large", larger, size + 1))
            if count
        )
        return MachineChanges(tuple(groups), memory_is_known=False)
