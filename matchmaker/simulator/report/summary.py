"""Says in sentences what a simulation found."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Final

from matchmaker.simulator.report.changes import describe_changes
from matchmaker.simulator.report.labels import FIGURE_LABELS, format_mean
from matchmaker.simulator.study import Cell, Comparison
from matchmaker.snapshot import abridged

_EVICTING_KNOB: Final = re.compile(r"PREEMPT(_VANILLA)?$|SYSTEM_PERIODIC_(HOLD|REMOVE|VACATE)")
_WORTH_A_MENTION: Final = 0.01  # of the pool's capacity


def headline(comparison: Comparison) -> str:
    """Say how long the runs were, on how many cores and under which seeds, and how many jobs were set aside."""
    first, seeds = comparison.outcomes[0][0], comparison.seeds
    cores = _span(round(runs[0].cores, 1) for runs in comparison.outcomes)
    cores += " core" if cores == "1" else " cores"
    if any(max(run.timeline.capacity) - min(run.timeline.capacity) > 0.5 for run, *_ in comparison.outcomes):
        cores = f"a mean of {cores}"
    text = f"Simulated {first.hours:,g} h on {cores} as HTCondor {first.htcondor}, with "
    if len(seeds) == 1:
        text += f"seed {seeds[0]}."
    else:
        text += f"{len(seeds)} seeds. Each figure is their mean, and ± gives its 95% interval."
    jobs = _span(outcome.set_aside_jobs for runs in comparison.outcomes for outcome in runs)
    if jobs == "0":
        return text
    if jobs.startswith("0 to "):
        return f"{text} Some runs set aside jobs that no machine could ever run: up to {jobs.removeprefix('0 to ')}."
    return f"{text} No machine could ever run the {jobs} {'job' if jobs == '1' else 'jobs'} set aside."


def _span(numbers: Iterable[float]) -> str:
    least, *others = sorted(set(numbers))
    return " to ".join(f"{number:,.12g}" for number in (least, *others[-1:]))


def verdict(comparison: Comparison, variant: int, max_parts: int = 8) -> list[str]:
    """Return sentences on what the baseline (variant 0) gives, or on how another variant differs from it.

    At most `max_parts` of them are about single users, groups and sizes of job.
    """
    return describe_changes(comparison, variant, max_parts) if variant else _describe_baseline(comparison)


def assumptions_and_skips(comparison: Comparison) -> list[str]:
    """Return what the runs assumed, and how many of the workload's records they skipped."""
    skipped = comparison.outcomes[0][0].skipped
    skips = [f"Records skipped ({reason}): {count:,}." for reason, count in skipped.items()]
    return comparison.assumptions + skips


def _describe_baseline(comparison: Comparison) -> list[str]:
    cells = {figure: comparison.cells(figure)[0] for figure in FIGURE_LABELS}
    text = {figure: format_mean(figure, cell) for figure, cell in cells.items()}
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
    return [*sentences, *_describe_resources(comparison, cells)]


def _describe_resources(comparison: Comparison, cells: dict[str, Cell]) -> Iterator[str]:
    shares = {"memory_utilisation": "memory", "gpu_utilisation": "GPUs"}
    if used := [
        f"{format_mean(name, cells[name])} of the {what}"
        for name, what in shares.items()
        if cells[name].value
    ]:
        yield f"Jobs hold {' and '.join(used)}."
    capacity = comparison.outcomes[0][0].capacity_core_hours
    losses = {
        "stranded_core_hours": "stranded for want of memory",
        "draining_lost_core_hours": "lost to draining",
    }
    for name, what in losses.items():
        cell = comparison.cells(name)[0]
        if (share := cell.mean / capacity) >= _WORTH_A_MENTION:
            yield f"{format_mean(name, cell)} core-hours ({share:.1%} of the pool) are {what}."


def _no_badput(comparison: Comparison) -> str:
    run = comparison.outcomes[0][0]
    unknown = ["PREEMPT"] if "PREEMPT" in run.lacking else []
    unknown += filter(_EVICTING_KNOB.search, run.not_modelled)
    if unknown:
        return f"The simulation throws no work away, but cannot show what the pool's {abridged(unknown)} would do."
    return "No work is thrown away."
