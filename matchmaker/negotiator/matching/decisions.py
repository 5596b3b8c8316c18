"""What the turns of a cycle have decided."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from classad.model import Scalar
from matchmaker.negotiator.jobs import SubmitterQueue
from matchmaker.negotiator.results import Match, Rejection


class PslotMatch(NamedTuple):
    """A match on a partitionable slot, whose leftovers the schedd may use after the cycle.

    One on any other slot is among them only if that drains, since its startd may then refuse it.
    """

    match: Match
    slot_row: int
    queue: SubmitterQueue
    position: int  # of the matched job
    resources: Mapping[str, Scalar]  # replace the slot's own, if it preempts dynamic slots
    is_partitionable: bool


@dataclass(slots=True)
class Decisions:
    """The matches and the rejections so far, each in the order in which they were made."""

    matches: list[Match] = field(default_factory=list)
    pslot_matches: list[PslotMatch] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
