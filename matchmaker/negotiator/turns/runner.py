"""What a spin of the pie asks of the part that runs its turns."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from matchmaker.negotiator.matching import Turn
from matchmaker.negotiator.turns.submitter_ads import SubmitterAd


class TurnOutcome(NamedTuple):
    """What a turn means for the rest of the spin."""

    stays: bool  # whether the submitter was stopped by a limit, and so takes part in the next spin
    costs: list[float]  # of its matches


class TurnRunner(Protocol):
    """Runs turns. Each takes its slots out of the cycle, and charges them to the accountant."""

    def begin_spin(self) -> None: ...

    def skip(self, turn: Turn) -> None:
        """Pass over a submitter that can get nothing in this spin."""

    def run(self, ad: SubmitterAd, turn: Turn) -> TurnOutcome: ...

    def flush(self) -> None:
        """Bring the cycle's `Decisions` up to date with the turns so far."""
