"""What is done to a real pool that is recorded.

A real pool's cycle is determined only if nothing rests on a tie or on a race, so these pools have none:

- The negotiator breaks a tie between slots by its collector's hash table. Each slot here has a rank of its own.
- Priorities move with the clock. Here they stand still, and no two are equal. They differ by powers of two, so the
  order in which the negotiator adds up the shares leaves no trace in the rounding.
- The schedd claims many slots at once, and gives each slot's leftovers to the next job as its startd answers. Here
  it claims one at a time, as if all startds were equally fast. A claim that waited for a job to retire would hold
  up the rest, so no machine has both a RANK and retirement time.
- An evicted job races the leftovers back into the queue. Here it may not start again.
- Later claims on a partitionable slot that has preempted race its dying victims for the dynamic slots' numbers. A
  generated pool that allows such preemption has neither leftovers nor consumption policies.
- A startd of 23.9 keeps disk as fractions of its total, and what their rounding leaves depends on all the slots that
  it has ever carved. Here the total is a power of two, so nothing is rounded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

_NO_TIES_OR_RACES = """
NEGOTIATOR_POST_JOB_RANK = 0 - 10000 * Ordinal - 100 * SlotID - (DSlotId ?: 0)
PRIORITY_HALFLIFE = 1e30
MAX_PENDING_STARTD_CONTACTS = 1
CURB_MATCHMAKING = False
DISK = 1048576
"""
# With a label a slot's ad says which job it runs, whatever id a simulation gives that job.
_LABELLED_JOB = 'My.Label = "$(Cluster).$(Process)"\nrequirements = (NumJobStarts ?: 0) == 0\n'
_LABELLED_SLOTS = "STARTD_JOB_ATTRS = Label\n"


@dataclass(frozen=True)
class Submission:
    commands: str
    user: str = "ann"
    group: str | None = None

    @property
    def text(self):
        return _LABELLED_JOB + self.commands


@dataclass(frozen=True)
class Drain:
    startd: str
    speed: str  # graceful, quick or fast
    start: str | None = None
    resume: bool = False

    def options(self):
        """Return the options of condor_drain."""
        options = [f"-{self.speed}", "-reason", "a test"]
        options += ["-start", self.start] if self.start else []
        return [*options, "-resume-on-completion"] if self.resume else options


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A pool, and what is done to it, in this order. `machines` has the config of each, and they are m1, m2 and so on.

    The `earlier_jobs` have a cycle. Those that the constraint `removed` names then go, which leaves gaps among the
    slots' numbers and devices. The `earlier_drain` begins, and the `jobs` are submitted. Then come the capture, the
    cycle that is compared, and the `later_drain`. At last every drain is cancelled.
    """

    machines: Sequence[str]
    knobs: str = ""
    priority_factors: Mapping[str, int] = field(default_factory=dict)
    earlier_jobs: Sequence[Submission] = ()
    removed: str | None = None
    earlier_drain: Drain | None = None
    jobs: Sequence[Submission]
    later_drain: Drain | None = None

    @property
    def config(self):
        return _NO_TIES_OR_RACES + _LABELLED_SLOTS + self.knobs

    @property
    def startds(self):
        return {
            f"m{number}": f"Ordinal = {number}\nSTARTD_ATTRS = Ordinal\n{config}"
            for number, config in enumerate(self.machines, 1)
        }
