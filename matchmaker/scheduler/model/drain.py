"""A drain that is in progress on a machine, and what the machine remembers of all its drains."""

from __future__ import annotations

from dataclasses import dataclass

from classad.interpreter import attr_refs
from classad.model import Expr, Logical, Ref
from matchmaker.machine import DrainRequest
from matchmaker.scheduler.model.ad import Entry


@dataclass(slots=True, eq=False)
class Drain:
    """A drain, from the request until it is cancelled or the machine resumes."""

    request: DrainRequest
    start: Expr | None
    """The `START` for the meantime, or None while the machine takes no job."""
    retirement_ends: float = 0.0
    """When the last of the jobs that it found has retired. That is never in the future unless it is graceful."""

    def requirements(self, usual: Expr | None) -> Entry:
        """Return what a slot advertises in place of its usual `Requirements`."""
        if self.start is None:
            return False
        if usual is None or "start" in attr_refs(usual).own:
            return usual or Ref("START")
        return Logical("&&", (Ref("START"), usual))  # only an ad that was written by hand leaves START out


@dataclass(slots=True)
class DrainHistory:
    """Totals over a machine's drains. Times are 0 if there is none yet, and costs are in core-seconds."""

    last_id: int = 0
    last_start: int = 0
    last_stop: int = 0
    badput: float = 0.0
    unclaimed_time: float = 0.0
    """Up to `counted_until`. Since then, `unclaimed_cpus` have been idle in a drain."""
    counted_until: float = 0.0
    unclaimed_cpus: float = 0.0
    last_job_end: int = 0

    def unclaimed_time_at(self, now: float) -> float:
        return self.unclaimed_time + self.unclaimed_cpus * (now - self.counted_until)

    def count_unclaimed(self, cpus: float, now: float) -> None:
        """Take note that from now on this many cores are idle in a drain."""
        self.unclaimed_time, self.counted_until, self.unclaimed_cpus = self.unclaimed_time_at(now), now, cpus
