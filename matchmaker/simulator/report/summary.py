"""Says in sentences what a simulation found, or how a variant differs from the baseline."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from matchmaker.simulator.report.labels import FIGURE_LABELS, format_amount
from matchmaker.simulator.study import POOL, Cell, Comparison, Estimate, Scope
from matchmaker.snapshot import abridged

_MAIN_FIGURES: Final = ("badput_core_hours", "evictions", "wait_mean_seconds", "completed_jobs")
_EVICTING_KNOB: Final = re.compile(r"PREEMPT(_VANILLA)?$|SYSTEM_PERIODIC_(HOLD|REMOVE|VACATE)")


def headline(comparison: Comparison) -> str:
    """Say how long the runs were, on how many cores and under which seeds, and how many jobs were set aside."""
    first, seeds = comparison.outcomes[0][0], comparison.seeds
    cores = f"{first.cores:,g} {'core' if first.cores == 1 else 'cores'}"
    text = f"Simulated {first.hours:,g} h on {cores} as HTCondor {first.htcondor}, with "
    if len(seeds) == 1:
        text += f"seed {seeds[0]}."
    else:
        text += f"{len(seeds)} seeds. Each figure is their mean, and ± gives its 95% interval."
    counts = sorted({outcome.set_aside_jobs for runs in comparison.outcomes for outcome in runs})
    if counts == [0]:
        return text
    jobs = f"{counts[0]:,} to {counts[-1]:,}" if len(counts) > 1 else f"{counts[0]:,}"
    return f"{text} No machine could ever run the {jobs} {'job' if counts == [1] else 'jobs'} set aside."


def verdict(comparison: Comparison, variant: int) -> list[str]:
    """Return sentences on what the baseline (variant 0) gives, or on how another variant differs from it."""
    return _describe_changes(comparison, variant) if variant else _describe_baseline(comparison)


def assumptions_and_skips(comparison: Comparison) -> list[str]:
    """Return what the runs assumed, and how many of the workload's records they skipped."""
    skipped = comparison.outcomes[0][0].skipped
    skips = [f"Records skipped ({reason}): {count:,}." for reason, count in skipped.items()]
    return comparison.assumptions + skips


def most_delayed_user(comparison: Comparison, variants: Sequence[int]) -> Scope | None:
    """Return the user whose mean wait grows by the largest ratio, beyond noise, under any of these variants."""
    ratios = {}
    for user in comparison.scopes("users"):
        waits = comparison.cells("wait_mean_seconds", user)
        if rises := [waits[variant].mean_change for variant in variants if _rises(waits[variant])]:
            ratios[user] = max(rises) / max(1, waits[0].mean)
    return max(ratios, key=ratios.__getitem__, default=None)


def _rises(cell: Cell) -> bool:
    return cell.change is not None and cell.change.verdict == "higher"


def _format_mean(figure: str, cell: Cell) -> str:
    return format_amount(figure, Estimate(cell.mean, None))


def _describe_baseline(comparison: Comparison) -> list[str]:
    cells = {figure: comparison.cells(figure)[0] for figure in FIGURE_LABELS}
    text = {figure: _format_mean(figure, cell) for figure, cell in cells.items()}
    sentences = [f"Jobs completed: {text['completed_jobs']}, with the pool {text['utilisation']} busy."]
    if badput := cells["badput_core_hours"].mean:
        share_lost = badput / (cells["goodput_core_hours"].mean + badput)
        sentences.append(
            f"Evictions: {text['evictions']}, which throw away {text['badput_core_hours']} core-hours "
            f"({share_lost:.1%} of the work that ended)."
        )
    else:
        sentences.append(_no_badput(comparison))
    if cells["wait_p50_seconds"].value:
        half, most = text["wait_p50_seconds"], text["wait_p90_seconds"]
        sentences.append(f"Half the jobs wait at most {half}, and nine in ten at most {most}.")
    if cells["waiting_jobs"].mean:
        sentences.append(
            f"Jobs still waiting at the end: {text['waiting_jobs']}. Their waits count only until then."
        )
    return sentences


def _no_badput(comparison: Comparison) -> str:
    run = comparison.outcomes[0][0]
    unknown = ["PREEMPT"] if "PREEMPT" in run.lacking else []
    unknown += filter(_EVICTING_KNOB.search, run.not_modelled)
    if unknown:
        return f"The simulation throws no work away, but cannot show what the pool's {abridged(unknown)} would do."
    return "No work is thrown away."


def _describe_changes(comparison: Comparison, variant: int) -> list[str]:
    unknown = abridged(comparison.unknown_effects(variant))
    runs = zip(comparison.outcomes[0], comparison.outcomes[variant], strict=True)
    if all((before.users, before.skipped) == (after.users, after.skipped) for before, after in runs):
        if unknown:
            return [
                f"Not known. No figure differs from A's, but the runs cannot show what {unknown} would do."
            ]
        return ["No figure differs from A's: on these slots and jobs, the change has no effect."]
    changes = {
        figure: change for figure in _MAIN_FIGURES if (change := comparison.cells(figure)[variant].change)
    }
    sentences = [
        _describe_change(FIGURE_LABELS[figure].capitalize(), comparison, variant, figure, POOL)
        for figure, change in changes.items()
        if change.verdict in ("higher", "lower") or (change.verdict == "unknown" and change.mean)
    ]
    if comparison.cells("set_aside_jobs")[variant].mean_change:
        set_aside = _describe_change("Jobs set aside", comparison, variant, "set_aside_jobs", POOL)
        sentences.insert(0, f"{set_aside} The other figures do not count them.")
    if user := most_delayed_user(comparison, [variant]):
        subject = f"For {user.name}, the mean wait"
        sentences.append(_describe_change(subject, comparison, variant, "wait_mean_seconds", user))
    for kind, lead in (("noise", "No change beyond noise"), ("same", "Unchanged")):
        if labels := [FIGURE_LABELS[figure] for figure, change in changes.items() if change.verdict == kind]:
            sentences.append(f"{lead}: {', '.join(labels)}.")
    if unknown:
        sentences.append(f"The configs also differ in {unknown}, whose effect the runs cannot fully show.")
    if len(comparison.seeds) == 1:
        sentences.append("One seed cannot tell a difference from noise.")
    return sentences


def _describe_change(subject: str, comparison: Comparison, variant: int, figure: str, scope: Scope) -> str:
    """Return a sentence such as `Badput falls from 300 to 0 core-hours.`"""
    cells = comparison.cells(figure, scope)
    before, after = cells[0], cells[variant]
    verb = "rise" if after.mean_change > 0 else "fall"
    if figure.endswith(("_hours", "_seconds")):  # an amount is singular, and a count of jobs plural
        verb += "s"
    unit = " core-hours" if figure.endswith("_core_hours") else ""
    return f"{subject} {verb} from {_format_mean(figure, before)} to {_format_mean(figure, after)}{unit}."
