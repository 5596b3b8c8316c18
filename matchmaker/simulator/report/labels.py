"""How a report names figures and variants, and how it writes an amount with its unit."""

from __future__ import annotations

from typing import Final

from classad.model import Expr, Ref, Select, Unary, without_parens
from matchmaker.simulator.study import Cell, Comparison, Estimate, Scope

FIGURE_LABELS: Final = {
    "utilisation": "utilisation",
    "memory_utilisation": "memory utilisation",
    "gpu_utilisation": "GPU utilisation",
    "draining_lost_core_hours": "drain loss",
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
    "wait_max_seconds": "longest wait",
    "waiting_jobs": "jobs waiting at the end",
}


def variant_letter(variant: int) -> str:
    """Name a variant by its index, as a spreadsheet names its columns: A to Z, and then AA."""
    prefix = variant_letter(variant // 26 - 1) if variant >= 26 else ""
    return prefix + chr(ord("A") + variant % 26)


def variant_title(comparison: Comparison, variant: int) -> str:
    """Return a variant's letter and name, such as `B: RANK=0`."""
    return f"{variant_letter(variant)}: {comparison.variants[variant].name}"


def scope_title(scope: Scope) -> str:
    """Name a scope in a table's row or a sentence: `ann`, `group physics`, `ann, 2 cores`."""
    name = f"group {scope.name}" if scope.kind == "groups" else scope.name
    return ", ".join(filter(None, (name, scope.size))) or "everyone"


def figure_in(tree: Expr) -> str:
    """Return the figure whose unit an expression has, or nothing if it is more than one figure or its negative."""
    match without_parens(tree):
        case Ref(name=name) | Select(name=name):
            return name.lower()
        case Unary("-", operand):
            return figure_in(operand)
    return ""


def short_name(tree: Expr, otherwise: str) -> str:
    """Name a goal's expression for a heading or an axis, by its figure if it is just one."""
    return (
        otherwise
        if isinstance(without_parens(tree), Unary)
        else FIGURE_LABELS.get(figure_in(tree), otherwise)
    )


def unit_of(figure: str, size: float) -> tuple[float, str]:
    """Return the unit for amounts of about this size, and how many of the figure's own units make one."""
    if figure.endswith("_seconds"):
        if size >= 5400:
            return 3600, " h"
        return (60, " min") if size >= 90 else (1, " s")
    return (0.01, "%") if figure.startswith("share_") or figure.endswith("utilisation") else (1, "")


def format_amount(figure: str, value: Estimate | None, *, is_change: bool = False) -> str:
    """Write a figure's value for a table's cell, such as `+12.5 ± 3 min`. Core-hours get no unit."""
    if value is None:
        return "-"
    scale, unit = unit_of(figure, max(abs(value.mean), value.margin or 0))
    if is_change and unit == "%":
        unit = " points"
    sign = "+" if is_change and value.mean > 0 else ""
    margin = f" ± {_format_number(value.margin / scale)}" if value.margin else ""
    margin = margin.removesuffix(" ± 0.00")
    return f"{sign}{_format_number(value.mean / scale)}{margin}{unit}"


def format_mean(figure: str, cell: Cell) -> str:
    return format_amount(figure, Estimate(cell.mean, None))


def format_in_words(figure: str, value: Estimate | None, *, is_change: bool = False) -> str:
    """Write an amount for a sentence, where core-hours need their unit and a difference no sign."""
    amount = format_amount(figure, value, is_change=is_change).removeprefix("+")
    return f"{amount} core-hours" if figure.endswith("_core_hours") else amount


def format_change(figure: str, cell: Cell) -> str:
    """Write a figure's change from the baseline, with `~` after one that may be noise."""
    if cell.change is None:
        return "-"
    if cell.change.verdict == "same":
        return "same"
    amount = format_amount(figure, cell.change, is_change=True)
    return f"{amount} ~" if cell.change.verdict == "noise" else amount


def _format_number(value: float) -> str:
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) < 1 else f"{value:.1f}"
