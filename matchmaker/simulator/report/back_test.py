"""Sets what a history records beside what its replay gives, to show how far the other figures can be trusted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, Self

from classad._support import counted, format_duration
from matchmaker.simulator.arrivals import ARRIVES_TOO_LATE
from matchmaker.simulator.report.labels import format_amount, format_mean, scope_title, variant_letter
from matchmaker.simulator.report.tables import ReportTable
from matchmaker.simulator.study import POOL, Cell, Comparison, Estimate, Scope

_CLOSE: Final = 0.15
_WAIT: Final = "wait_mean_seconds"


class BackTest:
    """The replay of a history under one variant."""

    def __init__(self, comparison: Comparison, variant: int) -> None:
        self._comparison, self._variant = comparison, variant
        self._runs = comparison.outcomes[variant]
        self._run = self._runs[0]
        self._users = self._replayed("users")

    @classmethod
    def of(cls, comparison: Comparison) -> Self | None:
        """Return that of the unchanged pool, or else of the baseline. None if no job's wait is on record."""
        variant = next((index for index, runs in enumerate(comparison.outcomes) if runs[0].is_unchanged), 0)
        return cls(comparison, variant) if comparison.cells("recorded_jobs")[variant].mean else None

    def sentences(self) -> Iterator[str]:
        run, (recorded, replayed) = self._run, self._texts(_WAIT, POOL)
        under = f" under {variant_letter(self._variant)}" if len(self._comparison.variants) > 1 else ""
        left_out = run.set_aside_jobs + run.skipped.get(ARRIVES_TOO_LATE, 0)
        whose = f" for {self._texts('jobs', POOL)[0]} of its jobs" if left_out else ""
        yield f"The history records a mean wait of {recorded}{whose}, and its replay{under} gives {replayed}."
        flaws = list(self._flaws())
        yield from (f"This is no fair test: {flaw}." for flaw in flaws)
        yield from self._verdict(is_fair=not flaws)
        if not run.is_unchanged:
            yield "The config or the machines are not the snapshot's, so a gap may be the effect of that change."
        if run.snapshot_jobs:
            yield (
                f"The history's jobs compete here with the snapshot's own {run.snapshot_jobs:,}, "
                "which they may never have met. --empty leaves those out."
            )

    def _verdict(self, *, is_fair: bool) -> Iterator[str]:
        """Say whose replayed waits are far from the record, and whose differ as much from one seed to another."""
        margin = f"{_CLOSE:.0%} or one cycle ({format_duration(int(self._run.cycle_seconds))})"
        far = [user for user in self._users if self._gap(user) > 1]
        if far:
            worst = max(far, key=self._gap)
            recorded, replayed = self._texts(_WAIT, worst)
            yield (
                f"For {len(far):,} of {counted(len(self._users), 'user')}, the two are more than {margin} apart. "
                f"The furthest is {worst.name}, with {recorded} on record and {replayed} in the replay. "
                "Trust the other figures no further."
            )
            if len(self._runs) == 1:
                yield "Some of that may be chance, which `compare` shows by replaying under several seeds."
        elif is_fair:
            yield f"Each user's mean wait is within {margin} of the record."
        if uncertain := [user for user in self._users if self._spread(user) > 1]:
            worst = max(uncertain, key=self._spread)
            waits = self._waits(worst)
            least, most = (format_amount(_WAIT, Estimate(wait, None)) for wait in (min(waits), max(waits)))
            yield (
                f"Chance alone moves the mean wait of {counted(len(uncertain), 'user')} by more than {margin}. "
                f"The seeds give {worst.name} from {least} to {most}."
            )
        if far and (close := self._seeds_close_to_the_record()):
            yield (
                f"Under {close} of the {len(self._runs)} seeds, each user's wait is close to the record. "
                "So the real pool may have taken one of several courses, and the replay's figures are their mean."
            )

    def _flaws(self) -> Iterator[str]:
        """Yield what of the history the replay lacks, so that its agreeing with the record would prove nothing."""
        run = self._run
        if run.set_aside_jobs:
            yield f"no machine here could run {run.set_aside_jobs:,} of the jobs, though the real pool did"
        if late := run.skipped.get(ARRIVES_TOO_LATE):
            yield f"the run ends before {late:,} of the jobs arrive; give more --hours"
        if waiting := max(each.pool.waiting_jobs for each in self._runs):
            yield f"the run ends with {counted(waiting, 'job')} still waiting; give more --hours"

    def table(self, max_rows: int) -> ReportTable:
        groups = self._replayed("groups")
        shown = [POOL, *self._users[:max_rows], *(groups[:max_rows] if len(groups) > 1 else ())]
        rows = [
            [
                scope_title(scope),
                self._texts("jobs", scope)[0],
                *self._texts(_WAIT, scope),
                *self._texts("evictions", scope),
            ]
            for scope in shown
        ]
        key = "Each figure on record is followed by that of the replay."
        if len(self._users) > max_rows:
            key += f" These are the {max_rows} users with the most jobs, of {len(self._users):,}."
        headings = ["user", "jobs>", "mean wait>", "replayed>", "evictions>", "replayed>"]
        return ReportTable("The history beside its replay", headings, rows, key)

    def _replayed(self, kind: str) -> list[Scope]:
        """Return the users or the groups that have jobs on record, those with the most first."""
        jobs = {scope: self._cells("jobs", scope)[0].mean for scope in self._comparison.scopes(kind)}
        return sorted(filter(jobs.__getitem__, jobs), key=jobs.__getitem__, reverse=True)

    def _cells(self, figure: str, scope: Scope) -> list[Cell]:
        return [
            self._comparison.cells(f"{side}_{figure}", scope)[self._variant]
            for side in ("recorded", "replayed")
        ]

    def _texts(self, figure: str, scope: Scope) -> list[str]:
        return [format_mean(figure, cell) for cell in self._cells(figure, scope)]

    def _waits(self, user: Scope) -> list[float]:
        """Return a user's replayed mean wait under each seed."""
        return [wait or 0 for wait in self._comparison.samples(f"replayed_{_WAIT}", user)[self._variant]]

    def _seeds_close_to_the_record(self) -> int:
        by_user = [[self._gap(user, wait) <= 1 for wait in self._waits(user)] for user in self._users]
        return sum(map(all, zip(*by_user, strict=True)))

    def _gap(self, user: Scope, wait: float | None = None) -> float:
        """Return how far a wait, or else the seeds' mean, is from the record. Up to 1 counts as close."""
        recorded, replayed = (cell.mean for cell in self._cells(_WAIT, user))
        return abs((replayed if wait is None else wait) - recorded) / self._margin(user)

    def _spread(self, user: Scope) -> float:
        """Return how far the seeds' replays are from each other, by the same measure."""
        waits = self._waits(user)
        return (max(waits) - min(waits)) / self._margin(user)

    def _margin(self, user: Scope) -> float:
        return max(_CLOSE * self._cells(_WAIT, user)[0].mean, self._run.cycle_seconds, 1)
