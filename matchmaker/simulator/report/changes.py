"""Says in sentences how a variant differs from the baseline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from matchmaker.simulator.report.labels import FIGURE_LABELS, format_in_words, format_mean, scope_title
from matchmaker.simulator.study import POOL, Cell, Comparison, Estimate, Scope
from matchmaker.snapshot import abridged

_MAIN_FIGURES: Final = ("badput_core_hours", "evictions", "wait_mean_seconds", "completed_jobs")
_SUBJECTS: Final = {figure: FIGURE_LABELS[figure].capitalize() for figure in _MAIN_FIGURES} | {
    "wait_p99_seconds": "The 99th percentile wait",
    "utilisation": "Utilisation",
    "memory_utilisation": "Memory utilisation",
    "gpu_utilisation": "GPU utilisation",
    "stranded_core_hours": "Time stranded for want of memory",
    "draining_lost_core_hours": "Time lost to draining",
}
_SUBJECTS_IN_A_PART: Final = {
    "wait_mean_seconds": "the mean wait",
    "badput_core_hours": "badput",
    "completed_jobs": "jobs completed",
}


def describe_changes(comparison: Comparison, variant: int, max_parts: int) -> list[str]:
    """Return what changes for the pool, and then for its parts, whose gains and losses may cancel in the totals."""
    unknown = abridged(comparison.unknown_effects(variant))
    if _gives_the_same(comparison, variant):
        if unknown:
            return [
                f"Not known. No figure differs from A's, but the runs cannot show what {unknown} would do."
            ]
        return ["No figure differs from A's: on these slots and jobs, the change has no effect."]
    sentences = list(_changes_of_the_pool(comparison, variant))
    if unknown:
        sentences.append(f"The configs also differ in {unknown}, whose effect the runs cannot fully show.")
    if len(comparison.seeds) == 1:
        sentences.append("One seed cannot tell a difference from noise.")
    parts = _changes_of_parts(comparison, variant)
    sentences += parts[:max_parts]
    if len(parts) > max_parts:
        sentences.append(
            f"Smaller changes for {len(parts) - max_parts:,} more are in --report and --format csv."
        )
    return sentences


def most_delayed_user(comparison: Comparison, variants: Sequence[int]) -> Scope | None:
    """Return the user whose mean wait grows by the largest ratio, beyond noise, under any of these variants."""
    ratios = {}
    for user in comparison.scopes("users"):
        waits = comparison.cells("wait_mean_seconds", user)
        if rises := [
            waits[variant].mean_change for variant in variants if _verdict(waits[variant]) == "higher"
        ]:
            ratios[user] = max(rises) / max(1, waits[0].mean)
    return max(ratios, key=ratios.__getitem__, default=None)


def _verdict(cell: Cell) -> str | None:
    return cell.change.verdict if cell.change else None


def _gives_the_same(comparison: Comparison, variant: int) -> bool:
    return all(
        getattr(before, name) == getattr(after, name)
        for before, after in zip(comparison.outcomes[0], comparison.outcomes[variant], strict=True)
        for name in ("users", "skipped", "cores", "memory_gib", "gpus", "drains")
    )


def _changes_of_the_pool(comparison: Comparison, variant: int) -> Iterator[str]:
    if clause := _change("Jobs set aside", "set_aside_jobs", comparison.cells("set_aside_jobs"), variant):
        yield f"{clause}. The other figures do not count them."
    verdicts = {figure: _verdict(comparison.cells(figure)[variant]) for figure in _SUBJECTS}
    for figure, subject in _SUBJECTS.items():
        is_told = verdicts[figure] in ("higher", "lower") or (
            verdicts[figure] == "unknown" and figure in _MAIN_FIGURES
        )
        if is_told and (clause := _change(subject, figure, comparison.cells(figure), variant)):
            yield f"{clause}."
    verdicts |= {
        figure: "same"
        for figure in _MAIN_FIGURES
        if verdicts[figure] == "unknown" and not comparison.cells(figure)[variant].mean_change
    }
    for kind, lead in (("noise", "No change beyond noise"), ("same", "Unchanged")):
        if labels := [FIGURE_LABELS[figure] for figure in _MAIN_FIGURES if verdicts[figure] == kind]:
            yield f"{lead}: {', '.join(labels)}."


def _changes_of_parts(comparison: Comparison, variant: int) -> list[str]:
    """Return a sentence on each user, group and size of job with a change beyond noise, the largest first."""
    found: list[tuple[float, str]] = []
    for scopes in (
        comparison.scopes("users"),
        comparison.scopes("groups"),
        comparison.scopes("pool", by_size=True),
    ):
        for scope in scopes if len(scopes) > 1 else ():  # the only one is the pool
            ratios, clauses = [], []
            for figure, subject in _SUBJECTS_IN_A_PART.items():
                cells = comparison.cells(figure, scope)
                if _verdict(cells[variant]) in ("higher", "lower") and (
                    clause := _change(subject, figure, cells, variant)
                ):
                    clauses.append(clause)
                    ratios.append(
                        abs(cells[variant].mean_change) / max(1, min(cells[0].mean, cells[variant].mean))
                    )
            if clauses:
                whose = f"jobs of {scope.size}" if scope.kind == POOL.kind else scope_title(scope)
                found.append((max(ratios), f"For {whose}, {'; '.join(clauses)}."))
    return [sentence for _, sentence in sorted(found, key=lambda each: -each[0])]


def _change(subject: str, figure: str, cells: Sequence[Cell], variant: int) -> str | None:
    """Return words such as `Badput falls from 300 to 0 core-hours`, or None if the change is too small to show."""
    before, after = cells[0], cells[variant]
    old, new = format_mean(figure, before), format_in_words(figure, Estimate(after.mean, None))
    if old == format_mean(figure, after):
        return None
    verb = "rise" if after.mean > before.mean else "fall"
    if not figure.endswith(("_jobs", "evictions")):  # an amount is singular, and a count plural
        verb += "s"
    return f"{subject} {verb} from {old} to {new}"
