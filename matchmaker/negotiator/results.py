"""What a cycle decided."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any, Final, Literal, NamedTuple

NO_MATCH: Final = "no match found"
REFUSED_BY_POLICY: Final = "PREEMPTION_REQUIREMENTS == False"
OVER_SHARE: Final = "submitter limit exceeded"
DYNAMIC_SLOT_USERS: Final = "various_dSlot_users"


class Match(NamedTuple):
    """`request` is the job that the negotiator named; `job` is the one that the schedd gave the slot to.

    `dslots` are the dynamic slots that a partitionable one takes back. `cost` is what the submitter is charged.
    """

    job: str | None
    slot: str
    submitter: str
    preemption: Literal["rank", "priority"] | None
    preempted: str | None
    request: str
    schedd: str = ""
    cost: float = 1.0
    dslots: tuple[str, ...] = ()
    offline: bool = False

    def as_dict(self, with_schedd: bool = False) -> dict[str, Any]:
        fields: dict[str, Any] = dict(zip(self._fields[: 6 + with_schedd], self, strict=False))
        return (
            fields
            | ({"dslots": list(self.dslots)} if self.dslots else {})
            | ({"offline": True} if self.offline else {})
        )


class Rejection(NamedTuple):
    """`job` is the first of a request. It may be matched before or after, in another spin."""

    job: str
    reason: str
    schedd: str = ""
    submitter: str = ""

    def as_dict(self, with_schedd: bool = False) -> dict[str, Any]:
        return dict(zip(self._fields[: 2 + with_schedd], self, strict=False))


# From all the fields. A cycle makes thousands, and this takes half as long as calling the class.
match_of: Callable[[tuple[Any, ...]], Match] = partial(tuple.__new__, Match)
rejection_of: Callable[[tuple[Any, ...]], Rejection] = partial(tuple.__new__, Rejection)


class SubmitterSummary(NamedTuple):
    """`usage` is the weight that the submitter held when the cycle began."""

    name: str
    priority: float
    usage: float
    idle_jobs: int


@dataclass(slots=True)
class Stats:
    """`reference_evaluations` counts what the compiled path could not take, or all pairs in a small pool."""

    load_seconds: float = 0.0
    cycle_seconds: float = 0.0
    spins: int = 0
    requests: int = 0
    slots: int = 0
    idle_jobs: int = 0
    autoclusters: int = 0
    engine: str = "compiled"
    reference_evaluations: int = 0
    phase_seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Result:
    """Both lists are in the order in which things happened. `warnings` name the ads that were skipped."""

    now: int
    htcondor: str
    matches: list[Match]
    rejections: list[Rejection]
    submitters: list[SubmitterSummary] = field(repr=False)
    stats: Stats
    warnings: list[str]
    _several_schedds: bool = field(repr=False)
    _find_leftovers: Callable[[], list[Match]] = field(repr=False)

    @cached_property
    def leftover_matches(self) -> list[Match]:
        """The jobs that the schedds would then fit into what is left of the partitionable slots."""
        return self._find_leftovers()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy holds the leftover matches themselves, and not the cycle's state that gives them."""
        return vars(self) | {"leftover_matches": self.leftover_matches, "_find_leftovers": list}

    def outcome(self, with_schedd: bool = False) -> dict[str, Any]:
        """Just what the negotiator decided, as JSON can hold it."""
        return {
            "now": self.now,
            "matches": [match.as_dict(with_schedd) for match in self.matches],
            "rejections": [rejection.as_dict(with_schedd) for rejection in self.rejections],
        }

    def as_dict(self) -> dict[str, Any]:
        """What `negotiate --format json` prints. Jobs name their schedd if there are several."""
        return self.outcome(self._several_schedds) | {
            "leftover_matches": [match.as_dict(self._several_schedds) for match in self.leftover_matches],
            "htcondor": self.htcondor,
            "stats": asdict(self.stats),
        }
