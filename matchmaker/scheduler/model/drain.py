"""A drain that is in progress on a machine, and what the machine remembers of all its drains."""

from __future__ import annotations

from dataclasses import dataclass

from classad.interpreter import attr_refs
from classad.model import Expr, Logical, Ref
from matchmaker.machine import DrainRequest, VacateCode
from matchmaker.scheduler.model.ad import Entry
from matchmaker.scheduler.model.job import VacateReason


@dataclass(slots=True, eq=False)
class Drain:
    """A drain, from the request until it is cancelled or the machine resumes.

    Its *first jobs* are those that it found running. It waits for these, and not for any that its `START` lets in.
    """

    request: DrainRequest
    is_closed: bool = False
    """Whether its first jobs have gone, after which its `START` lets no more in."""
    has_first_jobs: bool = False
    retirement_ends: float = 0.0
    """When the last of the first jobs that are running has retired. It stays 0 unless the drain is graceful."""
    suspended_retirement: float = 0.0
    """The most retirement time that a suspended one has left."""

    def retirement_left(self, now: float) -> float:
        """Return how long the drain will wait for its first jobs yet."""
        return max(self.retirement_ends - now, self.suspended_retirement)

    def vacate_reason(self) -> VacateReason:
        schedule, reason = self.request.schedule, self.request.reason
        details = {"schedule": schedule, "drain_reason": reason}
        return VacateReason(VacateCode.DRAIN, f"The machine was drained ({schedule}): {reason}", details)

    def requirements(self, usual: Expr | None) -> Entry:
        """Return what a slot advertises in place of its usual `Requirements`."""
        if self.request.start is None or self.is_closed:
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
