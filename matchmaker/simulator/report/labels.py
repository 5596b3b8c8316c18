"""How a report names figures and variants, and how it writes an amount with its unit."""

from __future__ import annotations

from typing import Final

from matchmaker.simulator.study import Cell, Comparison, Estimate

FIGURE_LABELS: Final = {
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


def variant_letter(variant: int) -> str:
    """Name a variant by its index, as a spreadsheet names its columns: A to Z, and then AA."""
    prefix = variant_letter(variant // 26 - 1) if variant >= 26 else ""
    return prefix + chr(ord("A") + variant % 26)


def variant_title(comparison: Comparison, variant: int) -> str:
    """Return a variant's letter and name, such as `B: RANK=0`."""
    return f"{variant_letter(variant)}: {comparison.variants[variant].name}"


def format_amount(figure: str, value: Estimate | None, *, is_change: bool = False) -> str:
    """Write a figure's value for a table's cell, such as `+12.5 ± 3 min`. Core-hours get no unit."""
    if value is None:
        return "-"
    scale, unit = 1.0, ""
    if figure.endswith("_seconds"):
        scale, unit = _time_unit(max(abs(value.mean), value.margin or 0))
    elif figure.startswith(("share_", "utilisation")):
        scale, unit = 0.01, " points" if is_change else "%"
    sign = "+" if is_change and value.mean > 0 else ""
    margin = f" ± {_format_number(value.margin / scale)}" if value.margin else ""
    return f"{sign}{_format_number(value.mean / scale)}{margin}{unit}"


def format_change(figure: str, cell: Cell) -> str:
    """Write a figure's change from the baseline, with `~` after one that may be noise."""
    if cell.change is None:
        return "-"
    if cell.change.verdict == "same":
        return "same"
    amount = format_amount(figure, cell.change, is_change=True)
    return f"{amount} ~" if cell.change.verdict == "noise" else amount


def _time_unit(seconds: float) -> tuple[float, str]:
    if seconds >= 5400:
        return 3600, " h"
    return (60, " min") if seconds >= 90 else (1, " s")


def _format_number(value: float) -> str:
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) < 1 else f"{value:.1f}"
