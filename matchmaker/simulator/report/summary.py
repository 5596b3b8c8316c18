"""Figures in words and table cells, for the terminal and the report alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Final, NamedTuple

from matchmaker.simulator.study.comparison import POOL, Cell, Comparison, Scope
from matchmaker.simulator.study.intervals import Estimate


class Table(NamedTuple):
    """A heading that ends in `>` belongs to a column of numbers."""

    title: str
    headings: list[str]
    rows: list[list[str]]


LABELS: Final = {
    "utilisation": "utilisation",
    "completed_jobs": "jobs completed",
    "goodput_core_hours": "goodput",
    "badput_core_hours": "badput",
    "evictions": "evictions",
    "repeatedly_evicted_jobs": "jobs evicted repeatedly",
    "slots_taken_back": "slots taken back",
    "wait_mean_seconds": "mean wait",
    "wait_p50_seconds": "median wait",
    "wait_p90_seconds": "90th percentile wait",
    "wait_p99_seconds": "99th percentile wait",
    "waiting_jobs": "jobs waiting at the end",
}
_HEADLINE: Final = ("badput_core_hours", "evictions", "wait_mean_seconds", "completed_jobs")
_COLUMNS: Final = {
    "completed_jobs": "completed",
    "goodput_core_hours": "goodput",
    "badput_core_hours": "badput",
    "evictions": "evictions",
    "repeatedly_evicted_jobs": "repeats",
    "wait_p50_seconds": "median wait",
    "wait_p90_seconds": "90th",
    "wait_p99_seconds": "99th",
    "share_received": "share",
    "share_due": "due",
}


def _number(value: float) -> str:
    return (
        f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.{1 + (abs(value) < 1)}f}"
    )


def amount(figure: str, value: Estimate | None, signed: bool = False, unit: bool = True) -> str:
    """Such as `+12.5 ± 3 min`. Without `unit`, core-hours go unnamed."""
    if value is None:
        return "-"
    size, scale, suffix = max(abs(value.mean), value.margin or 0), 1.0, ""
    if figure.endswith("_seconds"):
        scale, suffix = (3600, " h") if size >= 5400 else (60, " min") if size >= 90 else (1, " s")
    elif figure.startswith(("share_", "utilisation")):
        scale, suffix = 0.01, " points" if signed else "%"
    elif figure.endswith("_core_hours") and unit:
        suffix = " core-hours"
    margin = f" ± {_number(value.margin / scale)}" if value.margin else ""
    return f"{'+' * (signed and value.mean > 0)}{_number(value.mean / scale)}{margin}{suffix}"


def change_text(figure: str, cell: Cell) -> str:
    if cell.change is None or cell.change.verdict == "same":
        return "same" if cell.change else "-"
    return amount(figure, cell.change, signed=True, unit=False) + " (noise)" * (
        cell.change.verdict == "noise"
    )


def _is_real(cell: Cell) -> bool:
    return cell.change is not None and cell.change.verdict in ("higher", "lower")


def _mean(value: Estimate | None) -> float:
    return value.mean if value else 0.0


def most_delayed(comparison: Comparison, variants: Sequence[int]) -> Scope | None:
    """The user whose mean wait grows by the largest ratio, beyond noise, under any of these variants."""
    ratios = {}
    for user in comparison.scopes("users"):
        cells = comparison.cells("wait_mean_seconds", user)
        worse = [_mean(cells[at].change) for at in variants if _is_real(cells[at])]
        ratios[user] = max(worse, default=0) / max(1, _mean(cells[0].value))
    return max((user for user in ratios if ratios[user] > 0), key=ratios.__getitem__, default=None)


def _movement(label: str, figure: str, before: Cell, after: Cell) -> str:
    old, new = (amount(figure, Estimate(_mean(cell.value), None)) for cell in (before, after))
    verb = ("rise" if _mean(after.change) > 0 else "fall") + "s" * figure.endswith(("_hours", "_seconds"))
    return f"{label} {verb} from {old.removesuffix(' core-hours')} to {new}"


def verdict(comparison: Comparison, variant: int) -> list[str]:
    """Sentences on what the baseline gives, or on how another variant differs from it."""
    cells = {figure: comparison.cells(figure) for figure in LABELS}
    if variant == 0:
        told = {figure: amount(figure, Estimate(_mean(cells[figure][0].value), None)) for figure in LABELS}
        done = _mean(cells["goodput_core_hours"][0].value) + (
            lost := _mean(cells["badput_core_hours"][0].value)
        )
        loss = f"Evictions: {told['evictions']}, which throw away {told['badput_core_hours']}"
        sentences = [
            f"Jobs completed: {told['completed_jobs']}, with the pool {told['utilisation']} busy.",
            f"{loss} ({lost / done:.1%} of the work that ended)." if lost else "No work is thrown away.",
        ]
        if cells["wait_p50_seconds"][0].value:
            median, ninth = told["wait_p50_seconds"], told["wait_p90_seconds"]
            sentences.append(f"Half the jobs wait {median} or less, and nine in ten {ninth}.")
        if _mean(cells["waiting_jobs"][0].value):
            sentences.append(
                f"Jobs still waiting at the end: {told['waiting_jobs']}. Their waits count only until then."
            )
        return sentences
    runs = zip(comparison.outcomes[0], comparison.outcomes[variant], strict=True)
    if all(before.users == after.users for before, after in runs):
        return ["No figure differs from A's: on these slots and jobs, the change has no effect."]
    kinds = {figure: change.verdict for figure in _HEADLINE if (change := cells[figure][variant].change)}
    sentences = [
        _movement(LABELS[figure].capitalize(), figure, cells[figure][0], cells[figure][variant]) + "."
        for figure, kind in kinds.items()
        if kind in ("higher", "lower") or (kind == "unknown" and _mean(cells[figure][variant].change))
    ]
    if user := most_delayed(comparison, [variant]):
        waits = comparison.cells("wait_mean_seconds", user)
        sentences.append(
            _movement(f"For {user.name}, the mean wait", "wait_mean_seconds", waits[0], waits[variant]) + "."
        )
    for kind, opening in (("noise", "Within noise"), ("same", "Unchanged")):
        if labels := [LABELS[figure] for figure in kinds if kinds[figure] == kind]:
            sentences.append(f"{opening}: {', '.join(labels)}.")
    return sentences + ["One seed cannot tell a difference from noise."] * (len(comparison.seeds) == 1)


def letter(variant: int) -> str:
    """A to Z, and then AA, as a spreadsheet names its columns."""
    return (letter(variant // 26 - 1) if variant >= 26 else "") + chr(ord("A") + variant % 26)


def extent(comparison: Comparison) -> str:
    first, seeds = comparison.outcomes[0][0], comparison.seeds
    runs = f"seed {seeds[0]}" if len(seeds) == 1 else f"{len(seeds)} seeds, means with 95% intervals"
    return f"{first.hours:,g} h on {first.cores:,g} cores, as HTCondor {first.htcondor}; {runs}"


def _side_by_side(
    comparison: Comparison, title: str, first: str, rows: Sequence[tuple[str, str, Scope]]
) -> Table:
    others = range(1, len(comparison.variants))
    headings = [
        first,
        "A>" if others else ">",
        *(text for at in others for text in (f"{letter(at)}>", f"{letter(at)} - A>")),
    ]
    body = []
    for label, figure, scope in rows:
        base, *rest = comparison.cells(figure, scope)
        texts = [(amount(figure, cell.value, unit=False), change_text(figure, cell)) for cell in rest]
        body.append(
            [label, amount(figure, base.value, unit=False), *(text for pair in texts for text in pair)]
        )
    return Table(title, headings, body)


def pool_table(comparison: Comparison) -> Table:
    rows = []
    for figure, label in LABELS.items():
        rows.append((label + ", core-hours" * figure.endswith("_core_hours"), figure, POOL))
        if figure == "badput_core_hours":
            parts = {"earlier_badput_core_hours": "  work from before the snapshot"}
            parts |= {
                "running_core_hours": "still running, core-hours",
                "idle_core_hours": "idle, core-hours",
            }
        elif figure == "evictions":
            causes = [name for name in comparison.figure_names() if name.startswith("preemptions_")]
            parts = {name: f"  by {name.removeprefix('preemptions_')}" for name in causes}
        else:
            parts = {"held_or_removed_jobs": "jobs held or removed"} if figure == "waiting_jobs" else {}
        rows += [
            (text, name, POOL)
            for name, text in parts.items()
            if any(_mean(c.value) for c in comparison.cells(name))
        ]
    return _side_by_side(comparison, "The pool", "figure", rows)


def _largest(comparison: Comparison, kind: str, most: float) -> tuple[list[Scope], str]:
    def size(scope: Scope) -> float:
        return max(
            _mean(cell.value)
            for name in ("share_received", "share_due")
            for cell in comparison.cells(name, scope)
        )

    scopes = sorted(comparison.scopes(kind), key=size, reverse=True)
    if kind == "groups" and len(scopes) < 2:
        return [], ""
    return (
        (scopes[: int(most)], f" (the {most} largest of {len(scopes):,})")
        if len(scopes) > most
        else (scopes, "")
    )


def share_tables(comparison: Comparison, most: float = math.inf) -> list[Table]:
    """For users and for groups: all the figures of one variant, or the main ones across several."""
    tables = []
    for kind in ("users", "groups"):
        (scopes, cut), noun = _largest(comparison, kind, most), kind.removesuffix("s")
        if scopes and len(comparison.variants) == 1:
            rows = [
                [
                    scope.name,
                    *(amount(name, comparison.cells(name, scope)[0].value, unit=False) for name in _COLUMNS),
                ]
                for scope in scopes
            ]
            tables.append(Table(f"By {noun}{cut}", [noun, *(f"{text}>" for text in _COLUMNS.values())], rows))
        elif scopes:
            titles = {
                "wait_mean_seconds": "Mean wait",
                "badput_core_hours": "Badput in core-hours",
                "share_received": "Share of the pool",
            }
            tables += [
                _side_by_side(
                    comparison, f"{title}, by {noun}{cut}", noun, [(s.name, name, s) for s in scopes]
                )
                for name, title in titles.items()
            ]
    return tables


def trade_table(comparison: Comparison) -> Table:
    """A row for each variant, from the least badput to the most."""
    user = most_delayed(comparison, range(1, len(comparison.variants)))
    columns = {"badput, core-hours>": ("badput_core_hours", POOL), "mean wait>": ("wait_mean_seconds", POOL)}
    columns |= {f"mean wait of {user.name}>": ("wait_mean_seconds", user)} if user else {}
    cells = [comparison.cells(*column) for column in columns.values()]
    unbeaten = comparison.unbeaten()
    rows = [
        [
            letter(at),
            comparison.variants[at].name,
            *(
                amount(figure, column[at].value, unit=False)
                for (figure, _), column in zip(columns.values(), cells, strict=True)
            ),
            "*" * unbeaten[at],
        ]
        for at in sorted(range(len(unbeaten)), key=lambda at: _mean(cells[0][at].value))
    ]
    return Table(
        "Badput against waiting (*: no other has less of both, for the pool)",
        ["", "config", *columns, ""],
        rows,
    )


def assumed(comparison: Comparison) -> list[str]:
    skipped = comparison.outcomes[0][0].skipped
    return comparison.assumptions + [
        f"Records skipped, {reason}: {count:,}." for reason, count in skipped.items()
    ]
